package textfile

import "strings"

// WithoutColour removes a terminal's control sequences, which Terraform writes
// into a file too. It is written out because charmbracelet/x/ansi takes longer
// to initialise than muster takes to list an inventory, and drops stray bytes.
func WithoutColour(text string) string {
	if !strings.Contains(text, "\x1b[") {
		return text
	}
	var plain strings.Builder
	for {
		before, sequence, found := strings.Cut(text, "\x1b[")
		plain.WriteString(before)
		if !found {
			return plain.String()
		}
		text = strings.TrimLeft(sequence, "0123456789;?")
		if text != "" && text[0] >= '@' && text[0] <= '~' {
			text = text[1:]
		}
	}
}

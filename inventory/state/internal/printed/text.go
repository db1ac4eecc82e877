// Package printed reads what Terraform and its wrappers print for people: plain
// `terraform output`, and the lines around a JSON document.
package printed

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/muster/muster/internal/limits"
	"github.com/muster/muster/internal/textfile"
	"github.com/muster/muster/inventory/state/internal/decode"
	"github.com/muster/muster/inventory/state/internal/scan"
)

// Nameless is state.Nameless.
const Nameless = ""

// Output has the fields of state.Output.
type Output struct {
	Value     any
	Sensitive bool
	Unknown   bool
}

// Outputs reads a document that holds no JSON object: what `terraform output`
// prints without -json, or with the name of an output that is no map.
func Outputs(document []byte) (map[string]Output, error) {
	text := textfile.UnixLines(textfile.WithoutColour(string(document)))
	text = strings.TrimRight(text, "\x00\x1a")
	if strings.Trim(text, blank) == "" {
		return nil, fmt.Errorf("%w: it is empty; %s, or else check the command that made it", decode.ErrIncomplete, decode.WhenComplete)
	}
	body, line := skipToOutputs(text)
	if body == "" {
		return readBareText(text)
	}
	if first, _, _ := strings.Cut(body, "\n"); isAssignment(first) {
		return readNamed(body, line)
	}
	output, err := readNameless(body, line)
	if err != nil {
		return nil, err
	}
	return map[string]Output{Nameless: output}, nil
}

// readNamed reads the NAME = VALUE lines of `terraform output`.
func readNamed(body string, line int) (map[string]Output, error) {
	p := &parser{rest: body, line: line}
	outputs, err := p.outputs()
	if err != nil {
		return nil, err
	}
	for _, output := range outputs {
		if MentionsHosts(output.Value) {
			return outputs, nil
		}
	}
	// Variable files and many others have this form too.
	return nil, errors.New("these NAME = VALUE lines hold no address, host name or inventory; " + decode.WhatIsRead)
}

// readNameless reads one value. A list or a string may be JSON, whose escapes
// differ from those of plain output, so JSON is tried first.
func readNameless(body string, line int) (Output, error) {
	if body[0] == '[' || body[0] == '"' {
		s := scan.New(strings.NewReader(body), line)
		value := s.Value()
		if s.Err() == nil {
			return Output{Value: value}, CheckTrailer(s.Rest(), s.Line())
		}
		if errors.Is(s.Err(), scan.ErrCut) || errors.Is(s.Err(), limits.ErrDigits) || errors.Is(s.Err(), scan.ErrTooMany) {
			return Output{}, decode.Explain(s.Err())
		}
	}
	p := &parser{rest: body, line: line}
	output, err := p.output()
	if err != nil {
		return Output{}, err
	}
	return output, CheckTrailer(strings.NewReader(p.rest), p.line)
}

// skipToOutputs returns the text from the first line that Terraform printed as
// an output, with that line's number, or "" if there is none.
func skipToOutputs(text string) (body string, line int) {
	line = 1
	// The log of an apply lists the outputs last, after much that looks like them.
	if before, after, found := strings.Cut("\n"+text, "\nOutputs:\n"); found && !strings.Contains(before, "<<EOT") &&
		isAssignment(strings.TrimSpace(after)) {
		text = after
		line = strings.Count(before, "\n") + 2
	}
	inMessage := false
	for ; text != ""; line++ {
		first, rest, _ := strings.Cut(text, "\n")
		trimmed := strings.TrimSpace(first)
		inMessage = inMessage || strings.HasPrefix(first, "Warning: ") || strings.HasPrefix(first, "Error: ")
		switch {
		case isSection(trimmed):
			return "", 0
		case inMessage && strings.HasPrefix(first, " "): // quoted source code
		case opensValue(trimmed), isAssignment(trimmed):
			return strings.TrimLeft(text, " \t"), line
		case isYAMLKey(trimmed):
			return "", 0
		}
		text = rest
	}
	return "", 0
}

// readBareText reads what `output -raw` prints. Only an inventory or addresses
// will do, since any text at all could be an output.
func readBareText(text string) (map[string]Output, error) {
	var kept strings.Builder
	var strayByte error
	number := 0
	for line := range strings.Lines(text) {
		number++
		if !isWrapperLine(line) {
			kept.WriteString(line)
			strayByte = cmp.Or(strayByte, checkOutsideComment(number, line))
		}
	}
	complaint := ""
	for line := range strings.Lines(text) {
		line = strings.TrimLeft(line, "│ ")
		if strings.HasPrefix(line, "Error: ") || complaint == "" && strings.HasPrefix(line, "Warning: ") {
			complaint = line
		}
	}
	bare := kept.String()
	switch {
	case strings.Contains(complaint, "No outputs found"), strings.Contains(text, "The state file either has no outputs defined"):
		return nil, errors.New(`this is Terraform's warning "No outputs found", and no output: it found no state, or a state without outputs; ` +
			"check the directory and the workspace")
	case strings.HasPrefix(complaint, "Error: "):
		return nil, errors.New("this is an error message from Terraform, and no output; run the command by itself to read it")
	case strayByte != nil:
		return nil, strayByte
	case isHostList(bare):
		return map[string]Output{Nameless: {Value: strings.TrimSpace(bare)}}, nil
	case isInventory(bare):
		return map[string]Output{Nameless: {Value: bare}}, nil
	case complaint != "":
		return nil, errors.New("this is a warning from Terraform, and no output; run the command by itself to read it")
	case strings.Contains(text, `{"@level":`):
		return nil, errors.New("this is the log that `terraform plan -json` or `apply -json` prints; " + decode.WhatIsRead)
	case strings.HasPrefix(strings.TrimSpace(text), "<"):
		return nil, fmt.Errorf("an HTML or XML page, %w", decode.ErrNotTerraform)
	}
	return nil, decode.ErrNotTerraform
}

// checkOutsideComment refuses a stray byte in a line that may be an inventory's.
// One that may stand in a comment stays in the text, for the inventory's parser
// to pass over or refuse.
func checkOutsideComment(number int, line string) error {
	if comment := strings.IndexAny(line, "#;"); comment >= 0 {
		line = line[:comment]
	}
	return textfile.Check("", number, []byte(line))
}

// isWrapperLine recognises the lines that Terragrunt, CI wrappers and Terraform's own
// boxed warnings add. Around JSON any line will do, but text has no brackets to
// say where it ends.
func isWrapperLine(line string) bool {
	for _, prefix := range []string{
		"╷", "│", "╵", "::debug::", "::set-output ", "::group::", "::endgroup::", "::warning", "::notice", "##[", "[command]",
		"[terragrunt] ", "time=", "INFO[", "WARN[", "DEBU[", "[INFO] ", "[WARN] ", "[DEBUG] ", "Acquiring state lock", "Releasing state lock",
	} {
		if strings.HasPrefix(line, prefix) {
			return true
		}
	}
	clock, rest, _ := strings.Cut(line, " ")
	level, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
	switch strings.Trim(level, "[]") {
	case "INFO", "WARN", "DEBUG", "TRACE":
		return strings.Count(clock, ":") >= 2
	}
	return isJSONLog(line)
}

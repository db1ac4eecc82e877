package inventory

import (
	"strconv"
	"strings"
	"unicode"
)

// Printable escapes whatever could drive a terminal or break a line, so that
// text from a state or a host can be shown.
func Printable(text string) string {
	unsafe := func(r rune) bool { return r == unicode.ReplacementChar || !unicode.IsGraphic(r) }
	if !strings.ContainsFunc(text, unsafe) {
		return text
	}
	var shown strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			shown.WriteRune(r)
		} else {
			shown.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return shown.String()
}

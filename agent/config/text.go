package config

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"regexp"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/muster/muster/internal/attr"
	"github.com/muster/muster/internal/metered"
	"github.com/muster/muster/internal/textfile"
)

// maxFileSize stops a state, named with -c by mistake, from being parsed.
const maxFileSize = 4 << 20

// parse gives only the first syntax error, since the rest are mostly its echo.
func parse(text []byte, path string) (*hclsyntax.Body, hcl.Diagnostics) {
	file, diags := metered.ParseConfig(text, path)
	if !diags.HasErrors() {
		return file.Body.(*hclsyntax.Body), nil
	}
	first := diags[0]
	if first.Summary == "Invalid character encoding" || first.Summary == metered.OverLimit {
		return nil, hcl.Diagnostics{first}
	}
	if diag := spaceAfterHeredoc(text, path); diag != nil {
		return nil, hcl.Diagnostics{diag}
	}
	if first.Summary == "Invalid character" && first.Subject != nil {
		switch r, _ := utf8.DecodeRune(text[first.Subject.Start.Byte:]); {
		case r == '\u00a0':
			first.Detail = "This is a no-break space, as in text copied from a web page. Replace it with a plain one."
		case r < ' ' || r > '~':
			first.Detail = fmt.Sprintf("%#U cannot stand outside a string or a comment.", r)
		}
	}
	return nil, hcl.Diagnostics{first}
}

// spaceAfterHeredoc finds a space after <<EOT. HCL does not take that for a
// heredoc, and would complain about something in the script below it.
func spaceAfterHeredoc(text []byte, path string) *hcl.Diagnostic {
	opening := regexp.MustCompile(`^(<<-?\w+)[ \t]+\n`)
	tokens, _ := hclsyntax.LexConfig(text, path, hcl.InitialPos)
	for _, token := range tokens {
		if token.Type != hclsyntax.TokenLessThan {
			continue
		}
		if match := opening.FindSubmatch(text[token.Range.Start.Byte:]); match != nil {
			return attr.Problem(token.Range, "Invalid heredoc", "There is a space or a tab after %s. Remove it.", match[1])
		}
	}
	return nil
}

// readText gives the file as UTF-8 with Unix line ends, because a carriage
// return in a heredoc would break the script in it.
func readText(path string) ([]byte, error) {
	raw, err := readRaw(path)
	if err != nil {
		return nil, err
	}
	return decodeText(path, raw)
}

func readRaw(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	defer file.Close()
	raw, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, unreadable(path, err)
	}
	if len(raw) > maxFileSize {
		return nil, errorf("%s is larger than %d MB, so it is no configuration; a state is named as an argument or in a source block", path, maxFileSize>>20)
	}
	return raw, nil
}

func decodeText(path string, raw []byte) ([]byte, error) {
	text, err := textfile.Decode(path, raw)
	if err != nil {
		return nil, errorf("%v", err)
	}
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return nil, errorf("%s:1: this is JSON, and a configuration is HCL; a state is named as an argument or in a source block", path)
	}
	text = []byte(textfile.UnixLines(string(text)))
	if !bytes.HasSuffix(text, []byte("\n")) {
		text = append(text, '\n')
	}
	return text, nil
}

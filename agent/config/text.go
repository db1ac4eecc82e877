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
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileSize stops a state, named with -c by mistake, from being parsed.
const maxFileSize = 4 << 20

// parse gives only the first syntax error, since the rest are mostly its echo.
func parse(text []byte, path string) (*hclsyntax.Body, hcl.Diagnostics) {
	file, diags := hclsyntax.ParseConfig(text, path, hcl.InitialPos)
	if diags.HasErrors() {
		// HCL takes no heredoc whose first line ends in a space, which nobody can see.
		text = regexp.MustCompile(`(?m)(<<-?\w+)[ \t]+$`).ReplaceAll(text, []byte("$1"))
		file, diags = hclsyntax.ParseConfig(text, path, hcl.InitialPos)
	}
	if !diags.HasErrors() {
		return file.Body.(*hclsyntax.Body), nil
	}
	if first := diags[0]; first.Summary == "Invalid character" && first.Subject != nil {
		switch r, _ := utf8.DecodeRune(text[first.Subject.Start.Byte:]); {
		case r == '\u00a0':
			first.Detail = "This is a no-break space, as in text copied from a web page. Replace it with a plain one."
		case r < ' ' || r > '~':
			first.Detail = fmt.Sprintf("%#U cannot stand outside a string or a comment.", r)
		}
	}
	return nil, diags[:1]
}

// readText gives the file as UTF-8 with Unix line ends, however it was saved.
// A carriage return left in a heredoc would break the script in it.
func readText(path string) ([]byte, error) {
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
	text, _, err := transform.Bytes(unicode.BOMOverride(unmarkedEncoding(raw).NewDecoder()), raw)
	if err != nil {
		return nil, unreadable(path, err)
	}
	text = bytes.TrimLeft(text, "\ufeff")
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return nil, errorf("%s:1: this is JSON, and a configuration is HCL; a state is named as an argument or in a source block", path)
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	if !bytes.Contains(text, []byte("\n")) {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	if !bytes.HasSuffix(text, []byte("\n")) {
		text = append(text, '\n')
	}
	return text, nil
}

// unmarkedEncoding knows UTF-16 with no byte order mark by its first character,
// which is ASCII in any configuration.
func unmarkedEncoding(raw []byte) encoding.Encoding {
	switch {
	case len(raw) >= 2 && raw[0] != 0 && raw[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case len(raw) >= 2 && raw[0] == 0 && raw[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return encoding.Nop
}

package textfile_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/muster/muster/internal/textfile"
)

func TestAValueIsReadRightOrRefused(t *testing.T) {
	for name, c := range map[string]struct {
		content, want string
		cause         error
		line          string
	}{
		"UTF-8":                {content: "pé \n", want: "pé "},
		"a mark and CRLF":      {content: "\uFEFFpé\r\n", want: "pé"},
		"two marks":            {content: "\uFEFF\uFEFFpé", want: "pé"},
		"U+FFFD itself":        {content: "p\uFFFD", want: "p\uFFFD"},
		"UTF-16 LE":            {content: "\xff\xfep\x00\xe9\x00\r\x00\n\x00", want: "pé"},
		"UTF-16 BE, a pair":    {content: "\xfe\xff\x00p\xd8\x3d\xde\x00", want: "p😀"},
		"Windows-1252":         {content: "a\nCANARY\xe9\n", cause: textfile.ErrStrayByte, line: ":2: "},
		"a mark, then 1252":    {content: "\uFEFFCANARY\xe9", cause: textfile.ErrStrayByte, line: ":1: "},
		"UTF-16, half a pair":  {content: "\xff\xfep\x00\x3d\xd8q\x00", cause: textfile.ErrStrayByte, line: ":1: "},
		"UTF-16, cut":          {content: "\xff\xfep\x00q", cause: textfile.ErrStrayByte, line: ":1: "},
		"UTF-16 LE, no mark":   {content: "p\x00q\x00", cause: textfile.ErrZeroByte, line: ":1: "},
		"UTF-16 BE, no mark":   {content: "\x00p\x00q", cause: textfile.ErrZeroByte, line: ":1: "},
		"one letter of UTF-16": {content: "p\x00", cause: textfile.ErrZeroByte, line: ":1: "},
		"UTF-32 LE":            {content: "\xff\xfe\x00\x00p\x00\x00\x00", cause: textfile.ErrZeroByte, line: ":1: "},
		"UTF-32 BE":            {content: "\x00\x00\xfe\xff\x00\x00\x00p", cause: textfile.ErrZeroByte, line: ":1: "},
	} {
		path := filepath.Join(t.TempDir(), "value")
		if err := os.WriteFile(path, []byte(c.content), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := textfile.ReadValue(path)
		if got != c.want || !errors.Is(err, c.cause) {
			t.Errorf("%s: got %q and %v, want %q and %v", name, got, err, c.want, c.cause)
		}
		if err != nil && (!strings.HasPrefix(err.Error(), path+c.line) || strings.Contains(err.Error(), "CANARY")) {
			t.Errorf("%s: %q must name the place and quote nothing", name, err)
		}
	}
}

func TestDamageStaysVisibleWhereverAStreamIsCut(t *testing.T) {
	content := "\xff\xfe" + strings.Repeat("a\x00\x3d\xd8", 3000) + "a\x00"
	for _, source := range []io.Reader{strings.NewReader(content), iotest.OneByteReader(strings.NewReader(content))} {
		r, err := textfile.NewReader("", source)
		if err != nil {
			t.Fatal(err)
		}
		text, err := io.ReadAll(r)
		if err != nil || string(text) != strings.Repeat("a\xff\xff\xff", 3000)+"a" {
			t.Errorf("got %.40q and %v", text, err)
		}
	}
}

func TestWithoutColour(t *testing.T) {
	if got := textfile.WithoutColour("\x1b[1;33mcaf\xe9\x1b[0m\x1b[?25h [x]"); got != "caf\xe9 [x]" {
		t.Errorf("got %q", got)
	}
}

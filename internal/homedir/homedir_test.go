package homedir_test

import (
	"testing"

	"github.com/muster/muster/internal/homedir"
)

func TestPaths(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	for _, c := range []struct{ path, expanded, relative string }{
		{"~", "/home/me", "."},
		{"~/a/", "/home/me/a/", "a/"},
		{"~you/a", "~you/a", "~you/a"},
		{"a/~/b", "a/~/b", "a/~/b"},
		{"", "", ""},
	} {
		if got, err := homedir.Expand(c.path); got != c.expanded || err != nil {
			t.Errorf("%q expands to %q, %v", c.path, got, err)
		}
		if got := homedir.Relative(c.path); got != c.relative {
			t.Errorf("%q is %q from the home folder", c.path, got)
		}
	}
	t.Setenv("HOME", "")
	if got, err := homedir.Expand("~/a"); got != "~/a" || err == nil {
		t.Errorf("without a home folder: %q, %v", got, err)
	}
}

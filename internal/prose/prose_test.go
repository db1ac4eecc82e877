package prose_test

import (
	"testing"

	"github.com/muster/muster/internal/prose"
)

func TestWording(t *testing.T) {
	items := []string{"a", "b", "c", "d"}
	for _, c := range []struct{ got, want string }{
		{prose.List(nil, 3), ""},
		{prose.List(items, 4), "a, b, c, d"},
		{prose.List(items, 3), "a, b, c and 1 more"},
		{prose.Join(items, "; ", 2), "a; b and 2 more"},
		{prose.Count(0, "host"), "0 hosts"},
		{prose.Count(1, "host"), "1 host"},
		{prose.Count(2, "host"), "2 hosts"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

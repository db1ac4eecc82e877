package inventory

import (
	"slices"
	"strings"
	"testing"
)

func TestMatchPairsByIncarnationAndThenByIdentity(t *testing.T) {
	hosts := func(text string) (list []*Host) {
		for word := range strings.FieldsSeq(text) {
			key, incarnation, _ := strings.Cut(word, "=")
			list = append(list, &Host{Type: "vm", Key: key, Incarnation: incarnation})
		}
		return list
	}
	cases := []struct {
		name, before, after string
		want                []int
	}{
		{"moved", "a=1 b=2", "x=2 y=1", []int{1, 0}},
		{"shifted down a count", "a=1 b=2", "a=2", []int{1}},
		{"replaced", "a=1", "a=2", []int{0}},
		{"moved, and its place taken", "a=1", "a=2 b=1", []int{-1, 0}},
		{"no incarnation", "a b", "b c", []int{1, -1}},
		{"made in the same second", "a=t b=t", "b=t", []int{1}},
	}
	for _, c := range cases {
		if got := Match(hosts(c.before), hosts(c.after)); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}

func TestNaturalOrder(t *testing.T) {
	sorted := []string{"", "a", "a01", "a1", "a1b", "a2", "a10", "a10000000000000000000000", "b", "n[2].x", "n[10]"}
	for i, a := range sorted {
		for j, b := range sorted {
			if got := NaturalCompare(a, b); (got < 0) != (i < j) || (got == 0) != (i == j) {
				t.Errorf("%q against %q gives %d", a, b, got)
			}
		}
	}
}

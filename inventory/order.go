package inventory

import (
	"cmp"
	"strings"
)

// NaturalCompare orders text with runs of digits compared as numbers, so that
// node[2] comes before node[10]. It is a total order: only equal texts tie.
func NaturalCompare(a, b string) int {
	var i, j int
	for i < len(a) && j < len(b) {
		if !isDigit(a[i]) || !isDigit(b[j]) {
			if a[i] != b[j] {
				return cmp.Compare(a[i], b[j])
			}
			i++
			j++
			continue
		}
		var left, right string
		left, i = numberAt(a, i)
		right, j = numberAt(b, j)
		if order := cmp.Or(cmp.Compare(len(left), len(right)), strings.Compare(left, right)); order != 0 {
			return order
		}
	}
	if order := cmp.Compare(len(a)-i, len(b)-j); order != 0 {
		return order
	}
	return strings.Compare(a, b)
}

// numberAt returns the digits at start without leading zeros, and their end.
func numberAt(text string, start int) (digits string, end int) {
	for start < len(text) && text[start] == '0' {
		start++
	}
	end = start
	for end < len(text) && isDigit(text[end]) {
		end++
	}
	return text[start:end], end
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

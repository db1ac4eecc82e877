package config

import (
	"math"
	"strconv"
	"strings"
)

// Amount is a number of hosts, or a percentage of them. The zero value is none.
type Amount struct {
	Count   int
	Percent float64
}

// Of is the number of hosts out of total, rounded down. A batch of a percentage
// can thus be zero, and the caller makes that one.
func (a Amount) Of(total int) int {
	if a.Percent == 0 {
		return a.Count
	}
	// The small addend keeps 29% of 100 from being 28.999...
	return int(math.Floor(a.Percent*float64(total)/100 + 1e-9))
}

// IsZero reports whether the amount is none, whatever the total.
func (a Amount) IsZero() bool { return a == Amount{} }

// String spells the amount as a configuration does.
func (a Amount) String() string {
	if a.Percent == 0 {
		return strconv.Itoa(a.Count)
	}
	return strconv.FormatFloat(a.Percent, 'f', -1, 64) + "%"
}

func readAmount(r reader, name string, fallback Amount) Amount {
	const want = `a number of hosts, or a percentage such as "25%"`
	text, ok := r.Scalar(name, want)
	if !ok {
		return fallback
	}
	amount, ok := parseAmount(text)
	if !ok {
		r.Invalid(name, "must be %s", want)
		return fallback
	}
	return amount
}

func parseAmount(text string) (Amount, bool) {
	if number, ok := strings.CutSuffix(text, "%"); ok {
		percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		return Amount{Percent: percent}, err == nil && 0 <= percent && percent <= 100
	}
	count, err := strconv.Atoi(text)
	return Amount{Count: count}, err == nil && count >= 0
}

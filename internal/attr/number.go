package attr

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// NoLimit is the upper bound of a number that has none.
const NoLimit = math.MaxInt32

// Flag reads true or false. As in Terraform, the strings "1" and "0" do too.
func (r Reader) Flag(name string, fallback bool) bool {
	const want = "true or false"
	value := r.Value(name)
	switch value {
	case nil:
		return fallback
	case true, "true", "1":
		return true
	case false, "false", "0":
		return false
	}
	if _, ok := r.toText(name, value, want); ok {
		r.Invalid(name, "must be %s", want)
	}
	return fallback
}

// Integer reads a whole number from least to most.
func (r Reader) Integer(name string, fallback, least, most int) int {
	want := fmt.Sprintf("a whole number from %d to %d", least, most)
	if most == NoLimit {
		want = fmt.Sprintf("a whole number, %d or more", least)
	}
	text, ok := r.Scalar(name, want)
	if !ok {
		return fallback
	}
	number, err := strconv.Atoi(text)
	if err != nil || number < least || number > most {
		r.Invalid(name, "must be %s", want)
		return fallback
	}
	return number
}

// Integers reads a list of whole numbers from least to most.
func (r Reader) Integers(name string, fallback []int, least, most int) []int {
	texts := r.Texts(name)
	if texts == nil {
		return fallback
	}
	numbers := make([]int, len(texts))
	for i, text := range texts {
		number, err := strconv.Atoi(text)
		if err != nil || number < least || number > most {
			r.Invalid(name, "must be a list of whole numbers from %d to %d", max(least, 0), most)
			return fallback
		}
		numbers[i] = number
	}
	return numbers
}

// Duration reads "500ms", "1h30m", "30d", or a bare number of seconds.
func (r Reader) Duration(name string, fallback time.Duration) time.Duration {
	return r.DurationAtLeast(name, fallback, 0)
}

// Limit reads a duration that cannot be zero.
func (r Reader) Limit(name string, fallback time.Duration) time.Duration {
	return r.DurationAtLeast(name, fallback, time.Nanosecond)
}

// DurationAtLeast reads a duration that has a lower bound.
func (r Reader) DurationAtLeast(name string, fallback, least time.Duration) time.Duration {
	const want = `a duration such as "30s", "5m" or "1h30m"`
	text, ok := r.Scalar(name, want)
	if !ok {
		return fallback
	}
	duration, ok := parseDuration(text)
	switch {
	case !ok:
		r.Invalid(name, "must be %s", want)
	case duration >= least:
		return duration
	case least == time.Nanosecond:
		r.Invalid(name, "must be longer than zero")
	default:
		r.Invalid(name, "must be at least %s", least)
	}
	return fallback
}

func parseDuration(text string) (time.Duration, bool) {
	scale := time.Duration(1)
	switch unit := strings.TrimLeft(text, "+0123456789."); unit {
	case "":
		text += "s"
	case "d":
		text = strings.TrimSuffix(text, "d") + "h"
		scale = 24
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 0 || duration > math.MaxInt64/scale {
		return 0, false
	}
	return duration * scale, true
}

// Size reads "500KB", "16MiB" or a bare number of bytes.
func (r Reader) Size(name string, fallback, least int64) int64 {
	const want = `a size such as "500KB", "16MB" or "1GB"`
	text, ok := r.Scalar(name, want)
	if !ok {
		return fallback
	}
	size, err := humanize.ParseBytes(text)
	switch {
	case err != nil || size > math.MaxInt64/2:
		r.Invalid(name, "must be %s", want)
	case int64(size) < least:
		r.Invalid(name, "must be at least %d bytes", least)
	default:
		return int64(size)
	}
	return fallback
}

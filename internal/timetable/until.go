package timetable

import (
	"errors"
	"time"
)

// ParseUntil reads the end of something: a duration from now, a time of day, which is the
// next one, or a date and time. Without an offset it is in now's zone.
func ParseUntil(text string, now time.Time) (time.Time, error) {
	if duration, err := time.ParseDuration(text); err == nil {
		return now.Add(duration), nil
	}
	if clock, err := time.Parse("15:04", text); err == nil {
		until := time.Date(now.Year(), now.Month(), now.Day(), clock.Hour(), clock.Minute(), 0, 0, now.Location())
		if !until.After(now) {
			until = until.AddDate(0, 0, 1)
		}
		return until, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if until, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return until, nil
		}
	}
	return time.Time{}, errors.New(`must be a duration such as 2h, a time such as 18:30, or a date such as "2027-01-04 08:00"`)
}

// Package timetable says when a schedule is due and when a window is open.
package timetable

import (
	"errors"
	"fmt"
	"strings"
	"time"
	// A container may have no zone files.
	_ "time/tzdata"

	"github.com/robfig/cron/v3"
)

// Schedule is a cron expression, or an interval.
type Schedule struct {
	text string
	zone *time.Location
	// Either clock or every is set. clock works on readings of a wall clock, written as UTC.
	clock *cron.SpecSchedule
	every time.Duration
}

// Parse reads five fields, a word such as @daily, or @every and a duration. Times are
// local unless CRON_TZ=ZONE comes first. The error's text is meant to follow "schedule".
func Parse(text string) (*Schedule, error) {
	words := strings.Fields(text)
	s := &Schedule{text: strings.Join(words, " "), zone: time.Local}
	if len(words) > 0 && (strings.HasPrefix(words[0], "CRON_TZ=") || strings.HasPrefix(words[0], "TZ=")) {
		_, name, _ := strings.Cut(words[0], "=")
		zone, err := time.LoadLocation(name)
		if err != nil || name == "" {
			return nil, fmt.Errorf("names the time zone %q, which is not known; write one such as CRON_TZ=Europe/Madrid or CRON_TZ=UTC", name)
		}
		s.zone = zone
		words = words[1:]
	}
	parsed, err := cron.ParseStandard("CRON_TZ=UTC " + strings.Join(words, " "))
	if err != nil {
		return nil, fmt.Errorf(`must be five cron fields as in "0 3 * * MON-FRI", or "@daily", or "@every 6h" (%w)`, err)
	}
	switch parsed := parsed.(type) {
	case *cron.SpecSchedule:
		s.clock = parsed
	case cron.ConstantDelaySchedule:
		// The library would round such an interval up to a second.
		if asked, _ := time.ParseDuration(words[1]); asked < time.Second {
			return nil, errors.New("must have an interval of at least a second")
		}
		s.every = parsed.Delay
	}
	// The library looks five years ahead, and these hold a leap day.
	if s.Next(time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return nil, errors.New("names a day that never comes")
	}
	return s, nil
}

// String is the schedule as it was written.
func (s *Schedule) String() string { return s.text }

// IsInterval reports whether the schedule is an @every, which names no time of day.
func (s *Schedule) IsInterval() bool { return s.clock == nil }

// allHours is the library's set of hours for a schedule that names them all.
const allHours = 1<<24 - 1

// Next is the first time after that one. A time of day comes once on the days when the
// clock changes: a skipped one at the change, and a repeated one the first time. A
// schedule for every hour keeps its pace through both changes.
func (s *Schedule) Next(after time.Time) time.Time {
	if s.IsInterval() {
		return after.Add(s.every).In(s.zone)
	}
	if s.clock.Hour&allHours == allHours {
		hourly := *s.clock
		hourly.Location = s.zone
		return hourly.Next(after).In(s.zone)
	}
	for reading := s.clock.Next(readingAt(after.In(s.zone))); !reading.IsZero(); reading = s.clock.Next(reading) {
		if moment := firstMoment(reading, s.zone); moment.After(after) {
			return moment
		}
	}
	return time.Time{}
}

// readingAt is what a wall clock shows at that moment, written as UTC.
func readingAt(moment time.Time) time.Time {
	_, offset := moment.Zone()
	return moment.UTC().Add(time.Duration(offset) * time.Second)
}

// firstMoment is the first at which the zone's clock has reached the reading.
// time.Date does not promise which it gives of two.
func firstMoment(reading time.Time, zone *time.Location) time.Time {
	for from := reading.Add(-24 * time.Hour).In(zone); ; {
		moment := from.Add(max(0, reading.Sub(readingAt(from))))
		_, change := from.ZoneBounds()
		if change.IsZero() || moment.Before(change) {
			return moment
		}
		from = change
	}
}

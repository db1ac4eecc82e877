package timetable

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func parse(t *testing.T, text string) *Schedule {
	t.Helper()
	schedule, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return schedule
}

func at(t *testing.T, text string) time.Time {
	t.Helper()
	moment, err := time.Parse("2006-01-02 15:04", text)
	if err != nil {
		t.Fatal(err)
	}
	return moment
}

func TestTheClockChangeNeitherSkipsNorDoubles(t *testing.T) {
	// All times are UTC. Madrid changes at 01:00 on 2026-03-29 and on 2026-10-25.
	for _, c := range []struct {
		schedule, from string
		want           []string
	}{
		{"CRON_TZ=Europe/Madrid 30 2 * * *", "2026-03-28 00:00", []string{"2026-03-28 01:30", "2026-03-29 01:00", "2026-03-30 00:30"}},
		{"CRON_TZ=Europe/Madrid 30 2 * * *", "2026-10-24 00:00", []string{"2026-10-24 00:30", "2026-10-25 00:30", "2026-10-26 01:30"}},
		{"CRON_TZ=Europe/Madrid 30 2 * * *", "2026-10-25 01:10", []string{"2026-10-26 01:30"}},
		{"CRON_TZ=Europe/Madrid 0 2,3 * * *", "2026-03-29 00:00", []string{"2026-03-29 01:00", "2026-03-30 00:00"}},
		{"CRON_TZ=Europe/Madrid 0 3 * * *", "2026-10-25 00:00", []string{"2026-10-25 02:00", "2026-10-26 02:00"}},
		{"CRON_TZ=Europe/Madrid 15 * * * *", "2026-10-25 00:00", []string{"2026-10-25 00:15", "2026-10-25 01:15", "2026-10-25 02:15"}},
		{"CRON_TZ=Europe/Madrid @hourly", "2026-03-28 23:30", []string{"2026-03-29 00:00", "2026-03-29 01:00", "2026-03-29 02:00"}},
		{"TZ=America/New_York 30 1 * * *", "2026-11-01 00:00", []string{"2026-11-01 05:30", "2026-11-02 06:30"}},
		{"CRON_TZ=America/Santiago @daily", "2026-09-05 12:00", []string{"2026-09-06 04:00", "2026-09-07 03:00"}},
		{"CRON_TZ=Australia/Lord_Howe 15 2 * * *", "2026-10-03 00:00", []string{"2026-10-03 15:30", "2026-10-04 15:15"}},
		{"CRON_TZ=Europe/Madrid @every 6h", "2026-03-28 22:00", []string{"2026-03-29 04:00", "2026-03-29 10:00"}},
		{"CRON_TZ=UTC  0 0 29 2 *", "2026-01-01 00:00", []string{"2028-02-29 00:00"}},
	} {
		var got []string
		for moment := at(t, c.from); len(got) < len(c.want); {
			moment = parse(t, c.schedule).Next(moment)
			got = append(got, moment.UTC().Format("2006-01-02 15:04"))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s from %s: got %q, want %q", c.schedule, c.from, got, c.want)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"":                         "five cron fields",
		"CRON_TZ=UTC":              "five cron fields",
		"0 0 3 * * *":              "five cron fields",
		"0 25 * * *":               "above maximum",
		"@every":                   "five cron fields",
		"@every 0s":                "at least a second",
		"@every -1h":               "at least a second",
		"0 0 30 2 *":               "never comes",
		"CRON_TZ=Madrid 0 3 * * *": `time zone "Madrid"`,
		"CRON_TZ= 0 3 * * *":       `time zone ""`,
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestWindow(t *testing.T) {
	window := &Window{Opens: parse(t, "CRON_TZ=UTC 0 22 * * MON-THU"), Duration: 4 * time.Hour, Except: []string{"add"}}
	for _, c := range []struct {
		now, opening string
		open         bool
	}{
		{"2026-12-28 21:59", "2026-12-28 22:00", false},
		{"2026-12-28 22:00", "2026-12-28 22:00", true},
		{"2026-12-29 01:59", "2026-12-28 22:00", true},
		{"2026-12-29 02:00", "2026-12-29 22:00", false},
		{"2027-01-01 01:00", "2026-12-31 22:00", true},
		{"2027-01-01 22:30", "2027-01-04 22:00", false},
	} {
		now := at(t, c.now)
		if window.IsOpen(now) != c.open || !window.Opening(now).Equal(at(t, c.opening)) {
			t.Errorf("at %s: open is %v, and the opening is %s", c.now, window.IsOpen(now), window.Opening(now))
		}
		if !window.Admits([]string{"add"}, now) || window.Admits([]string{"add", "update"}, now) != c.open {
			t.Errorf("at %s: only a change that is all exceptions may pass a closed window", c.now)
		}
	}
}

func TestParseUntil(t *testing.T) {
	now := at(t, "2026-12-31 17:00")
	for text, want := range map[string]string{
		"90m": "2026-12-31 18:30", "18:30": "2026-12-31 18:30", "08:00": "2027-01-01 08:00", "2027-01-04": "2027-01-04 00:00",
		"2027-01-04 08:00": "2027-01-04 08:00", "2027-01-04T08:00:00+01:00": "2027-01-04 07:00",
	} {
		if got, err := ParseUntil(text, now); err != nil || !got.Equal(at(t, want)) {
			t.Errorf("%s gives %s and %v, want %s", text, got, err, want)
		}
	}
	if got, err := ParseUntil("soon", now); err == nil {
		t.Errorf("soon is %s", got)
	}
}

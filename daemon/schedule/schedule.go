// Package schedule parses the schedules and durations of the config, and says when a dataset is next due. For example,
// "0 6 * * *" in Europe/Berlin is due each day at 06:00 in Berlin, and "@every 30s" is due 30 seconds after any given
// time.
package schedule

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // The host may have no zone files.

	cron "github.com/netresearch/go-cron"
)

// Schedule is a cron expression in a time zone, or a fixed interval. It is safe for concurrent use.
type Schedule struct {
	spec  string
	zone  *time.Location
	every time.Duration
	// clock matches wall-clock times. They are passed to it as times in UTC, so that Next alone deals with daylight
	// saving time.
	clock *cron.SpecSchedule
}

// parser searches nine years ahead, because the next 29th of February can be eight years away.
var parser = cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.DowOrDom).
	WithMaxSearchYears(9)

// Parse reads five-field cron, "@daily" and its kin, or "@every 30s". An empty zone is UTC.
func Parse(spec, zone string) (*Schedule, error) {
	location, err := Zone(zone)
	if err != nil {
		return nil, err
	}
	fields := strings.Fields(spec)
	s := &Schedule{spec: strings.Join(fields, " "), zone: location}
	switch {
	case strings.Contains(spec, "TZ="):
		err = errors.New(`give the time zone in "timezone"`)
	case len(fields) > 0 && strings.EqualFold(fields[0], "@every"):
		if s.every, err = ParseDuration(strings.Join(fields[1:], "")); err == nil && s.every < time.Second {
			err = errors.New("the shortest interval is 1s")
		}
	case len(fields) != 5 && !strings.HasPrefix(s.spec, "@"):
		err = errors.New(`write five fields (minute, hour, day, month, weekday) as in "0 6 * * *", or "@daily", or "@every 30s"`)
	default:
		err = s.parseCron()
	}
	if err != nil {
		return nil, fmt.Errorf("%q is not a schedule: %w", spec, err)
	}
	return s, nil
}

func (s *Schedule) parseCron() error {
	parsed, err := parser.Parse(strings.ToLower(s.spec))
	if err != nil {
		return err
	}
	var ok bool
	if s.clock, ok = parsed.(*cron.SpecSchedule); !ok {
		return errors.New("it names no time")
	}
	s.clock.Location = time.UTC
	if s.clock.Next(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return errors.New("no date matches it")
	}
	return nil
}

var zones sync.Map

// Zone finds a time zone by its IANA name. An empty name is UTC.
func Zone(name string) (*time.Location, error) {
	if known, ok := zones.Load(name); ok {
		return known.(*time.Location), nil
	}
	location, err := time.LoadLocation(name)
	// "Local" could differ between the daemons of one warehouse.
	if err != nil || name == "Local" {
		return nil, fmt.Errorf(`%q is not a time zone such as "Europe/Berlin" or "UTC"`, name)
	}
	zones.Store(name, location)
	return location, nil
}

// String is the schedule as written, followed by its zone where that matters: "0 6 * * * (Europe/Berlin)".
// Schedules with the same String are due at the same times.
func (s *Schedule) String() string {
	if s.clock == nil || s.zone == time.UTC {
		return s.spec
	}
	return s.spec + " (" + s.zone.String() + ")"
}

// Next is the first time later than after at which the schedule is due, in UTC.
//
// If a change of the clocks skips the scheduled time, the schedule is due at the change. If it repeats the time, the
// schedule is due only the first time. For example, "30 2 * * *" in Berlin is due at 03:00 on the day that summer time
// begins. A schedule that runs in every hour of the day ignores the change and keeps its rhythm.
func (s *Schedule) Next(after time.Time) time.Time {
	if s.clock == nil {
		return after.Add(s.every).UTC()
	}
	const allHours = 1<<24 - 1
	keepsPace := s.clock.Hour&allHours == allHours

	// Each iteration covers one period in which the zone's UTC offset stays the same.
	at := after.In(s.zone)
	passed := reading(at)
	for {
		start, end := at.ZoneBounds()
		if !end.IsZero() && !end.After(at) {
			// For the years that a zone defines by rule, ZoneBounds can end too early on the last day of a leap year.
			end = at.Add(24 * time.Hour)
		}
		if !keepsPace && !start.IsZero() {
			if shown := reading(start.Add(-time.Second)); shown.After(passed) && reading(start).Before(shown) {
				passed = shown
			}
		}
		due := s.clock.Next(passed).Add(-reading(at).Sub(at))
		if due.Before(at) {
			return at.UTC()
		}
		if end.IsZero() || due.Before(end) {
			return due
		}
		if at = end; keepsPace {
			passed = reading(at).Add(-time.Second)
		}
	}
}

// reading returns what a wall clock in t's zone shows at t, as a time in UTC.
func reading(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

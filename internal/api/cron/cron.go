// Package cron reads schedules in the dialect of robfig/cron, as CronJobs and NodePool budgets have them.
package cron

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Schedule is five cron fields. Times are in UTC.
type Schedule struct {
	minutes, hours, days, months, weekdays valueSet
}

type valueSet struct {
	values uint64
	// star marks a field written as *. Day and weekday must both hold if either has one; otherwise one will do.
	star bool
}

func (s valueSet) has(value int) bool { return s.values>>value&1 == 1 }

type field struct {
	name        string
	first, last int
	names       []string // from first on
}

var fields = [...]field{
	{"minute", 0, 59, nil},
	{"hour", 0, 23, nil},
	{"day", 1, 31, nil},
	{"month", 1, 12, strings.Fields("jan feb mar apr may jun jul aug sep oct nov dec")},
	{"weekday", 0, 6, strings.Fields("sun mon tue wed thu fri sat")},
}

var shorthands = map[string]string{
	"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@weekly": "0 0 * * 0",
	"@monthly": "0 0 1 * *", "@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *",
}

// Parse reads five fields, or a name such as @daily.
func Parse(text string) (s Schedule, err error) {
	if long, short := shorthands[strings.TrimSpace(text)]; short {
		text = long
	}
	words := strings.Fields(text)
	if len(words) != len(fields) {
		return s, errors.New("must be five cron fields, or a name such as @daily")
	}
	for i, set := range []*valueSet{&s.minutes, &s.hours, &s.days, &s.months, &s.weekdays} {
		for item := range strings.FieldsFuncSeq(words[i], func(c rune) bool { return c == ',' }) {
			if f := fields[i]; !f.add(set, item) {
				return s, fmt.Errorf("the %s %q must be *, a value or a rising range from %d to %d, with an optional /step", f.name, item, f.first, f.last)
			}
		}
	}
	return s, nil
}

// add reads one item of a list, such as *, 5, mon-fri or 10/15.
func (f field) add(set *valueSet, item string) (ok bool) {
	span, stepText, stepped := strings.Cut(item, "/")
	step := 1
	if stepped {
		var err error
		step, err = strconv.Atoi(stepText)
		if err != nil || step < 1 {
			return false
		}
	}
	from, to := f.first, f.last
	switch low, high, ranged := strings.Cut(span, "-"); {
	case low == "*" || low == "?":
		set.star = set.star || step == 1
	case ranged:
		from, to = f.value(low), f.value(high)
	case stepped:
		from = f.value(low)
	default:
		from = f.value(low)
		to = from
	}
	if from < f.first || to > f.last || from > to {
		return false
	}
	for value := from; value <= to; value++ {
		if (value-from)%step == 0 {
			set.values |= 1 << value
		}
	}
	return true
}

// value returns -1 for text that is neither a number nor a name.
func (f field) value(text string) int {
	if i := slices.Index(f.names, strings.ToLower(text)); i >= 0 {
		return f.first + i
	}
	if n, err := strconv.Atoi(text); err == nil {
		return n
	}
	return -1
}

// Holds reports whether the schedule struck less than the duration ago. As in Karpenter, one that
// does not strike within five years, such as February 30, always holds.
func (s Schedule) Holds(now time.Time, duration time.Duration) bool {
	const years = 5
	since := now.UTC().Add(-duration)
	for day := since.Truncate(24 * time.Hour); day.Year()-since.Year() <= years; day = day.AddDate(0, 0, 1) {
		if !s.strikesOn(day) {
			continue
		}
		for minute := range 24 * 60 {
			if at := day.Add(time.Duration(minute) * time.Minute); s.hours.has(minute/60) && s.minutes.has(minute%60) && at.After(since) {
				return !at.After(now)
			}
		}
	}
	return true
}

func (s Schedule) strikesOn(day time.Time) bool {
	byDate, byWeekday := s.days.has(day.Day()), s.weekdays.has(int(day.Weekday()))
	if s.days.star || s.weekdays.star {
		return s.months.has(int(day.Month())) && byDate && byWeekday
	}
	return s.months.has(int(day.Month())) && (byDate || byWeekday)
}

package cron

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCronScheduleHolds(t *testing.T) {
	for _, c := range []struct {
		schedule, duration, now string // 2026-03-02 is a Monday
		want                    bool
	}{
		{"0 9 * * mon-fri", "8h", "2026-03-02T08:59:59Z", false},
		{"0 9 * * mon-fri", "8h", "2026-03-02T09:00:00Z", true},
		{"0 9 * * MON-FRI", "8h", "2026-03-02T16:59:59Z", true},
		{"0 9 * * mon-fri", "8h", "2026-03-02T17:00:00Z", false},
		{"0 9 * * mon-fri", "8h", "2026-03-01T10:00:00Z", false},
		{"0 9 * * *", "1h", "2026-03-02T09:30:00+05:00", false},
		{"0 23 * * 0", "2h", "2026-03-02T00:30:00Z", true},
		{"@daily", "10m", "2026-03-02T00:09:00Z", true},
		{"@weekly", "10m", "2026-03-02T00:09:00Z", false},
		{"10/20 * * * *", "1m", "2026-03-02T00:50:00Z", true},
		{"10/20 * * * *", "1m", "2026-03-02T00:40:00Z", false},
		{"0 0 * jan,mar ?", "1h", "2026-03-02T00:00:00Z", true},
		{"0 0 * feb *", "1h", "2026-03-02T00:00:00Z", false},
		{"0 0 15 * mon", "1h", "2026-03-02T00:00:00Z", true},  // either day will do
		{"0 0 */2 * mon", "1h", "2026-03-02T00:00:00Z", true}, // a step is no star
		{"0 0 15 * *", "1h", "2026-03-02T00:00:00Z", false},
		{"0 0 29 2 *", "1h", "2026-03-02T00:00:00Z", false},
		{"0 0 30 2 *", "1h", "2026-03-02T00:00:00Z", true},
	} {
		schedule, err := Parse(c.schedule)
		require.NoError(t, err)
		duration, err := time.ParseDuration(c.duration)
		require.NoError(t, err)
		now, err := time.Parse(time.RFC3339, c.now)
		require.NoError(t, err)
		assert.Equal(t, c.want, schedule.Holds(now, duration), "%+v", c)
	}
}

func TestCronScheduleRefusals(t *testing.T) {
	for _, text := range []string{"", "* * * *", "* * * * * *", "@often", "60 * * * *", "* * 0 * *", "* * * * 7", "5-1 * * * *", "*/0 * * * *", "1/2/3 * * * *", "1-2-3 * * * *", "-1 * * * *", "* * * mon *"} {
		_, err := Parse(text)
		assert.Error(t, err, text)
	}
}

func FuzzCronSchedule(f *testing.F) {
	for _, text := range []string{"@yearly", "0 9 * * mon-fri", "*/7 1-5/2 ?,3 jan 0/9223372036854775807", ", , , , ,"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := Parse(text)
		if err != nil {
			return
		}
		var spelt strings.Builder
		for _, set := range []valueSet{s.minutes, s.hours, s.days, s.months, s.weekdays} {
			spelt.WriteString(" ,")
			if set.star {
				spelt.WriteString("*,")
			}
			for value := range 64 {
				if set.has(value) {
					fmt.Fprintf(&spelt, "%d,", value)
				}
			}
		}
		again, err := Parse(spelt.String())
		require.NoError(t, err)
		require.Equal(t, s, again)
	})
}

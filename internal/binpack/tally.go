package binpack

// Tally holds the counters of one bin. The zero value is that of an empty bin.
type Tally struct {
	counters []counter
	touched  []int
}

type counter struct {
	count, limit int
	used         bool
}

// Room returns how many items with these marks the bin still takes, up to most.
func (t *Tally) Room(marks []Mark, most int) int {
	for _, m := range marks {
		count, limit := 0, m.Limit
		if m.Counter < len(t.counters) && t.counters[m.Counter].used {
			count, limit = t.counters[m.Counter].count, min(limit, t.counters[m.Counter].limit)
		}
		switch {
		case count > limit:
			return 0
		case m.Adds > 0 && limit != NoLimit:
			most = min(most, (limit-count)/m.Adds)
		}
	}
	return most
}

// Add counts n items with these marks.
func (t *Tally) Add(marks []Mark, n int) {
	for _, m := range marks {
		if missing := m.Counter + 1 - len(t.counters); missing > 0 {
			t.counters = append(t.counters, make([]counter, missing)...)
		}
		c := &t.counters[m.Counter]
		if !c.used {
			*c = counter{limit: NoLimit, used: true}
			t.touched = append(t.touched, m.Counter)
		}
		c.count += n * m.Adds
		c.limit = min(c.limit, m.Limit)
	}
}

func (t *Tally) reset() {
	for _, i := range t.touched {
		t.counters[i].used = false
	}
	t.touched = t.touched[:0]
}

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
		c := counter{limit: NoLimit}
		if m.Counter < len(t.counters) && t.counters[m.Counter].used {
			c = t.counters[m.Counter]
		}
		most = c.room(m, most)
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

// RoomBeside is [Tally.Room] for a bin whose contents are summed up as one item's marks.
func RoomBeside(held, marks []Mark, most int) int {
	for _, m := range marks {
		c := counter{limit: NoLimit}
		for _, h := range held {
			if h.Counter == m.Counter {
				c = counter{count: h.Adds, limit: h.Limit}
			}
		}
		most = c.room(m, most)
	}
	return most
}

func (c counter) room(m Mark, most int) int {
	switch limit := min(m.Limit, c.limit); {
	case c.count > limit:
		return 0
	case m.Adds > 0 && limit != NoLimit:
		return min(most, (limit-c.count)/m.Adds)
	}
	return most
}

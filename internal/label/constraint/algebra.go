package constraint

import (
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/kubematch/kubematch/internal/label/syntax"
)

// Empty reports whether no valid label, and not absence either, meets the constraint.
func (c *Constraint) Empty() bool {
	if c.Absent {
		return false
	}
	if !c.Complement {
		return !slices.ContainsFunc(c.Values, syntax.IsValue)
	}
	if !c.Bounded {
		return false
	}
	_, found := c.Example()
	return !found
}

// Overlaps reports whether some valid label, or absence, meets both constraints.
func (c *Constraint) Overlaps(d *Constraint) bool {
	switch {
	case c.Absent && d.Absent:
		return true
	case !c.Complement:
		return slices.ContainsFunc(c.Values, func(v string) bool { return d.Has(v) && syntax.IsValue(v) })
	case !d.Complement:
		return d.Overlaps(c)
	}
	both := Intersect(*c, *d)
	return !both.Empty()
}

// Example returns the plainest valid value that the constraint has.
func (c *Constraint) Example() (value string, found bool) {
	for value := range c.valid() {
		return value, true
	}
	return "", false
}

// ExampleOutside returns a valid value that c has and d has not.
func (c *Constraint) ExampleOutside(d *Constraint) (value string, found bool) {
	if !c.Complement || !d.Complement || d.Bounded && !c.Bounded {
		// This ends soon: one side is finite, or c starts with a value that is no integer.
		for value := range c.valid() {
			if !d.Has(value) {
				return value, true
			}
		}
		return "", false
	}
	outside := []Constraint{{Values: d.Values}}
	if d.Bounded && d.Min > 0 {
		outside = append(outside, Between(0, d.Min-1))
	}
	if d.Bounded && d.Max < math.MaxInt64 {
		outside = append(outside, Between(d.Max+1, math.MaxInt64))
	}
	for _, part := range outside {
		both := Intersect(*c, part)
		if value, found := both.Example(); found {
			return value, true
		}
	}
	return "", false
}

// valid yields valid values that c has. It is complete for finite and bounded constraints, and
// endless for the others.
func (c *Constraint) valid() iter.Seq[string] {
	return func(yield func(string) bool) {
		offer := func(value string) bool { return !syntax.IsValue(value) || !c.Has(value) || yield(value) }
		switch {
		case !c.Complement:
			for _, value := range c.Values {
				if !offer(value) {
					return
				}
			}
		case c.Bounded:
			spellings(max(c.Min, 0), c.Max)(offer)
		default:
			for value, i := "x", 2; offer(value); i++ {
				value = "x" + strconv.Itoa(i)
			}
		}
	}
}

// spellings yields every label value that reads as an integer from least to most: first the plain
// ones, then those with more and more leading zeros.
func spellings(least, most int64) iter.Seq[string] {
	return func(yield func(string) bool) {
		for zeros := range syntax.MaxValueLength {
			// The second condition stops the loop when n overflows.
			for n := least; n <= most && n >= least; n++ {
				text := strings.Repeat("0", zeros) + decimal(n)
				if len(text) > syntax.MaxValueLength {
					break
				}
				if !yield(text) {
					return
				}
			}
		}
	}
}

// Canonical returns the one form shared by all constraints that allow the same valid labels.
func (c *Constraint) Canonical() Constraint {
	form := *c
	form.Values = slices.DeleteFunc(slices.Clone(c.Values), func(v string) bool { return !syntax.IsValue(v) })
	if form.Complement && !form.Bounded {
		return form
	}
	// A set of integers can be written as a list, or as a range with exceptions. Take the list
	// unless the exceptions are fewer.
	least, most, ok := form.integerSpan()
	if !ok {
		return Constraint{Values: slices.Sorted(form.valid()), Absent: c.Absent}
	}
	var members, exceptions []string
	if form.Complement {
		span := Between(least, most)
		exceptions = span.among(slices.Clone(form.Values))
		members = take(form.valid(), len(exceptions)+1, func(string) bool { return true })
	} else {
		members = form.Values
		exceptions = take(spellings(least, most), len(members), func(v string) bool { return !form.Has(v) })
	}
	if len(members) <= len(exceptions) {
		return Constraint{Values: sortedSet(members), Absent: c.Absent}
	}
	return Constraint{Values: sortedSet(exceptions), Complement: true, Bounded: true, Min: least, Max: most, Absent: c.Absent}
}

// integerSpan returns the smallest and largest members of a finite or bounded constraint, if it has
// some and all are integers.
func (c *Constraint) integerSpan() (least, most int64, ok bool) {
	if c.Complement {
		least, most = max(c.Min, 0), c.Max
		excluded := func(n int64) bool { return len(take(spellings(n, n), 1, c.Has)) == 0 }
		for least < most && excluded(least) {
			least++
		}
		for least <= most && excluded(most) {
			most--
		}
		return least, most, least <= most
	}
	least = math.MaxInt64
	for _, value := range c.Values {
		n, ok := Integer(value)
		if !ok {
			return 0, 0, false
		}
		least, most = min(least, n), max(most, n)
	}
	return least, most, len(c.Values) > 0
}

// take returns the first n values that are wanted, or all if there are fewer.
func take(values iter.Seq[string], n int, wanted func(string) bool) []string {
	var taken []string
	for value := range values {
		if wanted(value) {
			if taken = append(taken, value); len(taken) >= n {
				break
			}
		}
	}
	return taken
}

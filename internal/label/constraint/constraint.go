// Package constraint is the one form that every selector operator compiles to, and its algebra.
//
// Matching takes labels as they come. The algebra (emptiness, examples, inclusion) ranges over the
// labels that the API server accepts: there -1 is no value, and 7 and 007 are two.
package constraint

import (
	"math"
	"slices"
	"strconv"
)

// Constraint is what one label may be. The zero value allows nothing.
type Constraint struct {
	// Values is sorted and has no repeats.
	Values []string
	// Min and Max are inclusive, and count only when Bounded is set.
	Min, Max int64
	// Complement allows every value but Values, instead of only those.
	Complement bool
	// Bounded, which is set only with Complement, allows only integers from Min to Max.
	Bounded bool
	// Absent allows the label to be missing.
	Absent bool
}

// shortList is the number of values up to which a scan beats a binary search.
const shortList = 8

// Any allows every value, and absence.
func Any() Constraint { return Constraint{Complement: true, Absent: true} }

// Between allows the integers from least to most.
func Between(least, most int64) Constraint {
	return Constraint{Complement: true, Bounded: true, Min: least, Max: most}
}

// Allows reports whether the result of a label lookup meets the constraint.
func (c *Constraint) Allows(value string, present bool) bool {
	if !present {
		return c.Absent
	}
	return c.Has(value)
}

// Has reports whether the label may have this value.
func (c *Constraint) Has(value string) bool {
	if c.Bounded {
		if n, ok := Integer(value); !ok || n < c.Min || n > c.Max {
			return false
		}
	}
	if len(c.Values) > shortList {
		_, listed := slices.BinarySearch(c.Values, value)
		return listed != c.Complement
	}
	for _, v := range c.Values {
		if v == value {
			return !c.Complement
		}
	}
	return c.Complement
}

// Integer reads a value as strconv.ParseInt does in base 10, without allocating an error.
func Integer(text string) (n int64, ok bool) {
	negative := text != "" && text[0] == '-'
	if negative || text != "" && text[0] == '+' {
		text = text[1:]
	}
	var size uint64
	for i := range len(text) {
		digit := text[i] - '0'
		if digit > 9 || size > math.MaxInt64/10 {
			return 0, false
		}
		size = size*10 + uint64(digit)
	}
	if negative {
		return -int64(size), text != "" && size <= 1<<63
	}
	return int64(size), text != "" && size <= math.MaxInt64
}

// Intersect returns what all the constraints allow. It shares no memory with them.
func Intersect(constraints ...Constraint) Constraint {
	all := Any()
	var listed []string
	finite := false
	for i := range constraints {
		c := &constraints[i]
		all.Absent = all.Absent && c.Absent
		switch {
		case c.Complement:
			all.Values = append(all.Values, c.Values...)
			all.narrow(c)
		case finite:
			listed = c.among(listed)
		default:
			listed, finite = slices.Clone(c.Values), true
		}
	}
	all.Values = sortedSet(all.Values)
	if finite {
		return Constraint{Values: all.among(listed), Absent: all.Absent}
	}
	return all
}

func (c *Constraint) narrow(to *Constraint) {
	switch {
	case to.Bounded && c.Bounded:
		c.Min, c.Max = max(c.Min, to.Min), min(c.Max, to.Max)
	case to.Bounded:
		c.Bounded, c.Min, c.Max = true, to.Min, to.Max
	}
}

// among keeps, in place, the values that c has.
func (c *Constraint) among(values []string) []string {
	return slices.DeleteFunc(values, func(v string) bool { return !c.Has(v) })
}

func sortedSet(values []string) []string {
	if len(values) < 2 {
		return values
	}
	slices.Sort(values)
	return slices.Compact(values)
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }

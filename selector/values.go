package selector

import (
	"iter"
	"slices"
	"strings"

	"github.com/kubematch/kubematch/internal/label/constraint"
)

// Values is what a selector allows for one key: a list of values, or all values but some, which may
// be limited to a range of integers. It is immutable. The zero value allows nothing.
type Values struct{ allowed constraint.Constraint }

// Keys yields the keys that s has requirements on, in order and once each.
func (s Selector) Keys() iter.Seq[string] { return s.form().Keys() }

// Values returns what s allows for a key: anything if s does not name it, and nothing if s cannot
// be satisfied, whichever key is at fault.
func (s Selector) Values(key string) Values {
	if !s.Satisfiable() {
		return Values{}
	}
	return Values{s.form().On(key)}
}

// Has reports whether the label may have this value.
func (v Values) Has(value string) bool { return v.allowed.Has(value) }

// AllowsAbsent reports whether the label may be missing.
func (v Values) AllowsAbsent() bool { return v.allowed.Absent }

// List returns the allowed values in order, if the selector lists them, as In does. The list is
// empty where no value is allowed. A range of integers is no list: see [Values.Bounds].
func (v Values) List() (values []string, finite bool) {
	if v.allowed.Complement {
		return nil, false
	}
	return slices.Clone(v.allowed.Values), true
}

// Excluded returns, in order, the values that are refused where the allowed ones are no list.
func (v Values) Excluded() []string {
	if !v.allowed.Complement {
		return nil
	}
	span := v.allowed
	span.Values = nil
	return slices.DeleteFunc(slices.Clone(v.allowed.Values), func(value string) bool { return !span.Has(value) })
}

// Bounds returns the inclusive range, if the values are no list and must be integers. An open end
// is 0 or the largest int64, as no label value is negative.
func (v Values) Bounds() (least, most int64, bounded bool) {
	return max(v.allowed.Min, 0), v.allowed.Max, v.allowed.Bounded
}

// String describes the values, as in "in (a,b)", "notin (a) or absent" or ">3,<9".
func (v Values) String() string {
	switch c := &v.allowed; {
	case !c.Complement && len(c.Values) == 0 && c.Absent:
		return "absent"
	case !c.Complement && len(c.Values) == 0:
		return "nothing"
	}
	var parts []string
	for _, clause := range constraint.Spell("any", v.allowed) {
		if clause.Operator != constraint.Exists {
			parts = append(parts, strings.TrimSpace(string(clause.AppendTest(nil))))
		}
	}
	if parts == nil {
		parts = []string{"any value"}
	}
	if v.allowed.Absent {
		return strings.Join(parts, ",") + " or absent"
	}
	return strings.Join(parts, ",")
}

// MarshalText returns the result of [Values.String]. To store requirements, marshal their Selector.
func (v Values) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

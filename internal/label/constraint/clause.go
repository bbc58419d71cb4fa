package constraint

import (
	"math"
	"slices"
	"strconv"

	"github.com/kubematch/kubematch/internal/label/syntax"
	"github.com/kubematch/kubematch/reason"
)

// Operator is how a clause was written.
type Operator uint8

// The operators. The zero Operator is none of them.
const (
	In Operator = iota + 1
	NotIn
	Exists
	DoesNotExist
	Gt
	Lt
	Equals
	DoubleEquals
	NotEquals
	Gte
	Lte
)

// OperatorNamed returns the operator of a node selector requirement, or zero.
func OperatorNamed(name string) Operator {
	switch name {
	case "In":
		return In
	case "NotIn":
		return NotIn
	case "Exists":
		return Exists
	case "DoesNotExist":
		return DoesNotExist
	case "Gt":
		return Gt
	case "Lt":
		return Lt
	}
	return 0
}

// PoolOperatorNamed is [OperatorNamed] with Karpenter's Gte and Lte, which a node selector lacks.
func PoolOperatorNamed(name string) Operator {
	switch name {
	case "Gte":
		return Gte
	case "Lte":
		return Lte
	}
	return OperatorNamed(name)
}

// Name returns the operator as a requirement would write it.
func (o Operator) Name() string {
	return [...]string{
		In: "In", NotIn: "NotIn", Exists: "Exists", DoesNotExist: "DoesNotExist", Gt: "Gt", Lt: "Lt",
		Equals: "In", DoubleEquals: "In", NotEquals: "NotIn", Gte: "Gte", Lte: "Lte",
	}[o]
}

// Clause is one requirement on one label.
type Clause struct {
	Key string
	Constraint
	Operator Operator
}

// Compile validates a requirement. The clause shares no memory with values.
func Compile(key string, operator Operator, values []string) (Clause, Fault) {
	var c Clause
	fault := c.Adopt(key, operator, slices.Clone(values))
	return c, fault
}

// Adopt is [Compile] in place, for a caller that gives up values.
func (c *Clause) Adopt(key string, operator Operator, values []string) Fault {
	fault := c.set(key, operator, values)
	c.Values = sortedSet(c.Values)
	return fault
}

// Borrow is [Compile] in place and without a copy. The clause is good for matching only, and only
// while values stay unchanged.
func (c *Clause) Borrow(key string, operator Operator, values []string) Fault {
	if len(values) > shortList {
		return c.Adopt(key, operator, slices.Clone(values))
	}
	return c.set(key, operator, values)
}

func (c *Clause) set(key string, operator Operator, values []string) Fault {
	*c = Clause{Key: key, Operator: operator}
	if fault := check(key, operator, values); fault != NoFault {
		return fault
	}
	switch operator {
	case In, Equals, DoubleEquals:
		c.Values = values
	case NotIn, NotEquals:
		c.Values, c.Complement, c.Absent = values, true, true
	case Exists:
		c.Complement = true
	case DoesNotExist:
		c.Absent = true
	case Gt, Lt, Gte, Lte:
		n, ok := Integer(values[0])
		if !ok {
			return NotAnInteger
		}
		c.Constraint = compared(operator, n)
	}
	return NoFault
}

func compared(operator Operator, n int64) Constraint {
	switch {
	case operator == Lt:
		return Between(math.MinInt64, n-1)
	case operator == Lte:
		return Between(math.MinInt64, n)
	case operator == Gte:
		return Between(n, math.MaxInt64)
	case n == math.MaxInt64:
		return Between(n, 0)
	}
	return Between(n+1, math.MaxInt64)
}

// OfLabels returns the conjunction that needs each label. It validates nothing.
func OfLabels(labels map[string]string) Conjunction {
	if len(labels) == 0 {
		return All(nil)
	}
	clauses, values := Allocate(len(labels), len(labels))
	i := 0
	for key, value := range labels {
		values[i] = value
		clauses[i].Key, clauses[i].Operator, clauses[i].Values = key, Equals, values[i:i+1:i+1]
		i++
		if i == len(clauses) {
			break // Looking for the end of a map costs as much as an entry.
		}
	}
	return All(clauses)
}

// Allocate returns room for clauses and their values. Most selectors have one or two of each, which then take one allocation.
func Allocate(clauses, values int) ([]Clause, []string) {
	switch {
	case clauses == 1 && values <= 2:
		both := new(struct {
			clauses [1]Clause
			values  [2]string
		})
		return both.clauses[:], both.values[:values]
	case clauses == 2 && values <= 2:
		both := new(struct {
			clauses [2]Clause
			values  [2]string
		})
		return both.clauses[:], both.values[:values]
	}
	return make([]Clause, clauses), make([]string, values)
}

// Strict respells Gte and Lte as Gt and Lt, which all of Kubernetes reads. Only "any integer" has
// no such spelling, as -1 is no label value. It becomes Gte 0.
func (c *Clause) Strict() {
	switch {
	case c.Operator == Gte && c.Min > 0:
		c.Operator = Gt
	case c.Operator == Lte && c.Max < math.MaxInt64:
		c.Operator = Lt
	case c.Operator == Lte:
		c.Operator, c.Min = Gte, 0
	}
}

// Equal reports whether both have the same key, operator and operands.
func (c *Clause) Equal(d *Clause) bool {
	return c.Key == d.Key && c.Operator == d.Operator && c.Min == d.Min && c.Max == d.Max && slices.Equal(c.Values, d.Values)
}

// Operands returns the values that go with the operator, in a new slice.
func (c *Clause) Operands() []string {
	switch {
	case c.Operator == Gte:
		return []string{decimal(c.Min)}
	case c.Operator == Lte:
		return []string{decimal(c.Max)}
	case c.Operator == Lt:
		return []string{decimal(c.Max + 1)}
	case c.Operator == Gt && c.Min > c.Max:
		return []string{decimal(math.MaxInt64)}
	case c.Operator == Gt:
		return []string{decimal(c.Min - 1)}
	case len(c.Values) == 0:
		return nil
	}
	return slices.Clone(c.Values)
}

// String prints the clause in the selector grammar.
func (c *Clause) String() string { return string(c.appendTo(make([]byte, 0, 128))) }

func (c *Clause) appendTo(text []byte) []byte {
	if c.Operator == DoesNotExist {
		text = append(text, '!')
	}
	return c.AppendTest(append(text, quoteUnless(syntax.IsKey, c.Key)...))
}

var symbols = [...]string{In: " in (", NotIn: " notin (", Gt: ">", Lt: "<", Equals: "=", DoubleEquals: "==", NotEquals: "!=", Gte: ">=", Lte: "<="}

// AppendTest appends what follows the key in the clause's text.
func (c *Clause) AppendTest(text []byte) []byte {
	text = append(text, symbols[c.Operator]...)
	values := c.Values
	if c.Bounded {
		values = c.Operands()
	}
	for i, value := range values {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(text, quoteUnless(syntax.IsValue, value)...)
	}
	if c.Operator == In || c.Operator == NotIn {
		return append(text, ')')
	}
	return text
}

// Label prints one label as key=value.
func Label(key, value string) string {
	return quoteUnless(syntax.IsKey, key) + "=" + quoteUnless(syntax.IsValue, value)
}

// quoteUnless keeps invalid text, such as a value with a comma, from reading as another selector.
func quoteUnless(valid func(string) bool, text string) string {
	if valid(text) {
		return text
	}
	return strconv.Quote(text)
}

// Refusal says why the clause refuses the result of a label lookup.
func (c *Clause) Refusal(value string, present bool) reason.Reason {
	if !present {
		return reason.Reason{Code: reason.LabelMissing, Subject: c.Key, Want: c.String()}
	}
	return reason.Reason{Code: reason.LabelMismatch, Subject: c.Key, Want: c.String(), Found: Label(c.Key, value)}
}

// Spell returns the fewest clauses that together say what c does. It needs a constraint that
// operators can express: the intersection of some clauses, and not an empty one.
func Spell(key string, c Constraint) []Clause {
	var clauses []Clause
	add := func(operator Operator, values ...string) {
		clause, _ := Compile(key, operator, values)
		clauses = append(clauses, clause)
	}
	switch {
	case !c.Complement && len(c.Values) == 0:
		add(DoesNotExist)
	case !c.Complement:
		return []Clause{{Key: key, Operator: In, Constraint: c}}
	case !c.Bounded && !c.Absent:
		add(Exists)
	case c.Bounded && c.Min <= 0 && c.Max == math.MaxInt64:
		add(Gte, "0")
	}
	if c.Bounded && c.Min > 0 {
		add(Gt, decimal(c.Min-1))
	}
	if c.Bounded && c.Max < math.MaxInt64 {
		add(Lt, decimal(c.Max+1))
	}
	if len(c.Values) > 0 {
		clauses = append(clauses, Clause{Key: key, Operator: NotIn, Constraint: Constraint{Values: c.Values, Complement: true, Absent: true}})
	}
	return clauses
}

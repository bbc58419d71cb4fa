package postings

import (
	"slices"

	"github.com/kubematch/kubematch/internal/constraint"
	"github.com/kubematch/kubematch/internal/shrink"
)

// Table holds a row of labels for each slot from 0 to Len-1, and for each label the slots that
// carry it. Keys and values are freed with their last slot. The zero Table is empty.
type Table struct {
	// Ladders, set before the first Put, indexes integer values for Gt and Lt. That suits nodes and
	// machine types; on objects by the million it would slow down every update.
	Ladders bool

	keys shrink.Map[string, *Key]
	// namespaces is a key apart, so that no label can pose as it.
	namespaces *Key
	rows       []Row
}

// Key is one label key of a table.
type Key struct {
	Holders Set
	name    string
	values  shrink.Map[string, *Value]
	numbers *numbers // nil without Table.Ladders
}

// Value is one value of one key. Equal values of a key are the same pointer.
type Value struct {
	Holders Set
	Text    string
	key     *Key
}

// numbers indexes the values of a key that are integers.
type numbers struct {
	holders Set
	ladder  Ladder
}

// Row is the labels of one slot, after its namespace. It is never changed once stored.
type Row []*Value

// Len returns the number of slots.
func (t *Table) Len() int { return len(t.rows) }

// Row returns the labels of a slot.
func (t *Table) Row(slot int) Row { return t.rows[slot] }

// Rows returns the rows of all slots. Their texts may be read while the table goes on changing.
func (t *Table) Rows() []Row { return slices.Clone(t.rows) }

// Key returns the key of that name, or nil if no slot has it.
func (t *Table) Key(name string) *Key { return t.keys.Get(name) }

// Value returns the key's value of that text, or nil if no slot has it. A nil key has no values.
func (k *Key) Value(text string) *Value {
	if k == nil {
		return nil
	}
	return k.values.Get(text)
}

// Put sets the labels of a slot. The slot Len adds a row.
func (t *Table) Put(slot int, namespace string, labels map[string]string) {
	if t.namespaces == nil {
		t.namespaces = &Key{}
	}
	if slot == len(t.rows) {
		t.rows = append(t.rows, nil)
	}
	old := t.rows[slot]
	if old.equals(namespace, labels) {
		return
	}
	row := make(Row, 1, 1+len(labels))
	for i, v := range old {
		switch text, ok := labels[v.key.name]; {
		case i == 0 && v.Text == namespace:
			row[0] = v
		case i > 0 && ok && v.Text == text:
			row = append(row, v)
		default:
			v.leave(slot)
			t.freeIfUnused(v)
		}
	}
	if row[0] == nil {
		row[0] = t.namespaces.intern(namespace)
		row[0].enter(slot)
	}
	for name, text := range labels {
		if len(row) == 1+len(labels) {
			break
		}
		if k := t.intern(name); !k.Holders.Has(slot) {
			v := k.intern(text)
			v.enter(slot)
			row = append(row, v)
		}
	}
	t.rows[slot] = row
}

// Remove deletes a row by moving the last row into its slot. Slots so stay dense, and the caller
// must make the same move in whatever else it keeps by slot.
func (t *Table) Remove(slot int) {
	for _, v := range t.rows[slot] {
		v.leave(slot)
		t.freeIfUnused(v)
	}
	if last := len(t.rows) - 1; slot != last {
		for _, v := range t.rows[last] {
			v.enter(slot)
			v.leave(last)
		}
	}
	t.rows = shrink.SwapDelete(t.rows, slot)
}

func (t *Table) intern(name string) *Key {
	k := t.keys.Get(name)
	if k == nil {
		k = &Key{name: name}
		if t.Ladders {
			k.numbers = &numbers{}
		}
		t.keys.Set(name, k)
	}
	return k
}

func (k *Key) intern(text string) *Value {
	v := k.values.Get(text)
	if v == nil {
		v = &Value{Text: text, key: k}
		k.values.Set(text, v)
	}
	return v
}

func (t *Table) freeIfUnused(v *Value) {
	if v.Holders.Len() == 0 {
		v.key.values.Delete(v.Text)
	}
	if v.key.Holders.Len() == 0 && v.key != t.namespaces {
		t.keys.Delete(v.key.name)
	}
}

func (v *Value) enter(slot int) {
	v.Holders.Add(slot)
	v.key.Holders.Add(slot)
	if n, ok := v.number(); ok {
		v.key.numbers.holders.Add(slot)
		v.key.numbers.ladder.Move(slot, 0, n)
	}
}

func (v *Value) leave(slot int) {
	v.Holders.Remove(slot)
	v.key.Holders.Remove(slot)
	if n, ok := v.number(); ok {
		v.key.numbers.holders.Remove(slot)
		v.key.numbers.ladder.Move(slot, n, 0)
	}
}

// number returns the value as an integer, if it is one and its key indexes those.
func (v *Value) number() (int64, bool) {
	if v.key.numbers == nil {
		return 0, false
	}
	return constraint.Integer(v.Text)
}

// Get returns the row's value for a key, or nil.
func (r Row) Get(k *Key) *Value {
	for _, v := range r {
		if v.key == k {
			return v
		}
	}
	return nil
}

// Namespace returns the row's namespace.
func (r Row) Namespace() string { return r[0].Text }

// Labels returns the row's labels in a new map.
func (r Row) Labels() map[string]string {
	labels := make(map[string]string, len(r)-1)
	r.CopyTo(labels)
	return labels
}

// CopyTo adds the row's labels to a map.
func (r Row) CopyTo(labels map[string]string) {
	for _, v := range r[1:] {
		labels[v.key.name] = v.Text
	}
}

// Matches reports whether the row's labels meet every clause.
func (r Row) Matches(all constraint.Conjunction) bool {
	clauses := all.Clauses()
	for i := range clauses {
		if !clauses[i].Allows(r.lookup(clauses[i].Key)) {
			return false
		}
	}
	return !all.IsZero()
}

func (r Row) lookup(name string) (text string, present bool) {
	for _, v := range r[1:] {
		if v.key.name == name {
			return v.Text, true
		}
	}
	return "", false
}

func (r Row) equals(namespace string, labels map[string]string) bool {
	if len(r) != 1+len(labels) || r.Namespace() != namespace {
		return false
	}
	for _, v := range r[1:] {
		if text, ok := labels[v.key.name]; !ok || text != v.Text {
			return false
		}
	}
	return true
}

// Empty reports whether the row has no labels.
func (r Row) Empty() bool { return len(r) == 1 }

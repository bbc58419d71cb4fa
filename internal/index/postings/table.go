package postings

import (
	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/internal/label/constraint"
)

// Table holds a row of labels for each slot from 0 to Len-1, and for each label the slots that
// carry it. Keys and values are freed with their last slot. The zero Table is empty.
type Table struct {
	// Ladders, set before the first Put, indexes integer values for Gt and Lt. That suits nodes and
	// machine types; on objects by the million it would slow down every update.
	Ladders bool

	keys cow.Map[string, Key]
	// namespaces is a key apart, so that no label can pose as it.
	namespaces Key
	rows       cow.Vector[Row]
}

// Key is the slots that have one label key.
type Key struct {
	Holders  Set
	name     *string // the same pointer in each of its labels, and in every fork
	values   cow.Map[string, Value]
	integers Set // the holders whose value is an integer, with Table.Ladders
	ladder   Ladder
}

// Value is the slots that have one label.
type Value struct {
	*Label
	Holders Set
}

// Fork returns a copy that shares t's storage.
func (t *Table) Fork() Table {
	return Table{Ladders: t.Ladders, keys: t.keys.Fork(), namespaces: t.namespaces.Fork(), rows: t.rows.Fork()}
}

// Fork returns a copy that shares k's storage.
func (k *Key) Fork() Key {
	return Key{Holders: k.Holders.Fork(), name: k.name, values: k.values.Fork(), integers: k.integers.Fork(), ladder: k.ladder.Fork()}
}

// Fork returns a copy that shares v's storage.
func (v *Value) Fork() Value { return Value{v.Label, v.Holders.Fork()} }

// Len returns the number of slots.
func (t *Table) Len() int { return t.rows.Len() }

// Row returns the labels of a slot.
func (t *Table) Row(slot int) Row { return t.rows.At(slot) }

// Key returns the key of that name, or nil if no slot has it.
func (t *Table) Key(name string) *Key { return t.keys.Ref(name) }

// Keys yields the name of each key that some slot has.
func (t *Table) Keys(yield func(name string) bool) {
	for i := range t.keys.Len() {
		if !yield(t.keys.KeyAt(i)) {
			return
		}
	}
}

// Value returns the key's value of that text, or nil if no slot has it. A nil key has no values.
func (k *Key) Value(text string) *Value {
	if k == nil {
		return nil
	}
	return k.values.Ref(text)
}

// Unique reports whether no two slots have the same value of the key.
func (k *Key) Unique() bool { return k.values.Len() == k.Holders.Len() }

// Put sets the labels of a slot. The slot Len adds a row.
func (t *Table) Put(slot int, namespace string, labels map[string]string) {
	if slot == t.Len() {
		t.rows.Append(nil)
	}
	old := t.Row(slot)
	same := old.agreeing(namespace, labels)
	if same == len(old) && same == 1+len(labels) {
		return
	}
	row := append(make(Row, 0, 1+len(labels)), old[:same]...)
	if same == 0 {
		if len(old) > 0 {
			t.leave(old[0], slot)
		}
		row, same = append(row, t.enter(&t.namespaces, "", namespace, slot)), 1
	}
	for i := same; i < len(old); i++ {
		l := old[i]
		switch text, ok := labels[*l.key]; {
		case ok && l.Text == text:
			row = append(row, l)
		case ok && !t.Ladders:
			row = append(row, t.keys.Edit(*l.key).change(l, text, slot))
		default:
			t.leave(l, slot)
		}
	}
	if len(row) < 1+len(labels) {
		row = t.enterNewKeys(row, labels, slot)
	}
	*t.rows.Edit(slot) = row
}

func (t *Table) enterNewKeys(row Row, labels map[string]string, slot int) Row {
	for name, text := range labels {
		at := t.keys.Add(name)
		if !t.keys.RefAt(at).Holders.Has(slot) {
			row = append(row, t.enter(t.keys.EditAt(at), name, text, slot))
		}
		if len(row) == 1+len(labels) {
			break
		}
	}
	return row
}

// change gives a slot another value of a key without a ladder. The key's own holders stay as they are.
func (k *Key) change(old *Label, text string, slot int) *Label {
	at := k.values.Add(old.Text)
	holders := &k.values.EditAt(at).Holders
	holders.Remove(slot)
	if holders.Len() == 0 {
		k.values.DeleteAt(at)
	}
	v := k.value(text)
	v.Holders.Add(slot)
	return v.Label
}

// value returns the key's value of that text, which it adds if it is new.
func (k *Key) value(text string) *Value {
	v := k.values.Edit(text)
	if v.Label == nil {
		v.Label = &Label{Text: text, key: k.name}
	}
	return v
}

// Remove deletes a row by moving the last row into its slot. Slots so stay dense, and the caller
// must make the same move in whatever else it keeps by slot.
func (t *Table) Remove(slot int) {
	for _, l := range t.Row(slot) {
		t.leave(l, slot)
	}
	if last := t.Len() - 1; slot != last {
		for _, l := range t.Row(last) {
			k := t.editKey(l)
			v := k.values.Edit(l.Text)
			t.put(k, v, slot, true)
			t.put(k, v, last, false)
		}
	}
	t.rows.SwapDelete(slot)
}

func (t *Table) enter(k *Key, name, text string, slot int) *Label {
	if k.name == nil {
		k.name = new(string)
		*k.name = name
	}
	v := k.value(text)
	t.put(k, v, slot, true)
	return v.Label
}

func (t *Table) leave(l *Label, slot int) {
	k := t.editKey(l)
	v := k.values.Edit(l.Text)
	t.put(k, v, slot, false)
	if v.Holders.Len() == 0 {
		k.values.Delete(l.Text)
	}
	if k.Holders.Len() == 0 && k != &t.namespaces {
		t.keys.Delete(*l.key)
	}
}

func (t *Table) editKey(l *Label) *Key {
	if l.key == t.namespaces.name {
		return &t.namespaces
	}
	return t.keys.Edit(*l.key)
}

// put adds the slot to all the sets of a label, or removes it.
func (t *Table) put(k *Key, v *Value, slot int, member bool) {
	k.Holders.Put(slot, member)
	v.Holders.Put(slot, member)
	if !t.Ladders {
		return
	}
	n, isInteger := constraint.Integer(v.Text)
	if !isInteger {
		return
	}
	k.integers.Put(slot, member)
	if member {
		k.ladder.Move(slot, 0, n)
	} else {
		k.ladder.Move(slot, n, 0)
	}
}

package framework

import (
	"cmp"
	"slices"

	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/reason"
)

// Diagnosis is the outcome of a cycle, but for the set of feasible nodes.
type Diagnosis struct {
	// Count is the number of feasible nodes, among Total.
	Count, Total int
	// Rejection is set if the pod was refused as a whole, and Held if it was not even tried.
	Rejection *Status
	Reasons   []reason.Reason
	Held      bool
	Err       error
	// Unchecked is what the answer leaves out. With Doubtful, that could also let the pod in.
	Unchecked []reason.Reason
	Doubtful  bool

	// Nearly every pod meets few enough statuses to need no allocation.
	few  [8]Entry
	more []Entry
}

// Entry is the number of nodes that fail with one status.
type Entry struct {
	*Status
	Nodes  int32
	filter int32
}

// Add counts nodes under a status of the filter at a position.
func (d *Diagnosis) Add(status *Status, filter, nodes int) {
	if nodes == 0 {
		return
	}
	entry := Entry{status, int32(nodes), int32(filter)}
	for i := range d.few {
		if e := &d.few[i]; e.Status == nil || e.Status == status {
			entry.Nodes += e.Nodes
			*e = entry
			return
		}
	}
	if last := len(d.more) - 1; last >= 0 && d.more[last].Status == status {
		d.more[last].Nodes += entry.Nodes
	} else {
		d.more = append(d.more, entry)
	}
}

// Entries returns one entry for each text, in the order of the filters.
func (d *Diagnosis) Entries() (entries []Entry) {
	all := slices.DeleteFunc(slices.Concat(d.few[:], d.more), func(e Entry) bool { return e.Status == nil })
	slices.SortFunc(all, func(a, b Entry) int {
		return cmp.Or(cmp.Compare(a.filter, b.filter), cmp.Compare(a.Order, b.Order), cmp.Compare(a.Text, b.Text))
	})
	for _, e := range all {
		if last := len(entries) - 1; last >= 0 && entries[last].Text == e.Text {
			entries[last].Nodes += e.Nodes
		} else {
			entries = append(entries, e)
		}
	}
	return entries
}

// Refused reports whether no node can take the pod, whatever its filters say.
func (d *Diagnosis) Refused() bool { return d.Rejection != nil || d.Err != nil }

// Reject refuses the pod as a whole. The first refusal is the scheduler's message.
func (d *Diagnosis) Reject(status *Status, reasons ...reason.Reason) {
	if !d.Refused() {
		d.Rejection = status
	}
	d.Reasons = distinct.Append(d.Reasons, reasons...)
}

// Hold keeps the pod out of the scheduler's queue, which comes before any other refusal.
func (d *Diagnosis) Hold(status *Status, reasons ...reason.Reason) {
	if !d.Held {
		d.Rejection, d.Err, d.Held = nil, nil, true
	}
	d.Reject(status, reasons...)
}

// Abort ends the attempt as the scheduler does on an error.
func (d *Diagnosis) Abort(err error) {
	if !d.Refused() {
		d.Err = err
		d.Reasons = append(d.Reasons, reason.Reason{Code: reason.SchedulerError, Found: err.Error()})
	}
}

// NotChecked notes something that the answer leaves out, and that could only refuse more nodes.
func (d *Diagnosis) NotChecked(r reason.Reason) { d.Unchecked = distinct.Append(d.Unchecked, r) }

// Doubt notes something that the answer leaves out, and that could change it either way.
func (d *Diagnosis) Doubt(r reason.Reason) {
	d.NotChecked(r)
	d.Doubtful = true
}

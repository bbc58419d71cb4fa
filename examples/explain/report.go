package main

import (
	"encoding/json"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/examples/internal/cli"
	"github.com/kubematch/kubematch/examples/internal/manifest"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
)

// verdict is what becomes of one of a workload's pods.
type verdict string

const (
	fits       verdict = "fits"
	provisions verdict = "provisions"
	pending    verdict = "pending"
	refused    verdict = "refused"
)

func (v verdict) runs() bool { return v == fits || v == provisions }

// report is the whole answer. The text and the JSON are two views of it.
type report struct {
	Workloads     []*entry                `json:"workloads"`
	Bill          bill                    `json:"bill"`
	Consolidation *nodepool.Consolidation `json:"consolidation,omitempty"`
	Drift         []fit.NodeReasons       `json:"drift,omitempty"`
	Warnings      []manifest.Warning      `json:"warnings"`
	Input         input                   `json:"input"`

	descriptions map[string]string // of the namespaces
}

// input counts what was read.
type input struct {
	Nodes         int            `json:"nodes"`
	BoundPods     int            `json:"boundPods"`
	EndedPods     int            `json:"endedPods"`
	Pools         int            `json:"pools"`
	InstanceTypes int            `json:"instanceTypes"`
	SampleCatalog bool           `json:"sampleCatalog"`
	Skipped       map[string]int `json:"skipped,omitempty"`
}

// entry is the answer for one workload, as if none of the others were to be added.
type entry struct {
	objectRef
	Verdict  verdict `json:"verdict"`
	Replicas int     `json:"replicas"`
	// Bound is how many of the replicas have a node already.
	Bound int `json:"bound,omitempty"`
	// Owner is the workload that made this pod, if it has an entry too.
	Owner *objectRef `json:"owner,omitempty"`
	// SameAs names a sibling pod whose entry holds the details.
	SameAs string `json:"sameAs,omitempty"`

	Admission  *admission        `json:"admission,omitempty"`
	Nodes      *onNodes          `json:"nodes,omitempty"`
	Preemption *preemption       `json:"preemption,omitempty"`
	NewNode    *newNode          `json:"newNode,omitempty"`
	NoNewNode  *nodepool.Refusal `json:"noNewNode,omitempty"`
	Fixes      []fix             `json:"fixes,omitempty"`
	NotChecked []reason.Reason   `json:"notChecked,omitempty"`
	Warnings   []reason.Reason   `json:"warnings,omitempty"`

	workload objectRef // that it counts towards in the bill
	siblings int
}

func (w *world) report(now time.Time, p *progress) (r *report, err error) {
	r = &report{Workloads: []*entry{}, descriptions: w.descriptions}
	selectorWarnings := w.lintSelectors()
	explained := map[string]*entry{}
	for i, s := range w.subjects {
		p.say("explained %d of %d workloads", i, len(w.subjects))
		likeness := s.likeness()
		if first := explained[likeness]; first != nil && likeness != "" {
			first.siblings++
			r.Workloads = append(r.Workloads, &entry{objectRef: s.ref(), Verdict: first.Verdict, workload: first.workload, Replicas: 1, Owner: first.Owner, SameAs: first.Name})
			continue
		}
		e := w.explain(s)
		e.Warnings = append(affinity.Lint(s.written), selectorWarnings[s]...)
		r.Workloads, explained[likeness] = append(r.Workloads, e), e
	}
	p.say("packing all replicas")
	if r.Bill, err = w.bill(); err != nil {
		return nil, err
	}
	p.say("looking for nodes to consolidate")
	if r.Consolidation, err = w.consolidate(now); err != nil {
		return nil, err
	}
	r.Drift = w.planner.Drift(w.nodes)
	r.Warnings, r.Input = append([]manifest.Warning{}, w.warnings...), w.input
	return r, nil
}

func (w *world) explain(s *subject) *entry {
	e := &entry{objectRef: s.ref(), workload: s.workload(), Replicas: s.Replicas, Bound: len(s.bound)}
	if s.owner != nil {
		owner := s.owner.ref()
		e.Owner = &owner
	}
	pod, err := w.admit(s, s.written)
	e.Admission = w.describeAdmission(s, pod, err)
	if err != nil {
		e.Verdict, e.Fixes = refused, w.admissionFixes(s)
		return e
	}
	defer w.makeRoomFor(s)()

	if w.explainNodes(e, s, pod); e.Nodes.Fit > 0 {
		e.Verdict = fits
	} else if w.explainPools(e, s, pod); e.NewNode != nil {
		e.Verdict = provisions
	} else {
		e.Verdict, e.Fixes = pending, w.placementFixes(s, pod)
		e.Nodes.addReasons(w.cluster.Explain(pod))
	}
	return e
}

func (e *entry) noteUnchecked(reasons []reason.Reason) {
	for _, r := range reasons {
		if !slices.ContainsFunc(e.NotChecked, func(noted reason.Reason) bool { return noted.Field == r.Field }) {
			e.NotChecked = append(e.NotChecked, r)
		}
	}
}

func (r *report) allRun() bool {
	return len(r.Bill.Unplaced) == 0 && !slices.ContainsFunc(r.Workloads, (*entry).cannotRun)
}

// cannotRun includes a workload that the server refuses for its selector, whatever its pods would do.
func (e *entry) cannotRun() bool {
	return !e.Verdict.runs() || slices.ContainsFunc(e.Warnings, func(w reason.Reason) bool { return w.Code == reason.SelectorMissesTemplate })
}

func printJSON(w io.Writer, r *report) error {
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	// JSON lets DEL, the C1 controls and the marks that reverse text through.
	var safe strings.Builder
	for line := range strings.SplitSeq(string(text), "\n") {
		safe.WriteString(cli.Escape(line) + "\n")
	}
	_, err = io.WriteString(w, safe.String())
	return err
}

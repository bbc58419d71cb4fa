// Package report asks package simulate about what was read, and holds the whole answer.
package report

import (
	"slices"

	"github.com/kubematch/kubematch/examples/internal/manifest"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/simulate"
)

// Report is the whole answer. The text and the JSON are two views of it.
type Report struct {
	Workloads     []Workload              `json:"workloads"`
	Bill          simulate.Bill           `json:"bill"`
	Drain         *Removal                `json:"drain,omitempty"`
	Lose          *Removal                `json:"lose,omitempty"`
	Consolidation *nodepool.Consolidation `json:"consolidation,omitempty"`
	Drift         []fit.NodeReasons       `json:"drift,omitempty"`
	Warnings      []manifest.Warning      `json:"warnings"`
	Input         Input                   `json:"input"`

	// Descriptions holds what each namespace says of itself.
	Descriptions map[string]string `json:"-"`
}

// Workload is an assessment whose fixes say how to make them.
type Workload struct {
	simulate.Assessment
	Fixes []Fix `json:"fixes,omitempty"`
}

// Removal is the outcome of draining or losing some nodes.
type Removal struct {
	Nodes []string `json:"nodes"`
	simulate.Outcome
	Stalls []Stall `json:"stalls,omitempty"`
}

// Stall is one whose fixes say how to make them.
type Stall struct {
	simulate.Stall
	Fixes []Fix `json:"fixes,omitempty"`
}

// Input says what was read, and for which Kubernetes.
type Input struct {
	simulate.Input
	InstanceTypes int  `json:"instanceTypes"`
	SampleCatalog bool `json:"sampleCatalog"`

	Kubernetes     release.Release `json:"kubernetes"`
	KubernetesFrom Source          `json:"kubernetesFrom"`
	// NotListed holds the kinds that the cluster did not let the user list.
	NotListed []string `json:"notListed,omitempty"`
}

// Passes is the verdict of -strict.
func (r *Report) Passes() bool {
	return !r.IsEmpty() && len(r.Bill.Unplaced) == 0 && r.Drain.passes() && r.Lose.passes() &&
		!slices.ContainsFunc(r.Workloads, func(w Workload) bool { return !w.Runs() }) &&
		!slices.ContainsFunc(r.Warnings, func(w manifest.Warning) bool { return w.Invalid })
}

// IsEmpty reports whether there was nothing to check.
func (r *Report) IsEmpty() bool {
	return len(r.Workloads)+r.Input.BoundPods+r.Input.EndedPods == 0 && r.Drain == nil && r.Lose == nil
}

func (r *Removal) passes() bool {
	return r == nil || r.Completes != reason.No && len(r.Stalls)+len(r.Bill.Unplaced) == 0
}

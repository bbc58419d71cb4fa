package simulate

import (
	"time"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
)

// ReviewOptions says what a [Review] holds.
type ReviewOptions struct {
	// Now is the time at which consolidation is judged. The zero time leaves consolidation out.
	Now time.Time
	// Thorough asks, for healthy workloads too, how a replacement for one of their pods would fare.
	// That costs a pass over the nodes for each.
	Thorough bool
}

// Review is the answer for every workload of a World.
type Review struct {
	// Workloads are sorted by namespace, name and kind.
	Workloads []Assessment `json:"workloads"`
	// Bill is for all of them together.
	Bill Bill `json:"bill"`
	// Consolidation and Drift judge the nodes and pods as they were given.
	Consolidation *nodepool.Consolidation `json:"consolidation,omitempty"`
	Drift         []fit.NodeReasons       `json:"drift,omitempty"`
	// Warnings are about the objects, which Object names.
	Warnings []reason.Reason `json:"warnings,omitempty"`
	Input    Input           `json:"input"`
	// After is the cluster once the controllers have done all that they can.
	After *World `json:"-"`
}

// Input counts what a World was made of.
type Input struct {
	Nodes     int `json:"nodes"`
	BoundPods int `json:"boundPods"`
	EndedPods int `json:"endedPods"`
	Pools     int `json:"pools"`
	// Skipped counts the objects of each kind that has no bearing on placement.
	Skipped map[string]int `json:"skipped,omitempty"`
}

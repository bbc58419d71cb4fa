package simulate

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/controller"
	"github.com/kubematch/kubematch/simulate/internal/dryrun"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/workload"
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
	// Result is about the World's manifests: does the server take them, do their workloads run in full, and
	// does all that they displace end up no worse? Without manifests it says whether every workload runs. A
	// World with neither gets No.
	Result reason.Verdict `json:"result"`
	// NotChecked lists what Result depends on.
	NotChecked []reason.Reason `json:"notChecked,omitempty"`
	// Workloads are sorted by namespace, name and kind.
	Workloads []Assessment `json:"workloads"`
	// Refused holds the manifests that are no workloads, and that the server does not take.
	Refused []Stall `json:"refused,omitempty"`
	// Losses names the pods that are preempted.
	Losses []reason.Reason `json:"losses,omitempty"`
	// Bill is for all the workloads together.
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
	Manifests int `json:"manifests"`
	// Skipped counts the objects of each kind that has no bearing on placement.
	Skipped map[string]int `json:"skipped,omitempty"`
}

// Review lets the controllers finish what the World's objects ask for, and answers for each workload
// and each pod that waits or fails: whether it is admitted, where it would run, how its rollout ends, and what
// would help. A healthy workload costs next to nothing.
func (w *World) Review(ctx context.Context, options ReviewOptions) (Review, error) {
	w = w.orEmpty()
	r, applied, err := w.finish(ctx)
	if err != nil {
		return Review{}, err
	}
	s := r.start
	review := Review{
		Workloads: newAssessor(ctx, r, options.Thorough).all(), Refused: r.refused(ctx, applied), Losses: r.preemptions(),
		Bill: r.bill(func(workload.ID) int { return 0 }), Warnings: w.warnings(r), After: w.after(r.end),
		Input: Input{s.Nodes.Len(), s.Pods.BoundCount(), w.loaded.EndedPods, s.Pools.Len(), len(w.loaded.Manifests), maps.Clone(w.loaded.Skipped)},
	}
	var j judgement
	if review.Input.Manifests+len(w.loaded.Written) > 0 {
		j = judgeObjects(applied)
		j.include(r.judgeOwn())
		j.include(r.judgeOthers())
	} else {
		j = review.judgeAll()
	}
	review.Result, review.NotChecked = j.close(s.Release)
	if err := review.judgeFleet(ctx, s, options.Now); err != nil {
		return Review{}, err
	}
	return review, ctx.Err()
}

// finish runs the controllers on the World's own objects, as the change that its manifests make.
func (w *World) finish(ctx context.Context) (r *run, applied store.Applied, err error) {
	c := change{do: (*controller.Manager).Run, done: (*store.Workload).IsRolledOut, server: dryrun.New(w.dryRun)}
	c.start, applied, err = w.start(ctx, c.server)
	c.before, c.workloads = c.start, slices.Concat(applied.Workloads, w.loaded.Written)
	if err == nil && len(w.loaded.Manifests) > 0 {
		c.before, err = atRest(ctx, w.loaded.Store, nil)
	}
	if err != nil {
		return nil, applied, err
	}
	r, err = c.explore(ctx)
	return r, applied, err
}

func (w *World) warnings(r *run) []reason.Reason {
	warnings := w.loaded.Store.Warnings
	if len(w.loaded.Manifests) > 0 {
		warnings = slices.Concat(warnings, r.start.Warnings)
	}
	return slices.Concat(warnings, r.start.LintRanges(), r.start.Pools.Lint(), r.end.Budgets.Lint())
}

// judgeAll is for a World that has no manifests.
func (r *Review) judgeAll() (j judgement) {
	j.failed = len(r.Workloads)+r.Input.BoundPods+r.Input.EndedPods == 0
	for i := range r.Workloads {
		switch a := &r.Workloads[i]; a.Result {
		case reason.No:
			j.failed = true
		case reason.Unknown:
			j.doubt(a.NotChecked...)
		}
	}
	return j
}

// judgeFleet asks Karpenter what it would do to the nodes.
func (r *Review) judgeFleet(ctx context.Context, s *store.Store, now time.Time) error {
	planner := s.Pools.Planner()
	if planner == nil || s.Nodes.Len() == 0 {
		return nil
	}
	snapshot := s.Pools.Snapshot()
	r.Drift = planner.Drift(snapshot.Nodes)
	if now.IsZero() {
		return nil
	}
	consolidation, err := planner.Consolidate(ctx, snapshot, now, nodepool.ConsolidateOptions{})
	r.Consolidation = &consolidation
	return err
}

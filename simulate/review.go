package simulate

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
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

// Review lets the controllers finish what the World's objects ask for, and answers for each workload
// and each pod that waits: whether it is admitted, where it would run, how its rollout ends, and what
// would help. A healthy workload costs next to nothing.
func (w *World) Review(ctx context.Context, options ReviewOptions) (Review, error) {
	w = w.orEmpty()
	r := &reviewer{run: newRun(w.given), ReviewOptions: options}
	if err := r.Run(ctx); err != nil {
		return Review{}, err
	}
	w.settled.Store(r.Store)
	r.notePlaced()
	review := Review{
		Bill: r.bill(func(workload.ID) int { return 0 }), Warnings: slices.Concat(w.given.Warnings, w.given.LintPools(), r.LintBudgets()), After: &World{given: r.Store},
		Input: Input{w.given.NodeCount(), w.given.BoundCount(), w.counts.EndedPods, w.given.PoolCount(), maps.Clone(w.counts.Skipped)},
	}
	review.Workloads = append(r.assessWorkloads(ctx), r.assessPods(ctx)...)
	slices.SortStableFunc(review.Workloads, func(a, b Assessment) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	if planner := w.given.Planner(); planner != nil && w.given.NodeCount() > 0 {
		snapshot := w.given.Snapshot()
		if review.Drift = planner.Drift(snapshot.Nodes); !options.Now.IsZero() {
			consolidation, err := planner.Consolidate(ctx, snapshot, options.Now, nodepool.ConsolidateOptions{})
			if err != nil {
				return Review{}, err
			}
			review.Consolidation = &consolidation
		}
	}
	return review, ctx.Err()
}

// reviewer reads a run for the assessments.
type reviewer struct {
	*run
	ReviewOptions
	// moved holds the workloads of which a pod was placed.
	moved map[workload.ID]bool
	// inFlight holds, for a workload, the first of the nodes that were starting and took its pods.
	inFlight map[workload.ID]string
}

func (r *reviewer) notePlaced() {
	r.moved, r.inFlight = map[workload.ID]bool{}, map[workload.ID]string{}
	starting := map[string]bool{}
	for _, node := range r.start.Planner().InFlight() {
		starting[node.Name] = true
	}
	for _, p := range r.Placed {
		r.moved[p.Owner] = r.moved[p.Owner] || p.Pin == "" || !r.NewNodes[p.Node]
		if starting[p.Node] {
			r.inFlight[p.Owner] = min(cmp.Or(r.inFlight[p.Owner], p.Node), p.Node)
		}
	}
}

func (r *reviewer) assessWorkloads(ctx context.Context) []Assessment {
	ids := slices.DeleteFunc(r.start.Sets(), func(id workload.ID) bool { return r.start.Set(id).IsImplied() })
	overlaps := r.lintSelectors(ids)
	assessments := make([]Assessment, 0, len(ids))
	for _, id := range ids {
		if ctx.Err() != nil {
			break
		}
		a := r.assessWorkload(ctx, id)
		a.Warnings = append(a.Warnings, overlaps[id]...)
		assessments = append(assessments, a)
	}
	return assessments
}

func (r *reviewer) lintSelectors(ids []workload.ID) map[workload.ID][]reason.Reason {
	var linted []workload.ID
	var workloads []selector.Workload
	for _, id := range ids {
		w := r.start.Set(id).Subject()
		if compiled, err := selector.FromLabelSelector(w.Selector); err == nil && w.Selector != nil {
			linted = append(linted, id)
			workloads = append(workloads, selector.Workload{Kind: w.Kind, Namespace: w.Namespace, Name: w.Name, Selector: compiled, Template: w.Template.Labels})
		}
	}
	warnings := map[workload.ID][]reason.Reason{}
	for i, reasons := range selector.Lint(workloads) {
		warnings[linted[i]] = firstOfEach(reasons)
	}
	return warnings
}

// assessPods answers for the pods of controllers that wait for a node, and that no rollout replaces.
func (r *reviewer) assessPods(ctx context.Context) (assessments []Assessment) {
	type likeness struct {
		owner         workload.ID
		revision, key string
		waits         bool
	}
	first := map[likeness]int{}
	rules := framework.Open(r.start.Cluster.Clone()).Snapshot()
	advised := map[workload.ID]bool{}
	pods := slices.DeleteFunc(r.start.Pending(), func(p *store.Pod) bool { return p.Owner.GroupKind == workload.Pod || !r.Holds(p) })
	slices.SortFunc(pods, func(a, b *store.Pod) int { return cmp.Compare(a.Name, b.Name) })
	for _, p := range pods {
		if ctx.Err() != nil {
			break
		}
		owner := r.start.Set(p.Owner)
		a := Assessment{Ref: Ref{workload.Pod.Kind, p.Namespace, p.Name}, Replicas: 1}
		if ref := refOf(owner); !owner.IsImplied() {
			a.Owner = &ref
		}
		like := likeness{p.Owner, p.Revision, string(rules.AppendKey(nil, p.Object())), r.Pod(p.NamespacedName).Node == ""}
		if i, seen := first[like]; seen {
			a.Verdict, a.SameAs, a.Preemption = assessments[i].Verdict, assessments[i].Name, assessments[i].Preemption
		} else {
			first[like] = len(assessments)
			r.assessPod(&a, p)
		}
		// The owner has the shortfall and the fixes, if it has an assessment.
		if like.waits && a.Owner == nil && !advised[p.Owner] {
			advised[p.Owner], a.Unplaced, a.Fixes = true, r.shortfall(p.Owner), r.fixes(ctx, p.Owner, nil)
		}
		assessments = append(assessments, a)
	}
	return assessments
}

package store

import (
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/dryrun"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// Workload is a workload with its pods. Its slices are immutable.
type Workload struct {
	*workload.Spec
	// Controller is what the pods of an implied workload name as theirs.
	Controller object.Key
	// Desired is how many pods should run. ScaledFor is what it was when the controller last ran.
	Desired, ScaledFor int
	// Daemon is set for a DaemonSet whose nodes are known.
	Daemon *affinity.DaemonRules

	// Revisions holds the templates that have pods, oldest first. Current names the workload's own.
	Revisions []Revision
	Current   string
	// HasOwner says that what [workload.Spec.NewOwner] returns for the current revision exists. Owners
	// counts those that were created.
	HasOwner bool
	Owners   int
	// Injection shows what webhooks add to its pods, if that is known.
	Injection *workload.Injection
	// Reply is what the real server has said about a pod of the current revision.
	Reply dryrun.Reply
	Tally

	// Applied says that a manifest made or changed the workload, and Dumped that the real cluster has it.
	Applied, Dumped bool
	// Started says that a bare pod has been created, which happens only once.
	Started bool
	// Rejected is the last manifest, if the server did not take it.
	Rejected *Rejection
	// Refusal is why the server did not create the last pod or claim that the controller asked for.
	Refusal *Refusal
	// NoNewNode is why the pools bought nothing for a pod that waits.
	NoNewNode *nodepool.Refusal
	// PodsNotChecked is what was left out when the pods of the current template were made and placed.
	PodsNotChecked []reason.Reason

	pods, terminating podMap
}

// Refusal is why the server does not create or change an object.
type Refusal struct {
	Err error
	// NotChecked is what could let it through after all.
	NotChecked []reason.Reason
	// Objects holds what the quotas were asked to count.
	Objects []runtime.Object
}

// Rejection is a manifest that the server does not take.
type Rejection struct {
	Refusal
	Manifest object.Object
	// Fixes returns the plain corrections of its fields. It is nil if there are none.
	Fixes func() []reason.Fix
	// Spec is what the manifest would have made of a workload.
	Spec *workload.Spec
	// New says that the object does not exist without it.
	New bool
}

// Tally counts the pods of a workload.
type Tally struct {
	Bound, Running, Ready, Failing int
	// Attaching counts those of the failing that wait for a volume which another node has.
	Attaching int
	// Outdated counts the pods of older templates. Placed, Updated and Available count those of the
	// current one that are bound, running, and ready.
	Outdated, Placed, Updated, Available int
	// Misscheduled pods are in none of the other counts.
	Misscheduled int
}

// Fork returns a copy to change.
func (w *Workload) Fork() Workload {
	forked := *w
	forked.pods, forked.terminating = w.pods.Fork(), w.terminating.Fork()
	return forked
}

// Len returns the number of pods.
func (w *Workload) Len() int { return w.pods.Len() }

// Pods returns the pods, oldest first.
func (w *Workload) Pods() []*Pod { return bySerial(w.pods.All()) }

// Terminating returns the pods that were deleted and are still there. They are in no count.
func (w *Workload) Terminating() []*Pod { return bySerial(w.terminating.All()) }

// HasTerminating reports whether there is any such pod.
func (w *Workload) HasTerminating() bool { return w.terminating.Len() > 0 }

// IsImplied reports whether the workload is known only by its pods.
func (w *Workload) IsImplied() bool { return w.Object == nil }

// Exists is false for a workload that the server refused to create.
func (w *Workload) Exists() bool { return w.Rejected == nil || !w.Rejected.New }

// IsComplete reports whether the pods are just those desired, each on a node with the current template.
func (w *Workload) IsComplete() bool {
	return w.Placed+w.Misscheduled == w.Len() && w.Placed == w.Desired
}

// IsRolledOut reports whether the last manifest was taken, and all its pods are there and ready.
func (w *Workload) IsRolledOut() bool {
	if w.RunsToCompletion() {
		return w.Refused() == nil && w.IsComplete() && w.Running == w.Desired && w.Failing == 0
	}
	return w.Refused() == nil && w.IsComplete() && w.Ready == w.Desired
}

// IsWorseThan reports whether it has fewer pods on nodes, or fewer ready, than it had and still wants.
func (w *Workload) IsWorseThan(before *Workload) bool {
	return before != nil && (w.Bound < min(before.Bound, w.Desired) || w.Ready < min(before.Ready, w.Desired))
}

// Refused returns the server's refusal of the workload, or else of its next pod or claim, or nil.
func (w *Workload) Refused() *Refusal {
	if w.Rejected != nil {
		return &w.Rejected.Refusal
	}
	return w.Refusal
}

// Stuck returns the oldest pod that has no node, or nil. One of the current template comes first.
func (w *Workload) Stuck() (stuck *Pod) {
	if w.Bound+w.Misscheduled == w.Len() {
		return nil
	}
	for _, p := range w.Pods() {
		if p.Node == "" && (stuck == nil || stuck.Revision != w.Current && p.Revision == w.Current) {
			stuck = p
		}
	}
	return stuck
}

// Unplaced returns, once the controllers have run, how many replicas lack a place: the pods that
// wait, and those that are not made behind them or that the server refuses.
func (w *Workload) Unplaced() int {
	waiting := w.Len() - w.Misscheduled - w.Bound
	switch {
	case !w.Exists():
		return w.Desired
	case waiting == 0 && w.Refusal == nil:
		return 0
	case w.Strategy.Type == workload.OnDelete || w.Strategy.Paused || w.Strategy.Partition > 0:
		return max(waiting, w.Desired-w.Bound)
	}
	return max(waiting, w.Desired-w.Placed)
}

// Subject returns the workload that the author means: the last manifest, even if it was rejected.
func (w *Workload) Subject() *workload.Spec {
	if w.Rejected != nil {
		return w.Rejected.Spec
	}
	return w.Spec
}

func (w *Workload) count(p *Pod, sign int) {
	if p.Terminating {
		index(&w.terminating, p, sign)
		return
	}
	index(&w.pods, p, sign)
	w.tally(p, sign)
}

func (w *Workload) tally(p *Pod, sign int) {
	add := func(n *int, counts bool) {
		if counts {
			*n += sign
		}
	}
	if p.Misscheduled {
		w.Misscheduled += sign
		return
	}
	current := p.Revision == w.Current
	add(&w.Bound, p.Node != "")
	add(&w.Running, p.Running)
	add(&w.Ready, p.Ready)
	add(&w.Failing, p.Fault != nil)
	add(&w.Attaching, p.Fault != nil && p.Fault.Code == reason.MultiAttach)
	add(&w.Outdated, !current)
	add(&w.Placed, current && p.Node != "")
	add(&w.Updated, current && p.Running)
	add(&w.Available, current && p.Ready)
}

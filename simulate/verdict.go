package simulate

import (
	"maps"
	"slices"

	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/pod/unchecked"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// judgement gathers what is known for and against a Yes.
type judgement struct {
	// failed says that something is sure to go wrong.
	failed     bool
	notChecked []reason.Reason
}

// doubt adds what was not checked of a part that goes well.
func (j *judgement) doubt(notChecked ...reason.Reason) {
	j.notChecked = append(j.notChecked, notChecked...)
}

// fail adds a part that goes wrong, unless what was not checked lets it go well after all.
func (j *judgement) fail(unless []reason.Reason) {
	j.failed = j.failed || len(unless) == 0
	j.doubt(unless...)
}

// unsettle adds what could overturn all that was found so far.
func (j *judgement) unsettle(by []reason.Reason) {
	j.failed = j.failed && len(by) == 0
	j.doubt(by...)
}

func (j *judgement) include(other judgement) {
	j.failed = j.failed || other.failed
	j.doubt(other.notChecked...)
}

// close returns the verdict, and what was not checked. Nothing is certain of a release whose rules are not all known.
func (j judgement) close(r release.Release) (reason.Verdict, []reason.Reason) {
	j.notChecked = slices.Clip(j.notChecked)
	j.unsettle(unchecked.Release(r, release.Workloads))
	notChecked := distinct.Append(nil, j.notChecked...)
	switch {
	case j.failed:
		return reason.No, notChecked
	case len(notChecked) > 0:
		return reason.Unknown, notChecked
	}
	return reason.Yes, nil
}

// doubtsOf returns what could keep a workload that has got to its end from really running.
func (r *run) doubtsOf(id workload.ID) []reason.Reason {
	w := r.end.Workloads.Get(id)
	doubts := slices.Concat(w.Uncertain, w.NotChecked, w.PodsNotChecked)
	if w.Daemon != nil && w.Applied {
		return slices.Concat(doubts, noNodes(r.end), r.end.NotListed("", kinds.Node))
	}
	return doubts
}

// judgeOwn says whether the change gets to its end.
func (r *run) judgeOwn() (j judgement) {
	for _, id := range r.workloads {
		if r.stalls(id) {
			j.fail(r.cause(id).doubts)
		} else if r.done != nil {
			j.doubt(r.doubtsOf(id)...)
		}
	}
	for _, pods := range r.blocked() {
		_, doubts := r.blockage(pods[0])
		j.fail(doubts)
	}
	j.doubt(r.record.Drained.NotChecked...)
	j.unsettle(r.chance(func(r *run) bool { return r.severity() == stalls }))
	return j
}

// judgeOthers says whether all that the change displaces ends up no worse.
func (r *run) judgeOthers() (j judgement) {
	j.failed = len(r.lost) > 0
	for _, id := range workload.Sorted(slices.Collect(maps.Keys(r.record.Displaced))) {
		if !has(r.worse, id) && !r.stalls(id) {
			j.doubt(r.end.Workloads.Get(id).PodsNotChecked...)
		}
	}
	for _, id := range r.worse {
		j.fail(r.cause(id).doubts)
	}
	j.unsettle(r.chance(func(r *run) bool { return r.severity() > harmless }))
	return j
}

// judgeObjects says whether the server takes the manifests that are no workloads.
func judgeObjects(applied store.Applied) (j judgement) {
	j.doubt(applied.NotChecked...)
	for _, rejection := range applied.Rejected {
		j.fail(rejection.NotChecked)
	}
	return j
}

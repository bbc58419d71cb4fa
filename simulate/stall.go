package simulate

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/controller"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/trial"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// cause is why a workload's next pod does not run.
type cause struct {
	pod     string
	message string
	reasons []reason.Reason
	// doubts lists what could let it run after all.
	doubts []reason.Reason
	// onNode says that the pod has a node, and is not ready.
	onNode bool
}

func (r *run) stall(ctx context.Context, id workload.ID) Stall {
	w, c := r.end.Workloads.Get(id), r.cause(id)
	return Stall{Ref: refOf(w), Pod: c.pod, Message: c.message, Reasons: c.reasons, Holds: holds(r.end, w), Fixes: r.fixes(ctx, trial.Stall{ID: id})}
}

func (r *run) cause(id workload.ID) cause {
	c, known := r.causes[id]
	if !known {
		c = causeOf(r.end, r.end.Workloads.Get(id))
		r.causes[id] = c
	}
	return c
}

func causeOf(s *store.Store, w *store.Workload) cause {
	if w.Rejected != nil {
		return whyRefused(&w.Rejected.Refusal)
	}
	var c cause
	unready := firstUnready(w)
	switch stuck := w.Stuck(); {
	case stuck != nil:
		c = whyPending(s.Pools.WithoutLaunched(stuck), w, stuck)
	case w.Refusal != nil:
		c = whyRefused(w.Refusal)
	case unready != nil:
		c = whyUnready(s, unready)
	}
	// A pod of the current template that fails is enough, whatever becomes of the others.
	if len(c.doubts) > 0 && unready != nil && unready.Fault != nil && unready.Revision == w.Current {
		c = whyUnready(s, unready)
	}
	c.doubts = append(c.doubts, w.Uncertain...)
	return c
}

func whyRefused(refusal *store.Refusal) cause {
	return cause{message: refusal.Err.Error(), reasons: reason.Of(refusal.Err), doubts: slices.Clip(refusal.NotChecked)}
}

// firstUnready returns a pod that has a node and holds up its workload, or nil. One whose fault is known comes
// first, and then one of the current template.
func firstUnready(w *store.Workload) (first *store.Pod) {
	rank := func(p *store.Pod) (n int) {
		if p.Fault != nil || p.Terminating {
			n += 2
		}
		if p.Revision == w.Current && !p.Terminating {
			n++
		}
		return n
	}
	for _, p := range append(w.Pods(), w.Terminating()...) {
		isFine := p.Ready || p.Node == "" || p.Misscheduled || w.RunsToCompletion() && p.Running && p.Fault == nil
		if !isFine && (first == nil || rank(p) > rank(first)) {
			first = p
		}
	}
	return first
}

func cutOff(p *store.Pod) reason.Reason {
	return reason.Reason{Code: reason.NodeUnreachable, Object: p.Ref(), Found: p.Node}
}

func whyUnready(s *store.Store, p *store.Pod) cause {
	c := cause{pod: p.Name, onNode: true, reasons: []reason.Reason{{Code: reason.WaitsForPod, Object: p.Ref()}}}
	doubt := func(subject string) {
		c.doubts = []reason.Reason{{Code: reason.NotChecked, Object: p.Ref(), Subject: subject}}
	}
	switch {
	case p.Terminating:
		c.reasons = []reason.Reason{cutOff(p)}
	case p.Fault != nil:
		c.reasons = []reason.Reason{*p.Fault}
		if p.Fault.Code == reason.MultiAttach && !s.IsComplete(kinds.CSIDriver) && s.Claims.Driver(s.Claims.Get(p.Namespace, p.Fault.Subject)) == nil {
			doubt("whether the volume of the ReadWriteOnce claim " + p.Fault.Subject + " attaches to one node only, as a disk does")
		}
	case !p.Running:
		doubt("whether a pod that is still starting becomes ready")
	}
	return c
}

// noNodes says that nothing is known of where pods could run, if that is so.
func noNodes(s *store.Store) []reason.Reason {
	if s.Nodes.Len()+s.Pools.Len() > 0 || s.IsComplete(kinds.Node) {
		return nil
	}
	return []reason.Reason{{Code: reason.NotChecked, Subject: "the nodes, as no Node and no NodePool was given"}}
}

func whyPending(s *store.Store, w *store.Workload, p *store.Pod) cause {
	c := cause{pod: p.Name}
	c.reasons, c.doubts = controller.WhyGangWaits(s, p)
	if c.reasons != nil {
		c.message = c.reasons[0].String()
		return c
	}
	pod := p.Object()
	result := s.Cluster.Check(pod)
	c.message, c.reasons = result.Message(), append(result.Reasons(), whyUnbound(s, p)...)
	if node := cmp.Or(p.Pin, pod.Spec.NodeName); node != "" && s.Nodes.Get(node) != nil {
		c.reasons = distinct.Append(c.reasons, s.Cluster.ExplainNode(pod, node)...)
	} else if len(c.reasons) == 0 {
		for _, common := range s.Cluster.Explain(pod).Summary() {
			c.reasons = append(c.reasons, common.Reason)
		}
	}
	c.doubts = slices.Concat(c.doubts, noNodes(s), controller.NotListedFor(s, p), s.NotListed("", kinds.NodePool))
	if result.Verdict() != reason.No {
		c.doubts = append(c.doubts, result.NotChecked()...)
	}
	// Tolerations are what webhooks add to let a pod run. A pod that they have seen shows whether they do.
	isTainted := slices.ContainsFunc(c.reasons, func(r reason.Reason) bool { return r.Code == reason.TaintNotTolerated })
	if isTainted && w.Injection == nil && store.MayMutate(w.PodsNotChecked) {
		c.doubts = append(c.doubts, w.PodsNotChecked...)
	}
	if refusal := w.NoNewNode; refusal != nil {
		c.message, c.reasons = strings.TrimSuffix(c.message, ".")+". Also, "+refusal.Error(), unlike(append(c.reasons, refusal.Reasons()...))
		if refusal.Verdict() != reason.No {
			c.doubts = append(c.doubts, refusal.NotChecked()...)
		}
	}
	return c
}

// whyUnbound says what keeps a pod's claims from the volumes that they name.
func whyUnbound(s *store.Store, p *store.Pod) (reasons []reason.Reason) {
	for claim := range s.Claims.Of(p) {
		reasons = append(reasons, s.Claims.WhyNotNamed(claim)...)
	}
	return reasons
}

// unlike drops the reasons that read like an earlier one, as those of two pools may.
func unlike(reasons []reason.Reason) []reason.Reason {
	seen := map[string]bool{}
	return slices.DeleteFunc(reasons, func(r reason.Reason) bool {
		repeats := seen[r.String()]
		seen[r.String()] = true
		return repeats
	})
}

// holds returns what keeps the pods of a workload's older templates in place.
func holds(s *store.Store, w *store.Workload) []reason.Reason {
	strategy, field := w.Strategy, w.StrategyField()
	held := reason.Reason{Code: reason.RolloutHeld, Field: field.Child("rollingUpdate", "maxUnavailable").String(), Found: strconv.Itoa(w.Ready)}
	var unavailable int
	switch {
	case strategy.Paused:
		return []reason.Reason{{Code: reason.RolloutPaused, Field: "spec.paused"}}
	case w.Outdated == 0 || w.IsImplied() || w.Rejected != nil:
		return nil
	case strategy.Type == workload.OnDelete:
		return []reason.Reason{{Code: reason.PodsNotReplaced, Found: strconv.Itoa(w.Outdated)}}
	case strategy.Partition > 0 && w.Ready >= w.Desired:
		return []reason.Reason{{Code: reason.PartitionHolds, Field: field.Child("rollingUpdate", "partition").String(), Want: strconv.Itoa(strategy.Start + strategy.Partition)}}
	case w.GroupKind == kinds.StatefulSet:
		unavailable = controller.MaxUnavailable(strategy, w.Desired, s.Release)
	case w.GroupKind == kinds.DaemonSet:
		_, unavailable = controller.DaemonBudget(strategy, w.Desired)
	default:
		_, unavailable = controller.Fenceposts(strategy, w.Desired)
	}
	held.Want = strconv.Itoa(max(w.Desired-unavailable, 0))
	held.Source = "maxUnavailable " + strategy.MaxUnavailable.String() + " of " + strconv.Itoa(w.Desired) + " replicas"
	return []reason.Reason{held}
}

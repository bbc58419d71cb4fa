package simulate

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/controller"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// cause is why a workload's next pod does not run.
type cause struct {
	pod     string
	message string
	reasons []reason.Reason
	// doubts lists what could let it run after all.
	doubts []reason.Reason
}

func (r *run) cause(id workload.ID) cause {
	c, known := r.causes[id]
	if !known {
		c = causeOf(r.Store, r.Set(id))
		r.causes[id] = c
	}
	return c
}

func causeOf(s *store.Store, set *store.Set) cause {
	if stuck := set.Stuck(); stuck != nil && set.Rejected == nil {
		return whyPending(s.WithoutLaunched(stuck), set, stuck)
	}
	if err := set.Err(); err != nil {
		return cause{message: err.Error(), reasons: reason.Of(err)}
	}
	pods := set.Pods()
	i := slices.IndexFunc(pods, func(p *store.Pod) bool { return !p.Ready })
	if i < 0 {
		return cause{}
	}
	c := cause{pod: pods[i].Name, reasons: []reason.Reason{{Code: reason.WaitsForPod, Object: pods[i].Ref()}}}
	if !pods[i].Running {
		c.doubts = []reason.Reason{{Code: reason.NotChecked, Object: pods[i].Ref(), Subject: "whether a pod that is still starting becomes ready"}}
	}
	return c
}

func whyPending(s *store.Store, set *store.Set, p *store.Pod) cause {
	pod := p.Object()
	result := s.Cluster.Check(pod)
	c := cause{pod: p.Name, message: result.Message(), reasons: result.Reasons()}
	if result.Verdict() != reason.No {
		c.doubts = result.NotChecked()
	}
	if node := cmp.Or(p.Pin, pod.Spec.NodeName); node != "" && s.Node(node) != nil {
		c.reasons = store.AppendNew(c.reasons, s.Cluster.ExplainNode(pod, node)...)
	} else if len(c.reasons) == 0 {
		for _, common := range s.Cluster.Explain(pod).Summary() {
			c.reasons = append(c.reasons, common.Reason)
		}
	}
	if refusal := set.NoNewNode; refusal != nil {
		c.message, c.reasons = strings.TrimSuffix(c.message, ".")+". Also, "+refusal.Error(), distinct(append(c.reasons, refusal.Reasons()...))
		for _, r := range refusal.Reasons() {
			if r.Code == reason.NotChecked {
				c.doubts = append(c.doubts, r)
			}
		}
	}
	return c
}

// distinct drops the reasons that read like an earlier one, as those of two pools may.
func distinct(reasons []reason.Reason) []reason.Reason {
	seen := map[string]bool{}
	return slices.DeleteFunc(reasons, func(r reason.Reason) bool {
		repeats := seen[r.String()]
		seen[r.String()] = true
		return repeats
	})
}

// holds returns what keeps the pods of a workload's older templates in place.
func holds(s *store.Store, set *store.Set) []reason.Reason {
	strategy, field := set.Strategy, set.StrategyField()
	held := reason.Reason{Code: reason.RolloutHeld, Field: field.Child("rollingUpdate", "maxUnavailable").String(), Found: strconv.Itoa(set.Ready)}
	var unavailable int
	switch {
	case strategy.Paused:
		return []reason.Reason{{Code: reason.RolloutPaused, Field: "spec.paused"}}
	case set.Outdated == 0 || set.IsImplied():
		return nil
	case strategy.Type == workload.OnDelete:
		return []reason.Reason{{Code: reason.PodsNotReplaced, Found: strconv.Itoa(set.Outdated)}}
	case strategy.Partition > 0 && set.Ready >= set.Desired:
		return []reason.Reason{{Code: reason.PartitionHolds, Field: field.Child("rollingUpdate", "partition").String(), Want: strconv.Itoa(strategy.Start + strategy.Partition)}}
	case set.GroupKind == workload.StatefulSet:
		unavailable = controller.MaxUnavailable(strategy, set.Desired, s.Release)
	case set.GroupKind == workload.DaemonSet:
		_, unavailable = controller.DaemonBudget(strategy, set.Desired)
	default:
		_, unavailable = controller.Fenceposts(strategy, set.Desired)
	}
	held.Want = strconv.Itoa(max(set.Desired-unavailable, 0))
	held.Source = "maxUnavailable " + strategy.MaxUnavailable.String() + " of " + strconv.Itoa(set.Desired) + " replicas"
	return []reason.Reason{held}
}

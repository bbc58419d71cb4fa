package simulate

import (
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
	"github.com/kubematch/kubematch/simulate/internal/controller"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/volume"
)

// Lose takes the nodes away with their pods. No budget is asked. If they are all the nodes of a zone or a
// region, that is down: no pool buys there, and no fix adds a node there. A node that does not exist is an error.
func (w *World) Lose(ctx context.Context, nodes ...string) (Outcome, error) {
	return w.orEmpty().lose(ctx, nodes, func(string) bool { return true })
}

// LoseBy is [World.Lose] for the nodes that any of the selectors match, and for the named ones. Only a zone or
// a region that a selector picks by its topology label is down.
func (w *World) LoseBy(ctx context.Context, selectors []selector.Selector, nodes ...string) (Outcome, error) {
	keys := map[string]bool{}
	for _, s := range selectors {
		nodes = append(slices.Clip(nodes), w.Nodes(s)...)
		for _, r := range s.Requirements() {
			keys[r.Key] = true
		}
	}
	return w.orEmpty().lose(ctx, nodes, func(key string) bool { return keys[key] })
}

func (w *World) lose(ctx context.Context, nodes []string, mayBeDown func(key string) bool) (Outcome, error) {
	c, err := w.takeOut(ctx, nodes)
	if err != nil {
		return Outcome{}, err
	}
	down := slices.DeleteFunc(emptiedDomains(c.start, c.gone), func(d store.Domain) bool { return !mayBeDown(d.Key) })
	c.do = func(m *controller.Manager) error { return m.Lose(c.gone, down) }
	c.done = func(after *store.Workload) bool {
		return after.GroupKind == kinds.Pod || !after.IsWorseThan(c.before.Workloads.Get(after.ID))
	}
	r, err := c.explore(ctx)
	if err != nil {
		return Outcome{}, err
	}
	o := w.outcome(ctx, r, judgement{})
	o.Losses = append(o.Losses, r.losses(true)...)
	return o, ctx.Err()
}

// isTopologyLabel reports whether a label names a zone or a region, for Kubernetes or for a provider.
func isTopologyLabel(key string) bool {
	return strings.HasPrefix(key, "topology.") && (strings.Contains(key, "/zone") || strings.HasSuffix(key, "/region")) ||
		key == corev1.LabelFailureDomainBetaZone || key == corev1.LabelFailureDomainBetaRegion
}

// emptiedDomains returns those that have no node but the given ones, which are sorted.
func emptiedDomains(s *store.Store, gone []string) (domains []store.Domain) {
	for _, name := range gone {
		labels := s.Nodes.Get(name).Labels
		for _, key := range slices.Sorted(maps.Keys(labels)) {
			if isTopologyLabel(key) {
				domains = distinct.Append(domains, store.Domain{Key: key, Value: labels[key]})
			}
		}
	}
	for name, node := range s.Nodes.All() {
		if len(domains) == 0 {
			break
		}
		if _, isGone := slices.BinarySearch(gone, name); !isGone {
			domains = slices.DeleteFunc(domains, func(d store.Domain) bool { return node.Labels[d.Key] == d.Value })
		}
	}
	return domains
}

func notRecreated(p *store.Pod) reason.Reason {
	return reason.Reason{Code: reason.PodNotRecreated, Object: p.Ref(), Found: p.Node}
}

// preemptions names the pods that were preempted, and those among them that nothing makes again.
func (r *run) preemptions() (reasons []reason.Reason) {
	for _, victim := range r.record.Victims {
		if !r.before.Pods.Holds(victim.Pod) {
			continue
		}
		reasons = append(reasons, reason.Reason{Code: reason.Preempted, Object: victim.Ref(), Subject: victim.For.String(), Found: victim.Node})
		if victim.IsBare() {
			reasons = append(reasons, notRecreated(victim.Pod))
		}
	}
	return reasons
}

// losses names what goes with the pods that have left their nodes, and with those nodes if they go too.
func (r *run) losses(nodesGo bool) (reasons []reason.Reason) {
	for _, p := range r.record.Drained.Evicted {
		if !r.before.Pods.Holds(p) {
			continue
		}
		lose := func(code reason.Code, subject string) {
			reasons = append(reasons, reason.Reason{Code: code, Object: p.Ref(), Subject: subject, Found: p.Node})
		}
		if p.IsBare() {
			lose(reason.PodNotRecreated, "")
		}
		for _, v := range p.Admitted.Spec.Volumes {
			if v.EmptyDir != nil {
				lose(reason.LocalDataLost, v.Name)
			} else if writesToHost(p.Admitted, &v) {
				lose(reason.HostDataLeft, v.Name)
			}
		}
		for claim := range r.before.Claims.Of(p) {
			if pv := r.before.Claims.Volume(claim.Spec.VolumeName); nodesGo && pv != nil && isLocal(pv) {
				lose(reason.LocalVolumeLost, claim.Name)
			}
		}
	}
	return reasons
}

// writesToHost is false for a volume that is only read, or that holds no files.
func writesToHost(pod *corev1.Pod, v *corev1.Volume) bool {
	special := []corev1.HostPathType{corev1.HostPathSocket, corev1.HostPathCharDev, corev1.HostPathBlockDev}
	if v.HostPath == nil || v.HostPath.Type != nil && slices.Contains(special, *v.HostPath.Type) {
		return false
	}
	mounted, written := false, false
	for c := range resources.Containers(&pod.Spec) {
		for _, m := range c.VolumeMounts {
			if m.Name == v.Name {
				mounted, written = true, written || !m.ReadOnly
			}
		}
	}
	return written || !mounted
}

// isLocal reports whether a volume's data is on one node.
func isLocal(pv *corev1.PersistentVolume) bool {
	onHost := slices.ContainsFunc(volume.NodeRules(pv).Required(), func(term affinity.NodeTerm) bool {
		return slices.ContainsFunc(term.Labels().Requirements(), func(r selector.Requirement) bool { return r.Key == corev1.LabelHostname })
	})
	return onHost || pv.Spec.Local != nil || pv.Spec.HostPath != nil
}

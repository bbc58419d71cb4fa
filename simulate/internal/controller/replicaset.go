package controller

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// replicaSet keeps a number of pods.
type replicaSet struct {
	m        *Manager
	id       workload.ID
	revision string // of the pods that it makes
	replicas int

	pods  map[string]*store.Pod
	ready int
	// crowding counts the pods on each node, those of a Deployment's other sets too.
	crowding map[string]int
	// doomed holds the pods in the order in which they are to be deleted, unless it is nil. unsorted is
	// how many more may go before that order is worked out again.
	doomed   []*store.Pod
	unsorted int
}

// topUp is all that the controller of interchangeable pods does while it has none to delete. It
// need not read them, so moving one pod costs the same in a workload of any size.
func (m *Manager) topUp(id workload.ID) *store.Refusal {
	for w := m.Workloads.Get(id); w.Len() < w.Desired; w = m.Workloads.Get(id) {
		if refusal := m.createReplica(id, w.Current, ""); refusal != nil {
			return refusal
		}
	}
	return nil
}

// newReplicas returns the controller of a ReplicaSet, a ReplicationController, a Job or a CronJob.
// None of them replaces the pods of an older template.
func newReplicas(m *Manager, w *store.Workload) *replicaSet {
	rs := newReplicaSet(m, w.ID, w.Current, map[string]int{})
	for _, p := range w.Pods() {
		rs.observe(nil, p)
	}
	rs.replicas = w.Desired
	if w.GroupKind == kinds.CronJob {
		rs.replicas = max(rs.replicas, len(rs.pods))
	}
	return rs
}

func newReplicaSet(m *Manager, id workload.ID, revision string, crowding map[string]int) *replicaSet {
	return &replicaSet{m: m, id: id, revision: revision, pods: map[string]*store.Pod{}, crowding: crowding}
}

func (rs *replicaSet) observe(before, after *store.Pod) {
	if before != nil {
		delete(rs.pods, before.Name)
		rs.count(before, -1)
	}
	if after != nil {
		rs.pods[after.Name], rs.doomed = after, nil
		rs.count(after, 1)
	}
}

func (rs *replicaSet) count(p *store.Pod, sign int) {
	rs.crowding[p.Node] += sign
	if p.Ready {
		rs.ready += sign
	}
}

func (rs *replicaSet) sync() *store.Refusal {
	if surplus := len(rs.pods) - rs.replicas; surplus > 0 {
		rs.rank()
		for ; len(rs.pods) > rs.replicas && rs.m.halt() == nil; rs.doomed = rs.doomed[1:] {
			if p := rs.doomed[0]; rs.pods[p.Name] == p {
				rs.m.delete(p)
			}
		}
		rs.unsorted -= surplus
	}
	for len(rs.pods) < rs.replicas {
		if refusal := rs.m.createReplica(rs.id, rs.revision, ""); refusal != nil {
			return refusal
		}
	}
	return nil
}

// rank orders the pods for deletion. A large set follows the crowding of nodes only after a share of
// its pods has gone, or a rollout one pod at a time would cost the square of its size.
func (rs *replicaSet) rank() {
	const share = 32
	if rs.doomed != nil && rs.unsorted > 0 {
		return
	}
	rs.doomed, rs.unsorted = slices.Collect(maps.Values(rs.pods)), len(rs.pods)/share
	// The controller tells only very different ages apart.
	newestFirst := 1
	if rs.m.Order.reverse {
		newestFirst = -1
	}
	slices.SortFunc(rs.doomed, func(a, b *store.Pod) int {
		return cmp.Or(
			cmp.Compare(progress(a), progress(b)),
			cmp.Compare(deletionCost(a), deletionCost(b)),
			cmp.Compare(rs.crowding[b.Node], rs.crowding[a.Node]),
			newestFirst*cmp.Compare(b.Serial, a.Serial),
		)
	})
}

// progress is how far a pod has come: the further, the later it is deleted.
func progress(p *store.Pod) (steps int) {
	for _, reached := range []bool{p.Node != "", p.Running, p.Ready} {
		if reached {
			steps++
		}
	}
	return steps
}

func deletionCost(p *store.Pod) int64 {
	text, ok := p.Admitted.Annotations[corev1.PodDeletionCost]
	if !ok {
		return 0
	}
	cost, _ := strconv.ParseInt(text, 10, 32) // One that is no number counts as 0.
	return cost
}

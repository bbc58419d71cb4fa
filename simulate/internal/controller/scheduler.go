package controller

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// compareInQueue goes by priority and then by age, but a daemon is on a new node before its peers.
func compareInQueue(a, b *store.Pod) int {
	return cmp.Or(cmp.Compare(b.Priority(), a.Priority()), cmp.Compare(b.Pin, a.Pin), cmp.Compare(a.Serial, b.Serial))
}

// waits reports whether a queued pod is still there, and has no node.
func (m *Manager) waits(p *store.Pod) bool {
	return m.Pods.Holds(p) && m.Pods.Get(p.NamespacedName).Node == ""
}

// schedule tries each pod whose turn has come.
func (m *Manager) schedule() {
	for _, queued := range m.queue.next(m.changes) {
		if m.halt() != nil || !m.waits(queued) {
			continue
		}
		p := m.Pods.Get(queued.NamespacedName)
		if !m.queue.hasFailed(p, m.changes) {
			m.scheduleOne(p)
		}
		if m.waits(p) {
			m.queue.park(p, m.changes)
		}
	}
}

func (m *Manager) scheduleOne(p *store.Pod) {
	m.Touched[p.Owner] = true
	handled := m.scheduleGang(p)
	if handled {
		return
	}
	node, result := m.selectHost(p)
	m.doubt(p.Owner, result.NotChecked())
	if node == "" && result.Tried() {
		m.chance.tight = m.chance.tight || !p.Dumped
		node = m.preempt(p)
	}
	if node != "" {
		m.bind(p, node)
	}
}

const (
	// podsPerRanking is how many pods a workload has for each that may reuse one ranking of the nodes.
	podsPerRanking = 128
	// podsBeforeRanking is how many pods of a revision get the best node before a ranking pays off.
	podsBeforeRanking = 16
)

// ranking holds the nodes for the next pods of a revision.
type ranking struct {
	asked int
	next  []string
}

// selectHost returns the best node. Scoring reads all of a workload's pods, so for a large one it would
// cost their square. Its pods then go down one ranking in turn, as with the scheduler's batching.
func (m *Manager) selectHost(p *store.Pod) (node string, result fit.Result) {
	pod, id, reuses := p.Object(), revisionID{p.Owner, p.Revision}, m.Workloads.Get(p.Owner).Len()/podsPerRanking
	if reuses < 2 || !MayBuyFor(p) {
		return m.best(p, pod)
	}
	if m.rankings[id] == nil {
		m.rankings[id] = &ranking{}
	}
	r := m.rankings[id]
	if r.asked++; r.asked > podsBeforeRanking && len(r.next) == 0 {
		scores, _ := m.Cluster.Rank(pod) // Best reports the error.
		for i := 0; i < reuses && len(scores) > 0; i++ {
			r.next = append(r.next, scores[i%len(scores)].Node)
		}
	}
	if len(r.next) > 0 {
		node, r.next = r.next[0], r.next[1:]
		if result = m.Cluster.CheckOn(pod, node); result.Has(node) {
			return node, result
		}
	}
	r.next = nil
	return m.best(p, pod)
}

// best breaks a tie as the order says, and notes how much was left to chance.
func (m *Manager) best(p *store.Pod, pod *corev1.Pod) (node string, result fit.Result) {
	node, result = m.Cluster.Best(pod)
	if node == "" || !MayBuyFor(p) {
		return node, result
	}
	holder, _ := m.Claims.Holder(p)
	m.chance.hadChoice = m.chance.hadChoice || result.Count() > 1
	m.chance.tight = m.chance.tight || result.Count() <= fewNodes
	m.chance.sharesVolume = m.chance.sharesVolume || holder != ""
	if m.Order.When == "" || result.Count() == 1 {
		return node, result
	}
	// Best has reported any error.
	if scores, _ := m.Cluster.Rank(pod); len(scores) > 0 {
		node = m.Order.breakTie(scores, p, holder)
	}
	return node, result
}

// Victim is a pod that was preempted for one of a workload.
type Victim struct {
	*store.Pod
	For workload.ID
}

// preempt makes room for a pod, and returns the node.
func (m *Manager) preempt(p *store.Pod) (node string) {
	if !m.Pods.MayPreempt(p) {
		return ""
	}
	m.Budgets.Publish()
	found, ok := m.Cluster.Preempt(p.Object())
	if !ok || m.Nodes.IsUnreachable(found.Node) {
		return ""
	}
	for _, name := range found.Victims {
		victim := m.Pods.Get(name)
		if !victim.Terminating {
			m.Victims = append(m.Victims, Victim{victim, p.Owner})
			m.noteDisplaced(victim)
		}
		m.remove(victim)
	}
	return found.Node
}

func (m *Manager) bind(p *store.Pod, node string) {
	m.queue.succeeded(p)
	m.doubt(p.Owner, NotListedFor(m.Store, p))
	m.change(p.Owner, p, func() *store.Pod {
		m.Placed[p.NamespacedName] = m.Bind(p, node)
		m.changes++
		return m.Placed[p.NamespacedName]
	})
}

// NotListedFor names the kinds that bear on where a pod may run, and that could not be read.
func NotListedFor(s *store.Store, p *store.Pod) []reason.Reason {
	if len(s.Unlisted) == 0 {
		return nil
	}
	among, spec := []schema.GroupKind{kinds.Node, kinds.Pod}, &p.Admitted.Spec
	if slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil }) {
		among = append(among, kinds.PersistentVolume, kinds.StorageClass, kinds.CSINode, kinds.CSIDriver, kinds.CSIStorageCapacity, kinds.VolumeAttachment)
	}
	if len(spec.ResourceClaims) > 0 {
		among = append(among, kinds.ResourceClaim, kinds.ResourceSlice, kinds.DeviceClass, kinds.DeviceTaintRule)
	}
	return s.NotListed("", among...)
}

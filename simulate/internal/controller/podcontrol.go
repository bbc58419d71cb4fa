package controller

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// createReplica makes one more pod of a revision, for the node pin if that is not empty.
func (m *Manager) createReplica(id workload.ID, revision, pin string) error {
	pod, err := m.admitReplica(id, revision)
	if err != nil {
		return err
	}
	prefix := id.Name + "-"
	if owner, ok := workload.ControllerOf(pod); ok {
		prefix = owner.Name + "-"
	}
	return m.create(store.Pod{Admitted: pod, Owner: id, Revision: revision, Pin: pin}, prefix)
}

// admitReplica returns what the server stores of a revision's pod. Only the quota is asked each time.
func (m *Manager) admitReplica(id workload.ID, revision string) (pod *corev1.Pod, err error) {
	if pod = m.admitted[revisionID{id, revision}]; pod != nil {
		return pod, m.Chain.CheckQuota(pod)
	}
	set := m.Set(id)
	if r := set.Revision(revision); r.Template == nil {
		pod = workload.Successor(r.Sample)
		err = m.Chain.CheckQuota(pod)
	} else {
		if id.GroupKind == workload.Deployment {
			// The scheduler spreads the pods of a ReplicaSet. Its selector was found valid.
			_ = m.Cluster.Set(set.NewReplicaSet(revision))
		}
		pod, err = m.admit(id, set.NewPod(r.Template, revision))
	}
	if err == nil {
		m.admitted[revisionID{id, revision}] = pod
	}
	return pod, err
}

// admitOrdinal creates the claims of a StatefulSet's pod, and returns what the server stores of the pod.
func (m *Manager) admitOrdinal(id workload.ID, revision string, ordinal int) (*corev1.Pod, error) {
	set := m.Set(id)
	r := set.Revision(revision)
	var pod *corev1.Pod
	if r.Template == nil {
		pod = workload.Successor(r.Sample)
	} else {
		pod = set.NewPod(r.Template, revision)
	}
	for _, claim := range set.Identify(pod, ordinal) {
		if err := m.CreateClaim(claim); err != nil {
			return nil, err
		}
	}
	if err := m.bindNewClaims(id); err != nil {
		return nil, err
	}
	if r.Template == nil {
		return pod, m.Chain.CheckQuota(pod)
	}
	return m.admit(id, pod)
}

func (m *Manager) admit(id workload.ID, submitted *corev1.Pod) (*corev1.Pod, error) {
	m.doubt(id, m.Chain.NotChecked(submitted))
	return m.Chain.Pod(submitted)
}

// create stores a pod that has passed admission, and queues it. A name that ends in a dash is completed.
func (m *Manager) create(p store.Pod, name string) (err error) {
	if m.created++; m.halt() != nil {
		return m.halt()
	}
	if p.Claims, err = m.AdmitEphemeralClaims(p.Admitted); err != nil {
		return err
	}
	p.NamespacedName = types.NamespacedName{Namespace: p.Owner.Namespace, Name: name}
	m.change(p.Owner, nil, func() *store.Pod {
		created := m.Create(p)
		m.queue.active = append(m.queue.active, created)
		return created
	})
	return nil
}

// NextPod returns the pod that a workload would make next of its current template, as the server
// would store it, or the server's refusal. It creates the pod's claims. That of a DaemonSet is for
// no node in particular.
func NextPod(s *store.Store, id workload.ID) (pod *corev1.Pod, err error) {
	m, set := NewFocused(s), s.Set(id)
	if id.GroupKind != workload.StatefulSet {
		pod, err = m.admitReplica(id, set.Current)
	} else {
		ordinal := set.Strategy.Start
		if missing := newStatefulSet(m, set).missing; len(missing) > 0 {
			ordinal = missing[0]
		}
		pod, err = m.admitOrdinal(id, set.Current, ordinal)
	}
	if err == nil {
		_, err = s.AdmitEphemeralClaims(pod)
	}
	return pod, err
}

// barePod stands for the user who creates a pod, once.
type barePod struct {
	m  *Manager
	id workload.ID
}

func (*barePod) observe(_, _ *store.Pod) {}

func (b *barePod) sync() error {
	set := b.m.Set(b.id)
	if set.Started {
		return nil
	}
	revision := set.Current
	pod, err := b.m.admitReplica(b.id, revision)
	if err == nil {
		err = b.m.create(store.Pod{Admitted: pod, Owner: b.id, Revision: revision}, b.id.Name)
	}
	b.m.EditSet(b.id).Started = err == nil
	return err
}

// implied stands for a controller that is known only by its pods. It replaces each with its like.
type implied struct {
	m    *Manager
	id   workload.ID
	gone []*store.Pod
}

func (c *implied) observe(before, after *store.Pod) {
	if after == nil {
		c.gone = append(c.gone, before)
	}
}

func (c *implied) sync() error {
	for ; len(c.gone) > 0; c.gone = c.gone[1:] {
		old := c.gone[0]
		if old.Pin != "" && c.m.Node(old.Pin) == nil {
			c.m.EditSet(c.id).Desired--
			continue
		}
		pod, name := workload.Successor(old.Admitted), old.Name
		if c.id.GroupKind != workload.StatefulSet {
			name = c.m.Set(c.id).Controller.Name + "-"
		}
		if err := c.m.Chain.CheckQuota(pod); err != nil {
			return err
		}
		if err := c.m.create(store.Pod{Admitted: pod, Owner: c.id, Revision: old.Revision, Pin: old.Pin}, name); err != nil {
			return err
		}
	}
	return nil
}

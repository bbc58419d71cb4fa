package controller

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// createReplica makes one more pod of a revision, for the node pin if that is not empty.
func (m *Manager) createReplica(id workload.ID, revision, pin string) *store.Refusal {
	pod, refusal := m.admitRevision(id, revision)
	if refusal != nil {
		return refusal
	}
	prefix := id.Name + "-"
	if owner, ok := workload.ControllerOf(pod); ok {
		prefix = owner.Name + "-"
	}
	return m.create(store.Pod{Admitted: pod, Owner: id, Revision: revision, Pin: pin}, prefix)
}

// admitOrdinal creates the claims of a StatefulSet's pod, and returns what the server stores of the pod.
func (m *Manager) admitOrdinal(id workload.ID, revision string, ordinal int) (*corev1.Pod, *store.Refusal) {
	isFirst := m.admitted[revisionID{id, revision}] == nil
	w := m.Workloads.Get(id)
	spec, template := w.Spec, w.Revision(revision).Template
	submitted := spec.NewPod(cmp.Or(template, spec.Template), revision)
	for _, claim := range spec.Identify(submitted, ordinal) {
		if refusal := m.createClaim(id, claim, isFirst); refusal != nil {
			return nil, refusal
		}
	}
	first, refusal := m.admitRevision(id, revision)
	if refusal != nil {
		return nil, refusal
	}
	// The server writes a pod's own labels into its terms, so the chain takes each pod anew where it can.
	if w = m.Workloads.Get(id); template != nil && w.Reply.Stored == nil {
		if pod, err := m.Chain.Pod(w.Injection.Apply(submitted)); err == nil {
			return pod, nil
		}
	}
	pod := *first
	spec.Identify(&pod, ordinal)
	return &pod, nil
}

// createClaim makes a StatefulSet's claim, unless it exists. The hooks treat the claims of all its pods alike.
func (m *Manager) createClaim(id workload.ID, claim *corev1.PersistentVolumeClaim, meetsHooks bool) *store.Refusal {
	if m.Claims.Get(claim.Namespace, claim.Name) != nil {
		return nil
	}
	m.claims++
	if meetsHooks {
		claim.SetGroupVersionKind(kinds.Preferred(kinds.PersistentVolumeClaim))
		if refusal := m.meetHooks(id, claim); refusal != nil {
			return refusal
		}
	}
	if refusal := m.Claims.Create(claim); refusal != nil {
		return refusal
	}
	if err := cmp.Or(m.BindClaims(id), m.halt()); err != nil {
		return &store.Refusal{Err: err}
	}
	return nil
}

// lastChecks are those that each pod meets anew. It returns the claims that are made for the pod.
func (m *Manager) lastChecks(id workload.ID, pod *corev1.Pod) ([]runtime.Object, *store.Refusal) {
	w := m.Workloads.Get(id)
	if refusal := cmp.Or(m.CheckOwnWebhook(pod, w), m.CheckQuota(pod)); refusal != nil {
		return nil, refusal
	}
	if why, futile := w.WhyFutile(pod); futile {
		return nil, &store.Refusal{Err: limits.NewRefusal(apierrors.NewBadRequest(why.String()), why)}
	}
	claims, refusal := m.AdmitClaimsOf(pod)
	for i := 0; i < len(claims) && refusal == nil && w.Len() == w.Outdated; i++ {
		refusal = m.meetHooks(id, claims[i].(object.Object))
	}
	return claims, refusal
}

// create stores a pod that has passed admission, and queues it. A name that ends in a dash is completed.
func (m *Manager) create(p store.Pod, name string) (refusal *store.Refusal) {
	m.pods++
	if err := m.halt(); err != nil {
		return &store.Refusal{Err: err}
	}
	p.Claims, refusal = m.lastChecks(p.Owner, p.Admitted)
	if refusal != nil {
		m.pods--
		return refusal
	}
	m.claims += len(p.Claims)
	p.NamespacedName = types.NamespacedName{Namespace: p.Owner.Namespace, Name: name}
	if spec := m.Workloads.Get(p.Owner).Spec; spec.PodGroup.Name != "" {
		p.Group = &spec.PodGroup
	}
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
func (m *Manager) NextPod(id workload.ID) (*store.Pod, *store.Refusal) {
	w := m.Workloads.Get(id)
	p := &store.Pod{Owner: id, Revision: w.Current}
	if w.PodGroup.Name != "" {
		p.Group = &w.PodGroup
	}
	refusal := m.createOwner(id)
	switch {
	case refusal != nil:
	case id.GroupKind == kinds.StatefulSet:
		set := newStatefulSet(m, m.Workloads.Get(id))
		p.Admitted, refusal = m.admitOrdinal(id, p.Revision, append(set.missing, set.strategy.Start)[0])
	default:
		p.Admitted, refusal = m.admitRevision(id, p.Revision)
	}
	if refusal == nil {
		p.Namespace, p.Name = p.Admitted.Namespace, p.Admitted.Name
		_, refusal = m.lastChecks(id, p.Admitted)
	}
	return p, refusal
}

// createBarePod stands for the user who creates a pod, once.
func (m *Manager) createBarePod(id workload.ID) *store.Refusal {
	w := m.Workloads.Get(id)
	if w.Started {
		return nil
	}
	revision := w.Current
	pod, refusal := m.admitRevision(id, revision)
	if refusal == nil {
		refusal = m.create(store.Pod{Admitted: pod, Owner: id, Revision: revision}, id.Name)
	}
	m.Workloads.Edit(id).Started = refusal == nil
	return refusal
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

func (c *implied) sync() *store.Refusal {
	for ; len(c.gone) > 0; c.gone = c.gone[1:] {
		old := c.gone[0]
		if old.Pin != "" && c.m.Nodes.Get(old.Pin) == nil {
			c.m.Workloads.Edit(c.id).Desired--
			continue
		}
		name := c.m.Workloads.Get(c.id).Controller.Name + "-"
		if c.id.GroupKind == kinds.StatefulSet {
			name = old.Name
			if c.m.Pods.Get(old.NamespacedName) != nil {
				return nil // It is still terminating.
			}
		}
		c.m.doubt(c.id, slices.Concat(c.m.Workloads.Get(c.id).MayFail(old.Revision), c.m.NotListed(c.id.Namespace, kinds.ResourceQuota)))
		next := store.Pod{Admitted: workload.Successor(old.Admitted), Owner: c.id, Revision: old.Revision, Pin: old.Pin, Group: old.Group}
		if refusal := c.m.create(next, name); refusal != nil {
			return refusal
		}
	}
	return nil
}

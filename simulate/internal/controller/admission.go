package controller

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/server/defaults"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/dryrun"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// admitRevision returns what the server stores of a revision's pod, once a quota has room for it.
func (m *Manager) admitRevision(id workload.ID, revision string) (pod *corev1.Pod, refusal *store.Refusal) {
	if pod = m.admitted[revisionID{id, revision}]; pod != nil {
		return pod, nil
	}
	w := m.Workloads.Get(id)
	switch r := w.Revision(revision); {
	case r.Template == nil:
		pod = workload.Successor(r.Sample)
	case id.GroupKind == kinds.Deployment:
		// The scheduler spreads the pods of a ReplicaSet. Its selector was found valid.
		_ = m.Cluster.Set(w.NewOwner(revision))
		fallthrough
	default:
		submitted := w.NewPod(r.Template, revision)
		if id.GroupKind == kinds.StatefulSet {
			w.Identify(submitted, w.Strategy.Start)
		}
		pod, refusal = m.admit(id, revision, submitted)
	}
	if refusal == nil {
		m.admitted[revisionID{id, revision}] = pod
		m.doubt(id, slices.Concat(m.Workloads.Get(id).MayFail(revision), m.NotListed(id.Namespace, kinds.ResourceQuota)))
	}
	return pod, refusal
}

// admit goes by what the real server has said, as far as that still holds, and for the rest by the chain.
func (m *Manager) admit(id workload.ID, revision string, submitted *corev1.Pod) (*corev1.Pod, *store.Refusal) {
	reply := m.replyFor(id, revision, submitted)
	if pod := podOf(reply.Stored, submitted); pod != nil {
		m.doubt(id, m.UnreadFields(reply.Stored))
		m.Workloads.Edit(id).Injection = &workload.Injection{Template: &submitted.Spec, Sample: pod}
		return pod, nil
	}
	injection := m.Workloads.Get(id).Injection
	modelled := injection.Apply(submitted)
	result := m.Chain.Check(modelled)
	notChecked := slices.Concat(result.NotChecked(), reply.NotChecked, m.NotListed(id.Namespace, store.PolicyKinds...))
	if reply.Refusal != nil {
		_, own := m.DumpedChain.Pod(modelled)
		switch explained := store.Explains(own, reply.Refusal); {
		case !explained && m.stands(id, reply):
			return nil, &store.Refusal{Err: store.ServerRefusal(reply.Refusal, nil)}
		case !explained:
			notChecked = append(notChecked, id.Doubt("", "whether the server still refuses its pods: "+reply.Refusal.Error()))
		// Quota is the server's last step, so all the others have passed.
		case !reply.Recorded && store.IsOverQuota(own) && (injection != nil || !store.MayMutate(notChecked)):
			notChecked = nil
		}
	}
	pod, err := m.WithoutQuotas(id.Namespace).Pod(modelled)
	// A webhook may state the amounts that a quota needs.
	if err == nil && result.Verdict() != reason.No && !store.IsOverQuota(result.Err()) {
		err = result.Err()
	}
	switch {
	case err == nil:
		m.doubt(id, notChecked)
		return pod, nil
	case reply.Refusal != nil && store.Explains(err, reply.Refusal):
		return nil, &store.Refusal{Err: store.ServerRefusal(reply.Refusal, err)}
	case result.Verdict() == reason.No:
		return nil, &store.Refusal{Err: err, NotChecked: m.NotListed(id.Namespace, kinds.LimitRange)}
	}
	return nil, &store.Refusal{Err: err, NotChecked: notChecked}
}

// stands reports whether nothing has changed that could end the server's refusal.
func (m *Manager) stands(id workload.ID, reply dryrun.Reply) bool {
	causes := append(slices.Clip(store.PolicyKinds), kinds.ResourceQuota)
	if reply.Recorded {
		causes = append(causes, kinds.ServiceAccount, kinds.PriorityClass, kinds.RuntimeClass)
	}
	if dryrun.IsOverQuota(reply.Refusal.Error()) {
		causes = append(causes, kinds.Pod)
	}
	return !m.Changes.Has(id.Namespace, causes...)
}

// mayAsk reports whether the real server still has the policies by which a workload's objects are admitted.
func (m *Manager) mayAsk(id workload.ID) bool {
	return !m.Changes.Has(id.Namespace, store.PolicyKinds...)
}

// ask is for the objects of a workload that the question is about.
func (m *Manager) ask(id workload.ID, o object.Object) dryrun.Reply {
	if !m.Workloads.Get(id).Applied && !m.Displaced[id] || !m.mayAsk(id) {
		return dryrun.Reply{}
	}
	return m.Server.Ask(m.ctx, dryrun.Create, o)
}

// replyFor returns what the real server says of a pod now, or else what it has said before.
func (m *Manager) replyFor(id workload.ID, revision string, submitted *corev1.Pod) dryrun.Reply {
	isCurrent := revision == m.Workloads.Get(id).Current
	var fresh, earlier dryrun.Reply
	if !m.namesNewClass(submitted) {
		fresh = m.ask(id, m.forDryRun(id, submitted))
	}
	if w := m.Workloads.Get(id); isCurrent && (w.Reply.Recorded || m.mayAsk(id)) {
		earlier = w.Reply
	}
	if fresh.Stored == nil && fresh.Refusal == nil {
		earlier.NotChecked = fresh.NotChecked
		return earlier
	}
	if isCurrent {
		m.Workloads.Edit(id).Reply = fresh
	}
	return fresh
}

// isNew reports whether only a manifest brings an object, so that the real server lacks it.
func (m *Manager) isNew(kind schema.GroupKind, namespace, name string) bool {
	e := m.Objects.Entry(object.Key{GroupKind: kind, Namespace: namespace, Name: name})
	return e.Object != nil && !e.Dumped
}

func (m *Manager) namesNewClass(pod *corev1.Pod) bool {
	runtimeClass := pod.Spec.RuntimeClassName
	return m.isNew(kinds.PriorityClass, "", pod.Spec.PriorityClassName) || runtimeClass != nil && m.isNew(kinds.RuntimeClass, "", *runtimeClass)
}

// forDryRun returns a pod whose name no other has, and whose account exists.
func (m *Manager) forDryRun(id workload.ID, submitted *corev1.Pod) *corev1.Pod {
	pod := *submitted
	if id.GroupKind != kinds.Pod || m.Changes.Has(id.Namespace, kinds.Pod) {
		pod.Name, pod.GenerateName = "", pod.Name+"-"
	}
	if m.isNew(kinds.ServiceAccount, pod.Namespace, defaults.ServiceAccount(&pod.Spec)) {
		pod.Spec.ServiceAccountName, pod.Spec.DeprecatedServiceAccount = "", ""
	}
	return &pod
}

// podOf returns the pod of a dry run as one that all replicas can share, or nil if there is none.
func podOf(stored *unstructured.Unstructured, submitted *corev1.Pod) *corev1.Pod {
	if stored == nil {
		return nil
	}
	pod, err := object.As[corev1.Pod](stored)
	if err != nil {
		return nil
	}
	pod.ObjectMeta = metav1.ObjectMeta{
		Namespace: submitted.Namespace, Name: submitted.Name, Labels: pod.Labels, Annotations: pod.Annotations, OwnerReferences: submitted.OwnerReferences,
	}
	return pod
}

// meetHooks lets the webhooks and policies see an object that a workload's controller creates beside its pods.
func (m *Manager) meetHooks(id workload.ID, o object.Object) *store.Refusal {
	hooks := m.HooksFor(o)
	if len(hooks) == 0 {
		return nil
	}
	switch reply := m.ask(id, o); {
	case reply.Stored != nil:
	case reply.Refusal == nil:
		m.doubt(id, append(hooks, reply.NotChecked...))
	case !dryrun.IsOverQuota(reply.Refusal.Error()):
		return &store.Refusal{Err: store.ServerRefusal(reply.Refusal, nil)}
	}
	return nil
}

// createOwner creates the ReplicaSet, the Job or the ControllerRevision of the current template.
func (m *Manager) createOwner(id workload.ID) *store.Refusal {
	w := m.Workloads.Get(id)
	if w.HasOwner || w.Strategy.Paused || w.Desired == 0 {
		return nil
	}
	owner := w.NewOwner(w.Current)
	if owner == nil {
		return nil
	}
	// A Job must meet rules that a CronJob's template need not.
	if id.GroupKind == kinds.CronJob {
		if result := m.WithoutQuotas(id.Namespace).Check(owner); result.Verdict() == reason.No {
			return &store.Refusal{Err: result.Err()}
		}
	}
	if refusal := cmp.Or(m.CheckQuota(owner), m.meetHooks(id, owner)); refusal != nil {
		return refusal
	}
	w = m.Workloads.Edit(id)
	// Past the limit of its history, an old one goes for each new one.
	if w.Owners <= w.Strategy.History {
		m.Chain = m.Chain.Charge(owner)
	}
	w.HasOwner, w.Owners = true, w.Owners+1
	return nil
}

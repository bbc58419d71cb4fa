package store

import (
	"iter"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// Pod is a pod that is not finished. It is immutable.
type Pod struct {
	types.NamespacedName
	// Admitted is the pod as it was stored. The replicas that a controller makes of one template share
	// it, so it lacks their name, Node and Pin: see [Pod.Object].
	Admitted *corev1.Pod
	// Node is empty until the scheduler has bound the pod, or the kubelet that it names has taken it.
	Node string
	// Pin is the node that the pod of a DaemonSet is for.
	Pin string
	// Owner is zero for a pod that has no controller, or is being deleted.
	Owner    workload.ID
	Revision string
	// Running and Ready hold as soon as a pod is bound. One that was dumped on a node stays as it was.
	Running, Ready bool
	// Misscheduled says that the pod of a DaemonSet runs on where no new one would be made.
	Misscheduled bool
	// Claims are those of its ephemeral volumes, if it is not Dumped. They only count towards quotas.
	Claims []*corev1.PersistentVolumeClaim
	// Dumped says that Admitted is this pod alone, as it was given.
	Dumped bool
	// Serial tells pods of one name apart, and grows with each that is added.
	Serial int
}

// Object returns the pod as the scheduler sees it, which the caller must not change.
func (p *Pod) Object() *corev1.Pod {
	if p.Dumped && p.Node == p.Admitted.Spec.NodeName {
		return p.Admitted
	}
	pod := *p.Admitted
	pod.Name = p.Name
	if p.Pin != "" {
		workload.Pin(&pod, p.Pin)
	}
	if p.Node != "" {
		pod.Spec.NodeName, pod.Status.Phase, pod.Status.NominatedNodeName = p.Node, corev1.PodRunning, ""
	}
	return &pod
}

// Priority returns the pod's priority.
func (p *Pod) Priority() int32 {
	if p.Admitted.Spec.Priority == nil {
		return 0
	}
	return *p.Admitted.Spec.Priority
}

// Ref returns the pod as the Object of a reason.
func (p *Pod) Ref() string { return "Pod/" + p.String() }

// IsMirror reports whether the pod stands for a static one, which only its kubelet can remove.
func (p *Pod) IsMirror() bool {
	_, annotated := p.Admitted.Annotations[corev1.MirrorPodAnnotationKey]
	owner, _ := workload.ControllerOf(p.Admitted)
	return annotated || owner.GroupKind == Node
}

// Pod returns the pod of that name, or nil.
func (s *Store) Pod(name types.NamespacedName) *Pod { return s.pods.Get(name) }

// Holds reports whether this very pod, and not a later one of its name, is in the store.
func (s *Store) Holds(p *Pod) bool {
	now := s.Pod(p.NamespacedName)
	return now != nil && now.Serial == p.Serial
}

// PodsOn returns the pods that are bound to a node, sorted.
func (s *Store) PodsOn(node string) (pods []*Pod) {
	for _, name := range s.Cluster.PodsOn(node) {
		pods = append(pods, s.Pod(name))
	}
	return pods
}

// BoundCount returns the number of pods that have a node.
func (s *Store) BoundCount() int { return s.pods.Len() - s.pending.Len() }

// Pending returns the pods that have no node, oldest first.
func (s *Store) Pending() []*Pod { return bySerial(s.pending.All()) }

func bySerial[K any](all iter.Seq2[K, *Pod]) (pods []*Pod) {
	for _, p := range all {
		pods = append(pods, p)
	}
	slices.SortFunc(pods, func(a, b *Pod) int { return a.Serial - b.Serial })
	return pods
}

// MayPreempt reports whether some pod may have a lower priority.
func (s *Store) MayPreempt(p *Pod) bool { return p.Priority() > s.lowestPriority }

// Create adds a pod that has passed admission, and charges it to its quotas. A name that ends in a
// dash is completed.
func (s *Store) Create(p Pod) *Pod {
	s.serial++
	p.Serial = s.serial
	if prefix := p.Name; prefix[len(prefix)-1] == '-' {
		for n := int64(p.Serial); p.Name == prefix || s.Pod(p.NamespacedName) != nil; n++ {
			p.Name = prefix + strconv.FormatInt(n, 36)
		}
	}
	s.Restore(&p)
	return &p
}

// Bind puts a pod on a node, where it takes its volumes and devices and is ready at once.
func (s *Store) Bind(p *Pod, node string) *Pod {
	bound := *p
	bound.Node, bound.Running, bound.Ready = node, true, true
	s.count(p, -1)
	s.count(&bound, 1)
	pod := bound.Object()
	if s.Release.Enabled(release.PodTopologyLabelsAdmission) {
		pod.Labels = withTopology(pod.Labels, s.Node(node))
	}
	// Bind runs a scheduling cycle, which for spread reads all of a workload's pods.
	if mayReserve(pod) {
		s.Cluster.Bind(pod, node)
	} else {
		s.Cluster.SetPod(pod)
	}
	return &bound
}

// mayReserve reports whether the scheduler may set volumes or devices aside for a pod.
func mayReserve(pod *corev1.Pod) bool {
	for c := range resources.Containers(&pod.Spec) {
		for name := range c.Resources.Requests {
			if !resources.IsBasic(name) {
				return true
			}
		}
	}
	return len(pod.Spec.ResourceClaims) > 0 ||
		slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil })
}

// withTopology returns a pod's labels with the zone and region that binding copies from its node.
func withTopology(own map[string]string, node *corev1.Node) map[string]string {
	copied := labels.Set{}
	for _, key := range []string{corev1.LabelTopologyZone, corev1.LabelTopologyRegion} {
		if node != nil && node.Labels[key] != "" {
			copied[key] = node.Labels[key]
		}
	}
	return labels.Merge(own, copied)
}

// Delete removes a pod at once, and asks no budget.
func (s *Store) Delete(p *Pod) {
	s.count(p, -1)
	s.Chain = s.Chain.Refund(p.Admitted)
	s.Cluster.DeletePod(p.Namespace, p.Name)
	s.detach(p)
	s.deleteEphemeralClaims(p)
	s.releaseDevices(p)
}

// SetMisscheduled notes whether the pod of a DaemonSet is on a node that would get no new one.
func (s *Store) SetMisscheduled(p *Pod, misscheduled bool) *Pod {
	marked := *p
	marked.Misscheduled = misscheduled
	s.count(p, -1)
	s.count(&marked, 1)
	return &marked
}

// Restore puts back a pod that an earlier state of the store had.
func (s *Store) Restore(p *Pod) {
	s.Chain = s.Chain.Charge(p.Admitted)
	for _, claim := range p.Claims {
		s.Chain = s.Chain.Charge(claim)
	}
	s.count(p, 1)
	if p.Node != "" {
		s.Cluster.SetPod(p.Object())
	}
}

// count enters a pod in the indexes and counts, or with a sign of -1 takes it out.
func (s *Store) count(p *Pod, sign int) {
	if sign > 0 {
		s.pods.Set(p.NamespacedName, p)
		s.lowestPriority = min(s.lowestPriority, p.Priority())
	} else {
		s.pods.Delete(p.NamespacedName)
	}
	switch {
	case p.Node != "":
	case sign > 0:
		s.pending.Set(p.NamespacedName, p)
	default:
		s.pending.Delete(p.NamespacedName)
	}
	if p.Owner != (workload.ID{}) {
		s.sets.Edit(p.Owner).count(p, sign)
	}
	for _, name := range s.budgetsOf(p) {
		s.budgets.Edit(name).count(p, sign)
	}
}

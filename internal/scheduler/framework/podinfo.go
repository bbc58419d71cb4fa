package framework

import (
	"cmp"
	"math"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/pod/demand"
	"github.com/kubematch/kubematch/internal/pod/podspec"
)

// PodInfo is a bound or nominated pod. It never changes once it is stored.
type PodInfo struct {
	Demand demand.Demand
	podFields
	Labels postings.Row

	slot int // its node's when it was stored, which spares a lookup until that moves
	data []any
}

// podFields is the part of a PodInfo that == compares.
type podFields struct {
	Priority int32
	// Nominated is true for a pod that is not bound yet.
	Nominated   bool
	Terminating bool
	// Preempted is true for a pod that terminates because the scheduler chose it as a victim.
	Preempted bool
	// Started is in nanoseconds, and the largest value if the pod has not started.
	Started int64
	Group   GroupID

	NodeName string
	Name     types.NamespacedName // as given, so the namespace may be empty
	rules
}

// fieldsOf leaves out the group and the rules.
func fieldsOf(pod *corev1.Pod) podFields {
	p := podFields{
		Name:        types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name},
		NodeName:    cmp.Or(pod.Spec.NodeName, pod.Status.NominatedNodeName),
		Nominated:   pod.Spec.NodeName == "",
		Terminating: pod.DeletionTimestamp != nil,
		Priority:    podspec.Priority(pod),
		Started:     math.MaxInt64,
	}
	if pod.Status.StartTime != nil {
		p.Started = pod.Status.StartTime.UnixNano()
	}
	p.Preempted = p.Terminating && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue && c.Reason == corev1.PodReasonPreemptionByScheduler
	})
	return p
}

func (p *PodInfo) equal(other *PodInfo) bool {
	return p.podFields == other.podFields && p.Demand.Equal(&other.Demand) &&
		(p.data == nil && other.data == nil || reflect.DeepEqual(p.data, other.data))
}

// Object returns a new pod with this one's name, labels, tolerations and placement rules.
func (p *PodInfo) Object() *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: p.Name.Namespace, Name: p.Name.Name, Labels: p.Labels.Labels()}}
	for _, part := range [...]SpecPart{p.tolerations, p.placement, p.Terms} {
		part.AddTo(&pod.Spec)
	}
	return pod
}

// Namespace returns the pod's namespace, which is never empty.
func (p *PodInfo) Namespace() string { return object.Namespace(p.Name.Namespace) }

// String names the pod as a reason does.
func (p *PodInfo) String() string { return "Pod/" + p.Namespace() + "/" + p.Name.Name }

// Compare orders pods by name.
func (p *PodInfo) Compare(other *PodInfo) int {
	return cmp.Or(cmp.Compare(p.Name.Namespace, other.Name.Namespace), cmp.Compare(p.Name.Name, other.Name.Name))
}

// PodData returns what a [PodReader] kept of the pod, by its type, or the zero T.
func PodData[T any](p *PodInfo) T { return firstOf[T](p.data) }

// reservations is among a pod's data if it was bound by [State.Bind].
type reservations []any

// Reserved returns what a [Reserver] took for the pod, by its type, or the zero T.
func Reserved[T any](p *PodInfo) T { return firstOf[T](PodData[reservations](p)) }

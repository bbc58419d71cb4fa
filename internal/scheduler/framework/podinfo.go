package framework

import (
	"cmp"
	"math"
	"slices"
	"unique"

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
	Demand   demand.Demand
	Priority int32
	// Nominated is true for a pod that is not bound yet.
	Nominated   bool
	Terminating bool
	// Preempted is true for a pod that terminates because the scheduler chose it as a victim.
	Preempted bool
	// Started is in nanoseconds, and the largest value if the pod has not started.
	Started int64

	NodeName string
	slot     int                  // its node's when it was stored, which spares a lookup until that moves
	Name     types.NamespacedName // as given, so the namespace may be empty
	Labels   postings.Row

	// The parts are apart because they vary apart: each pod of a DaemonSet has its own node affinity,
	// and the same tolerations.
	tolerations, placement SpecPart
	// Terms has the pod affinity and anti-affinity, with their label keys merged.
	Terms SpecPart

	data []any
}

func newPodInfo(pod *corev1.Pod, d demand.Demand) *PodInfo {
	p := &PodInfo{
		Name:        types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name},
		NodeName:    cmp.Or(pod.Spec.NodeName, pod.Status.NominatedNodeName),
		Nominated:   pod.Spec.NodeName == "",
		Terminating: pod.DeletionTimestamp != nil,
		Priority:    priorityOf(pod),
		Started:     math.MaxInt64,
		Demand:      d,
	}
	if pod.Status.StartTime != nil {
		p.Started = pod.Status.StartTime.UnixNano()
	}
	p.Preempted = p.Terminating && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue && c.Reason == corev1.PodReasonPreemptionByScheduler
	})
	p.keepRules(&podspec.WithFinalSelectors(pod).Spec)
	return p
}

func priorityOf(pod *corev1.Pod) int32 {
	if pod.Spec.Priority == nil {
		return 0
	}
	return *pod.Spec.Priority
}

func (p *PodInfo) keepRules(spec *corev1.PodSpec) {
	var a corev1.Affinity
	if spec.Affinity != nil {
		a = *spec.Affinity
	}
	if len(spec.Tolerations) > 0 {
		p.tolerations = encode(&corev1.PodSpec{Tolerations: spec.Tolerations})
	}
	if len(spec.NodeSelector)+len(spec.TopologySpreadConstraints) > 0 || a.NodeAffinity != nil {
		p.placement = encode(&corev1.PodSpec{
			NodeSelector: spec.NodeSelector, TopologySpreadConstraints: spec.TopologySpreadConstraints,
			Affinity: &corev1.Affinity{NodeAffinity: a.NodeAffinity},
		})
	}
	if a.PodAffinity != nil || a.PodAntiAffinity != nil {
		p.Terms = encode(&corev1.PodSpec{Affinity: &corev1.Affinity{PodAffinity: a.PodAffinity, PodAntiAffinity: a.PodAntiAffinity}})
	}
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

// Key identifies an object of a namespaced kind.
func Key(namespace, name string) types.NamespacedName {
	return types.NamespacedName{Namespace: object.Namespace(namespace), Name: name}
}

// SpecPart is some fields of a pod's spec, in the API's protobuf encoding, which is both their
// identity and their most compact form. Replicas share one copy. The zero value has no fields.
type SpecPart struct{ encoded unique.Handle[string] }

// The generated encoders have no failing case for these types, nor the decoders for their output.

func encode(spec *corev1.PodSpec) SpecPart {
	size := spec.Size()
	encoded := slices.Grow(make([]byte, 0, 512), size)[:size]
	_, _ = spec.MarshalToSizedBuffer(encoded)
	return SpecPart{unique.Make(string(encoded))}
}

// AddTo sets the part's fields in a spec.
func (p SpecPart) AddTo(spec *corev1.PodSpec) {
	if p != (SpecPart{}) {
		_ = spec.Unmarshal([]byte(p.encoded.Value()))
	}
}

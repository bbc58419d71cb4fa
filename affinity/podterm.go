package affinity

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/selector"
)

// PodTerm is one compiled term of pod affinity or anti-affinity. The zero value matches no pod.
type PodTerm struct {
	topologyKey       string
	pods              selector.Selector
	namespaces        []string // sorted
	namespaceSelector selector.Selector
	index             int
	weight            int32
	repels, soft      bool
}

// Field returns the path of the term in its pod.
func (t PodTerm) Field() string {
	kind := "podAffinity"
	if t.repels {
		kind = "podAntiAffinity"
	}
	if t.soft {
		return fmt.Sprintf("spec.affinity.%s.preferredDuringSchedulingIgnoredDuringExecution[%d].podAffinityTerm", kind, t.index)
	}
	return fmt.Sprintf("spec.affinity.%s.requiredDuringSchedulingIgnoredDuringExecution[%d]", kind, t.index)
}

// TopologyKey returns the node label whose value says which nodes are "the same place".
func (t PodTerm) TopologyKey() string { return t.topologyKey }

// Weight returns the weight of a preferred term, negated for anti-affinity. It is 0 for a required
// term.
func (t PodTerm) Weight() int64 {
	if t.repels {
		return -int64(t.weight)
	}
	return int64(t.weight)
}

// Selector returns the term's selector of pods.
func (t PodTerm) Selector() selector.Selector { return t.pods }

// Namespaces returns where the term looks for pods: in the named namespaces, and also in those
// whose labels the selector matches.
func (t PodTerm) Namespaces() (names []string, byLabels selector.Selector) {
	return slices.Clone(t.namespaces), t.namespaceSelector
}

// InScope reports whether the term looks for pods in a namespace with this name and these labels.
func (t PodTerm) InScope(namespace string, namespaceLabels map[string]string) bool {
	_, named := slices.BinarySearch(t.namespaces, namespace)
	return named || t.namespaceSelector.Matches(namespaceLabels)
}

// Matches reports whether the term selects another pod, given the labels of that pod's namespace.
func (t PodTerm) Matches(pod *corev1.Pod, namespaceLabels map[string]string) bool {
	return pod != nil && t.pods.Matches(pod.Labels) && t.InScope(object.Namespace(pod.Namespace), namespaceLabels)
}

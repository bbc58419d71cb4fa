package limits

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/pod/resources"
)

// Add returns the exact sum of each resource that either list names. As with [Sub], [Max] and [Min],
// a list may be nil, and the result is a new list that is never nil.
func Add(a, b corev1.ResourceList) corev1.ResourceList { return resources.Plus(a, b) }

// Sub returns a less b, for each resource that either list names. An amount may go below 0.
func Sub(a, b corev1.ResourceList) corev1.ResourceList { return resources.Minus(a, b) }

// Max returns the larger amount of each resource, or the only one.
func Max(a, b corev1.ResourceList) corev1.ResourceList { return resources.Max(a, b) }

// Min returns the smaller amount of each resource, or the only one: an absent amount is no bound.
func Min(a, b corev1.ResourceList) corev1.ResourceList { return resources.Min(a, b) }

// Exceeds returns the sorted names of the resources of which need has more than room, compared exactly.
// A resource that room lacks is 0, as on a node.
func Exceeds(need, room corev1.ResourceList) []corev1.ResourceName {
	return resources.Exceeds(need, room)
}

// Copies returns how many times need goes into room, and the first resource by name that allows no more.
// If need asks for nothing, that is math.MaxInt64 and "".
//
// Both lists are rounded up as the scheduler does: cpu to millicores, and the rest to whole units. A
// resource that room lacks, or has below 0, is 0. To count a node's pod slots too, add "pods: 1" to need.
func Copies(need, room corev1.ResourceList) (n int64, limiting corev1.ResourceName) {
	return resources.Copies(need, room)
}

package taint

import (
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// EvictAfter says whether the NoExecute taints evict a running pod, and how long after the
// controller first sees them together. For each taint the first toleration that matches counts,
// not the most generous. A wait too long for a Duration saturates.
func EvictAfter(tolerations []corev1.Toleration, taints []corev1.Taint, options ...Option) (wait time.Duration, evicted bool) {
	for i := range taints {
		if own, evicts := waitFor(tolerations, &taints[i], options); evicts && (!evicted || own < wait) {
			wait, evicted = own, true
		}
	}
	return wait, evicted
}

// EvictAt is [EvictAfter] on the taints' own clock: the earliest of each NoExecute taint's TimeAdded plus
// its wait. A taint that is not tolerated has a wait of 0, and one without TimeAdded counts from the zero Time.
func EvictAt(tolerations []corev1.Toleration, taints []corev1.Taint, options ...Option) (at time.Time, evicted bool) {
	for i := range taints {
		var added time.Time
		if taints[i].TimeAdded != nil {
			added = taints[i].TimeAdded.Time
		}
		if wait, evicts := waitFor(tolerations, &taints[i], options); evicts && (!evicted || added.Add(wait).Before(at)) {
			at, evicted = added.Add(wait), true
		}
	}
	return at, evicted
}

func waitFor(tolerations []corev1.Toleration, t *corev1.Taint, options []Option) (wait time.Duration, evicts bool) {
	if t.Effect != corev1.TaintEffectNoExecute {
		return 0, false
	}
	i := firstMatch(tolerations, t, options)
	if i < 0 {
		return 0, true
	}
	// To the controller, the largest number of seconds means forever.
	switch seconds := tolerations[i].TolerationSeconds; {
	case seconds == nil || *seconds == math.MaxInt64:
		return 0, false
	case *seconds > math.MaxInt64/int64(time.Second):
		return math.MaxInt64, true
	default:
		return time.Duration(max(*seconds, 0)) * time.Second, true
	}
}

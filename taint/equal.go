package taint

import (
	"cmp"
	"maps"

	corev1 "k8s.io/api/core/v1"
)

// SameToleration reports whether both have the same key, operator, value, effect and seconds. Unlike ==,
// it compares the seconds and not their address, and reads an empty operator as Equal.
func SameToleration(a, b corev1.Toleration) bool { return meaningOf(a) == meaningOf(b) }

// SameTolerations reports whether both lists have the same tolerations, whatever their order and repeats.
// Such lists tolerate the same taints, though where two match one taint, [EvictAfter] goes by the first.
func SameTolerations(a, b []corev1.Toleration) bool { return maps.Equal(meaningsOf(a), meaningsOf(b)) }

// meaning is a toleration that == can compare.
type meaning struct {
	corev1.Toleration
	seconds int64
	timed   bool
}

func meaningOf(t corev1.Toleration) meaning {
	m := meaning{Toleration: withoutSeconds(t)}
	m.Operator = cmp.Or(t.Operator, corev1.TolerationOpEqual)
	if t.TolerationSeconds != nil {
		m.seconds, m.timed = *t.TolerationSeconds, true
	}
	return m
}

func meaningsOf(tolerations []corev1.Toleration) map[meaning]bool {
	set := make(map[meaning]bool, len(tolerations))
	for _, t := range tolerations {
		set[meaningOf(t)] = true
	}
	return set
}

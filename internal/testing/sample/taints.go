package sample

import (
	"math/rand"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/testing/proptest"
)

func taintKey(r *rand.Rand) string {
	return proptest.Pick(r, "dedicated", "example.com/gpu", "spot")
}

func taintValue(r *rand.Rand) string {
	return proptest.Pick(r, "", "db", "7")
}

func effect(r *rand.Rand) corev1.TaintEffect {
	return proptest.Pick(r, corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute)
}

// Taint draws a valid taint.
func Taint(r *rand.Rand) corev1.Taint {
	return corev1.Taint{Key: taintKey(r), Value: taintValue(r), Effect: effect(r)}
}

// Taints draws a valid list of up to that many taints.
func Taints(r *rand.Rand, most int) []corev1.Taint {
	var taints []corev1.Taint
	for _, t := range proptest.List(r, 0, most, Taint) {
		if !slices.ContainsFunc(taints, func(other corev1.Taint) bool { return t.MatchTaint(&other) }) {
			taints = append(taints, t)
		}
	}
	return taints
}

// Toleration draws a valid toleration.
func Toleration(r *rand.Rand) corev1.Toleration {
	t := corev1.Toleration{Key: taintKey(r), Operator: proptest.Pick(r, corev1.TolerationOpExists, corev1.TolerationOpEqual, "")}
	if t.Operator != corev1.TolerationOpExists {
		t.Value = taintValue(r)
	} else if proptest.Chance(r, 0.2) {
		t.Key = proptest.Pick(r, "", corev1.TaintNodeUnschedulable, corev1.TaintNodeNotReady)
	}
	if proptest.Chance(r, 0.6) {
		t.Effect = effect(r)
	}
	if t.Effect == corev1.TaintEffectNoExecute {
		t.TolerationSeconds = maybe(r, 0.7, proptest.Pick[int64](r, -1, 0, 60, 300))
	}
	return t
}

// DoubtfulToleration draws a toleration with an edit that may make it invalid.
func DoubtfulToleration(r *rand.Rand) corev1.Toleration {
	t := Toleration(r)
	switch r.Intn(8) {
	case 0:
		t.Key = proptest.Pick(r, "", "", "a b")
	case 1:
		t.Operator = proptest.Pick[corev1.TolerationOperator](r, "Exists", "exists", "Gt", "Lt")
	case 2:
		t.Value = proptest.Pick(r, "db", "-1")
	case 3:
		t.Effect = proptest.Pick[corev1.TaintEffect](r, "", "noschedule")
	}
	return t
}

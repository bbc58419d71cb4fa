package fit

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/pod/podcheck"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/taint"
)

// Validate makes the API server's checks of a pod's scheduling fields, with its field paths and
// messages: labels, ports, resourceClaims, nodeSelector, affinity, scheduling gates, topology spread, nodeName,
// tolerations, priorityClassName, runtimeClassName and preemptionPolicy. A nil pod is an error.
//
// Pass the pod as submitted or as stored. Validate before limits.Admit, whose merged matchLabelKeys
// would be reported as repeats. Requests and limits are left to it, because whether they are valid
// depends on the namespace's LimitRanges. The words are those of Kubernetes 1.34; package admission
// takes every step in order, for any release.
func Validate(pod *corev1.Pod, options ...taint.Option) field.ErrorList {
	return podcheck.Pod(pod, release.Release{}, options...)
}

package objects

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func compute(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
}

// LimitRange returns a stored range with defaults and bounds for containers, and a maximum for pods.
func LimitRange() *corev1.LimitRange {
	return &corev1.LimitRange{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "bounds"},
		Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{
			{
				Type: corev1.LimitTypeContainer, Min: compute("10m", "16Mi"), Max: compute("4", "8Gi"), MaxLimitRequestRatio: compute("10", "4"),
				DefaultRequest: compute("100m", "128Mi"), Default: compute("500m", "256Mi"),
			},
			{Type: corev1.LimitTypePod, Max: compute("8", "16Gi")},
		}},
	}
}

// SubmittedPod returns a pod of two containers that [LimitRange] admits. The second leaves its
// resources to the defaults, unless stated is set.
func SubmittedPod(stated bool) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", Labels: map[string]string{"app": "web"}},
		Spec: corev1.PodSpec{Containers: []corev1.Container{
			{Name: "app", Image: "app", Resources: corev1.ResourceRequirements{Requests: compute("250m", "512Mi"), Limits: compute("1", "1Gi")}},
			{Name: "proxy", Image: "proxy"},
		}},
	}
	if stated {
		pod.Spec.Containers[1].Resources = corev1.ResourceRequirements{Requests: compute("50m", "64Mi"), Limits: compute("200m", "128Mi")}
	}
	return pod
}

package kubematch_test

import (
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/limits"
)

func Example_quotaEstimator() {
	var defaults corev1.LimitRange
	defaults.Spec.Limits = []corev1.LimitRangeItem{{
		Type:           corev1.LimitTypeContainer,
		DefaultRequest: corev1.ResourceList{"cpu": resource.MustParse("500m")},
	}}
	var quota corev1.ResourceQuota
	quota.Status.Hard = corev1.ResourceList{"requests.cpu": resource.MustParse("10"), "pods": resource.MustParse("50")}
	quota.Status.Used = corev1.ResourceList{"requests.cpu": resource.MustParse("6200m"), "pods": resource.MustParse("12")}

	// The pod states no request. The quota is charged for the default that it gets.
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "web:1"}}}}
	admitted, err := limits.Compile(&defaults).Admit(pod)
	if err != nil {
		log.Fatal(err)
	}
	replicas, limiting, err := limits.QuotaCopies(admitted, []corev1.ResourceQuota{quota})
	if err != nil {
		log.Fatal(err) // The quota does not allow even one.
	}
	fmt.Println(replicas, "more replicas, limited by", limiting)
	// Output: 7 more replicas, limited by requests.cpu
}

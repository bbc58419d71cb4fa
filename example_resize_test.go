package kubematch_test

import (
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/limits"
)

func Example_autoscalerResize() {
	cpu := func(amount string) corev1.ResourceList {
		return corev1.ResourceList{"cpu": resource.MustParse(amount)}
	}
	var bounds corev1.LimitRange
	bounds.Spec.Limits = []corev1.LimitRangeItem{{Type: corev1.LimitTypeContainer, Min: cpu("50m"), Max: cpu("1")}}
	ranges := limits.Compile(&bounds)

	var pod corev1.Pod
	pod.Spec.Containers = []corev1.Container{{
		Name:      "app",
		Resources: corev1.ResourceRequirements{Requests: cpu("100m"), Limits: cpu("200m")},
	}}
	for _, recommended := range []string{"10m", "300m", "800m"} {
		resized, err := ranges.Resize(&pod, map[string]corev1.ResourceList{"app": cpu(recommended)})
		if err != nil {
			log.Fatal(err)
		}
		app := resized.Spec.Containers[0].Resources
		fmt.Printf("recommended %s: request %s, limit %s\n", recommended, app.Requests.Cpu(), app.Limits.Cpu())
	}
	// Output:
	// recommended 10m: request 50m, limit 100m
	// recommended 300m: request 300m, limit 600m
	// recommended 800m: request 500m, limit 1
}

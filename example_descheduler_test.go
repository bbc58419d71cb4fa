package kubematch_test

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/reason"
)

func Example_deschedulerFit() {
	cluster := fit.NewCluster()
	for name, disk := range map[string]string{"node-1": "hdd", "node-2": "ssd"} {
		var node corev1.Node
		node.Name, node.Labels = name, map[string]string{"disk": disk}
		node.Status.Allocatable = corev1.ResourceList{"cpu": resource.MustParse("4"), "pods": resource.MustParse("110")}
		cluster.SetNode(&node)
	}
	// These pods were placed on node-1 when it still had the label disk=ssd.
	pods := make([]corev1.Pod, 2)
	for i := range pods {
		pod := &pods[i]
		pod.Name, pod.Spec.NodeName = fmt.Sprint("db-", i), "node-1"
		pod.Spec.NodeSelector = map[string]string{"disk": "ssd"}
		pod.Spec.Containers = []corev1.Container{{Name: "db"}}
		pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{"cpu": resource.MustParse("3")}
		cluster.SetPod(pod)
	}

	// Each move is made in a copy, so that two pods are not promised the same room.
	plan := cluster.Clone()
	for i := range pods {
		pod := &pods[i]
		switch moves := plan.CheckMove(pod); {
		case moves.Has(pod.Spec.NodeName):
			fmt.Println("keep", pod.Name, "- its node still suits it")
		case moves.Verdict() == reason.Yes:
			target := moves.Feasible()[0]
			plan.Bind(pod, target)
			fmt.Println("evict", pod.Name, "- it fits on", target)
		default:
			fmt.Println("keep", pod.Name, "-", moves)
		}
	}
	// Output:
	// evict db-0 - it fits on node-2
	// keep db-1 - 0/2 nodes are available: 1 Insufficient cpu, 1 node(s) didn't match Pod's node affinity/selector.
}

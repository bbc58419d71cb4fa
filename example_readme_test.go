package kubematch_test

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/fit"
)

func Example() {
	var node corev1.Node
	node.Name, node.Labels = "node-1", map[string]string{"disk": "ssd"}
	node.Status.Allocatable = corev1.ResourceList{"pods": resource.MustParse("110")}
	cluster := fit.NewCluster()
	cluster.SetNode(&node)

	pod := &corev1.Pod{Spec: corev1.PodSpec{NodeSelector: map[string]string{"disk": "sdd"}}}
	fmt.Println(cluster.Check(pod).Message())
	fmt.Println("why:", cluster.ExplainNode(pod, "node-1"))
	fmt.Println("fix:", cluster.Fixes(pod))
	// Output:
	// 0/1 nodes are available: 1 node(s) didn't match Pod's node affinity/selector.
	// why: [needs disk=sdd, but found disk=ssd]
	// fix: [change disk=sdd in the nodeSelector to disk=ssd]
}

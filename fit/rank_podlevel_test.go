package fit_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/fit"
)

func TestNodeResourcesFitScoresPodLevelRequestsOnlyOfRunningPods(t *testing.T) {
	amounts := func(cpu, memory string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
	}
	cluster := fit.NewCluster()
	for _, name := range []string{"busy", "idle"} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{Allocatable: amounts("10", "10Gi")}}
		node.Status.Allocatable[corev1.ResourcePods] = resource.MustParse("110")
		cluster.SetNode(node)
	}
	incoming := &corev1.Pod{Spec: corev1.PodSpec{
		Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: amounts("1", "1Gi")}}},
		Resources:  &corev1.ResourceRequirements{Requests: amounts("5", "1Gi")},
	}}
	running := incoming.DeepCopy()
	running.Name, running.Spec.NodeName = "running", "busy"
	cluster.SetPod(running)

	scores, err := cluster.Rank(incoming)
	require.NoError(t, err)
	assert.Equal(t, []fit.NodeScore{
		{Node: "idle", Total: 470, TaintToleration: 100, NodeResourcesFit: 90, BalancedAllocation: 80},
		{Node: "busy", Total: 420, TaintToleration: 100, NodeResourcesFit: 60, BalancedAllocation: 60},
	}, scores)
}

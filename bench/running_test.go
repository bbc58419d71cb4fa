package bench_test

import (
	"fmt"
	"math/rand"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/instancetype"
	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/internal/testing/scene"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/nodepool"
)

// drawApps returns the replicas of n workloads, of about ten pods each. A quarter keep one pod on a node,
// and a third spread over zones.
func drawApps(n int) (pods []*corev1.Pod) {
	r := rand.New(rand.NewSource(1))
	for i := range n {
		app := fmt.Sprint("app", i)
		var rules []pt.Rule
		switch kind := r.Intn(12); {
		case kind < 3:
			rules = append(rules, pt.Avoids(app, pt.Hostname))
		case kind < 7:
			rules = append(rules, pt.Spreads(pt.Zone, 1))
		}
		requests := fmt.Sprintf("cpu=%dm memory=%dMi", 50<<r.Intn(5), 64<<r.Intn(6))
		pods = append(pods, pt.Replicas([]int{1, 2, 3, 3, 6, 12, 20, 33}[r.Intn(8)], scene.Pod("shop", app, requests, rules...))...)
	}
	return pods
}

// runningOn returns a cluster of on-demand m16 nodes of the planner's pool "all", in three zones. The pods
// go round the nodes, each while it keeps its node under a percentage of its cpu.
func runningOn(t require.TestingT, planner *nodepool.Planner, nodes, percent int, pods []*corev1.Pod) (s nodepool.Snapshot) {
	free := make([]int64, nodes)
	for i := range nodes {
		offering := instancetype.Offering{Zone: fmt.Sprint("z", 1+i%3), CapacityType: instancetype.OnDemand}
		node, err := planner.Node(nodepool.Claim{Name: fmt.Sprint("node", i), Pool: "all", InstanceType: "m16", Offering: offering})
		require.NoError(t, err)
		s.Nodes, free[i] = append(s.Nodes, node), node.Status.Allocatable.Cpu().MilliValue()*int64(percent)/100
	}
	for i, pod := range pods {
		at, cpu := i%nodes, cpuOf(pod)
		if cpu <= free[at] {
			bound := *pod
			bound.Spec.NodeName = s.Nodes[at].Name
			bound.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: pod.Labels["app"]}}
			s.Pods, free[at] = append(s.Pods, &bound), free[at]-cpu
		}
	}
	return s
}

func cpuOf(pod *corev1.Pod) int64 {
	requests := limits.PodRequests(pod)
	return requests.Cpu().MilliValue()
}

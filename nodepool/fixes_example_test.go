package nodepool_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/nodepool"
)

// twoSizes has a small type with 2 cpu for 0.1 an hour, and a large one with 8 for 0.4.
func twoSizes() *instancetype.Catalog {
	machine := func(size, cpu string, price float64) instancetype.Type {
		return instancetype.Type{
			Name:      size,
			Capacity:  corev1.ResourceList{"cpu": resource.MustParse(cpu), "pods": resource.MustParse("110")},
			Offerings: []instancetype.Offering{{Zone: "a", CapacityType: instancetype.OnDemand, Price: price, Available: true}},
		}
	}
	return orPanic(instancetype.NewCatalog([]instancetype.Type{machine("small", "2", 0.1), machine("large", "8", 0.4)}))
}

// onlySmall has one pool, "general", which allows the small type.
func onlySmall() *nodepool.Planner {
	pool := &nodepool.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "general"}}
	pool.Spec.Template.Spec.Requirements = []nodepool.Requirement{{Key: corev1.LabelInstanceTypeStable, Operator: "In", Values: []string{"small"}}}
	return orPanic(nodepool.New(nodepool.Config{Catalog: twoSizes(), Pools: []*nodepool.NodePool{pool}}))
}

func webPod(cpu, node string) *corev1.Pod {
	requests := corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse(cpu)}}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"},
		Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "app", Resources: requests}}},
	}
}

func largeNode(name string) *corev1.Node {
	large, _ := twoSizes().Type("large")
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			nodepool.PoolLabel: "general", "karpenter.sh/initialized": "true",
			corev1.LabelInstanceTypeStable: "large", instancetype.ZoneLabel: "a", instancetype.CapacityTypeLabel: instancetype.OnDemand,
		}},
		Status: corev1.NodeStatus{Allocatable: large.Allocatable},
	}
}

func ExamplePlanner_Fixes() {
	planner, pod := onlySmall(), webPod("3", "")
	for _, fix := range planner.Fixes(pod) {
		patch, _ := json.Marshal(fix.Edits[0].Patch)
		fmt.Printf("%s\n  %s\n  buys %s at %g\n", fix, patch, fix.Outcome.InstanceType, fix.Outcome.Price)
	}
	// Output:
	// in NodePool "general", add large to the values of node.kubernetes.io/instance-type
	//   [{"op":"add","path":"/spec/template/spec/requirements/0/values/-","value":"large"}]
	//   buys large at 0.4
	// in the pod, lower the cpu request of container app from 3 to 2
	//   [{"op":"replace","path":"/spec/containers/0/resources/requests/cpu","value":"2"}]
	//   buys small at 0.1
}

func ExampleLint() {
	pool := &nodepool.NodePool{Spec: nodepool.Spec{Limits: nodepool.Limits{"cpu": resource.MustParse("1")}}}
	pool.Spec.Template.Spec.Requirements = []nodepool.Requirement{{Key: corev1.LabelArchStable, Operator: "In", Values: []string{"x86_64"}}}
	for _, warning := range nodepool.Lint(pool, twoSizes()) {
		fmt.Printf("%s: %s\n", warning.Field, warning)
	}
	// Output:
	// spec.template.spec.requirements[0]: x86_64 is not well known; did you mean amd64?
	// spec.limits[cpu]: no allowed type fits under the cpu limit of 1; the smallest has 2
}

func ExamplePlanner_Drift() {
	for _, drifted := range onlySmall().Drift([]*corev1.Node{largeNode("node-1")}) {
		fmt.Println(drifted.Node, drifted.Reasons[0])
	}
	// Output:
	// node-1 needs node.kubernetes.io/instance-type in (small), but found node.kubernetes.io/instance-type=large
}

func ExamplePlanner_Consolidate() {
	protected := largeNode("node-2")
	protected.Annotations, protected.Spec.Unschedulable = map[string]string{"karpenter.sh/do-not-disrupt": "true"}, true
	snapshot := nodepool.Snapshot{Nodes: []*corev1.Node{largeNode("node-1"), protected}, Pods: []*corev1.Pod{webPod("1", "node-1")}}

	plan, err := onlySmall().Consolidate(context.Background(), snapshot, time.Now(), nodepool.ConsolidateOptions{})
	if err != nil {
		log.Fatal(err)
	}
	for _, action := range plan.Actions {
		fmt.Printf("remove %v and save %.2f an hour\n", action.Nodes, action.Savings)
		if r := action.Replacement; r != nil {
			fmt.Printf("  launch %s as %s\n", r.InstanceType, r.Node.Name)
		}
		for _, move := range action.Moves {
			fmt.Printf("  move %s to %s\n", move.Pod, move.To)
		}
	}
	for _, kept := range plan.Kept {
		fmt.Printf("keep %s: %s\n", kept.Node, kept.Reasons[0].Code)
	}
	// Output:
	// remove [node-1] and save 0.30 an hour
	//   launch small as replacement-1
	//   move shop/web to replacement-1
	// keep node-2: DoNotDisrupt
}

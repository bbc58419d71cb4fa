package nodepool_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/nodepool"
)

// generalPlanner has one pool, which may launch a small and a large type in two zones.
func generalPlanner() *nodepool.Planner {
	catalog, err := instancetype.Read(strings.NewReader(`{"instanceTypes": [
		{"name": "small", "capacity": {"cpu": "2", "pods": "30"}, "allocatable": {"cpu": "1930m", "pods": "30"},
		 "offerings": [{"zone": "a", "price": 0.1}, {"zone": "b", "price": 0.1}]},
		{"name": "large", "capacity": {"cpu": "8", "pods": "60"}, "allocatable": {"cpu": "7910m", "pods": "60"},
		 "offerings": [{"zone": "a", "price": 0.4}, {"zone": "b", "price": 0.4}]}
	]}`))
	if err != nil {
		log.Fatal(err)
	}
	pool := &nodepool.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "general"}}
	planner, err := nodepool.New(nodepool.Config{Catalog: catalog, Pools: []*nodepool.NodePool{pool}})
	if err != nil {
		log.Fatal(err)
	}
	return planner
}

func podRequesting(cpu string) *corev1.Pod {
	requests := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}
	return &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}}}}
}

func ExamplePlanner_Place() {
	planner := generalPlanner()
	for _, cpu := range []string{"1", "2", "8"} {
		placement, err := planner.Place(podRequesting(cpu))
		if err != nil {
			fmt.Println(err)
			continue
		}
		cheapest, offering, _ := placement.Candidates.Cheapest()
		fmt.Println(placement.Pool, placement.Candidates.Names(), cheapest, offering.Price)
	}
	// Output:
	// general [large small] small 0.1
	// general [large] large 0.4
	// no node can be launched: NodePool "general": no type that matches has room for cpu 8; the nearest is large, with 7910m allocatable of 8 (types: 2 → 0)
}

func ExamplePlanner_Pack() {
	web := podRequesting("1")
	web.Labels = map[string]string{"app": "web"}
	web.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
		TopologyKey: corev1.LabelTopologyZone, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule,
		LabelSelector: &metav1.LabelSelector{MatchLabels: web.Labels},
	}}
	pods := slices.Repeat([]*corev1.Pod{web}, 15)

	plan, err := generalPlanner().Pack(context.Background(), pods, nodepool.PackOptions{})
	if err != nil {
		log.Fatal(err)
	}
	for _, claim := range plan.Claims {
		fmt.Printf("%s in zone %s: %d\n", claim.InstanceType, claim.Offering.Zone, len(claim.Pods))
	}
	fmt.Printf("%.2f an hour, %d unplaced\n", plan.Price, len(plan.Unplaced))
	// Unordered output:
	// large in zone a: 7
	// large in zone b: 7
	// small in zone a: 1
	// 0.90 an hour, 0 unplaced
}

func ExampleValidate() {
	pool, err := nodepool.From(json.RawMessage(`{
		"kind": "NodePool", "metadata": {"name": "general"},
		"spec": {"template": {"spec": {
			"nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"},
			"requirements": [{"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["on_demand"]}]
		}}}
	}`))
	if err != nil {
		log.Fatal(err)
	}
	for _, fault := range nodepool.Validate(pool) {
		fmt.Println(fault.Field, fault.Type, fault.BadValue)
	}
	// Output: spec.template.spec.requirements[0].values[0] Unsupported value on_demand
}

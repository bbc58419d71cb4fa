package simulate_test

import (
	"context"
	"fmt"
	"log"

	"github.com/kubematch/kubematch/internal/testing/apps"
	"github.com/kubematch/kubematch/selector"
	"github.com/kubematch/kubematch/simulate"
)

// Two replicas that each want a node to themselves run on two nodes. A new image has nowhere to start.
func ExampleWorld_Apply() {
	ctx := context.Background()
	objects := append(apps.Nodes(2, "4"), apps.Deployment(2, apps.Apart(apps.Template("web", "web:1", "1"))))
	manifest := apps.Deployment(2, apps.Apart(apps.Template("web", "web:2", "1")))

	world, err := simulate.New(simulate.Config{}, objects...)
	if err != nil {
		log.Fatal(err)
	}
	outcome, err := world.Apply(ctx, manifest)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("completes:", outcome.Completes)
	for _, stall := range outcome.Stalls {
		fmt.Println(stall.Message)
		fmt.Println(stall.Holds[0])
		fmt.Println("fix:", stall.Fixes[0].Summary)
	}
	// Output:
	// completes: no
	// 0/2 nodes are available: 2 node(s) didn't match pod anti-affinity rules.
	// no old pod may go, as the strategy keeps 2 available, and there are 2 (maxUnavailable 25% of 2 replicas)
	// fix: set maxUnavailable: 1, so that an old pod goes first
}

// A chart has one replica, and a budget that keeps one available.
func ExampleWorld_Drain() {
	world, err := simulate.New(simulate.Config{}, append(apps.Nodes(2, "4"), apps.Deployment(1, apps.Template("web", "web:1", "1")), apps.Budget("web", "1", ""))...)
	if err != nil {
		log.Fatal(err)
	}
	outcome, err := world.Drain(context.Background(), "n0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("completes:", outcome.Completes)
	for _, stall := range outcome.Stalls {
		fmt.Println(stall.Ref, "-", stall.Fixes[0].Summary)
	}
	// Output:
	// completes: no
	// Deployment default/web - run 2 replicas, so that the budget has one to spare
}

func ExampleWorld_Lose() {
	world, err := simulate.New(simulate.Config{}, append(apps.Nodes(4, "2"), apps.Deployment(6, apps.Template("web", "web:1", "1")))...)
	if err != nil {
		log.Fatal(err)
	}
	zone := world.Nodes(selector.FromMap(map[string]string{"topology.kubernetes.io/zone": "z0"}))
	outcome, err := world.Lose(context.Background(), zone...)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("without %v: %+v\n", zone, outcome.Workloads[0])
	// Output: without [n0 n2]: {Kind:Deployment Namespace:default Name:web Desired:6 Running:4 Updated:4}
}

func ExampleWorld_Undrainable() {
	world, err := simulate.New(simulate.Config{}, append(apps.Nodes(3, "4"), apps.StatefulSet(2, apps.Template("db", "db:1", "1")), apps.Budget("db", "", "0"))...)
	if err != nil {
		log.Fatal(err)
	}
	nodes, err := world.Undrainable(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	for _, n := range nodes {
		fmt.Println(n.Node, "-", n.Reasons[0])
	}
	// Output:
	// n0 - a PodDisruptionBudget allows no eviction: PodDisruptionBudget/default/db covers default/db-0
	// n1 - a PodDisruptionBudget allows no eviction: PodDisruptionBudget/default/db covers default/db-1
}

// One node has room for three of five replicas.
func ExampleWorld_Review() {
	world, err := simulate.New(simulate.Config{}, append(apps.Nodes(1, "3"), apps.Deployment(5, apps.Template("web", "web:1", "1")))...)
	if err != nil {
		log.Fatal(err)
	}
	review, err := world.Review(context.Background(), simulate.ReviewOptions{})
	if err != nil {
		log.Fatal(err)
	}
	for _, w := range review.Workloads {
		fmt.Printf("%s: %d left out: %s\n", w.Ref, w.Unplaced.Replicas, w.Unplaced.Message)
		fmt.Println("fix:", w.Fixes[0].Summary)
	}
	// Output:
	// Deployment default/web: 2 left out: 0/1 nodes are available: 1 Insufficient cpu.
	// fix: add one more node like n0
}

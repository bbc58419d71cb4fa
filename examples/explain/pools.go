package main

import (
	"errors"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/nodepool"
)

// typesListed keeps an entry from repeating most of the catalog.
const typesListed = 60

// newNode is the machine that would be bought for one pod.
type newNode struct {
	Pool         string                `json:"pool"`
	InstanceType string                `json:"instanceType"`
	Offering     instancetype.Offering `json:"offering"`
	// Types holds the cheapest of the TypeCount types that would serve, cheapest first.
	Types     []string `json:"types"`
	TypeCount int      `json:"typeCount"`
}

func (w *world) addPools(pools []*nodepool.NodePool) (err error) {
	for _, pool := range pools {
		for _, r := range nodepool.Lint(pool, w.catalog) {
			w.warn(objectRef{Kind: "NodePool", Name: pool.Name}, "%s", withField(r))
		}
		if faults := nodepool.Validate(pool); len(faults) > 0 {
			w.warn(objectRef{Kind: "NodePool", Name: pool.Name}, "left out, as Karpenter would refuse it: %v", faults.ToAggregate())
			continue
		}
		w.pools = append(w.pools, pool)
	}
	w.input.Pools = len(w.pools)
	config := nodepool.Config{Catalog: w.catalog, Pools: w.pools}
	if w.barePlanner, err = nodepool.New(config); err != nil {
		return err
	}
	config.Daemons = w.daemons()
	w.planner, err = nodepool.New(config)
	return err
}

func (w *world) plannerFor(s *subject) *nodepool.Planner {
	if s.isDaemon() {
		return w.barePlanner
	}
	return w.planner
}

func (w *world) explainPools(e *entry, s *subject, pod *corev1.Pod) {
	placement, err := w.plannerFor(s).Place(pod)
	if errors.As(err, &e.NoNewNode) {
		return
	}
	e.NewNode = &newNode{Pool: placement.Pool, TypeCount: placement.Candidates.Len()}
	e.NewNode.InstanceType, e.NewNode.Offering, _ = placement.Candidates.Cheapest()
	for name := range placement.Candidates.ByPrice() {
		if e.NewNode.Types = append(e.NewNode.Types, name); len(e.NewNode.Types) == typesListed {
			break
		}
	}
	e.noteUnchecked(placement.NotChecked)
}

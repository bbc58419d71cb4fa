package main

import (
	"context"
	"time"

	"github.com/kubematch/kubematch/nodepool"
)

// consolidate judges the nodes and pods that exist, without the replicas that are still to come.
func (w *world) consolidate(now time.Time) (*nodepool.Consolidation, error) {
	if len(w.pools) == 0 || len(w.nodes) == 0 {
		return nil, nil
	}
	snapshot := nodepool.Snapshot{Nodes: w.nodes, Pods: w.pods, Namespaces: w.namespaces, PodDisruptionBudgets: w.budgets}
	result, err := w.planner.Consolidate(context.Background(), snapshot, now, nodepool.ConsolidateOptions{})
	return &result, err
}

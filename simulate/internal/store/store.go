// Package store holds the objects of a cluster as the API server does. It admits what is applied,
// evicts by the budgets, and keeps the counts of quotas, budgets and workloads up as pods come and
// go. It makes and places no pod: that is for the controllers.
//
// A Store forks in constant time, so a what-if costs what it changes.
package store

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// Store is one state of a cluster. Once forked it must not be changed, and is then safe to share.
//
// Each of its parts holds one sort of object. The store's own methods are the changes that several
// parts must follow.
type Store struct {
	*Config
	// Cluster is the scheduler's view, and Chain the API server's. Both are for reading.
	Cluster *fit.Cluster
	Chain   *admission.Chain

	Objects   Objects
	Nodes     Nodes
	Pods      Pods
	Workloads Workloads
	Budgets   Budgets
	Claims    Claims
	Pools     Pools
	Changes   Changes

	// Work is what the controllers have not yet seen.
	Work Work
	// Warnings are about the objects that were loaded or applied. A fork has none.
	Warnings []reason.Reason
}

// Work lists what has changed since the controllers last ran.
type Work struct {
	Workloads []workload.ID
	// Leaving holds the pods that are being deleted, or whose node is gone.
	Leaving []*Pod
	// Attachable holds the pods whose volume another node has let go.
	Attachable []types.NamespacedName
	// Nodes have been changed, and Claims are not bound yet.
	Nodes  []string
	Claims []*corev1.PersistentVolumeClaim
	// Pending says that the pods without a node have not been tried.
	Pending bool
}

// IsEmpty reports whether the controllers have nothing to do.
func (w Work) IsEmpty() bool {
	return len(w.Workloads)+len(w.Leaving)+len(w.Attachable)+len(w.Nodes)+len(w.Claims) == 0 && !w.Pending
}

func (w Work) fork() Work {
	return Work{slices.Clip(w.Workloads), slices.Clip(w.Leaving), slices.Clip(w.Attachable), slices.Clip(w.Nodes), slices.Clip(w.Claims), w.Pending}
}

// Fork returns a copy to change.
func (s *Store) Fork() *Store {
	fork := &Store{
		Config: s.Config, Cluster: s.Cluster.Clone(), Chain: s.Chain, Work: s.Work.fork(),
		Objects: s.Objects.fork(), Nodes: s.Nodes.fork(), Pods: s.Pods.fork(), Workloads: s.Workloads.fork(),
		Budgets: s.Budgets.fork(), Claims: s.Claims.fork(), Pools: s.Pools.fork(), Changes: s.Changes.fork(),
	}
	return fork.linked()
}

// linked lets the parts find what they read of each other.
func (s *Store) linked() *Store {
	s.Workloads.store, s.Budgets.store, s.Claims.store, s.Pools.store = s, s, s, s
	return s
}

func (s *Store) warn(about object.Key, reasons ...reason.Reason) {
	for _, r := range reasons {
		r.Object = about.String()
		s.Warnings = append(s.Warnings, r)
	}
}

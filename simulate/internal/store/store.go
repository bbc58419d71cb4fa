// Package store holds the objects of a cluster as the API server does. It admits what is applied,
// evicts by the budgets, and keeps the counts of quotas, budgets and workloads up as pods come and
// go. It makes and places no pod: that is for the controllers.
//
// A Store forks in constant time, so a what-if costs what it changes.
package store

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
	"github.com/kubematch/kubematch/simulate/internal/api"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// Config is what does not change in a store.
type Config struct {
	fit.Config
	// Catalog is nil if the machines for sale are not known.
	Catalog *instancetype.Catalog
	Table   workload.Table
}

// IsComplete reports whether an object of the kind that was not given does not exist.
func (c *Config) IsComplete(kind schema.GroupKind) bool { return slices.Contains(c.Complete, kind) }

// Store is one state of a cluster. Once forked it must not be changed, and is then safe to share.
type Store struct {
	*Config
	// Cluster is the scheduler's view, and Chain the API server's. Both are for reading.
	Cluster *fit.Cluster
	Chain   *admission.Chain
	// Work is what the controllers have not yet seen.
	Work Work
	// Warnings are about the objects that were loaded or applied.
	Warnings []reason.Reason

	objects cow.Map[api.Key, api.Object] // all but pods
	nodes   cow.Map[string, *corev1.Node]
	pods    cow.Map[types.NamespacedName, *Pod]
	pending cow.Map[types.NamespacedName, *Pod]
	serial  int
	// lowestPriority is at most that of any pod, so a pod that has no more can preempt none.
	lowestPriority int32

	sets        cow.Map[workload.ID, Set]
	daemonSets  cow.Map[workload.ID, struct{}]
	refusedSets cow.Map[workload.ID, struct{}]
	autoscalers cow.Map[api.Key, scaleBounds] // by target
	// parts holds the workloads of each object of a custom kind.
	parts    cow.Map[api.Key, []workload.ID]
	replicas int

	budgets     cow.Map[types.NamespacedName, budget]
	budgetIndex cow.Map[string, *selector.ReverseIndex[string]] // by namespace; each is immutable

	// staleBudgets holds the namespaces whose budgets are being applied.
	staleBudgets []string

	// available holds the volumes that no claim has, by class.
	available cow.Map[string, cow.Map[string, *corev1.PersistentVolume]]
	// created holds the claims that were not in the cluster as it was dumped.
	created cow.Map[api.Key, struct{}]
	// attachments holds the names of the VolumeAttachments.
	attachments cow.Map[attachment, string]
	pools       poolState
}

// Work lists what has changed since the controllers last ran.
type Work struct {
	Sets []workload.ID
	// Leaving holds the pods that are being deleted, or whose node is gone.
	Leaving []*Pod
	// Nodes have been changed, and Claims created.
	Nodes  []string
	Claims []*corev1.PersistentVolumeClaim
	// Pending says that the pods without a node have not been tried.
	Pending bool
}

// IsEmpty reports whether the controllers have nothing to do.
func (w Work) IsEmpty() bool {
	return len(w.Sets)+len(w.Leaving)+len(w.Nodes)+len(w.Claims) == 0 && !w.Pending
}

// Fork returns a copy to change.
func (s *Store) Fork() *Store {
	return &Store{
		Config: s.Config, Cluster: s.Cluster.Clone(), Chain: s.Chain,
		Work:    Work{slices.Clip(s.Work.Sets), slices.Clip(s.Work.Leaving), slices.Clip(s.Work.Nodes), slices.Clip(s.Work.Claims), s.Work.Pending},
		objects: s.objects.Fork(), nodes: s.nodes.Fork(), pods: s.pods.Fork(), pending: s.pending.Fork(),
		serial: s.serial, lowestPriority: s.lowestPriority,
		sets: s.sets.Fork(), daemonSets: s.daemonSets.Fork(), refusedSets: s.refusedSets.Fork(),
		autoscalers: s.autoscalers.Fork(), parts: s.parts.Fork(), replicas: s.replicas,
		budgets: s.budgets.Fork(), budgetIndex: s.budgetIndex.Fork(), available: s.available.Fork(),
		created: s.created.Fork(), attachments: s.attachments.Fork(), pools: s.pools.fork(),
	}
}

// Object returns the object with the key, or nil. It has no pods.
func (s *Store) Object(key api.Key) api.Object { return s.objects.Get(key) }

// Objects returns those of one kind.
func (s *Store) Objects(kind schema.GroupKind) iter.Seq[api.Object] {
	return func(yield func(api.Object) bool) {
		for key, o := range s.objects.All() {
			if key.GroupKind == kind && !yield(o) {
				return
			}
		}
	}
}

func (s *Store) warn(about api.Key, reasons ...reason.Reason) {
	for _, r := range reasons {
		r.Object = about.String()
		s.Warnings = append(s.Warnings, r)
	}
}

func (s *Store) leaveOut(key api.Key, why error) {
	s.warn(key, reason.Reason{Code: reason.ObjectRefused, Want: why.Error()})
}

package store

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/manifest"
)

// Pools holds the NodePools, and what Karpenter knows.
type Pools struct {
	store *Store

	all     cow.Map[string, *nodepool.NodePool]
	planner *nodepool.Planner
	// withoutDaemons reserves nothing for daemons, so that one does not compete with itself.
	withoutDaemons func() *nodepool.Planner
	// stale says that the planner must be built again.
	stale bool
	// added and lost are the nodes that the status of the pools does not follow.
	added, lost cow.Map[string, *corev1.Node]
	// launched holds the names of the added nodes that a pool has bought.
	launched cow.Map[string, struct{}]
	down     []Domain
}

// Domain is the nodes that have one value of a topology label, such as a zone.
type Domain struct{ Key, Value string }

func (ps *Pools) fork() Pools {
	return Pools{nil, ps.all.Fork(), ps.planner, ps.withoutDaemons, ps.stale, ps.added.Fork(), ps.lost.Fork(), ps.launched.Fork(), slices.Clip(ps.down)}
}

// Len returns the number of pools.
func (ps *Pools) Len() int { return ps.all.Len() }

// Planner returns Karpenter's view, or nil if there is no pool.
func (ps *Pools) Planner() *nodepool.Planner {
	if ps.planner == nil {
		return nil
	}
	return ps.planner.WithCluster(ps.store.Cluster)
}

// PlannerWithoutDaemons is [Pools.Planner] for the pod of a DaemonSet.
func (ps *Pools) PlannerWithoutDaemons() *nodepool.Planner {
	if ps.planner == nil {
		return nil
	}
	return ps.withoutDaemons()
}

// Launch notes the nodes that the pools have bought. They count against the limits from now on.
func (ps *Pools) Launch(nodes []*corev1.Node) {
	for _, node := range nodes {
		ps.launched.Add(node.Name)
	}
	ps.follow(nodes, nil)
}

// IsLaunched reports whether a pool has bought the node in the simulation.
func (ps *Pools) IsLaunched(node string) bool { return ps.launched.Ref(node) != nil }

// SetDown notes that no node can start in a domain.
func (ps *Pools) SetDown(d Domain) {
	ps.down = append(ps.down, d)
	if ps.planner != nil {
		ps.planner = ps.planner.WithDomainDown(d.Key, d.Value)
	}
}

// IsDown reports whether a node with these labels would be in a domain that is down.
func (ps *Pools) IsDown(labels map[string]string) bool {
	return slices.ContainsFunc(ps.down, func(d Domain) bool { return labels[d.Key] == d.Value })
}

func (ps *Pools) follow(added, lost []*corev1.Node) {
	for _, node := range added {
		ps.added.Set(node.Name, node)
	}
	for _, node := range lost {
		if ps.added.Get(node.Name) == nil {
			ps.lost.Set(node.Name, node)
		}
		ps.added.Delete(node.Name)
		ps.launched.Delete(node.Name)
	}
	if ps.planner != nil {
		ps.planner = ps.planner.WithNodes(added, lost)
	}
}

func (ps *Pools) set(o object.Object) error {
	pool, err := nodepool.From(o)
	if err != nil {
		return err
	}
	if faults := nodepool.Validate(pool); len(faults) > 0 {
		ps.store.warn(manifest.KeyOf(o), nodepool.Lint(pool, ps.store.Catalog)...)
		return faults.ToAggregate()
	}
	ps.all.Set(pool.Name, pool)
	return nil
}

// refresh builds the planner again, if something that it reads has changed.
func (ps *Pools) refresh() error {
	s := ps.store
	if !ps.stale || ps.Len() == 0 {
		return nil
	}
	config := nodepool.Config{Catalog: s.Catalog, CatalogOptional: true, Scheduler: s.Scheduler}
	for _, pool := range ps.all.All() {
		config.Pools = append(config.Pools, pool)
	}
	isRead := func(kind schema.GroupKind) bool {
		return kind != kinds.Pod && (slices.Contains(schedulerKinds, kind) || slices.Contains(karpenterKinds, kind))
	}
	for o := range s.Objects.where(isRead) {
		if manifest.KeyOf(o).GroupKind != kinds.Node || ps.added.Get(o.GetName()) == nil {
			config.Objects = append(config.Objects, o)
		}
	}
	var added, lost []*corev1.Node
	for _, node := range ps.added.All() {
		added = append(added, node)
	}
	for _, node := range ps.lost.All() {
		lost, config.Objects = append(lost, node), append(config.Objects, node)
	}
	bare := config
	ps.withoutDaemons = sync.OnceValue(func() *nodepool.Planner {
		planner, _ := nodepool.New(bare) // It takes less than what was taken below.
		return planner
	})
	config.Daemons, config.Objects = ps.daemons(slices.Clip(config.Objects))
	planner, err := nodepool.New(config)
	if err != nil {
		return err
	}
	for _, d := range ps.down {
		planner = planner.WithDomainDown(d.Key, d.Value)
	}
	ps.planner, ps.stale = planner.WithNodes(added, lost), false
	return nil
}

// daemons returns a pod of each DaemonSet, and appends to objects the pods of those that are implied.
func (ps *Pools) daemons(objects []runtime.Object) ([]*corev1.Pod, []runtime.Object) {
	var daemons []*corev1.Pod
	for id := range ps.store.Workloads.all.All() {
		switch w := ps.store.Workloads.Get(id); {
		case id.GroupKind != kinds.DaemonSet || !w.Exists():
		case w.IsImplied():
			for _, p := range w.Pods() {
				objects = append(objects, p.Object())
			}
		default:
			// One that the server refuses takes no room.
			if pod, err := ps.store.Chain.Pod(w.Injection.Apply(w.NewPod(w.Template, w.Current))); err == nil {
				daemons = append(daemons, pod)
			}
		}
	}
	return daemons, objects
}

// Lint warns of what is probably a mistake in the pools and their overlays.
func (ps *Pools) Lint() (warnings []reason.Reason) {
	if ps.planner == nil {
		return nil
	}
	for name, pool := range ps.all.All() {
		for _, r := range nodepool.Lint(pool, ps.planner.Catalog(name)) {
			r.Object = object.Key{GroupKind: kinds.NodePool, Name: name}.String()
			warnings = append(warnings, r)
		}
	}
	return append(warnings, ps.planner.IgnoredOverlays()...)
}

// WithoutLaunched returns a fork for questions, not for controllers, that lacks the nodes which the pools
// have bought. If the pod would fit there, as it may with fewer domains to spread over, it has them.
func (ps *Pools) WithoutLaunched(stuck *Pod) *Store {
	fork := ps.store.Fork()
	for name := range ps.launched.All() {
		fork.Nodes.all.Delete(name)
		fork.Cluster.DeleteNode(name)
	}
	if stuck != nil && ps.launched.Len() > 0 && fork.Cluster.Check(stuck.Object()).Count() > 0 {
		return ps.store.Fork()
	}
	return fork
}

// Snapshot returns the nodes and pods, and the budgets with their status, for consolidation.
func (ps *Pools) Snapshot() nodepool.Snapshot {
	s := ps.store
	snapshot := nodepool.Snapshot{PodDisruptionBudgets: s.Budgets.All()}
	for _, node := range s.Nodes.All() {
		snapshot.Nodes = append(snapshot.Nodes, node)
	}
	for _, p := range s.Pods.all.All() {
		snapshot.Pods = append(snapshot.Pods, p.Object())
	}
	snapshot.Namespaces = slices.Collect(OfKind[corev1.Namespace](&s.Objects, kinds.Namespace))
	return snapshot
}

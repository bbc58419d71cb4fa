package store

import (
	"errors"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/api"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// poolState is what Karpenter knows.
type poolState struct {
	pools   cow.Map[string, *nodepool.NodePool]
	planner *nodepool.Planner
	// withoutDaemons reserves nothing for daemons, so that one does not compete with itself.
	withoutDaemons func() *nodepool.Planner
	// stale says that the planner must be built again.
	stale bool
	// launched and lost are the nodes that the status of the pools does not follow.
	launched, lost cow.Map[string, *corev1.Node]
}

func (p *poolState) fork() poolState {
	return poolState{p.pools.Fork(), p.planner, p.withoutDaemons, p.stale, p.launched.Fork(), p.lost.Fork()}
}

func (p *poolState) follow(launched, lost []*corev1.Node) {
	for _, node := range launched {
		p.launched.Set(node.Name, node)
	}
	for _, node := range lost {
		if p.launched.Get(node.Name) != nil {
			p.launched.Delete(node.Name)
		} else {
			p.lost.Set(node.Name, node)
		}
	}
	if p.planner != nil {
		p.planner = p.planner.WithNodes(launched, lost)
	}
}

// Planner returns Karpenter's view, or nil if there is no pool.
func (s *Store) Planner() *nodepool.Planner {
	if s.pools.planner == nil {
		return nil
	}
	return s.pools.planner.WithCluster(s.Cluster)
}

// PlannerWithoutDaemons is [Store.Planner] for the pod of a DaemonSet.
func (s *Store) PlannerWithoutDaemons() *nodepool.Planner {
	if s.pools.planner == nil {
		return nil
	}
	return s.pools.withoutDaemons()
}

// PlaceUnknown is [nodepool.Planner.Place] where the machines for sale are not known. A pool's limits
// must leave room for at least what the pod requests. commit counts that against them from then on.
func (s *Store) PlaceUnknown(pod *corev1.Pod) (placement nodepool.Placement, commit func(), err error) {
	// A pool that is used up takes no pod, so each comes up once.
	for planner := s.Planner(); ; {
		placement, err = planner.Place(pod)
		if err != nil || len(s.pools.pools.Get(placement.Pool).Spec.Limits) == 0 {
			return placement, func() {}, err
		}
		charged := []*corev1.Node{s.unknownMachines(placement.Pool, pod)}
		planner = planner.WithNodes(charged, nil)
		if !isUsedUp(planner, placement.Pool) {
			return placement, func() { s.pools.follow(charged, nil) }, nil
		}
	}
}

// isUsedUp reports whether nothing is left of one of a pool's limits. No machine is allocatable in
// full, so requests that reach a limit need more than it.
func isUsedUp(planner *nodepool.Planner, pool string) bool {
	var refusal *nodepool.Refusal
	_, err := planner.Place(&corev1.Pod{Spec: corev1.PodSpec{
		NodeSelector: map[string]string{nodepool.PoolLabel: pool}, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
	}})
	return errors.As(err, &refusal) && slices.ContainsFunc(refusal.Pools(), func(p nodepool.PoolRefusal) bool {
		return p.Pool == pool && slices.ContainsFunc(p.Reasons, func(r reason.Reason) bool { return r.Code == reason.OverPoolLimit && r.Found == "0" })
	})
}

// unknownMachines returns one node that stands for all that a pool would launch, the pod's too.
// How many machines that takes is not known, so it counts as none.
func (s *Store) unknownMachines(pool string, pod *corev1.Pod) *corev1.Node {
	node := &corev1.Node{Status: corev1.NodeStatus{Capacity: corev1.ResourceList{nodepool.ResourceNodes: {}}}}
	node.Name, node.Labels = "unknown-machines-of-"+pool, map[string]string{nodepool.PoolLabel: pool}
	if before := s.pools.launched.Get(node.Name); before != nil {
		node.Status.Capacity = before.Status.Capacity.DeepCopy()
	}
	for name, amount := range (resources.Totals{Release: s.Release}).Of(pod, resources.Request) {
		resources.Add(node.Status.Capacity, name, amount)
	}
	return node
}

// PoolCount returns the number of NodePools.
func (s *Store) PoolCount() int { return s.pools.pools.Len() }

func (s *Store) setPool(o api.Object) error {
	pool, err := nodepool.From(o)
	if err != nil {
		return err
	}
	if faults := nodepool.Validate(pool); len(faults) > 0 {
		s.warn(api.KeyOf(o), nodepool.Lint(pool, s.Catalog)...)
		return faults.ToAggregate()
	}
	s.pools.pools.Set(pool.Name, pool)
	return nil
}

// refreshPlanner builds the planner again, if something that it reads has changed.
func (s *Store) refreshPlanner() error {
	if !s.pools.stale || s.PoolCount() == 0 {
		return nil
	}
	config := nodepool.Config{Catalog: s.Catalog, CatalogOptional: true, Scheduler: s.Config.Config}
	for _, pool := range s.pools.pools.All() {
		config.Pools = append(config.Pools, pool)
	}
	for key, o := range s.objects.All() {
		isLaunched := key.GroupKind == Node && s.IsLaunched(key.Name)
		if !isLaunched && (slices.Contains(schedulerKinds, key.GroupKind) || slices.Contains(karpenterKinds, key.GroupKind)) {
			config.Objects = append(config.Objects, o)
		}
	}
	var launched, lost []*corev1.Node
	for _, node := range s.pools.launched.All() {
		launched = append(launched, node)
	}
	for _, node := range s.pools.lost.All() {
		lost, config.Objects = append(lost, node), append(config.Objects, node)
	}
	bare := config
	s.pools.withoutDaemons = sync.OnceValue(func() *nodepool.Planner {
		planner, _ := nodepool.New(bare) // It takes less than what was taken below.
		return planner
	})
	config.Daemons, config.Objects = s.daemons(slices.Clip(config.Objects))
	planner, err := nodepool.New(config)
	if err != nil {
		return err
	}
	s.pools.planner, s.pools.stale = planner.WithNodes(launched, lost), false
	return nil
}

// LintPools warns of what is probably a mistake in the pools and their overlays.
func (s *Store) LintPools() (warnings []reason.Reason) {
	if s.pools.planner == nil {
		return nil
	}
	for name, pool := range s.pools.pools.All() {
		for _, r := range nodepool.Lint(pool, s.pools.planner.Catalog(name)) {
			r.Object = api.KeyOf(pool).String()
			warnings = append(warnings, r)
		}
	}
	return append(warnings, s.pools.planner.IgnoredOverlays()...)
}

// daemons returns a pod of each DaemonSet, and appends to objects the pods of those that are implied.
func (s *Store) daemons(objects []runtime.Object) ([]*corev1.Pod, []runtime.Object) {
	var daemons []*corev1.Pod
	for id := range s.sets.All() {
		switch set := s.Set(id); {
		case id.GroupKind != workload.DaemonSet || !set.Exists():
		case set.IsImplied():
			for _, p := range set.Pods() {
				objects = append(objects, p.Object())
			}
		default:
			// One that the server refuses takes no room.
			if pod, err := s.Chain.Pod(set.NewPod(set.Template, set.Current)); err == nil {
				daemons = append(daemons, pod)
			}
		}
	}
	return daemons, objects
}

// Snapshot returns the nodes and pods, and the budgets with their status, for consolidation.
func (s *Store) Snapshot() nodepool.Snapshot {
	snapshot := nodepool.Snapshot{PodDisruptionBudgets: s.Budgets()}
	for _, node := range s.nodes.All() {
		snapshot.Nodes = append(snapshot.Nodes, node)
	}
	for _, p := range s.pods.All() {
		snapshot.Pods = append(snapshot.Pods, p.Object())
	}
	for o := range s.Objects(Namespace) {
		if namespace, err := api.As[corev1.Namespace](o); err == nil {
			snapshot.Namespaces = append(snapshot.Namespaces, namespace)
		}
	}
	return snapshot
}

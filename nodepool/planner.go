package nodepool

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/internal/index/machines"
	"github.com/kubematch/kubematch/nodepool/internal/nodeclass"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/nodepool/internal/state"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/taint"
)

// Config is what a [Planner] chooses from.
type Config struct {
	// Catalog serves every pool for which CatalogFor is nil or returns nil.
	Catalog *instancetype.Catalog
	// CatalogFor is for node classes that differ in their types. [New] calls it once for each pool.
	CatalogFor func(*NodePool) *instancetype.Catalog
	// Pools may be empty.
	Pools []*NodePool
	// Daemons holds one pod of each DaemonSet. They take room on every node that they could run on.
	Daemons []*corev1.Pod
	// TaintOption is [taint.Numeric] for a cluster with numeric tolerations.
	TaintOption taint.Option

	// Scheduler is the cluster's release, profiles and extensions, which new nodes and moves must suit.
	Scheduler fit.Config
	// Objects holds what else is known of the cluster, typed or Unstructured: the objects of [Kinds] and
	// of [fit.Kinds], such as nodes and volumes. Of pods, only those of DaemonSets count. Other kinds are ignored.
	Objects []runtime.Object
	// CatalogOptional accepts a pool without a catalog. [Planner.Place], [Planner.Pack] and [Planner.Fixes]
	// then answer by the pool's own rules, name no machine, and count what pods request against its limits.
	CatalogOptional bool
	// IgnorePreferences is Karpenter's preference policy Ignore: preferred affinity and ScheduleAnyway
	// spread count for nothing. By default each is kept unless the pod then has no place.
	IgnorePreferences bool
	// BestEffortMinValues is Karpenter's minValues policy BestEffort: where the types for one pod fall
	// short of minValues, it is lowered. By default the pool fails.
	BestEffortMinValues bool
}

// Planner chooses machines for pods. It is immutable and safe to share. A nil or zero Planner has
// no pools.
type Planner struct {
	provisioner provision.Provisioner
	pools       writtenPools
	machines    *cow.Map[string, *state.Machine] // by name

	histories       state.Histories
	ignoredOverlays []reason.Reason
}

// New compiles the pools. It refuses a nil pool or daemon, a repeated pool name, a pool without a
// catalog, and a pool whose name, weight, labels, requirements or taints fail [Validate]. A pool
// that is static, being deleted or not ready is never refused: it launches nothing, and refusals say so.
func New(config Config) (*Planner, error) {
	if i := slices.Index(config.Daemons, nil); i >= 0 {
		return nil, field.Required(field.NewPath("daemons").Index(i), "the pod is nil")
	}
	config.Scheduler.Taints |= config.TaintOption
	cluster, err := fit.New(config.Scheduler)
	if err != nil {
		return nil, fmt.Errorf("scheduler: %w", err)
	}
	objects, err := readObjects(config.Objects, cluster)
	if err != nil {
		return nil, err
	}
	p := &Planner{provisioner: provision.New(cluster), pools: writtenPools{}, histories: objects.Histories()}
	p.provisioner.FollowKubelets(objects.Nodes)
	settings := &p.provisioner.Settings
	settings.Daemons = objects.Daemons(config.Daemons, settings)
	settings.IgnorePreferences, settings.BestEffortMinValues = config.IgnorePreferences, config.BestEffortMinValues
	pools := make([]provision.Spec, len(config.Pools))
	for i, object := range config.Pools {
		path := field.NewPath("pools").Index(i)
		switch {
		case object == nil:
			return nil, field.Required(path, "the pool is nil")
		case p.pools[object.Name] != nil:
			return nil, field.Duplicate(path.Child("metadata", "name"), object.Name)
		}
		p.pools[object.Name] = object.DeepCopy()
		index, err := config.indexFor(object)
		if err != nil {
			return nil, fmt.Errorf("NodePool %q: %w", object.Name, err)
		}
		pools[i] = specOf(p.pools[object.Name], index)
	}
	slices.SortFunc(pools, func(a, b provision.Spec) int {
		return cmp.Or(cmp.Compare(b.Weight, a.Weight), cmp.Compare(b.Name, a.Name))
	})
	p.ignoredOverlays, err = nodeclass.Views(pools, objects, p.provisioner.State)
	if err != nil {
		return nil, err
	}
	for _, pool := range pools {
		p.provisioner.Pools = append(p.provisioner.Pools, provision.NewPool(pool, settings))
	}
	p.provisioner.Reservations = provision.ReservationsOf(p.provisioner.Pools)
	p.setMachines(objects.Machines(&p.provisioner))
	return p, nil
}

// indexFor returns the types that a pool chooses from, or why the pool is refused.
func (c *Config) indexFor(pool *NodePool) (*machines.Index, error) {
	catalog := c.Catalog
	if c.CatalogFor != nil {
		catalog = cmp.Or(c.CatalogFor(pool), catalog)
	}
	if whySkipped(pool) != nil {
		return machines.IndexOf(catalog), nil
	}
	if errs := validateScheduling(pool, capacityTypesOf(pool.Spec.Template.Spec.NodeClassRef, catalog)); len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	if catalog == nil && c.CatalogOptional {
		return provision.UnknownTypes, nil
	}
	if catalog == nil {
		return nil, field.Required(field.NewPath("catalog"), "neither Catalog nor CatalogFor gives this pool one")
	}
	return machines.IndexOf(catalog), nil
}

func (p *Planner) orEmpty() *Planner {
	if p == nil || p.pools == nil {
		empty, _ := New(Config{})
		return empty
	}
	return p
}

// WithCluster returns the planner that follows a cluster as it is now, in place of [Config.Scheduler] and
// of the scheduler's objects in [Config.Objects]. Only if the cluster has no storage objects do those of
// the config still count. It takes constant time. With a nil cluster nothing changes.
func (p *Planner) WithCluster(cluster *fit.Cluster) *Planner {
	next := *p.orEmpty()
	if cluster != nil {
		next.provisioner = next.provisioner.For(cluster)
	}
	return &next
}

// Allowed returns the types on sale that meet a pool's requirements and labels, whatever its limits
// and status. ok is false if the planner has no pool of that name.
func (p *Planner) Allowed(pool string) (types instancetype.Candidates, ok bool) {
	if found := p.orEmpty().provisioner.Pool(pool); found != nil {
		return candidatesOf(found, found.Allowed), true
	}
	return instancetype.Candidates{}, false
}

// IgnoredOverlays says why Karpenter ignores any of the NodeOverlays in [Config.Objects], as the
// planner then does: one is invalid, or conflicts with another.
func (p *Planner) IgnoredOverlays() []reason.Reason { return slices.Clone(p.orEmpty().ignoredOverlays) }

// Catalog returns the types as a pool sees them, after its node class and the overlays. It is nil
// if the planner has no pool of that name, or knows no types for it.
func (p *Planner) Catalog(pool string) *instancetype.Catalog {
	if found := p.orEmpty().provisioner.Pool(pool); found != nil && !found.NoCatalog {
		return machines.WrapIndex[instancetype.Catalog](found.Index)
	}
	return nil
}

func candidatesOf(pool *provision.Pool, types machines.Selection) instancetype.Candidates {
	if pool.NoCatalog {
		return instancetype.Candidates{}
	}
	return machines.Wrap[instancetype.Candidates](types)
}

// String names the pools, in the order in which they are tried.
func (p *Planner) String() string {
	return fmt.Sprint("Planner of the pools ", convert(p.orEmpty().provisioner.Pools, func(pool *provision.Pool) string { return pool.Name }))
}

package nodepool

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/internal/machines"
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
}

// Planner chooses machines for pods. It is immutable and safe to share. A nil or zero Planner has
// no pools.
type Planner struct {
	pools       []*pool // in the order in which they are tried
	daemons     []*daemon
	taintOption taint.Option
}

// New compiles the pools. It refuses a nil pool or daemon, a repeated pool name, a pool without a
// catalog, and a pool whose name, weight, labels, requirements or taints fail [Validate]. A pool
// that is static, being deleted or not ready is never refused: it launches nothing, and refusals say so.
func New(config Config) (*Planner, error) {
	p := &Planner{taintOption: config.TaintOption}
	for i, pod := range config.Daemons {
		if pod == nil {
			return nil, field.Required(field.NewPath("daemons").Index(i), "the pod is nil")
		}
		p.daemons = append(p.daemons, compileDaemon(pod))
	}
	names := map[string]bool{}
	for i, object := range config.Pools {
		path := field.NewPath("pools").Index(i)
		switch {
		case object == nil:
			return nil, field.Required(path, "the pool is nil")
		case names[object.Name]:
			return nil, field.Duplicate(path.Child("metadata", "name"), object.Name)
		}
		names[object.Name] = true
		compiled, err := p.compile(object, &config)
		if err != nil {
			return nil, fmt.Errorf("NodePool %q: %w", object.Name, err)
		}
		p.pools = append(p.pools, compiled)
	}
	slices.SortFunc(p.pools, func(a, b *pool) int { return cmp.Or(cmp.Compare(b.weight(), a.weight()), cmp.Compare(b.Name, a.Name)) })
	return p, nil
}

func (p *Planner) compile(object *NodePool, config *Config) (*pool, error) {
	catalog := config.Catalog
	if config.CatalogFor != nil {
		catalog = cmp.Or(config.CatalogFor(object), catalog)
	}
	if whySkipped(object) != nil {
		catalog = cmp.Or(catalog, new(instancetype.Catalog))
	} else if errs := validateScheduling(object); len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	if catalog == nil {
		return nil, field.Required(field.NewPath("catalog"), "neither Catalog nor CatalogFor gives this pool one")
	}
	return compilePool(object.DeepCopy(), machines.IndexOf(catalog), p.daemons, p.taintOption), nil
}

func (p *pool) weight() int32 {
	if p.Spec.Weight == nil {
		return 0
	}
	return *p.Spec.Weight
}

func (p *Planner) orEmpty() *Planner {
	if p == nil {
		return new(Planner)
	}
	return p
}

func (p *Planner) pool(name string) *pool {
	for _, candidate := range p.orEmpty().pools {
		if candidate.Name == name {
			return candidate
		}
	}
	return nil
}

// Allowed returns the types on sale that meet a pool's requirements and labels, whatever its limits
// and status. ok is false if the planner has no pool of that name.
func (p *Planner) Allowed(pool string) (types instancetype.Candidates, ok bool) {
	if found := p.pool(pool); found != nil {
		return machines.Wrap[instancetype.Candidates](found.allowed), true
	}
	return instancetype.Candidates{}, false
}

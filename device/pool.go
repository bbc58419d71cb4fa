package device

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/release"
)

// Pool is the compiled slices that one driver publishes under one pool name, and what is in use of
// their devices. A nil Pool, like the zero value, has no devices.
type Pool struct {
	// uniform is what every node sees that reaches the pool at all, if they all see the same.
	uniform *view
	// node is the one node that reaches a uniform pool, or "".
	node string

	release      release.Release
	driver, name string
	slices       []*slice // of every generation, by name
	usage        map[string]usage
}

// usage is what allocated claims hold of one device.
type usage struct {
	exclusive bool
	shared    bool
	consumed  map[resourcev1.QualifiedName]resource.Quantity
}

// CompilePools compiles slices into their pools, ordered by driver and name, with no device in use.
// A pool needs all its slices, also those for other nodes, or it counts as incomplete.
//
// If no release is given, a pool has the rules of 1.34. It has the newest rules if it uses a field that
// 1.34 drops, such as a device's taint, and on a node whose kubelet is of a later version.
func CompilePools(r release.Release, resourceSlices ...*resourcev1.ResourceSlice) []*Pool {
	byName := map[[2]string]*Pool{}
	for _, s := range resourceSlices {
		if s == nil {
			continue
		}
		key := [2]string{s.Spec.Driver, s.Spec.Pool.Name}
		if byName[key] == nil {
			byName[key] = &Pool{release: r, driver: s.Spec.Driver, name: s.Spec.Pool.Name}
		}
		byName[key].slices = append(byName[key].slices, compileSlice(s))
	}
	pools := slices.SortedFunc(maps.Values(byName), comparePools)
	for _, p := range pools {
		slices.SortStableFunc(p.slices, func(a, b *slice) int { return cmp.Compare(a.name, b.name) })
		if r == (release.Release{}) && slices.ContainsFunc(p.slices, (*slice).hasLaterFields) {
			p.release = release.Newest()
		}
		if p.isUniform() {
			p.uniform, p.node = p.gather(p.slices, nil), p.slices[0].nodeName()
		}
	}
	return pools
}

// ignores reports whether the slice uses a feature that the scheduler does not have. It still counts
// towards a complete pool.
func (p *Pool) ignores(s *slice) bool {
	return !p.release.Enabled(release.DRAPartitionableDevices) &&
		(s.PerDeviceNodeSelection != nil || p.release.AtLeast(35) && len(s.SharedCounters) > 0)
}

func comparePools(a, b *Pool) int {
	return cmp.Or(cmp.Compare(a.driver, b.driver), cmp.Compare(a.name, b.name))
}

// isUniform reports whether all slices select the same nodes, for all their devices.
func (p *Pool) isUniform() bool {
	first := p.slices[0]
	return !slices.ContainsFunc(p.slices, func(s *slice) bool {
		return p.ignores(s) || isTrue(s.PerDeviceNodeSelection) || s.nodeName() != first.nodeName() ||
			isTrue(s.AllNodes) != isTrue(first.AllNodes) || !reflect.DeepEqual(s.NodeSelector, first.NodeSelector)
	})
}

// String returns the driver and the pool's name.
func (p *Pool) String() string {
	if p == nil {
		return ""
	}
	return p.driver + "/" + p.name
}

// Using returns the pool with these results in use as well. They are those of allocated claims,
// from status.allocation.devices.results. Results for other pools, and with admin access, take nothing.
func (p *Pool) Using(results ...resourcev1.DeviceRequestAllocationResult) *Pool {
	if p == nil {
		return nil
	}
	next := p
	for i := range results {
		result := &results[i]
		if result.Driver != p.driver || result.Pool != p.name || isTrue(result.AdminAccess) {
			continue
		}
		if next == p {
			next = &Pool{node: p.node, release: p.release, driver: p.driver, name: p.name, slices: p.slices, usage: map[string]usage{}}
			maps.Copy(next.usage, p.usage)
		}
		next.usage[result.Device] = next.usage[result.Device].with(result, p.release)
	}
	if next != p && p.uniform != nil {
		next.uniform = next.gather(p.slices, nil)
	}
	return next
}

func (u usage) with(result *resourcev1.DeviceRequestAllocationResult, r release.Release) usage {
	if result.ShareID == nil || !r.Enabled(release.DRAConsumableCapacity) {
		u.exclusive = true
		return u
	}
	consumed := make(map[resourcev1.QualifiedName]resource.Quantity, len(result.ConsumedCapacity))
	maps.Copy(consumed, u.consumed)
	for name, q := range result.ConsumedCapacity {
		consumed[name] = sum(consumed[name], amount.Tame(q))
	}
	u.shared, u.consumed = true, consumed
	return u
}

// viewFrom returns what the node sees of the pool, or nil.
func (p *Pool) viewFrom(node *corev1.Node) *view {
	switch {
	case p == nil:
		return nil
	case p.uniform == nil:
		var reached []*slice
		for _, s := range p.slices {
			if s.reaches(node) && !p.ignores(s) {
				reached = append(reached, s)
			}
		}
		return p.gather(reached, node)
	case p.node != "" && p.node == node.Name, p.slices[0].reaches(node):
		return p.uniform
	default:
		return nil
	}
}

// gather makes a view of the newest of the slices that a node reaches. It is nil if they are out of
// date. Only slices that select nodes for each device need the node.
func (p *Pool) gather(reached []*slice, node *corev1.Node) *view {
	if len(reached) == 0 {
		return nil
	}
	newest := slices.MaxFunc(reached, compareGenerations).Pool
	reached = ofGeneration(reached, newest.Generation)
	all := reached
	// The rest of the pool may be for other nodes. 1.34 does not look there.
	if int64(len(all)) != newest.ResourceSliceCount && p.release.AtLeast(35) {
		if slices.MaxFunc(p.slices, compareGenerations).Pool.Generation > newest.Generation {
			return nil
		}
		all = ofGeneration(p.slices, newest.Generation)
	}
	v := &view{pool: p}
	if int64(len(all)) != newest.ResourceSliceCount {
		v.incomplete = fmt.Sprintf("it has %d of %d slices", len(all), newest.ResourceSliceCount)
	}
	// 1.34 allocates from what there is of an incomplete pool.
	if v.incomplete == "" || !p.release.AtLeast(35) {
		if err := v.fill(reached, all, node); err != nil {
			v = &view{pool: p, invalid: err.Error()}
		}
	}
	v.digest = digestOf(v.describe())
	return v
}

func compareGenerations(a, b *slice) int { return cmp.Compare(a.Pool.Generation, b.Pool.Generation) }

func ofGeneration(all []*slice, generation int64) []*slice {
	return slices.DeleteFunc(slices.Clone(all), func(s *slice) bool { return s.Pool.Generation != generation })
}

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

	release release.Release
	poolID
	*contents
	usage map[string]usage
}

type poolID struct{ driver, name string }

// contents is a pool's slices, filed so that a view of it costs no more than the slices of its node.
type contents struct {
	slices []*slice // of every generation, by name
	// byNode has the positions of the slices that name each node, and under "" those of the others.
	byNode map[string][]int
	// generation is the newest, and current the number of its slices. counting has those with counters.
	generation int64
	current    int
	counting   []*slice
}

func (c *contents) file() {
	slices.SortStableFunc(c.slices, func(a, b *slice) int { return cmp.Compare(a.name, b.name) })
	c.byNode, c.generation = map[string][]int{}, slices.MaxFunc(c.slices, compareGenerations).Pool.Generation
	for i, s := range c.slices {
		node := s.nodeName()
		if isTrue(s.PerDeviceNodeSelection) {
			node = ""
		}
		c.byNode[node] = append(c.byNode[node], i)
	}
	current := ofGeneration(c.slices, c.generation)
	c.current = len(current)
	c.counting = slices.DeleteFunc(current, func(s *slice) bool {
		return len(s.SharedCounters) == 0 && !slices.ContainsFunc(s.Devices, func(d resourcev1.Device) bool { return len(d.ConsumesCounters) > 0 })
	})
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
	byName := map[poolID]*Pool{}
	for _, s := range resourceSlices {
		if s == nil {
			continue
		}
		key := poolID{s.Spec.Driver, s.Spec.Pool.Name}
		if byName[key] == nil {
			byName[key] = &Pool{release: r, poolID: key, contents: &contents{}}
		}
		byName[key].slices = append(byName[key].slices, compileSlice(s))
	}
	pools := slices.SortedFunc(maps.Values(byName), comparePools)
	for _, p := range pools {
		p.file()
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
			next = &Pool{node: p.node, release: p.release, poolID: p.poolID, contents: p.contents, usage: map[string]usage{}}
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
		return p.gather(slices.DeleteFunc(p.reaching(node), p.ignores), node)
	case p.node != "" && p.node == node.Name, reaches(&p.slices[0].ResourceSliceSpec, node):
		return p.uniform
	default:
		return nil
	}
}

// reaching returns the slices of which the node can use some device.
func (p *Pool) reaching(node *corev1.Node) (reached []*slice) {
	if p == nil || p.contents == nil {
		return nil
	}
	positions := slices.Concat(p.byNode[""], p.byNode[node.Name])
	slices.Sort(positions)
	for _, i := range slices.Compact(positions) {
		if s := p.slices[i]; reaches(&s.ResourceSliceSpec, node) {
			reached = append(reached, s)
		}
	}
	return reached
}

// gather makes a view of the newest of the slices that a node reaches. It is nil if they are out of
// date. Only slices that select nodes for each device need the node.
func (p *Pool) gather(reached []*slice, node *corev1.Node) *view {
	if len(reached) == 0 {
		return nil
	}
	newest := slices.MaxFunc(reached, compareGenerations).Pool
	reached = ofGeneration(reached, newest.Generation)
	count, counting := len(reached), reached
	// The rest of the pool may be for other nodes. 1.34 does not look there.
	if int64(count) != newest.ResourceSliceCount && p.release.AtLeast(35) {
		if p.generation > newest.Generation {
			return nil
		}
		count, counting = p.current, p.counting
	}
	v := &view{pool: p}
	if int64(count) != newest.ResourceSliceCount {
		v.incomplete = fmt.Sprintf("it has %d of %d slices", count, newest.ResourceSliceCount)
	}
	// 1.34 allocates from what there is of an incomplete pool.
	if v.incomplete == "" || !p.release.AtLeast(35) {
		if err := v.fill(reached, counting, node); err != nil {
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

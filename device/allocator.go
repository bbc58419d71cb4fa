package device

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/kubematch/kubematch/device/internal/expr"
	"github.com/kubematch/kubematch/internal/pod/unchecked"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
)

// Inventory is what a cluster knows about devices.
type Inventory struct {
	// Release may be left out: see [CompilePools].
	Release release.Release
	Classes []*resourcev1.DeviceClass
	Slices  []*resourcev1.ResourceSlice
	// Claims hold devices, if they are allocated. The others are ignored.
	Claims []*resourcev1.ResourceClaim
}

// Allocate finds devices on one node for all the claims, as the scheduler would for a pod that has
// them. It compiles the node's pools anew; for many nodes, use an [Allocator].
func Allocate(inventory Inventory, node *corev1.Node, claims ...*resourcev1.ResourceClaim) Result {
	node = cmp.Or(node, &corev1.Node{})
	// inUse has an entry for each pool that the node reaches.
	inUse := map[poolID][]resourcev1.DeviceRequestAllocationResult{}
	for _, s := range inventory.Slices {
		if s != nil && reaches(&s.Spec, node) {
			inUse[poolID{s.Spec.Driver, s.Spec.Pool.Name}] = nil
		}
	}
	for _, claim := range inventory.Claims {
		if claim != nil && claim.Status.Allocation != nil {
			for _, result := range claim.Status.Allocation.Devices.Results {
				if others, reached := inUse[poolID{result.Driver, result.Pool}]; reached {
					inUse[poolID{result.Driver, result.Pool}] = append(others, result)
				}
			}
		}
	}
	pools := CompilePools(inventory.Release, slices.DeleteFunc(slices.Clone(inventory.Slices), func(s *resourcev1.ResourceSlice) bool {
		if s == nil {
			return true
		}
		_, reached := inUse[poolID{s.Spec.Driver, s.Spec.Pool.Name}]
		return !reached
	})...)
	for i, pool := range pools {
		pools[i] = pool.Using(inUse[pool.poolID]...)
	}
	allocator := NewAllocator(inventory.Release, convertEach(inventory.Classes, CompileClass), convertEach(claims, CompileClaim)...)
	return allocator.Allocate(node, pools...)
}

func convertEach[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

// Allocator allocates the claims of one pod on any node. It remembers each problem that it has
// solved, so nodes with similar devices are solved once. That changes no answer, and an Allocator is
// safe for concurrent use. Make one for each pod, and let it go afterwards.
type Allocator struct {
	release     release.Release
	claims      []Claim
	demands     []demand
	options     []*option // of all demands
	constraints []constraint
	// refusal is the answer on every node, if the claims cannot be tried at all.
	refusal    *outcome
	notChecked []reason.Reason

	mutex  sync.Mutex
	solved map[string]*outcome
	// The rest is scratch space.
	search search
	key    []byte
	groups []group
	seen   map[value]group
}

// demand is one request of one claim.
type demand struct {
	*request
	claim   *Claim
	options []*option
}

// option is an alternative with its class and its constraints.
type option struct {
	*alternative
	index       int // in Allocator.options
	demand      int
	rank        int // in its demand
	claim       *Claim
	class       Class
	constraints []int
	selections  selections // of the class's selectors, and then its own
}

// NewAllocator prepares to allocate claims, in this order. classes must have those that they name.
// r should be the release of the pools that it will be given.
func NewAllocator(r release.Release, classes []Class, claims ...Claim) *Allocator {
	if r == (release.Release{}) {
		// For claims and devices that 1.34 can store, the newest search finds what that of 1.34 does.
		r = release.Newest()
	}
	a := &Allocator{release: r, claims: slices.Clone(claims), notChecked: unchecked.Release(r, release.Devices)}
	if !r.AtLeast(34) {
		a.notChecked = append(a.notChecked, reason.Reason{Code: reason.NotChecked, Subject: "how Kubernetes " + r.String() + " allocates devices, which is answered as 1.34 does"})
	}
	for i := range a.claims {
		a.refusal = cmp.Or(a.refusal, a.addClaim(&a.claims[i], classes))
	}
	return a
}

// addClaim returns a refusal if the claim cannot be tried on any node.
func (a *Allocator) addClaim(claim *Claim, classes []Class) *outcome {
	firstOption := len(a.options)
	for i := range claim.requests {
		r := &claim.requests[i]
		if err := a.checkRequest(r); err != nil {
			return invalid(claim, r.field, fmt.Errorf("request %s: %w", r.name, err))
		}
		d := demand{request: r, claim: claim}
		for rank := range r.alternatives {
			o := &option{alternative: &r.alternatives[rank], index: len(a.options), demand: len(a.demands), rank: rank, claim: claim}
			found := slices.IndexFunc(classes, func(c Class) bool { return c.name == o.className })
			if found < 0 {
				return classMissing(o)
			}
			o.class = classes[found]
			o.selections.selectors = slices.Concat(o.class.selectors, o.selectors)
			d.options, a.options = append(d.options, o), append(a.options, o)
		}
		a.demands = append(a.demands, d)
	}
	for i, c := range claim.constraints {
		field := fmt.Sprintf("spec.devices.constraints[%d]", i)
		if err := a.checkConstraint(c); err != nil {
			return invalid(claim, field, fmt.Errorf("constraint #%d: %w", i, err))
		}
		for _, o := range a.options[firstOption:] {
			if covers(c.Requests, o.name) {
				o.constraints = append(o.constraints, len(a.constraints))
			}
		}
		attribute := expr.AttributeName("", resourcev1.QualifiedName(*cmp.Or(c.MatchAttribute, c.DistinctAttribute)))
		a.constraints = append(a.constraints, constraint{field, attribute, columnID(attribute), c.MatchAttribute == nil})
	}
	return nil
}

func (a *Allocator) checkRequest(r *request) error {
	switch {
	case len(r.alternatives) == 0:
		return errors.New("has neither exactly nor firstAvailable")
	case len(r.alternatives) > resourcev1.FirstAvailableDeviceRequestMaxSize:
		return fmt.Errorf("has more than %d subrequests", resourcev1.FirstAvailableDeviceRequestMaxSize)
	case r.prioritized && !a.release.Enabled(release.DRAPrioritizedList):
		return disabled("subrequests", release.DRAPrioritizedList)
	}
	for _, alt := range r.alternatives {
		switch {
		case alt.className == "":
			return errors.New("has no deviceClassName")
		case !alt.wantsAll() && alt.mode != resourcev1.DeviceAllocationModeExactCount:
			return fmt.Errorf("has the unknown allocationMode %q", alt.mode)
		case alt.count < 0:
			return errors.New("has a negative count")
		case alt.admin && !a.release.Enabled(release.DRAAdminAccess):
			return disabled("admin access", release.DRAAdminAccess)
		case alt.capacity != nil && a.release.AtLeast(36) && !a.release.Enabled(release.DRAConsumableCapacity):
			return disabled("capacity requests", release.DRAConsumableCapacity)
		}
	}
	return nil
}

func (a *Allocator) checkConstraint(c resourcev1.DeviceConstraint) error {
	switch {
	case c.MatchAttribute != nil:
		return nil
	case c.DistinctAttribute == nil:
		return errors.New("has neither matchAttribute nor distinctAttribute")
	case !a.release.AtLeast(36) && !a.release.Enabled(release.DRAConsumableCapacity):
		return disabled("distinctAttribute", release.DRAConsumableCapacity)
	default:
		return nil
	}
}

func disabled(what string, gate release.Gate) error {
	return fmt.Errorf("has %s, but the %v feature is disabled", what, gate)
}

func classMissing(o *option) *outcome {
	return &outcome{
		verdict: reason.No,
		message: fmt.Sprintf("request %s: device class %s does not exist", o.name, o.className),
		cause:   reason.Reason{Code: reason.DeviceClassMissing, Field: o.field + ".deviceClassName", Object: o.claim.object(), Subject: o.name, Want: o.className},
	}
}

// Allocate finds devices for all the claims among those that the node can use. The pools may be in
// any order, and may include some that the node cannot use. Of the node it reads the name, the labels
// and the version of the kubelet.
func (a *Allocator) Allocate(node *corev1.Node, pools ...*Pool) Result {
	if a == nil {
		return Result{}
	}
	node = cmp.Or(node, &corev1.Node{})
	result := Result{allocator: a, node: node.Name, outcome: a.refusal}
	if a.refusal != nil {
		return result
	}
	for _, pool := range pools {
		v := pool.viewFrom(node)
		if v.needsLaterRules(node) {
			v = pool.underNewest().viewFrom(node)
		}
		if v != nil {
			result.views = append(result.views, v)
		}
	}
	slices.SortFunc(result.views, func(a, b *view) int {
		return cmp.Or(cmp.Compare(bit(a.bindsLate), bit(b.bindsLate)), comparePools(a.pool, b.pool))
	})
	result.views = slices.Compact(result.views)

	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.solved == nil {
		a.solved, a.seen = map[string]*outcome{}, map[value]group{}
	}
	key := a.keyOf(result.views)
	result.outcome = a.solved[string(key)]
	if result.outcome == nil {
		result.outcome = a.search.reset(a, result.views).run()
		// An error names a device of this node.
		if result.outcome.err == nil {
			a.solved[string(key)] = result.outcome
		}
	}
	return result
}

// keyOf describes all that a search reads of a node.
func (a *Allocator) keyOf(views []*view) []byte {
	key := binary.AppendUvarint(a.key[:0], uint64(len(views)))
	for _, v := range views {
		key = append(key, v.digest[:]...)
		for _, s := range v.slices {
			for _, o := range a.options {
				selected := o.selections.of(s)
				for _, passed := range selected.passed {
					key = append(key, bit(int(passed) == len(o.selections.selectors)))
				}
				for i := range selected.errs {
					key[len(key)-len(selected.passed)+i] = 0xff
				}
			}
		}
	}
	for _, c := range a.constraints {
		a.groups = c.appendGroups(a.groups[:0], views, a.seen)
		for _, g := range a.groups {
			key = binary.AppendUvarint(key, uint64(g))
		}
	}
	a.key = key
	return key
}

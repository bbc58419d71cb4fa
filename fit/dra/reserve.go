package dra

import (
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
)

// reservation is what a pod took when a question placed it. It never changes.
type reservation struct {
	// own is the devices of the claims that would be generated for the pod.
	own []resourcev1.DeviceRequestAllocationResult
	// shared is the allocation of each claim that exists.
	shared map[types.NamespacedName]*resourcev1.AllocationResult
}

// use is what the cluster's pods have to do with one claim.
type use struct {
	// pods counts the bound pods that name it.
	pods int
	// reservations counts those that have it. While there are any, assumed is its allocation, unless
	// it was set with one.
	reservations int
	assumed      *resourcev1.AllocationResult
}

func (p *plugin) allocationOf(key types.NamespacedName) *resourcev1.AllocationResult {
	if c := p.claims.Get(key); c != nil && c.Status.Allocation != nil {
		return c.Status.Allocation
	}
	return p.uses.Get(key).assumed
}

func resultsOf(allocation *resourcev1.AllocationResult) []resourcev1.DeviceRequestAllocationResult {
	if allocation == nil {
		return nil
	}
	return allocation.Devices.Results
}

// change edits a claim or its use, and brings the pools up to date.
func (p *plugin) change(key types.NamespacedName, edit func(*use)) {
	before, used := p.allocationOf(key), p.uses.Get(key)
	edit(&used)
	if used.reservations == 0 {
		used.assumed = nil
	}
	p.uses.Put(key, used, used != use{})
	if after := p.allocationOf(key); after != before {
		p.pools.move(holder{NamespacedName: key}, resultsOf(before), resultsOf(after))
	}
	// A claim that a running pod names and that was not set holds devices that look free.
	p.unseen.Put(key, struct{}{}, used.pods > 0 && p.claims.Get(key) == nil)
}

// setClaim deletes the claim if it is given nil.
func (p *plugin) setClaim(key types.NamespacedName, c *claim) {
	p.change(key, func(*use) { p.claims.Put(key, c, c != nil) })
}

// Reserve allocates the pod's claims on the node, if it can.
func (*plugin) Reserve(c *framework.Cycle, n *framework.NodeInfo) any {
	f := framework.StateOf[filter](c)
	taken := &reservation{shared: map[types.NamespacedName]*resourcev1.AllocationResult{}}
	result, _ := f.allocate(c, n)
	for i, allocation := range result.Allocations() {
		if i < len(f.pending) && !f.pending[i].fromTemplate {
			taken.shared[f.pending[i].key()] = &allocation
		} else {
			taken.own = append(taken.own, allocation.Devices.Results...)
		}
	}
	for _, found := range f.allocated {
		if !found.isReservedFor(c.Pod) {
			taken.shared[found.key()] = found.allocation
		}
	}
	return taken
}

// claimNames is the claims of a bound pod.
type claimNames []string

func (*plugin) ReadPod(pod *corev1.Pod) any {
	var names claimNames
	for _, entry := range pod.Spec.ResourceClaims {
		if name, _ := claimName(pod, entry); name != "" {
			names = append(names, name)
		}
	}
	if status := pod.Status.ExtendedResourceClaimStatus; status != nil {
		names = append(names, status.ResourceClaimName)
	}
	if pod.Spec.NodeName == "" || names == nil {
		return nil
	}
	return names
}

func (p *plugin) IndexPod(pod *framework.PodInfo, _ *framework.NodeInfo, present bool) {
	sign := -1
	if present {
		sign = 1
	}
	for _, name := range framework.PodData[claimNames](pod) {
		p.change(object.Name(pod.Namespace(), name), func(u *use) { u.pods += sign })
	}
	taken := framework.Reserved[*reservation](pod)
	if taken == nil {
		return
	}
	if h := (holder{object.Name(pod.Namespace(), pod.Name.Name), true}); present {
		p.pools.move(h, nil, taken.own)
	} else {
		p.pools.move(h, taken.own, nil)
	}
	for key, allocation := range taken.shared {
		p.change(key, func(u *use) { u.reservations, u.assumed = u.reservations+sign, allocation })
	}
}

// localFilter is the filter where no two nodes share a pool, and no two copies of the pod a claim.
type localFilter struct{ *filter }

// Room counts copies by allocating one after another.
func (f localFilter) Room(c *framework.Cycle, n *framework.NodeInfo) (room int) {
	allocator := f.allocatorFor(c, n)
	switch {
	case f.missingResource(n) >= 0:
		return 0
	case allocator == nil:
		return framework.Unlimited
	}
	node, pools := f.view(n)
	for ; int64(room) < min(n.MaxPods, maxCopies); room++ {
		allocations := allocator.Allocate(node, pools...).Allocations()
		if allocations == nil {
			break
		}
		for i := range pools {
			for _, allocation := range allocations {
				pools[i] = pools[i].Using(allocation.Devices.Results...)
			}
		}
	}
	return room
}

// maxCopies bounds the work on a node that claims room for any number of pods.
const maxCopies = 10_000

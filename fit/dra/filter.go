package dra

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/kubematch/kubematch/device"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/newer"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/label/nodeterm"
	"github.com/kubematch/kubematch/internal/pod/demand"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/internal/pod/unchecked"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
)

var (
	statusCannotAllocate = &framework.Status{Code: reason.NoDeviceMatches, Text: "cannot allocate all claims", Specific: true}
	statusInvalidPools   = &framework.Status{Code: reason.DevicePoolUnusable, Text: "invalid resource pools were encountered", Order: 1}
	statusElsewhere      = &framework.Status{Code: reason.ResourceClaimElsewhere, Text: "resourceclaim not available on the node", Order: 2}
	statusNoResource     = &framework.Status{Code: reason.InsufficientResource, Text: "cannot fit resource", Order: 3}
	statusError          = &framework.Status{Code: reason.AllocationError, Text: "allocating devices failed", Order: 4}
)

// filter is the plugin's filter for one pod.
type filter struct {
	*plugin
	*viewer
	allocated, pending []podClaim
	// served are the pod's extended resources that a class serves, and unserved the others.
	served, unserved []corev1.ResourceName
	// allocators has one for each subset of served that some node leaves to devices.
	allocators map[string]*device.Allocator
	subset     []byte
	// allSlices says that a slice that was not set does not exist.
	allSlices bool
	// failed is the result with an error on the first node by name, and missed says that a refused node may have unknown slices.
	failed   *device.Result
	failedOn string
	missed   bool
}

func (p *plugin) Concerns(pod *corev1.Pod) bool {
	return len(pod.Spec.ResourceClaims) > 0 || len(demand.Pending(pod, p.pools.release).Scalars) > 0
}

func (p *plugin) PreFilter(c *framework.Cycle) framework.Filter {
	if len(c.Pod.Spec.ResourceClaims)+len(c.Demand.Scalars) == 0 {
		return nil
	}
	if !c.Release.AtLeast(34) {
		if len(c.Pod.Spec.ResourceClaims) > 0 {
			c.NotChecked(reason.Reason{Code: reason.NotChecked, Field: "spec.resourceClaims", Subject: "ResourceClaims, which Kubernetes " + c.Release.String() + " drops by default"})
		}
		return nil
	}
	f := framework.NewCycleState[filter](c)
	*f = filter{plugin: p}
	for _, found := range p.claimsOf(c) {
		if found.allocation != nil {
			f.allocated = append(f.allocated, found)
		} else {
			f.pending = append(f.pending, found)
		}
	}
	f.readExtendedResources(c)
	if len(f.allocated)+len(f.pending)+len(f.served) == 0 {
		return nil
	}
	f.viewer, f.allocators = p.newViewer(c), map[string]*device.Allocator{}
	for _, found := range f.allocated {
		f.labelKeys = appendLabelKeys(f.labelKeys, found.allocation.NodeSelector)
	}
	f.allSlices = c.Complete(kinds.ResourceSlice)
	for _, r := range unchecked.Release(c.Release, release.Devices) {
		c.Doubt(r)
	}
	if p.pools.spanning.Len() == 0 && len(f.allocated) == 0 && !slices.ContainsFunc(f.pending, func(c podClaim) bool { return !c.fromTemplate }) {
		return localFilter{f}
	}
	return f
}

func (f *filter) readExtendedResources(c *framework.Cycle) {
	// A pod that has been scheduled holds its devices through a claim.
	if status := c.Pod.Status.ExtendedResourceClaimStatus; status != nil {
		if own := f.claims.Get(object.Name(c.Namespace, status.ResourceClaimName)); own != nil && own.Status.Allocation != nil {
			f.allocated = append(f.allocated, podClaim{claim: own, field: "status.extendedResourceClaimStatus", allocation: own.Status.Allocation})
			return
		}
	}
	for _, s := range c.Demand.Scalars {
		switch {
		case c.Kubelet || !newer.Follows(c.GivenRelease, release.DRAExtendedResource):
		case f.Provides(s.Name):
			f.served = append(f.served, s.Name)
			if resources.IsDeviceClass(s.Name) && !c.Release.Enabled(release.DRAExtendedResource) {
				c.NotChecked(reason.Reason{Code: reason.NotChecked, Field: allContainers, Subject: "whether devices serve " + string(s.Name) + ", which depends on the release"})
			}
		case resources.IsDeviceClass(s.Name) && !c.Complete(kinds.DeviceClass):
			c.Doubt(reason.Reason{Code: reason.NotChecked, Field: allContainers, Subject: "the DeviceClass of " + string(s.Name) + ", which was not given"})
		case resources.IsExtended(s.Name):
			f.unserved = append(f.unserved, s.Name)
		}
	}
}

const allContainers = "spec.containers[*].resources"

// allocatorFor returns nil if the pod has nothing to allocate on the node.
func (f *filter) allocatorFor(c *framework.Cycle, n *framework.NodeInfo) *device.Allocator {
	f.subset = f.subset[:0]
	for _, name := range f.served {
		f.subset = append(f.subset, byte(min(n.Scalar(name).Allocatable, 1)))
	}
	allocator, known := f.allocators[string(f.subset)]
	if !known {
		allocator = f.newAllocator(c, slices.DeleteFunc(slices.Clone(f.served), func(name corev1.ResourceName) bool { return n.Scalar(name).Allocatable > 0 }))
		f.allocators[string(f.subset)] = allocator
	}
	return allocator
}

func (f *filter) newAllocator(c *framework.Cycle, extended []corev1.ResourceName) *device.Allocator {
	var all []*claim
	for _, found := range f.pending {
		all = append(all, found.claim)
	}
	if len(extended) > 0 {
		all = append(all, f.extendedClaim(c.Pod, extended))
	}
	switch {
	case len(all) == 0:
		return nil
	case !f.allSlices && f.store.bySlice.Len() == 0:
		c.NotChecked(reason.Reason{Code: reason.NotChecked, Subject: "the nodes' devices, as no ResourceSlice was given"})
		return nil
	case f.unseen.Len() > 0 && !c.Complete(kinds.ResourceClaim):
		c.NotChecked(reason.Reason{Code: reason.NotChecked, Subject: "the devices of running pods whose ResourceClaims were not given"})
	}
	var claims []device.Claim
	var classes []device.Class
	for _, one := range all {
		claims = append(claims, one.compiled())
		for _, name := range one.classes {
			if found := f.classes.Get(name); found != nil {
				classes = append(classes, found.compiled())
			}
		}
	}
	return device.NewAllocator(c.GivenRelease, classes, claims...)
}

// allocate returns false if the pod has nothing to allocate on the node.
func (f *filter) allocate(c *framework.Cycle, n *framework.NodeInfo) (device.Result, bool) {
	allocator := f.allocatorFor(c, n)
	if allocator == nil {
		return device.Result{}, false
	}
	node, pools := f.view(n)
	return allocator.Allocate(node, pools...), true
}

// FilterNodes gets only the nodes that the scheduler would try, so an error here is the pod's.
func (f *filter) FilterNodes(c *framework.Cycle, nodes postings.Bits) {
	f.failed, f.missed = nil, false
	c.FilterEach(nodes)
	switch {
	case f.failed != nil:
		c.Abort(f.failed.Err())
		c.Reject(statusError, f.translate(c, f.failed.Reasons())...)
	case c.Count == 0 && f.missed:
		c.Doubt(reason.Reason{Code: reason.NotChecked, Subject: "the devices of ResourceSlices that were not given"})
	}
}

func (f *filter) FilterNode(c *framework.Cycle, n *framework.NodeInfo) {
	if i := f.missingResource(n); i >= 0 {
		c.Fail(framework.Failure{Status: statusNoResource, Index: i})
		return
	}
	result, needed := f.allocate(c, n)
	if needed && result.Verdict() != reason.Yes {
		f.refuse(c, n, result)
	}
	for i, found := range f.allocated {
		node := f.describe(n)
		if found.isUnavailable(c.GivenRelease) || !nodeterm.MatchesAny(found.allocation.NodeSelector, node.Name, node.Labels) {
			c.Fail(framework.Failure{Status: statusElsewhere, Index: i})
		}
	}
}

// missingResource returns the first of unserved that the node does not list, or -1. The scheduler
// looks for one only if the pod has another that is served.
func (f *filter) missingResource(n *framework.NodeInfo) int {
	if len(f.served) == 0 {
		return -1
	}
	return slices.IndexFunc(f.unserved, func(name corev1.ResourceName) bool { return !n.Scalar(name).Listed })
}

func (f *filter) refuse(c *framework.Cycle, n *framework.NodeInfo, result device.Result) {
	switch {
	case result.Message() == statusInvalidPools.Text:
		c.Fail(framework.Failure{Status: statusInvalidPools})
	case result.Message() != "":
		c.Fail(framework.Failure{Status: statusCannotAllocate})
		f.missed = f.missed || !f.allSlices && (f.store.partial.Len() > 0 || f.store.reach.Ref(place{value: n.Name}) == nil)
	case result.Verdict() == reason.No || result.Err() != nil:
		c.Fail(framework.Failure{Status: statusError})
		if f.failed == nil || n.Name < f.failedOn {
			first := result
			f.failed, f.failedOn = &first, n.Name
		}
	default:
		for _, r := range f.translate(c, result.Reasons()) {
			c.NotChecked(r)
		}
	}
}

func (f *filter) Reasons(c *framework.Cycle, n *framework.NodeInfo, failure framework.Failure) []reason.Reason {
	switch failure.Status {
	case statusNoResource:
		// NodeResourcesFit has the same reason, unless a profile has it ignore the resource.
		return []reason.Reason{{Code: failure.Code, Field: allContainers, Subject: string(f.unserved[failure.Index]), Want: "some", Found: "0"}}
	case statusElsewhere:
		found := f.allocated[failure.Index]
		return []reason.Reason{{Code: failure.Code, Field: found.field, Subject: describe(kinds.ResourceClaim, found.Name), Found: devicesOf(found.allocation)}}
	default:
		result, _ := f.allocate(c, n)
		return f.translate(c, result.Reasons())
	}
}

func devicesOf(allocation *resourcev1.AllocationResult) string {
	var names []string
	for _, result := range allocation.Devices.Results {
		names = append(names, result.Driver+"/"+result.Pool+"/"+result.Device)
	}
	return strings.Join(names, ", ")
}

// translate points reasons about claims that do not exist at what the user wrote.
func (f *filter) translate(c *framework.Cycle, reasons []reason.Reason) []reason.Reason {
	claim := func(name string) string {
		return object.Key{GroupKind: kinds.ResourceClaim, Namespace: c.Namespace, Name: name}.String()
	}
	for i := range reasons {
		r := &reasons[i]
		if r.Object == claim(extendedClaimName) {
			r.Object, r.Field = "", allContainers
		}
		for _, found := range f.pending {
			if found.fromTemplate && r.Object == claim(found.Name) {
				r.Object, r.Field = found.object(), "spec."+r.Field
			}
		}
	}
	return reasons
}

// Score prefers the nodes where earlier alternatives can be met.
func (p *plugin) ScoreNodes(c *framework.Cycle, scores *framework.Tiers) error {
	f := framework.StateOf[filter](c)
	if f == nil || len(f.pending)+len(f.served) == 0 || !c.Release.AtLeast(35) {
		return nil
	}
	var settled int64
	for _, found := range f.allocated {
		settled += found.score(found.allocation)
	}
	scores.SetEach(c.Feasible, func(slot int) int64 {
		result, _ := f.allocate(c, c.Node(slot))
		return settled + result.Score()
	})
	scores.Normalize(framework.ShareOfHighest)
	return nil
}

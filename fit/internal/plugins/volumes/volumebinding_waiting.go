package volumes

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/internal/scheduler/storage"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/volume"
)

var (
	statusNoVolumeToBind = &framework.Status{
		Code: reason.NoVolumeToBind, Cumulative: true, Order: 1, Text: "node(s) didn't find available persistent volumes to bind",
	}
	statusNoStorage = &framework.Status{
		Code: reason.InsufficientStorage, Cumulative: true, Order: 2, Text: "node(s) did not have enough free storage",
	}
	statusNeedsScheduler = &framework.Status{
		Code: reason.ClaimNeedsScheduler, Cumulative: true, Order: 4, Text: "node(s) wait for a claim that only the scheduler can bind",
	}
)

// waitingClaimsFilter is the filter of a pod with claims that get their volumes once it has a node.
type waitingClaimsFilter struct {
	boundClaims *boundClaimsFilter
	store       *storage.Store
	// pinned are being provisioned for some node already. The others are free to choose, smallest first.
	pinned, free []*storage.PodClaim

	node     corev1.Node // the one that is being tried
	bindings []binding
}

// provisioningFilter is the filter of a pod whose waiting claims are its own, and take nothing that another
// pod could want.
type provisioningFilter struct {
	framework.NodeOnly
	*waitingClaimsFilter
}

// binding is how a claim gets its volume on a node: by one that is there, or else by provisioning.
type binding struct {
	claim    *storage.PodClaim
	volume   *corev1.PersistentVolume
	capacity *storage.Capacity // that it is provisioned from, if the driver publishes any
}

func newWaitingClaimsFilter(c *framework.Cycle, boundClaims *boundClaimsFilter, claims []*storage.PodClaim) framework.Filter {
	f := framework.NewCycleState[waitingClaimsFilter](c)
	f.boundClaims, f.store, f.node.Labels = boundClaims, boundClaims.store, map[string]string{}
	for _, claim := range claims {
		if _, pinned := claim.Object.Annotations[volume.SelectedNode]; pinned {
			f.pinned = append(f.pinned, claim)
		} else {
			f.free = append(f.free, claim)
		}
	}
	slices.SortStableFunc(f.free, func(a, b *storage.PodClaim) int { return cmp.Compare(a.Size, b.Size) })
	if f.pinned == nil && !slices.ContainsFunc(f.free, func(claim *storage.PodClaim) bool { return !claim.Assumed || f.store.HasSupply(claim.Claim) }) {
		return provisioningFilter{waitingClaimsFilter: f}
	}
	return f
}

// bind finds the bindings for a node, as FindPodVolumes does. It stops at the first claim that gets no
// volume, and returns it with its status.
func (f *waitingClaimsFilter) bind(c *framework.Cycle, n *framework.NodeInfo) (*storage.PodClaim, *framework.Status) {
	f.node.Name, f.bindings = n.Name, f.bindings[:0]
	clear(f.node.Labels)
	n.Labels.CopyTo(f.node.Labels)
	for _, claim := range f.pinned {
		if claim.Object.Annotations[volume.SelectedNode] != n.Name {
			return claim, statusNoVolumeToBind
		}
		f.bindings = append(f.bindings, binding{claim: claim})
	}
	for _, claim := range f.free {
		pv := f.store.Match(claim.Claim, &f.node, func(pv *corev1.PersistentVolume) bool {
			return slices.ContainsFunc(f.bindings, func(b binding) bool { return b.volume == pv })
		})
		// Without the scheduler, the PV controller binds only a volume that is reserved.
		if c.Kubelet && (pv == nil || pv.Spec.ClaimRef == nil) {
			return claim, statusNeedsScheduler
		}
		f.bindings = append(f.bindings, binding{claim: claim, volume: pv})
	}
	for i := range f.bindings {
		if b := &f.bindings[i]; b.volume == nil {
			if status := f.provision(c, n, b); status != nil {
				return b.claim, status
			}
		}
	}
	return nil, nil
}

// provision returns why no volume can be made for a claim, or nil.
func (f *waitingClaimsFilter) provision(c *framework.Cycle, n *framework.NodeInfo, b *binding) *framework.Status {
	class := f.store.Class(b.claim.Class)
	if !volume.Provisions(class.Object) || !class.Nodes.Has(n.Labels) {
		return statusNoVolumeToBind
	}
	driver, known := f.store.Driver(class.Object.Provisioner)
	if !known && !f.store.Complete(storage.Drivers) && b.claim.Disk.Driver == class.Object.Provisioner {
		c.NotChecked(f.store.NotChecked("the storage capacity of a CSIDriver that was not given"))
	}
	if _, sized := b.claim.Object.Spec.Resources.Requests[corev1.ResourceStorage]; !sized || !driver.TracksCapacity {
		return nil
	}
	b.capacity = f.store.Roomiest(b.claim.Class, f.node.Labels)
	if b.capacity != nil && b.capacity.Largest >= b.claim.Size {
		return nil
	}
	if !f.store.Complete(storage.Capacities) {
		c.Doubt(f.store.NotChecked("storage capacities that were not given"))
	}
	return statusNoStorage
}

func (f *waitingClaimsFilter) FilterNode(c *framework.Cycle, n *framework.NodeInfo) {
	f.boundClaims.FilterNode(c, n)
	claim, status := f.bind(c, n)
	if status == nil {
		return
	}
	c.Fail(framework.Failure{Status: status})
	if !f.store.Complete(storage.Volumes) && !c.Kubelet && !slices.Contains(f.pinned, claim) {
		c.Doubt(f.store.NotChecked("volumes that were not given, and that a waiting claim could take"))
	}
}

// FilterNodes tries one node for all that agree in the labels that matter.
func (f *waitingClaimsFilter) FilterNodes(c *framework.Cycle, nodes postings.Bits) {
	var keys []string
	byName := f.pinned != nil
	for _, claim := range f.free {
		keys = f.store.AppendKeys(keys, claim.Claim)
	}
	for _, claim := range f.boundClaims.bound {
		if claim.Volume != nil {
			keys, byName = claim.Volume.Nodes.AppendKeys(keys), byName || claim.Volume.Migration != nil
		}
	}
	if byName || slices.Contains(keys, corev1.LabelHostname) {
		c.FilterEach(nodes)
		return
	}
	slices.Sort(keys)
	c.FilterAlike(nodes, slices.Compact(keys))
}

func (f *waitingClaimsFilter) Reasons(c *framework.Cycle, n *framework.NodeInfo, failure framework.Failure) []reason.Reason {
	if failure.Status == volumeAffinity(c) || failure.Status == statusVolumeMissing {
		return f.boundClaims.Reasons(c, n, failure)
	}
	claim, status := f.bind(c, n)
	if status == statusNeedsScheduler {
		r := claim.Because(reason.ClaimNeedsScheduler, claim.Class, "")
		r.Field = "spec.nodeName"
		return []reason.Reason{r}
	}
	class := f.store.Class(claim.Class).Object
	var reasons []reason.Reason
	if status == statusNoStorage {
		var largest int64
		if capacity := f.store.Roomiest(claim.Class, f.node.Labels); capacity != nil {
			largest = max(capacity.Largest, 0)
		}
		text := func(bytes int64) string { return amount.Quantity(corev1.ResourceStorage, bytes).String() }
		reasons = []reason.Reason{claim.Because(reason.InsufficientStorage, text(claim.Size), text(largest))}
	} else {
		reasons = volume.ExplainProvision(claim.Object, volume.Provisioner{Class: class}, &f.node)
	}
	reasons[0].Field, reasons[0].Source = storage.Field(claim.Index), "StorageClass/"+class.Name
	return reasons
}

// Reserve binds the claims, if the node can have them all.
func (*volumeBinding) Reserve(c *framework.Cycle, n *framework.NodeInfo) any {
	f := framework.StateOf[waitingClaimsFilter](c)
	if f == nil {
		return nil
	}
	if _, status := f.bind(c, n); status != nil {
		return nil
	}
	var bound []*storage.Claim
	for i, b := range f.bindings {
		if b.capacity != nil {
			b.capacity = f.store.Roomiest(b.claim.Class, f.node.Labels) // an earlier claim may have taken from it
		}
		switch {
		case slices.ContainsFunc(f.bindings[:i], func(earlier binding) bool { return earlier.claim.Name == b.claim.Name }):
		case b.volume != nil:
			bound = append(bound, f.store.Bind(b.claim.Claim, b.volume, nil))
		default:
			bound = append(bound, f.store.Provision(b.claim.Claim, &f.node, b.capacity))
		}
	}
	return bound
}

package device

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
)

// Allocations returns what the scheduler would write to status.allocation of each claim, in order,
// or nil if the search found no devices. Share IDs are derived from the claim's name, not random.
func (r Result) Allocations() []resourcev1.AllocationResult {
	if r.outcome == nil || r.outcome.verdict != reason.Yes {
		return nil
	}
	a := r.allocator
	slots := a.appendSlots(nil, r.views)
	allocations := make([]resourcev1.AllocationResult, len(a.claims))
	for i := range allocations {
		var devices []*device
		var allocation resourcev1.AllocationResult
		for _, p := range r.outcome.picks {
			if p.option.claim == &a.claims[i] {
				devices = append(devices, slots[p.device].device)
				allocation.Devices.Results = append(allocation.Devices.Results, a.resultOf(p.option, &slots[p.device]))
			}
		}
		chosen := slices.DeleteFunc(r.chosen(), func(o *option) bool { return o.claim != &a.claims[i] })
		allocation.Devices.Config = configOf(&a.claims[i], chosen)
		allocation.NodeSelector = nodesOf(devices, r.node)
		allocation.DeepCopyInto(&allocations[i])
	}
	return allocations
}

func (a *Allocator) resultOf(o *option, d *slot) resourcev1.DeviceRequestAllocationResult {
	result := resourcev1.DeviceRequestAllocationResult{
		Request: o.name, Driver: d.slice.Driver, Pool: d.slice.Pool.Name, Device: d.Name, Tolerations: o.tolerations,
	}
	if o.admin {
		result.AdminAccess = &o.admin
	}
	if a.release.Enabled(release.DRADeviceBindingConditions) {
		result.BindingConditions, result.BindingFailureConditions = d.BindingConditions, d.BindingFailureConditions
	}
	if d.multiple {
		id := digestOf(fmt.Appendf(nil, "%v %s %v", o.claim, o.name, d.device))
		shareID := types.UID(fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]))
		result.ShareID = &shareID
		if len(d.Capacity) > 0 {
			// The search has made this call without an error.
			result.ConsumedCapacity, _, _ = shareOf(o.capacity, d.Device, a.release.Enabled(release.DRAFractionalCapacityRange))
		}
	}
	return result
}

// configOf returns the configurations of the classes and the claim that apply to the chosen options.
func configOf(claim *Claim, chosen []*option) (configs []resourcev1.DeviceAllocationConfiguration) {
	add := func(source resourcev1.AllocationConfigSource, requests []string, config resourcev1.DeviceConfiguration) {
		applies := func(o *option) bool { return covers(requests, o.name) }
		if len(requests) > 0 && !slices.ContainsFunc(chosen, applies) {
			return
		}
		if !slices.ContainsFunc(chosen, func(o *option) bool { return !applies(o) }) {
			requests = nil
		}
		configs = append(configs, resourcev1.DeviceAllocationConfiguration{Source: source, Requests: requests, DeviceConfiguration: config})
	}
	users := map[string][]string{}
	for _, o := range chosen {
		users[o.className] = append(users[o.className], o.name)
	}
	for _, o := range chosen {
		if users[o.className][0] == o.name {
			for _, config := range o.class.config {
				add(resourcev1.AllocationConfigSourceClass, users[o.className], config.DeviceConfiguration)
			}
		}
	}
	for _, config := range claim.config {
		add(resourcev1.AllocationConfigSourceClaim, config.Requests, config.DeviceConfiguration)
	}
	return configs
}

// nodesOf selects the nodes that can use all the devices. It is nil if every node can.
func nodesOf(devices []*device, node string) *corev1.NodeSelector {
	var all corev1.NodeSelectorTerm
	for _, d := range devices {
		name, selector := d.slice.NodeName, d.slice.NodeSelector
		if isTrue(d.slice.PerDeviceNodeSelection) {
			name, selector = d.NodeName, d.NodeSelector
		}
		if name != nil || isTrue(d.BindsToNode) {
			all = corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{
				{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}},
			}}
			break
		}
		if selector != nil && len(selector.NodeSelectorTerms) > 0 {
			// The API server allows only one term here.
			all.MatchFields = appendNew(all.MatchFields, selector.NodeSelectorTerms[0].MatchFields)
			all.MatchExpressions = appendNew(all.MatchExpressions, selector.NodeSelectorTerms[0].MatchExpressions)
		}
	}
	if len(all.MatchFields)+len(all.MatchExpressions) == 0 {
		return nil
	}
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{all}}
}

func appendNew(known, more []corev1.NodeSelectorRequirement) []corev1.NodeSelectorRequirement {
	for _, r := range more {
		if !slices.ContainsFunc(known, func(k corev1.NodeSelectorRequirement) bool {
			return k.Key == r.Key && k.Operator == r.Operator && sets.New(k.Values...).Equal(sets.New(r.Values...))
		}) {
			known = append(known, r)
		}
	}
	return known
}

package dra

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/api/newer"
	"github.com/kubematch/kubematch/internal/pod/podspec"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/release"
)

// classServing returns the class whose devices count as an extended resource, or nil. Of several,
// the newest wins.
func (p *plugin) classServing(name corev1.ResourceName) (newest *class) {
	if !newer.Follows(p.pools.release, release.DRAExtendedResource) {
		return nil
	}
	if className, implicit := strings.CutPrefix(string(name), resourcev1.ResourceDeviceClassPrefix); implicit {
		return p.classes.Get(className)
	}
	for _, c := range p.classes.All() {
		if c.resource == name && (newest == nil || cmp.Or(c.created.Compare(newest.created), cmp.Compare(newest.name, c.name)) > 0) {
			newest = c
		}
	}
	return newest
}

// Provides tells NodeResourcesFit to leave a resource to this plugin, on nodes that have none of it.
func (p *plugin) Provides(name corev1.ResourceName) bool { return p.classServing(name) != nil }

// Provided counts a node's devices for the scores of resources.
func (p *plugin) Provided(c *framework.Cycle, name corev1.ResourceName, n *framework.NodeInfo) (allocatable, used int64) {
	v := framework.StateOf[viewer](c)
	if v == nil {
		v = p.newViewer(c)
	}
	node, pools := v.view(n)
	devices, inUse := p.classServing(name).compiled().Count(node, pools...)
	return int64(devices), int64(inUse)
}

// extendedClaimName is no valid name, so no real claim has it.
const extendedClaimName = "<extended-resources>"

// extendedClaim returns the claim that the scheduler makes for the extended resources of a pod.
func (p *plugin) extendedClaim(pod *corev1.Pod, names []corev1.ResourceName) *claim {
	// The requests are tried in the order of the scheduler's names for them.
	requests := map[string]resourcev1.DeviceRequest{}
	pod = resources.Defaulted(pod, p.pools.release)
	containers := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	for _, name := range names {
		for i, count := range deviceCounts(containers, len(pod.Spec.InitContainers), name) {
			if count > 0 {
				position := slices.Index(slices.Sorted(maps.Keys(containers[i].Resources.Requests)), name)
				requests[fmt.Sprintf("container-%d-request-%d", i, position)] = resourcev1.DeviceRequest{
					Name:    fmt.Sprintf("%s of container %s", name, containers[i].Name),
					Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: p.classServing(name).name, Count: count},
				}
			}
		}
	}
	made := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: extendedClaimName}}
	for _, key := range slices.Sorted(maps.Keys(requests)) {
		made.Spec.Devices.Requests = append(made.Spec.Devices.Requests, requests[key])
	}
	return newClaim(made)
}

// deviceCounts returns how many devices of its own each container needs. An init container that ends
// borrows those of the containers that start after it, and all such share what one of them adds.
func deviceCounts(containers []corev1.Container, inits int, name corev1.ResourceName) []int64 {
	counts := make([]int64, len(containers))
	var later, extra int64
	neediest := 0
	for i := range slices.Backward(containers) {
		count := amount.Of(name, containers[i].Resources.Requests[name])
		if i >= inits || podspec.IsSidecar(&containers[i]) {
			counts[i], later = count, amount.Add(later, count)
		} else if count-later >= max(extra, 1) {
			neediest, extra = i, count-later
		}
	}
	counts[neediest] += extra
	return counts
}

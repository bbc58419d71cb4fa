// Package plugins has a file for each of kube-scheduler's plugins, under its name there. The file holds
// the plugin's index, filter, score, messages, reasons and fixes. The four plugins for volumes
// share a store, and lie in the package volumes.
package plugins

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/fit/internal/plugins/volumes"
	"github.com/kubematch/kubematch/internal/api/newer"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/release"
)

// Registry returns the plugins of a release in the scheduler's order, with their default weights.
func Registry(r release.Release) []framework.Registration {
	registry := []framework.Registration{
		{Name: "SchedulingGates", New: newPlugin[schedulingGates], PreEnqueue: true, InProvision: true},
		{Name: "PrioritySort", New: newPlugin[idle], NoFilter: true},
		// The scheduler never sees a pod that names its node, so this runs for the kubelet alone.
		{Name: "NodeName", New: newPlugin[nodeName], Kubelet: true, InProvision: true},
		{Name: "NodeUnschedulable", New: newPlugin[nodeUnschedulable], InProvision: true},
		{Name: "TaintToleration", New: newPlugin[taintToleration], Weight: 3, Kubelet: true, InProvision: true},
		{Name: "NodeAffinity", New: newPlugin[nodeAffinity], Weight: 2, Kubelet: true, InProvision: true},
		{Name: "NodePorts", New: newNodePorts, Kubelet: true, NeedsPreFilter: true, InProvision: true},
		{Name: "NodeResourcesFit", New: newPlugin[nodeResourcesFit], Weight: 1, Kubelet: true, NeedsPreFilter: true, InProvision: true},
		{Name: "VolumeRestrictions", New: volumes.NewVolumeRestrictions, NeedsPreFilter: true, InProvision: true},
		{Name: "NodeVolumeLimits", New: volumes.NewNodeVolumeLimits, InProvision: true},
		{Name: "VolumeBinding", New: volumes.NewVolumeBinding, Weight: 1, Kubelet: true, NeedsPreFilter: true, InProvision: true},
		{Name: "VolumeZone", New: volumes.NewVolumeZone, InProvision: true},
		{Name: "PodTopologySpread", New: newPlugin[podTopologySpread], Weight: 2, NeedsPreFilter: true, InProvision: true},
		{Name: "InterPodAffinity", New: newPlugin[interPodAffinity], Weight: 2, NeedsPreFilter: true, InProvision: true},
		{Name: "DynamicResources", New: newPlugin[dynamicResources], Weight: 2, Kubelet: true, InProvision: true},
		{Name: DefaultPreemptionName, New: newPlugin[DefaultPreemption], NoFilter: true},
		{Name: "NodeResourcesBalancedAllocation", New: newPlugin[balancedAllocation], Weight: 1, NoFilter: true},
		{Name: "ImageLocality", New: newPlugin[imageLocality], Weight: 1, NoFilter: true},
		{Name: "DefaultBinder", New: newPlugin[idle], NoFilter: true},
	}
	if newer.Follows(r, release.NodeDeclaredFeatures) {
		registry = append(registry, framework.Registration{
			Name: "NodeDeclaredFeatures", New: newPlugin[nodeDeclaredFeatures], Kubelet: true, NeedsPreFilter: r.Enabled(release.NodeDeclaredFeatures),
		})
	}
	return registry
}

// newPlugin makes a plugin whose zero value is ready to use.
func newPlugin[T any, P interface {
	*T
	framework.Plugin
}](*framework.Config) framework.Plugin {
	return P(new(T))
}

// idle is a plugin that a profile may name, and that bears on no node. Others embed it for the methods
// that they have no use for.
type idle struct{}

func (*idle) AppendKey(key []byte, _ *corev1.Pod) []byte  { return key }
func (*idle) PreFilter(*framework.Cycle) framework.Filter { return nil }

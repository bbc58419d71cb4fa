// Package dra adds dynamic resource allocation to a [fit.Cluster], as kube-scheduler's plugin
// DynamicResources. Without it, a pod that needs devices gets the verdict Unknown. It is a package
// apart because it links CEL.
//
// With the extension, a cluster reads DeviceClass, ResourceSlice, ResourceClaim,
// ResourceClaimTemplate and DeviceTaintRule, and every question obeys them. Package device has the
// rules of allocation. This package adds those of the scheduler:
//
//   - A claim that is allocated already limits the pod to the nodes that can use its devices.
//   - A claim that is not generated yet is read from its template.
//   - A DeviceClass serves an extended resource on the nodes that have none of it allocatable.
//   - A node scores higher where earlier alternatives can be met.
//   - An error on any node that is tried, such as a selector's, fails the pod on all: see [fit.Result.Err].
//   - [fit.Cluster.Replicas] and [fit.Cluster.Bind] use devices up. Preemption frees none.
//
// What depends on a claim, template, class or slice that was not set is Unknown, unless
// [fit.Config] lists its kind as complete.
package dra

import (
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
)

// Extension returns the rule, for the Extensions of a [fit.Config].
func Extension() fit.Extension {
	return framework.Wrap[fit.Extension](framework.Registration{
		Name: "DynamicResources", Weight: 2, Kubelet: true,
		New: func(config *framework.Config) framework.Plugin {
			return &plugin{pools: pools{release: config.GivenRelease}}
		},
	})
}

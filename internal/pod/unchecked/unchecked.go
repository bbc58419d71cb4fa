// Package unchecked finds the parts of a pod that bear on its placement and that no package judges.
package unchecked

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/reason"
)

// Parts is a set of such parts.
type Parts uint8

const (
	volumes Parts = 1 << iota
	claims
	gates
	scheduler
)

// In returns the parts that the spec has.
func In(spec *corev1.PodSpec) Parts {
	var parts Parts
	for i := range spec.Volumes {
		if !isLocal(&spec.Volumes[i].VolumeSource) {
			parts |= volumes
		}
	}
	if len(spec.ResourceClaims) > 0 {
		parts |= claims
	}
	if len(spec.SchedulingGates) > 0 {
		parts |= gates
	}
	if spec.SchedulerName != "" && spec.SchedulerName != corev1.DefaultSchedulerName {
		parts |= scheduler
	}
	return parts
}

// isLocal reports whether any node can provide the volume, so that no filter looks at it.
func isLocal(v *corev1.VolumeSource) bool {
	return v.Projected != nil || v.ConfigMap != nil || v.Secret != nil || v.EmptyDir != nil ||
		v.DownwardAPI != nil || v.HostPath != nil || v.Image != nil || *v == corev1.VolumeSource{}
}

// Reasons returns a NotChecked reason for each part.
func (p Parts) Reasons() []reason.Reason {
	var reasons []reason.Reason
	add := func(part Parts, field, subject string) {
		if p&part != 0 {
			reasons = append(reasons, reason.Reason{Code: reason.NotChecked, Field: field, Subject: subject})
		}
	}
	add(volumes, "spec.volumes", "the zones, binding and attach limits of volumes")
	add(claims, "spec.resourceClaims", "the devices of resource claims")
	add(gates, "spec.schedulingGates", "scheduling gates, which hold the pod until they are removed")
	add(scheduler, "spec.schedulerName", "the rules of a scheduler other than the default one")
	return reasons
}

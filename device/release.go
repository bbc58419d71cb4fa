package device

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/kubematch/kubematch/internal/api/newer"
	"github.com/kubematch/kubematch/release"
)

// hasLaterFields reports whether the slice has a field that 1.34 drops by default.
func (s *slice) hasLaterFields() bool {
	return len(s.SharedCounters) > 0 || s.PerDeviceNodeSelection != nil || slices.ContainsFunc(s.Devices, func(d resourcev1.Device) bool {
		return len(d.Taints)+len(d.ConsumesCounters)+len(d.BindingConditions) > 0 || d.AllowMultipleAllocations != nil || d.BindsToNode != nil
	})
}

// needsLaterRules reports whether a view was made by the rules of 1.34 for want of a release, though the
// node shows a later one. Without later fields, they differ only for a pool that is incomplete or invalid.
func (v *view) needsLaterRules(node *corev1.Node) bool {
	return v != nil && (v.incomplete != "" || v.invalid != "") && v.pool.release == release.Release{} && newer.KubeletMinor(node) > 34
}

func (p *Pool) underNewest() *Pool {
	later := *p
	later.release, later.uniform = release.Newest(), nil
	return &later
}

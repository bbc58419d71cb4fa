// Package pooledit edits a NodePool for a fix, and words the edit.
package pooledit

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/amount"
)

// RaiseLimit sets a limit to at least the amount needed, and returns that as an instruction. It gives
// whole cpus and gibibytes, as a person would write them.
func RaiseLimit(limits corev1.ResourceList, name corev1.ResourceName, needed int64) string {
	step := int64(1)
	if name == corev1.ResourceCPU {
		step = 1000
	} else if amount.InBytes(name) {
		step = 1 << 30
	}
	was, now := limits[name], amount.Quantity(name, amount.Add(needed, step-1)/step*step)
	limits[name] = *now
	return fmt.Sprintf("raise the %s limit from %s to %s", name, &was, now)
}

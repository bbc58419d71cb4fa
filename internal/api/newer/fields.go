package newer

import (
	"reflect"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/release"
)

// Follows reports whether the fields that need a gate count. If no release is given they do, as a server
// that stores one has the gate on.
func Follows(r release.Release, gate release.Gate) bool {
	return r == release.Release{} || r.Enabled(gate)
}

// PreventsSchedulingIfMissing reads whether a CSIDriver keeps the pods that use it off the nodes that
// lack it, from Kubernetes 1.36.
func PreventsSchedulingIfMissing(driver any) (bool, error) {
	return Field[bool](driver, "spec", "preventPodSchedulingIfMissing")
}

// RestartAllContainers is an action of a container's restart rule, from Kubernetes 1.35.
const RestartAllContainers = "RestartAllContainers"

// DeclaredFeatures is what a node's kubelet says that it can do, from Kubernetes 1.35.
type DeclaredFeatures []string

var _, hasDeclaredFeatures = reflect.TypeFor[corev1.NodeStatus]().FieldByName("DeclaredFeatures")

// DeclaredFeaturesOf returns a node's status.declaredFeatures.
func DeclaredFeaturesOf(node any) (DeclaredFeatures, error) {
	if _, typed := node.(*corev1.Node); typed && !hasDeclaredFeatures {
		return nil, nil
	}
	return Field[DeclaredFeatures](node, "status", "declaredFeatures")
}

// KubeletMinor returns the minor version of a node's kubelet, or 0. The control plane is at least as new.
func KubeletMinor(node *corev1.Node) int {
	rest, isOne := strings.CutPrefix(strings.TrimPrefix(node.Status.NodeInfo.KubeletVersion, "v"), "1.")
	if !isOne {
		return 0
	}
	text, _, _ := strings.Cut(rest, ".")
	minor, _ := strconv.Atoi(text)
	return minor
}

// CounterValue reads how much a device consumes of a shared counter. From Kubernetes 1.38 the value is a
// pointer, and absent if valueFrom is set. Older types drop valueFrom, and leave a value that was never
// parsed. In both cases the amount is not known.
func CounterValue[Q resource.Quantity | *resource.Quantity](field Q) (value resource.Quantity, known bool) {
	switch field := any(field).(type) {
	case resource.Quantity:
		value = field
	case *resource.Quantity:
		if field != nil {
			value = *field
		}
	}
	return value, value != resource.Quantity{}
}

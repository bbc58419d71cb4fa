package newer

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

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

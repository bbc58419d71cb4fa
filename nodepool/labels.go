package nodepool

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const (
	group      = "karpenter.sh"
	apiVersion = group + "/v1"
	kind       = "NodePool"
)

// PoolLabel holds, on each node, the name of the pool that launched it.
const PoolLabel = group + "/nodepool"

// Karpenter sets these to "true" on a node once it has joined the cluster.
const (
	registeredLabel  = group + "/registered"
	initializedLabel = group + "/initialized"
)

// stableKeys maps each deprecated label to the one that replaced it. Nodes carry both.
var stableKeys = map[string]string{
	"beta.kubernetes.io/arch":           corev1.LabelArchStable,
	"beta.kubernetes.io/os":             corev1.LabelOSStable,
	corev1.LabelInstanceType:            corev1.LabelInstanceTypeStable,
	corev1.LabelFailureDomainBetaZone:   corev1.LabelTopologyZone,
	corev1.LabelFailureDomainBetaRegion: corev1.LabelTopologyRegion,
}

func stableKey(key string) string {
	if stable, deprecated := stableKeys[key]; deprecated {
		return stable
	}
	return key
}

func (ref *NodeClassRef) labelKey() string {
	return ref.Group + "/" + strings.ToLower(ref.Kind)
}

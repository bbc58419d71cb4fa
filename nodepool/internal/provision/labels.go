package provision

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/index/machines"
)

// Karpenter's API group, and the labels that it gives a node: the name of its pool, and "true" once
// it has joined the cluster and once it is in service.
const (
	Group            = "karpenter.sh"
	PoolLabel        = Group + "/nodepool"
	RegisteredLabel  = Group + "/registered"
	InitializedLabel = Group + "/initialized"
)

// CommonLabels are on the nodes of every cloud. Where a catalog lacks one, it is unknown, not absent.
var CommonLabels = []string{corev1.LabelArchStable, corev1.LabelOSStable, corev1.LabelTopologyRegion}

// stableKeys maps each deprecated label to the one that replaced it. Nodes carry both.
var stableKeys = map[string]string{
	"beta.kubernetes.io/arch":           corev1.LabelArchStable,
	"beta.kubernetes.io/os":             corev1.LabelOSStable,
	corev1.LabelInstanceType:            corev1.LabelInstanceTypeStable,
	corev1.LabelFailureDomainBetaZone:   corev1.LabelTopologyZone,
	corev1.LabelFailureDomainBetaRegion: corev1.LabelTopologyRegion,
}

// StableKey returns the label that replaced a deprecated one, and any other as it is.
func StableKey(key string) string {
	if stable, deprecated := stableKeys[key]; deprecated {
		return stable
	}
	return key
}

// StableLabel looks up a stable key, or else the deprecated one that it replaced.
func StableLabel(labels map[string]string, key string) (value string, present bool) {
	value, present = labels[key]
	for deprecated, stable := range stableKeys {
		if !present && stable == key {
			value, present = labels[deprecated]
		}
	}
	return value, present
}

// LeftToMachine reports whether a pool without a catalog may get the label from its cloud provider.
func (p *Pool) LeftToMachine(key string) bool {
	if !p.NoCatalog {
		return false
	}
	domain, _, _ := strings.Cut(key, "/")
	return p.Index.Decides(key) || machines.ProviderOf(key) != machines.NoProvider || strings.HasPrefix(domain, "topology.") ||
		key == corev1.LabelWindowsBuild || p.NodeClass != nil && domain == p.NodeClass.Group
}

package instancetype

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/amount"
)

// FromNodes returns a catalog of the types that a cluster runs, on any cloud, and the sorted names
// of the nodes that it could not use: those without an instance-type label or without resources.
//
// A type has what all its nodes have: the least of each resource, and those labels of the machine
// on which they agree. Labels of a node's pool or owner are left out. It is offered in each zone and
// capacity type where a node runs, at an unknown price: see [Catalog.WithOfferings]. A node that no
// label marks as spot is on-demand.
func FromNodes(nodes []*corev1.Node) (catalog *Catalog, unused []string, err error) {
	byName := map[string]*Type{}
	for _, node := range nodes {
		if node == nil {
			continue
		}
		seen := typeOfNode(node)
		switch t := byName[seen.Name]; {
		case seen.Name == "" || len(seen.Allocatable) == 0:
			unused = append(unused, node.Name)
		case t == nil:
			byName[seen.Name] = &seen
		default:
			t.keepCommon(seen)
		}
	}
	var types []Type
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		slices.SortFunc(byName[name].Offerings, func(a, b Offering) int {
			return cmp.Or(cmp.Compare(a.Zone, b.Zone), cmp.Compare(a.CapacityType, b.CapacityType))
		})
		types = append(types, *byName[name])
	}
	slices.Sort(unused)
	catalog, err = NewCatalog(types)
	return catalog, unused, err
}

func typeOfNode(node *corev1.Node) Type {
	labels := node.Labels
	t := Type{
		Name:        cmp.Or(labels[corev1.LabelInstanceTypeStable], labels[corev1.LabelInstanceType]),
		Labels:      map[string]string{},
		Capacity:    presentAmounts(node.Status.Capacity, node.Status.Allocatable),
		Allocatable: presentAmounts(node.Status.Allocatable, node.Status.Capacity),
		Offerings: []Offering{{
			Zone:         cmp.Or(labels[ZoneLabel], labels[corev1.LabelFailureDomainBetaZone]),
			CapacityType: capacityTypeOfNode(labels),
			PriceUnknown: true,
			Available:    true,
		}},
	}
	for key, value := range labels {
		if describesMachine(key) {
			t.Labels[key] = value
		}
	}
	t.Labels[corev1.LabelInstanceTypeStable] = t.Name
	return t
}

func presentAmounts(list, fallback corev1.ResourceList) corev1.ResourceList {
	if len(list) == 0 {
		list = fallback
	}
	present := corev1.ResourceList{}
	for name, q := range list {
		if units := amount.Of(name, q); units > 0 {
			present[name] = *amount.Quantity(name, units)
		}
	}
	return present
}

func describesMachine(key string) bool {
	switch key {
	case corev1.LabelArchStable, corev1.LabelOSStable, corev1.LabelWindowsBuild, corev1.LabelTopologyRegion,
		"cloud.google.com/machine-family", "cloud.google.com/gke-accelerator", "kubernetes.azure.com/accelerator":
		return true
	}
	// Providers name their types' traits like karpenter.k8s.aws/instance-cpu or karpenter.azure.com/sku-cpu.
	domain, name, _ := strings.Cut(key, "/")
	return (strings.HasPrefix(domain, "karpenter.") || domain == "eks.amazonaws.com") &&
		(strings.HasPrefix(name, "instance-") || strings.HasPrefix(name, "sku-"))
}

func capacityTypeOfNode(labels map[string]string) string {
	switch {
	case labels[CapacityTypeLabel] != "":
		return labels[CapacityTypeLabel]
	case labels["eks.amazonaws.com/capacityType"] == "SPOT",
		labels["cloud.google.com/gke-spot"] == "true",
		labels["cloud.google.com/gke-preemptible"] == "true",
		labels["kubernetes.azure.com/scalesetpriority"] == "spot",
		labels["kubernetes.azure.com/priority"] == "spot":
		return Spot
	}
	return OnDemand
}

func (t *Type) keepCommon(other Type) {
	maps.DeleteFunc(t.Labels, func(key, value string) bool {
		theirs, ok := other.Labels[key]
		return !ok || theirs != value
	})
	keepLeast(t.Capacity, other.Capacity)
	keepLeast(t.Allocatable, other.Allocatable)
	if !slices.Contains(t.Offerings, other.Offerings[0]) {
		t.Offerings = append(t.Offerings, other.Offerings[0])
	}
}

func keepLeast(list, other corev1.ResourceList) {
	for name, q := range list {
		if theirs, ok := other[name]; !ok {
			delete(list, name)
		} else if theirs.Cmp(q) < 0 {
			list[name] = theirs
		}
	}
}

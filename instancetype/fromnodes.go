package instancetype

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/instancetype/internal/resources"
	"github.com/kubematch/kubematch/internal/index/machines"
)

// FromNodes returns a catalog of the types that a cluster runs, on any cloud, and the sorted names
// of the nodes that it could not use: those without an instance-type label or without resources.
//
// A type has the least of each resource that its nodes report, and those labels of the machine on
// which no two of them differ. What one node lacks says nothing of the type, and nor does a zero on
// a node that is still starting. Labels of a node's pool or owner are left out. A type is offered in
// each zone and capacity type where a node runs, at an unknown price: see [Catalog.WithOfferings].
// A node that no label marks as spot is on-demand.
func FromNodes(nodes []*corev1.Node) (catalog *Catalog, unused []string, err error) {
	byName, zoneIDs := map[string]*sighting{}, machines.ZoneIDs(nodes)
	for _, node := range nodes {
		if node == nil {
			continue
		}
		name := cmp.Or(node.Labels[corev1.LabelInstanceTypeStable], node.Labels[corev1.LabelInstanceType])
		if name == "" || !hasResources(node) {
			unused = append(unused, node.Name)
			continue
		}
		if byName[name] == nil {
			byName[name] = &sighting{map[string]string{}, map[string]bool{}, resources.Amounts{}, resources.Amounts{}, map[Offering]bool{}}
		}
		byName[name].add(node, zoneIDs)
	}
	var types []Type
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		types = append(types, byName[name].named(name))
	}
	slices.Sort(unused)
	catalog, err = NewCatalog(types)
	return catalog, unused, err
}

// sighting is what the nodes of one type have shown so far.
type sighting struct {
	labels                map[string]string
	disputed              map[string]bool
	capacity, allocatable resources.Amounts
	offerings             map[Offering]bool
}

func (s *sighting) add(node *corev1.Node, zoneIDs map[string]string) {
	for key, value := range node.Labels {
		if describesMachine(key) {
			earlier, seen := s.labels[key]
			s.labels[key], s.disputed[key] = value, s.disputed[key] || seen && earlier != value
		}
	}
	keepLeast(s.capacity, orElse(node.Status.Capacity, node.Status.Allocatable), starting(node))
	keepLeast(s.allocatable, orElse(node.Status.Allocatable, node.Status.Capacity), starting(node))
	zone := cmp.Or(node.Labels[ZoneLabel], node.Labels[corev1.LabelFailureDomainBetaZone])
	s.offerings[Offering{Zone: zone, ZoneID: zoneIDs[zone], CapacityType: capacityTypeOfNode(node.Labels), PriceUnknown: true, Available: true}] = true
}

func (s *sighting) named(name string) Type {
	maps.DeleteFunc(s.labels, func(key, _ string) bool { return s.disputed[key] })
	s.labels[corev1.LabelInstanceTypeStable] = name
	for _, amounts := range []resources.Amounts{s.capacity, s.allocatable} {
		maps.DeleteFunc(amounts, func(_ corev1.ResourceName, units int64) bool { return units == 0 })
	}
	offerings := slices.SortedFunc(maps.Keys(s.offerings), func(a, b Offering) int {
		return cmp.Or(cmp.Compare(a.Zone, b.Zone), cmp.Compare(a.CapacityType, b.CapacityType))
	})
	return Type{Name: name, Labels: s.labels, Capacity: s.capacity.List(), Allocatable: s.allocatable.List(), Offerings: offerings}
}

func keepLeast(least resources.Amounts, list corev1.ResourceList, skipZeros bool) {
	for name, units := range resources.Of(list) {
		earlier, seen := least[name]
		if (units > 0 || !skipZeros) && (!seen || units < earlier) {
			least[name] = units
		}
	}
}

func hasResources(node *corev1.Node) bool {
	for _, q := range orElse(node.Status.Allocatable, node.Status.Capacity) {
		if q.Sign() > 0 {
			return true
		}
	}
	return false
}

// starting reports whether a node's device plugins may be yet to report.
func starting(node *corev1.Node) bool {
	_, managed := node.Labels["karpenter.sh/nodepool"]
	return managed && node.Labels["karpenter.sh/initialized"] != "true" ||
		slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
		})
}

func describesMachine(key string) bool {
	switch key {
	case corev1.LabelArchStable, corev1.LabelOSStable, corev1.LabelWindowsBuild, corev1.LabelTopologyRegion,
		"cloud.google.com/machine-family", "cloud.google.com/gke-accelerator", "kubernetes.azure.com/accelerator":
		return true
	}
	// Providers name their types' traits like karpenter.k8s.aws/instance-cpu or karpenter.azure.com/sku-cpu.
	domain, name, _ := strings.Cut(key, "/")
	return machines.ProviderOf(key) != machines.NoProvider ||
		strings.HasPrefix(domain, "karpenter.") && strings.HasPrefix(name, "instance-") && key != machines.TenancyLabel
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

package instancetype_test

import (
	"fmt"
	"log"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/selector"
)

const exampleCatalog = `{"version": 1, "instanceTypes": [
	{"name": "m5.large", "allocatable": {"cpu": "1930m"}, "offerings": [{"zone": "a", "capacityType": "spot", "price": 0.035}]},
	{"name": "m5.xlarge", "allocatable": {"cpu": "3920m"}, "offerings": [
		{"zone": "a", "capacityType": "on-demand", "price": 0.192}, {"zone": "b", "capacityType": "spot", "price": 0.07}]},
	{"name": "c5.xlarge", "allocatable": {"cpu": "3920m"}, "offerings": [{"zone": "a", "capacityType": "on-demand", "price": 0.17}]}
]}`

func ExampleCatalog_Filter() {
	catalog, err := instancetype.Read(strings.NewReader(exampleCatalog))
	if err != nil {
		log.Fatal(err)
	}
	inZoneA := selector.FromMap(map[string]string{instancetype.ZoneLabel: "a"})
	candidates := catalog.Filter(inZoneA, corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2")})
	for name, offering := range candidates.ByPrice() {
		fmt.Println(name, offering.CapacityType, offering.Price)
	}
	// Output:
	// c5.xlarge on-demand 0.17
	// m5.xlarge on-demand 0.192
}

func ExampleCatalog_WithOfferings() {
	catalog, err := instancetype.Read(strings.NewReader(exampleCatalog))
	if err != nil {
		log.Fatal(err)
	}
	soldOut, err := catalog.WithOfferings(map[string][]instancetype.Offering{
		"m5.large": {{Zone: "a", CapacityType: instancetype.Spot, Price: 0.035, Available: false}},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, c := range []*instancetype.Catalog{catalog, soldOut} {
		name, offering, _ := c.Filter(selector.FromMap(nil), nil).Cheapest()
		fmt.Println(name, offering.Price)
	}
	// Output:
	// m5.large 0.035
	// m5.xlarge 0.07
}

func ExampleCandidates_Explain() {
	catalog, err := instancetype.NewCatalog([]instancetype.Type{
		{Name: "m5.large", Offerings: []instancetype.Offering{{Zone: "a", Price: 0.096}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(catalog.Filter(selector.FromMap(map[string]string{instancetype.ZoneLabel: "b"}), nil).Explain())
	fmt.Println(catalog.Filter(selector.Everything(), nil).Explain())
	// Output:
	// [no type is left that has topology.kubernetes.io/zone=b]
	// [every offering that would serve is sold out: m5.large (nothing in the catalog is on sale; an Offering needs Available: true)]
}

// A Karpenter provider turns a NodeClaim into a launch: the zones to ask for, the types that would
// serve if there are enough for minValues, and the cheapest of them.
func Example_provider() {
	catalog, err := instancetype.Read(strings.NewReader(exampleCatalog))
	if err != nil {
		log.Fatal(err)
	}
	claim, err := affinity.FromRequirements([]corev1.NodeSelectorRequirement{
		{Key: instancetype.ZoneLabel, Operator: "In", Values: []string{"a", "b", "c"}},
		{Key: instancetype.ZoneLabel, Operator: "NotIn", Values: []string{"c"}},
		{Key: "team", Operator: "In", Values: []string{"web"}}, // the pool gives this one
	})
	if err != nil {
		log.Fatal(err)
	}
	zones, _ := claim.Values(instancetype.ZoneLabel).List()
	fmt.Println("zones:", zones, "spot:", claim.Values(instancetype.CapacityTypeLabel).Has(instancetype.Spot))

	ofMachines := claim.Restrict(func(key string) bool { return key != "team" })
	candidates := catalog.Filter(ofMachines, corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2")})
	if minValues := 2; len(candidates.Values(corev1.LabelInstanceTypeStable)) < minValues {
		log.Fatal("too few types: ", candidates, candidates.Explain())
	}
	name, offering, _ := candidates.Cheapest()
	fmt.Println("launch:", name, offering.Zone, offering.CapacityType, "of", candidates)
	// Output:
	// zones: [a b] spot: true
	// launch: m5.xlarge b spot of c5.xlarge, m5.xlarge
}

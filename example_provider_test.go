package kubematch_test

import (
	"fmt"
	"log"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/instancetype"
)

func Example_providerInstanceFilter() {
	catalog, err := instancetype.Read(strings.NewReader(`{"instanceTypes": [
		{"name": "small", "allocatable": {"cpu": 2}, "offerings": [{"zone": "a", "price": 0.1}]},
		{"name": "medium", "allocatable": {"cpu": 4}, "offerings": [{"zone": "a", "price": 0.2}, {"zone": "c", "price": 0.15}]},
		{"name": "large", "allocatable": {"cpu": 8}, "offerings": [{"zone": "b", "price": 0.4}]}]}`))
	if err != nil {
		log.Fatal(err)
	}

	// The requirements and the requests of a NodeClaim.
	requirements, err := affinity.FromRequirements([]corev1.NodeSelectorRequirement{
		{Key: corev1.LabelTopologyZone, Operator: "In", Values: []string{"a", "b"}},
		{Key: "team", Operator: "In", Values: []string{"web"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	requests := corev1.ResourceList{"cpu": resource.MustParse("3")}

	// The NodePool sets the label "team", so no instance type needs to have it.
	ofMachines := requirements.Restrict(func(key string) bool { return key != "team" })
	candidates := catalog.Filter(ofMachines, requests)
	if candidates.Len() == 0 {
		log.Fatal(candidates.Explain())
	}
	for name, offering := range candidates.ByPrice() {
		fmt.Println("try", name, "in zone", offering.Zone, "at", offering.Price)
	}
	// Output:
	// try medium in zone a at 0.2
	// try large in zone b at 0.4
}

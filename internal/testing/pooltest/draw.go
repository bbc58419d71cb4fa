package pooltest

import (
	"fmt"
	"math/rand"
	"strconv"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/internal/testing/sample"
)

// DrawTypes draws up to that many types, with the labels of the nodes that package sample draws,
// but for rack, which is left to pools. The first has every label.
func DrawTypes(r *rand.Rand, most int) (types []instancetype.Type) {
	for i := range 1 + r.Intn(most) {
		cores, gibibytes, pods := proptest.Pick(r, 1, 2, 4, 8, 16), proptest.Pick(r, 2, 4, 8, 32), proptest.Pick(r, 3, 8, 30, 110)
		extra := proptest.Pick(r, "", "", "", " "+string(sample.GPU)+"=2")
		t := instancetype.Type{
			Name: "t" + strconv.Itoa(i), Labels: map[string]string{},
			Capacity:    Amounts(fmt.Sprintf("cpu=%d memory=%dGi pods=%d%s", cores, gibibytes, pods, extra)),
			Allocatable: Amounts(fmt.Sprintf("cpu=%dm memory=%dMi pods=%d%s", cores*1000-proptest.Pick(r, 0, 70), gibibytes*1024-proptest.Pick(r, 0, 300), pods, extra)),
		}
		if i == 0 || proptest.Chance(r, 0.8) {
			t.Labels["disk"] = proptest.Pick(r, "ssd", "hdd", "")
		}
		if i == 0 || proptest.Chance(r, 0.8) {
			t.Labels["cores"] = proptest.Pick(r, "2", "8", "010", "64", "many")
		}
		for _, zone := range proptest.Some(r, proptest.Pick(r, 0, 2, 3), 3, "z1", "z2", "z3", proptest.Pick(r, "z4", "")) {
			for _, capacityType := range proptest.Some(r, 1, 2, instancetype.OnDemand, instancetype.Spot) {
				o := instancetype.Offering{Zone: zone, CapacityType: capacityType, Available: proptest.Chance(r, 0.9), PriceUnknown: proptest.Chance(r, 0.05)}
				if !o.PriceUnknown {
					o.Price = float64((4*cores+gibibytes)*r.Intn(12)) / 1000
					o.Free = o.Price == 0
				}
				t.Offerings = append(t.Offerings, o)
			}
		}
		types = append(types, t)
	}
	return types
}

package pooltest

import (
	"fmt"
	"math/rand"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/internal/testing/sample"
	"github.com/kubematch/kubematch/nodepool"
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

// AddReservations gives a few of the types reserved capacity, some of it full.
func AddReservations(r *rand.Rand, types []instancetype.Type) {
	for i := range types {
		if t := &types[i]; proptest.Chance(r, 0.15) {
			t.Offerings = append(t.Offerings, instancetype.Offering{
				Zone: "z1", CapacityType: instancetype.Reserved, Available: true, ReservationID: "for-" + t.Name, ReservationCapacity: r.Intn(3),
			})
		}
	}
}

// DrawExpression draws a text for [Expression], on a label of drawn types or pools.
func DrawExpression(r *rand.Rand) string {
	return proptest.Pick(r,
		"disk In ssd", "disk In ssd hdd", "disk NotIn hdd", "disk Exists", "disk DoesNotExist",
		"cores Gt 2", "cores Lt 11", "cores NotIn 8 many",
		"rack In r1", "rack In r1 r2", "rack In r2 r3", "rack NotIn r1", "rack Exists", "rack DoesNotExist",
		Zone+" In z1", Zone+" In z2 z3", Zone+" NotIn z1", Zone+" Exists",
		CapacityType+" In spot", CapacityType+" In on-demand", CapacityType+" In spot on-demand")
}

// DrawPools draws valid pools, some with weights, taints, limits or minValues.
func DrawPools(r *rand.Rand) (pools []*nodepool.NodePool) {
	for i := range 1 + r.Intn(3) {
		pool := Pool("pool"+strconv.Itoa(i), proptest.List(r, 0, 2, DrawExpression)...)
		spec := &pool.Spec.Template.Spec
		if proptest.Chance(r, 0.2) { // only a pool may use these operators
			operator := proptest.Pick(r, nodepool.OpGte, nodepool.OpLte)
			spec.Requirements = append(spec.Requirements, nodepool.Requirement{Key: "cores", Operator: operator, Values: []string{proptest.Pick(r, "2", "8", "10", "64")}})
		}
		if weight := proptest.Pick[int32](r, 0, 10, 50); weight > 0 {
			pool.Spec.Weight = &weight
		}
		if proptest.Chance(r, 0.25) {
			spec.Taints = []corev1.Taint{{Key: "dedicated", Effect: proptest.Pick(r, corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule)}}
		}
		if proptest.Chance(r, 0.25) {
			pool.Spec.Limits = nodepool.Limits(Amounts(proptest.Pick(r, "cpu=4", "cpu=20", "nodes=2", "memory=40Gi nodes=5")))
			pool.Status.Resources = nodepool.Limits(Amounts(proptest.Pick(r, "", "", "cpu=2")))
		}
		if least := 2 + r.Intn(2); proptest.Chance(r, 0.2) {
			key := proptest.Pick(r, corev1.LabelInstanceTypeStable, corev1.LabelInstanceTypeStable, "cores", Zone)
			spec.Requirements = append(spec.Requirements, nodepool.Requirement{Key: key, Operator: corev1.NodeSelectorOpExists, MinValues: &least})
		}
		pools = append(pools, pool)
	}
	return pools
}

// DrawDaemons draws daemons whose nodes depend only on types and taints.
func DrawDaemons(r *rand.Rand) []*corev1.Pod {
	ports := int32(0)
	return proptest.List(r, 0, 2, func(r *rand.Rand) *corev1.Pod {
		ports++
		return Pod("daemon"+strconv.Itoa(int(ports)), proptest.Pick(r, "", "cpu=100m", "cpu=300m memory=500Mi"),
			proptest.Some(r, 0, 2, Tolerates("dedicated"), Selects("disk", "ssd"), Binds("", 8000+ports))...)
	})
}

// DrawPod draws a pod without rules about other pods.
func DrawPod(r *rand.Rand, app string) *corev1.Pod {
	requests := "cpu=" + proptest.Pick(r, "0", "100m", "500m", "930m", "1", "3") + " memory=" + proptest.Pick(r, "0", "256Mi", "1Gi", "3796Mi")
	pod := Pod(app, requests+proptest.Pick(r, " "+string(sample.GPU)+"=1", "", "", "", "", "", "", ""))
	for range proptest.Pick(r, 0, 0, 0, 1, 1, 2, 4) {
		expressions := proptest.List(r, 1, 2, DrawExpression)
		proptest.Pick(r,
			Requires(expressions...), Requires(expressions[0]), Prefers(1+r.Int31n(3), expressions...), Tolerates("dedicated"),
			Selects(proptest.Pick(r, "rack", "disk"), proptest.Pick(r, "r1", "r2", "ssd")),
			Binds(proptest.Pick(r, "", "192.0.2.1", "192.0.2.2"), 8001),
		)(pod)
	}
	return pod
}

// DrawWorkloads draws the replicas of a few apps, with rules about each other at the given chance.
func DrawWorkloads(r *rand.Rand, related float64) (pods []*corev1.Pod) {
	apps := []string{"web", "db", "cache", "batch"}
	for _, app := range proptest.Some(r, 1, len(apps), apps...) {
		pod := DrawPod(r, app)
		for _, key := range proptest.Some(r, 1, 2, Hostname, Zone, proptest.Pick(r, Hostname, Zone, CapacityType, "rack", "disk")) {
			if other := proptest.Pick(r, app, proptest.Pick(r, apps...)); proptest.Chance(r, related) {
				rule := proptest.Pick(r, Follows(other, key), Avoids(other, key), Spreads(key, 1), Spreads(key, 1+r.Int31n(3)))
				proptest.Pick(r, rule, rule, rule, Preferably(1+r.Int31n(3), rule))(pod)
			}
		}
		pods = append(pods, Replicas(1+r.Intn(proptest.Pick(r, 3, 10, 40)), pod)...)
	}
	return pods
}

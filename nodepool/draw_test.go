package nodepool_test

import (
	"math/rand"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/instancetype"
	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/internal/testing/sample"
	"github.com/kubematch/kubematch/nodepool"
)

// addReservations gives a few of the types reserved capacity, some of it full.
func addReservations(r *rand.Rand, types []instancetype.Type) {
	for i := range types {
		if t := &types[i]; proptest.Chance(r, 0.15) {
			t.Offerings = append(t.Offerings, instancetype.Offering{
				Zone: "z1", CapacityType: instancetype.Reserved, Available: true, ReservationID: "for-" + t.Name, ReservationCapacity: r.Intn(3),
			})
		}
	}
}

// drawExpression draws a text for [pt.Expression], on a label of drawn types or pools.
func drawExpression(r *rand.Rand) string {
	return proptest.Pick(r,
		"disk In ssd", "disk In ssd hdd", "disk NotIn hdd", "disk Exists", "disk DoesNotExist",
		"cores Gt 2", "cores Lt 11", "cores NotIn 8 many",
		"rack In r1", "rack In r1 r2", "rack In r2 r3", "rack NotIn r1", "rack Exists", "rack DoesNotExist",
		pt.Zone+" In z1", pt.Zone+" In z2 z3", pt.Zone+" NotIn z1", pt.Zone+" Exists",
		pt.CapacityType+" In spot", pt.CapacityType+" In on-demand", pt.CapacityType+" In spot on-demand")
}

// drawPools draws valid pools, some with weights, taints, limits or minValues.
func drawPools(r *rand.Rand) (pools []*nodepool.NodePool) {
	for i := range 1 + r.Intn(3) {
		pool := pt.Pool("pool"+strconv.Itoa(i), proptest.List(r, 0, 2, drawExpression)...)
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
			pool.Spec.Limits = nodepool.Limits(pt.Amounts(proptest.Pick(r, "cpu=4", "cpu=20", "nodes=2", "memory=40Gi nodes=5")))
			pool.Status.Resources = nodepool.Limits(pt.Amounts(proptest.Pick(r, "", "", "cpu=2")))
		}
		if least := 2 + r.Intn(2); proptest.Chance(r, 0.2) {
			key := proptest.Pick(r, corev1.LabelInstanceTypeStable, corev1.LabelInstanceTypeStable, "cores", pt.Zone)
			spec.Requirements = append(spec.Requirements, nodepool.Requirement{Key: key, Operator: corev1.NodeSelectorOpExists, MinValues: &least})
		}
		pools = append(pools, pool)
	}
	return pools
}

// drawDaemons draws daemons whose nodes depend only on types and taints.
func drawDaemons(r *rand.Rand) []*corev1.Pod {
	ports := int32(0)
	return proptest.List(r, 0, 2, func(r *rand.Rand) *corev1.Pod {
		ports++
		return pt.Pod("daemon"+strconv.Itoa(int(ports)), proptest.Pick(r, "", "cpu=100m", "cpu=300m memory=500Mi"),
			proptest.Some(r, 0, 2, pt.Tolerates("dedicated"), pt.Selects("disk", "ssd"), pt.Binds("", 8000+ports))...)
	})
}

// drawPod draws a pod without rules about other pods.
func drawPod(r *rand.Rand, app string) *corev1.Pod {
	requests := "cpu=" + proptest.Pick(r, "0", "100m", "500m", "930m", "1", "3") + " memory=" + proptest.Pick(r, "0", "256Mi", "1Gi", "3796Mi")
	pod := pt.Pod(app, requests+proptest.Pick(r, " "+string(sample.GPU)+"=1", "", "", "", "", "", "", ""))
	for range proptest.Pick(r, 0, 0, 0, 1, 1, 2, 4) {
		expressions := proptest.List(r, 1, 2, drawExpression)
		proptest.Pick(r,
			pt.Requires(expressions...), pt.Requires(expressions[0]), pt.Prefers(1+r.Int31n(3), expressions...), pt.Tolerates("dedicated"),
			pt.Selects(proptest.Pick(r, "rack", "disk"), proptest.Pick(r, "r1", "r2", "ssd")),
			pt.Binds(proptest.Pick(r, "", "192.0.2.1", "192.0.2.2"), 8001),
		)(pod)
	}
	return pod
}

// drawWorkloads draws the replicas of a few apps, with rules about each other at the given chance.
func drawWorkloads(r *rand.Rand, related float64) (pods []*corev1.Pod) {
	apps := []string{"web", "db", "cache", "batch"}
	for _, app := range proptest.Some(r, 1, len(apps), apps...) {
		pod := drawPod(r, app)
		for _, key := range proptest.Some(r, 1, 2, pt.Hostname, pt.Zone, proptest.Pick(r, pt.Hostname, pt.Zone, pt.CapacityType, "rack", "disk")) {
			if other := proptest.Pick(r, app, proptest.Pick(r, apps...)); proptest.Chance(r, related) {
				rule := proptest.Pick(r, pt.Follows(other, key), pt.Avoids(other, key), pt.Spreads(key, 1), pt.Spreads(key, 1+r.Int31n(3)))
				proptest.Pick(r, rule, rule, rule, pt.Preferably(1+r.Int31n(3), rule))(pod)
			}
		}
		pods = append(pods, pt.Replicas(1+r.Intn(proptest.Pick(r, 3, 10, 40)), pod)...)
	}
	return pods
}

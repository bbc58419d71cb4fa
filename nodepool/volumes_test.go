package nodepool_test

import (
	"context"
	"math/rand"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/fit"
	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/volume"
)

// disk returns a claim and its volume, which has a node affinity term for each expression.
func disk(name string, expressions ...string) []runtime.Object {
	claim := fromFlow[corev1.PersistentVolumeClaim](`metadata: {name: %s, namespace: default, annotations: {%s: "yes"}}, spec: {volumeName: pv-%[1]s}`, name, volume.BindCompleted)
	pv := fromFlow[corev1.PersistentVolume]("metadata: {name: pv-%s}, spec: {csi: {driver: disk.example.com, volumeHandle: %[1]s}}", name)
	if len(expressions) > 0 {
		pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{}}
	}
	for _, text := range expressions {
		terms := &pv.Spec.NodeAffinity.Required.NodeSelectorTerms
		*terms = append(*terms, corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{pt.Expression(text)}})
	}
	return []runtime.Object{claim, pv}
}

// waitingClaim returns an unbound claim, and its class with more fields.
func waitingClaim(name, class string) []runtime.Object {
	return []runtime.Object{
		fromFlow[corev1.PersistentVolumeClaim]("metadata: {name: %s, namespace: default}, spec: {storageClassName: fast}", name),
		fromFlow[storagev1.StorageClass]("metadata: {name: fast}, provisioner: disk.example.com, %s", class),
	}
}

const waits = "volumeBindingMode: WaitForFirstConsumer"

func TestPlaceBuysWhereTheDisksAre(t *testing.T) {
	labelled := disk("a")
	labelled[1].(*corev1.PersistentVolume).Labels = map[string]string{corev1.LabelFailureDomainBetaZone: "z2__z3"}
	emptyFirst := disk("a", pt.Zone+" In z1", pt.Zone+" In z2")
	emptyFirst[1].(*corev1.PersistentVolume).Spec.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions = nil
	inZ3 := waits + ", allowedTopologies: [{matchLabelExpressions: [{key: " + pt.Zone + ", values: [z3]}]}]"
	for name, c := range map[string]struct {
		objects  []runtime.Object
		complete bool
		rules    []pt.Rule
		zones    []string
		code     reason.Code
	}{
		"a bound volume":               {objects: disk("a", pt.Zone+" In z2"), zones: []string{"z2"}},
		"the first term that works":    {objects: disk("a", pt.Zone+" In z9", pt.Zone+" In z3", pt.Zone+" In z1"), zones: []string{"z3"}},
		"an empty term is no match":    {objects: emptyFirst, zones: []string{"z2"}},
		"a volume's labels":            {objects: labelled, zones: []string{"z2", "z3"}},
		"a class's topologies":         {objects: waitingClaim("a", inZ3), zones: []string{"z3"}},
		"a class without any":          {objects: waitingClaim("a", waits), zones: []string{"z1", "z2", "z3"}},
		"a preference yields to it":    {objects: disk("a", pt.Zone+" In z2"), rules: []pt.Rule{pt.Prefers(1, pt.Zone+" In z1")}, zones: []string{"z2"}},
		"two volumes":                  {objects: slices.Concat(disk("a", pt.Zone+" In z1", pt.Zone+" In z2"), disk("b", pt.Zone+" In z2 z3")), rules: []pt.Rule{pt.Mounts("b")}, zones: []string{"z2"}},
		"two that contradict":          {objects: slices.Concat(disk("a", pt.Zone+" In z1"), disk("b", pt.Zone+" In z2")), rules: []pt.Rule{pt.Mounts("b")}, code: reason.Contradiction},
		"the pod wants another zone":   {objects: disk("a", pt.Zone+" In z2"), rules: []pt.Rule{pt.Selects(pt.Zone, "z1")}, code: reason.Contradiction},
		"a zone that is not sold":      {objects: disk("a", pt.Zone+" In z9"), code: reason.NoTypeMatches},
		"a local volume":               {objects: disk("a", pt.Hostname+" In old"), code: reason.NodeNameMismatch},
		"a class that binds at once":   {objects: waitingClaim("a", ""), code: reason.ClaimUnbound},
		"a claim that does not exist":  {complete: true, code: reason.ClaimMissing},
		"a volume that does not exist": {objects: disk("a")[:1], complete: true, code: reason.VolumeMissing},
		"a class that does not exist":  {objects: waitingClaim("a", "")[:1], complete: true, code: reason.StorageClassMissing},
		"a claim that was not given":   {objects: disk("b"), zones: []string{"z1", "z2", "z3"}, code: reason.NotChecked},
		"no storage at all":            {zones: []string{"z1", "z2", "z3"}, code: reason.NotChecked},
	} {
		t.Run(name, func(t *testing.T) {
			config := nodepool.Config{Pools: []*nodepool.NodePool{pt.Pool("all")}, Objects: c.objects}
			if c.complete {
				config.Scheduler.Complete = fit.Kinds()
			}
			placement, err := pt.Planner(t, config).Place(pt.Pod("db", "cpu=1", append(c.rules, pt.Mounts("a"))...))
			var codes []reason.Code
			if c.code != "" {
				codes = append(codes, c.code)
			}
			assert.Equal(t, codes, codesOf(append(reason.Of(err), placement.NotChecked...)), "%v", err)
			assert.ElementsMatch(t, c.zones, placement.Candidates.Values(pt.Zone))
		})
	}
}

func TestARefusalNamesTheClaimTheVolumeAndTheZone(t *testing.T) {
	pool := pt.Pool("west", pt.Zone+" In z1")
	planner := pt.Planner(t, nodepool.Config{Pools: []*nodepool.NodePool{pool}}).WithCluster(pt.Cluster(t, fit.Config{}, disk("data", pt.Zone+" In z2")...))
	pod := pt.Pod("db", "cpu=1", pt.Mounts("data"))
	_, err := planner.Place(pod)
	require.ErrorContains(t, err, "z2")
	require.ErrorContains(t, err, "the claim data has the volume pv-data")

	fixes := planner.Fixes(pod)
	require.Len(t, fixes, 1, "the volume does not give way")
	assert.Contains(t, fixes[0].String(), "add z2")
}

func TestPackWithVolumes(t *testing.T) {
	db := func(claim string, rules ...pt.Rule) []*corev1.Pod {
		pod := pt.Pod("db", "cpu=100m", append(rules, pt.Mounts(claim))...)
		pod.Name = "db-" + claim
		return []*corev1.Pod{pod}
	}
	t.Run("pods that differ only in their disks", func(t *testing.T) {
		cluster := pt.Cluster(t, fit.Config{}, slices.Concat(disk("a", pt.Zone+" In z2"), disk("b", pt.Zone+" In z3"), disk("c", pt.Zone+" In z2"))...)
		cluster.SetNode(plainNode("old", "cpu=8", pt.Zone, "z1"))
		plan := checkedPlan(t, nodepool.Config{}, nodepool.PackOptions{Cluster: cluster}, db("a"), db("b"), db("c"))
		assert.ElementsMatch(t, []string{"all c2 z2 spot: 2 db", "all c2 z3 spot: 1 db"}, planSummary(plan))
	})

	t.Run("an attach limit", func(t *testing.T) {
		limit := fromFlow[storagev1.CSINode]("metadata: {name: old}, spec: {drivers: [{name: disk.example.com, nodeID: old, allocatable: {count: 2}}]}")
		cluster := pt.Cluster(t, fit.Config{}, slices.Concat(disk("a"), disk("b"), disk("c"), []runtime.Object{limit, plainNode("old", "cpu=8")})...)
		plan := checkedPlan(t, nodepool.Config{}, nodepool.PackOptions{Cluster: cluster}, db("a"), db("b"), db("c"))
		assert.ElementsMatch(t, []string{"old: 2 db", "all c2 z1 spot: 1 db"}, planSummary(plan))
	})

	t.Run("pods that share a new disk share its zone", func(t *testing.T) {
		plan := checkedPlan(t, nodepool.Config{Objects: waitingClaim("a", waits)}, nodepool.PackOptions{},
			db("a", pt.Avoids("db", pt.Hostname)), db("a", pt.Selects(pt.Zone, "z3")))
		assert.Equal(t, []string{"all c2 z3 spot: 1 db", "all c2 z3 spot: 1 db"}, planSummary(plan))
	})

	t.Run("a ReadWriteOncePod claim serves one", func(t *testing.T) {
		objects := disk("a")
		objects[0].(*corev1.PersistentVolumeClaim).Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOncePod}
		plan := checkedPlan(t, nodepool.Config{Objects: objects}, nodepool.PackOptions{}, pt.Replicas(2, db("a")[0]))
		require.Len(t, plan.Refusals, 1)
		assert.Equal(t, []reason.Code{reason.ClaimInUse}, codesOf(plan.Refusals[0].Reasons()))
	})
}

func TestEveryPlanWithVolumesIsValid(t *testing.T) {
	t.Parallel()
	type input struct {
		Objects []runtime.Object
		Pods    []*corev1.Pod
		Zones   []string
	}
	draw := func(r *rand.Rand) (in input) {
		zones := []string{"z1", "z2", "z3"}
		in.Objects = waitingClaim("new", waits)
		for _, name := range []string{"a", "b", "c"} {
			in.Objects = append(in.Objects, disk(name, pt.Zone+" In "+strings.Join(proptest.Some(r, 1, 2, zones...), " "))...)
		}
		in.Pods, in.Zones = drawWorkloads(r, 0.3), proptest.Some(r, 0, 2, zones...)
		in.Pods = in.Pods[:min(len(in.Pods), 12)]
		for _, pod := range in.Pods {
			for _, claim := range proptest.Some(r, 0, 2, "a", "b", "c", "new") {
				pt.Mounts(claim)(pod)
			}
		}
		return in
	}
	proptest.ForAll(t, 30, draw, func(t require.TestingT, in input) {
		config, options := nodepool.Config{Pools: []*nodepool.NodePool{pt.Pool("all")}}, nodepool.PackOptions{Cluster: pt.Cluster(t, fit.Config{}, in.Objects...)}
		for _, zone := range in.Zones {
			options.Cluster.SetNode(plainNode("in-"+zone, "cpu=2", pt.Zone, zone))
		}
		plan, err := pt.Planner(t, config).Pack(context.Background(), in.Pods, options)
		require.NoError(t, err)
		pt.CheckPlan(t, config, in.Pods, options, plan)
	})
}

func TestConsolidateMovesNoPodAwayFromItsDisk(t *testing.T) {
	consolidate := func(expression string) nodepool.Consolidation {
		e := newEstate("m.large 1", "m.large 6").node(2, "metadata: {annotations: {karpenter.sh/do-not-disrupt: 'true'}}")
		e.Nodes[0].Labels[pt.Zone], e.Config.Objects = "b", disk("data", expression)
		pt.Mounts("data")(e.Pods[0])
		return orPanic(e.consolidate(t.Context()))
	}
	anywhere := consolidate(pt.Zone + " In a b").Actions
	require.Len(t, anywhere, 1)
	assert.Nil(t, anywhere[0].Replacement)

	zonal := consolidate(pt.Zone + " In b").Actions
	require.Len(t, zonal, 1)
	require.NotNil(t, zonal[0].Replacement)
	assert.Equal(t, "b", zonal[0].Replacement.Offering.Zone)

	assert.Empty(t, consolidate(pt.Hostname+" In n1").Actions)
}

func TestWhoSharesANewDisk(t *testing.T) {
	config := nodepool.Config{Objects: waitingClaim("a", waits)}
	zonesOf := func(plan nodepool.Plan) (zones []string) {
		for _, claim := range plan.Claims {
			zones = append(zones, claim.Candidates.Values(pt.Zone)...)
		}
		return zones
	}
	apart := func(n int, app string) []*corev1.Pod {
		return replicas(n, app, "", pt.Mounts("a"), pt.Avoids("db", pt.Hostname))
	}
	assert.Equal(t, []string{"z1", "z2", "z3"}, zonesOf(checkedPlan(t, config, nodepool.PackOptions{}, apart(1, "db"))), "one pod may go anywhere")
	assert.Equal(t, []string{"z1", "z1"}, zonesOf(checkedPlan(t, config, nodepool.PackOptions{}, apart(2, "db"))), "two replicas")
	assert.Equal(t, []string{"z1", "z1"}, zonesOf(checkedPlan(t, config, nodepool.PackOptions{}, apart(1, "db"), apart(1, "web"))), "two workloads")
}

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
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/fit"
	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/internal/testing/toyrule"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
)

// newNodeInput is a cluster with any storage and the toy rule, and pods that use them.
type newNodeInput struct {
	packInput
	Objects []runtime.Object
	Rule    string
}

func (in newNodeInput) String() string {
	return in.packInput.String() + snapshotJSON(in.Objects, in.Rule)
}

func drawClaim(r *rand.Rand, name string) []runtime.Object {
	zones := pt.Zone + " In " + strings.Join(proptest.Some(r, 1, 2, "z1", "z2", "z3"), " ")
	objects := disk(name, proptest.Some(r, 0, 2, zones, "disk In ssd", "rack Exists", pt.Hostname+" In old")...)
	claim := objects[0].(*corev1.PersistentVolumeClaim)
	switch r.Intn(12) {
	case 0:
		claim.Status.Phase = corev1.ClaimLost
	case 1:
		return objects[:1]
	case 2:
		return nil
	case 3:
		claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOncePod}
	case 4, 5, 6:
		return waitingClaim(name, proptest.Pick(r, "", waits, waits, waits+", allowedTopologies: [{matchLabelExpressions: [{key: "+pt.Zone+", values: [z2]}]}]"))
	}
	return objects
}

func drawNewNodeInput(r *rand.Rand) newNodeInput {
	in := newNodeInput{packInput: drawPackInput(r, 0.1), Rule: proptest.Pick(r, "extension", "registry")}
	for _, t := range in.Types {
		t.Labels[toyrule.SeatsLabel] = proptest.Pick(r, "0", "1", "2")
	}
	for _, daemon := range in.Daemons {
		if proptest.Chance(r, 0.3) {
			pt.Avoids("web", pt.Hostname)(daemon)
		}
	}
	in.Objects = slices.Concat(drawClaim(r, "a"), drawClaim(r, "b"), drawClaim(r, "own-scratch"))
	in.Pods = slices.CompactFunc(in.Pods, func(a, b *corev1.Pod) bool { return a.Labels["app"] == b.Labels["app"] && proptest.Chance(r, 0.8) })
	for i, pod := range in.Pods {
		for _, rule := range proptest.Some(r, 0, 2, pt.Mounts("a"), pt.Mounts("b"), needsSeat) {
			rule(pod)
		}
		if resources := &pod.Spec.Containers[0].Resources; proptest.Chance(r, 0.2) {
			resources.Limits, resources.Requests = resources.Requests, nil
		}
		if i == 0 && proptest.Chance(r, 0.2) { // a claim of this name is not the pod's own
			pod.Name, pod.UID = "own", "uid"
			pod.Spec.Volumes = append(pod.Spec.Volumes, *fromFlow[corev1.Volume]("name: scratch, ephemeral: {volumeClaimTemplate: {}}"))
		}
	}
	if proptest.Chance(r, 0.3) {
		running := pt.Pod("running", "", proptest.Pick(r, pt.Mounts("a"), pt.Avoids("db", pt.Zone)))
		running.Spec.NodeName = "old"
		in.Objects = append(in.Objects, plainNode("old", "cpu=0", pt.Zone, "z1"), running)
	}
	return in
}

func TestCheckAcceptsWhatPlaceAndPackAccept(t *testing.T) {
	t.Parallel()
	placed := 0
	proptest.ForAll(t, 150, drawNewNodeInput, func(t require.TestingT, in newNodeInput) {
		config, cluster := in.config(t), toyrule.Clusters()[in.Rule]
		for _, object := range in.Objects {
			require.NoError(t, cluster.Set(object))
		}
		planner := pt.Planner(t, config).WithCluster(cluster)
		for _, pod := range in.Pods {
			placement, _ := planner.Place(pod)
			if placement.Verdict() != reason.Yes {
				continue
			}
			placed++
			claim := nodepool.Claim{Name: "new", Pool: placement.Pool, Requirements: placement.Requirements}
			claim.InstanceType, claim.Offering, _ = placement.Candidates.Cheapest()
			node, with := orPanic(planner.Node(claim)), cluster.Clone()
			with.SetNode(node)
			for _, daemon := range in.Daemons {
				if pt.RunsOn(daemon, node) {
					with.Bind(daemon, node.Name)
				}
			}
			require.True(t, with.Check(pod).Has(node.Name), "%s: %v", pod.Name, with.ExplainNode(pod, node.Name))
		}
		options := nodepool.PackOptions{Cluster: cluster}
		pt.CheckPlan(t, config, in.Pods, options, orPanic(planner.Pack(context.Background(), in.Pods, options)))
	})
	assert.Greater(t, placed, 150)
}

func TestPlaceDoubtsANodeThatTheClustersPodsKeepThePodOff(t *testing.T) {
	running := pt.Pod("db", "", pt.Avoids("web", pt.Zone))
	running.Spec.NodeName = "old"
	planner := pt.Planner(t, withPool(small())).WithCluster(pt.Cluster(t, fit.Config{}, plainNode("old", "cpu=1", pt.Zone, "z1"), running))
	assert.Equal(t, reason.Unknown, orPanic(planner.Place(web())).Verdict())
	assert.Equal(t, reason.Yes, orPanic(planner.Place(web(pt.Selects(pt.Zone, "z2")))).Verdict())
	plan := orPanic(planner.Pack(t.Context(), []*corev1.Pod{web()}, nodepool.PackOptions{}))
	assert.Equal(t, []string{"a c2 z2 spot: 1 web"}, planSummary(plan))
}

func TestPackReadsANamespaceSelector(t *testing.T) {
	for name, c := range map[string]struct {
		objects []runtime.Object
		claims  int
		verdict reason.Verdict
	}{
		"the namespace has the label": {defaultNamespace("team: a"), 2, reason.Yes},
		"it does not":                 {defaultNamespace(""), 1, reason.Yes},
		"it was not given":            {nil, 2, reason.Unknown},
	} {
		pods := replicas(2, "web", "", pt.Avoids("web", pt.Hostname), inNamespacesWith("team", "a"))
		for _, plan := range []nodepool.Plan{
			checkedPlan(t, nodepool.Config{Objects: c.objects}, nodepool.PackOptions{}, pods),
			checkedPlan(t, nodepool.Config{}, nodepool.PackOptions{Cluster: pt.Cluster(t, fit.Config{}, c.objects...)}, pods),
		} {
			assert.Len(t, plan.Claims, c.claims, name)
			assert.Equal(t, c.verdict, plan.Verdict(), name)
		}
	}
}

func TestPackSaysThatDaemonsAreNotCounted(t *testing.T) {
	config := nodepool.Config{Daemons: []*corev1.Pod{pt.Pod("agent", "")}}
	for app, verdict := range map[string]reason.Verdict{"agent": reason.Unknown, "other": reason.Yes} {
		plan := checkedPlan(t, config, nodepool.PackOptions{}, replicas(1, "web", "", pt.Avoids(app, pt.Zone)))
		assert.Equal(t, verdict, plan.Verdict(), app)
	}
}

func TestARefusalCallsAnotherPodOfThePlanByItsIndex(t *testing.T) {
	config := withPool(small(pt.Zone + " In z1"))
	plan := checkedPlan(t, config, nodepool.PackOptions{}, replicas(2, "db", "", pt.Avoids("db", pt.Zone)))
	require.ErrorContains(t, plan.Refusals[0], "and topology.kubernetes.io/zone=z1 has one")
	require.ErrorContains(t, plan.Refusals[0], "Pod/default/db-0#0 avoids app=db")

	plan = checkedPlan(t, config, nodepool.PackOptions{}, replicas(1, "web", "", pt.Follows("db", pt.Hostname)))
	assert.Equal(t, "PodAffinityUnmet kubernetes.io/hostname a new node", refusalSummary(plan.Refusals[0]))
}

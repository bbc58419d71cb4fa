package nodepool_test

import (
	"math/rand"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
)

func TestDrift(t *testing.T) {
	pool := shopPool("", `{key: kubernetes.io/arch, operator: In, values: [amd64]}, {key: shop/cpu, operator: Gte, values: ["4"]}, {key: gpu, operator: NotIn, values: [old]}`)
	pool.Spec.Template.Metadata.Labels = map[string]string{"team": "web"}
	node := func(name, labels string) *corev1.Node {
		return fromFlow[corev1.Node]("metadata: {name: %s, labels: {%s}}", name, labels)
	}
	const requirements = "spec.template.spec.requirements"
	assert.Equal(t, []fit.NodeReasons{
		{Node: "bare", Reasons: []reason.Reason{{Code: reason.LabelMissing, Field: "spec.template.metadata.labels[team]", Object: "NodePool/p", Subject: "team", Want: "team=web"}}},
		{Node: "small", Reasons: []reason.Reason{
			{Code: reason.LabelMismatch, Field: requirements + "[0]", Object: "NodePool/p", Subject: "kubernetes.io/arch", Want: "kubernetes.io/arch in (amd64)", Found: "kubernetes.io/arch=arm64"},
			{Code: reason.LabelMismatch, Field: requirements + "[1]", Object: "NodePool/p", Subject: "shop/cpu", Want: "shop/cpu>=4", Found: "shop/cpu=3"}}},
	}, shopPlanner(pool).Drift([]*corev1.Node{
		node("small", `karpenter.sh/nodepool: p, kubernetes.io/arch: arm64, shop/cpu: "3", team: web`),
		node("sound", `karpenter.sh/nodepool: p, kubernetes.io/arch: amd64, shop/cpu: "4", team: web`),
		node("beta", `karpenter.sh/nodepool: p, beta.kubernetes.io/arch: amd64, shop/cpu: "4", team: web`),
		node("bare", `karpenter.sh/nodepool: p, kubernetes.io/arch: amd64, shop/cpu: "4"`),
		node("foreign", "karpenter.sh/nodepool: q"), node("unmanaged", ""), nil,
	}))
	inPool := []*corev1.Node{node("any", "karpenter.sh/nodepool: p")}
	assert.Empty(t, (*nodepool.Planner)(nil).Drift(inPool))
	assert.Empty(t, shopPlanner(shopPool("replicas: 1", "{key: a, operator: Gte}")).Drift(inPool))
	assert.Len(t, shopPlanner(shopPool("replicas: 1", "{key: a, operator: Exists}")).Drift(inPool), 1)
}

func TestDriftThatLabelsDoNotShow(t *testing.T) {
	hash := func(value, version string) string {
		return "metadata: {annotations: {karpenter.sh/nodepool-hash: '" + value + "', karpenter.sh/nodepool-hash-version: " + version + "}}"
	}
	marked := func(cause string) string {
		return "status: {nodeName: n1, conditions: [{type: Drifted, status: 'True', reason: " + cause + "}]}"
	}
	one := func() *estate {
		e := newEstate("m.small").node(1, "metadata: {creationTimestamp: '2026-03-02T10:59:59Z'}")
		return mergeInto(e, e.Config.Pools[0], hash("1", "v3"))
	}
	onlySpot := func(e *estate) {
		e.Config.Catalog = orPanic(e.Config.Catalog.WithOfferings(map[string][]instancetype.Offering{"m.small": shopTypes()[0].Offerings[1:2]}))
	}
	const retired = "metadata: {labels: {node.kubernetes.io/instance-type: m.tiny}}"
	for name, c := range map[string]struct {
		*estate
		want reason.Code
	}{
		"no hash":                      {one(), ""},
		"the same hash":                {one().node(1, hash("1", "v3")), ""},
		"another hash":                 {one().node(1, hash("2", "v3")), reason.TemplateChanged},
		"another version":              {one().node(1, hash("2", "v2")), ""},
		"the claim's hash comes first": {one().node(1, hash("2", "v2")).claim(hash("2", "v3") + ", status: {nodeName: n1}"), reason.TemplateChanged},
		"a new image":                  {one().claim(marked("AMIDrift")), reason.MarkedDrifted},
		"a verdict that is outdated":   {one().claim(marked("RequirementsDrifted")), ""},
		"a type that is gone":          {one().node(1, retired), reason.NoLongerOffered},
		"but not in the first hour":    {one().node(1, retired).node(1, "metadata: {creationTimestamp: '2026-03-02T11:00:00Z'}"), ""},
		"a reservation that has ended": {one().allowingSpot().node(1, "metadata: {labels: {karpenter.sh/capacity-type: reserved}}"), ""},
		"unless only spot is left":     {one().allowingSpot().node(1, "metadata: {labels: {karpenter.sh/capacity-type: reserved}}").with(onlySpot), reason.NoLongerOffered},
		"a capacity type that is gone": {one().allowingSpot().node(1, "metadata: {labels: {karpenter.sh/capacity-type: other}}"), reason.NoLongerOffered},
		"a zone that is gone":          {one().node(1, "metadata: {labels: {topology.kubernetes.io/zone: z}}"), reason.NoLongerOffered},
	} {
		planner := orPanic(nodepool.New(c.Config))
		var got reason.Code
		for _, drifted := range planner.DriftAt(c.Nodes, mondayNoon) {
			got = drifted.Reasons[0].Code
		}
		assert.Equal(t, c.want, got, name)
		assert.Equal(t, c.want != "" && c.want != reason.NoLongerOffered, len(planner.Drift(c.Nodes)) > 0, name)
	}
}

func TestDriftAgreesWithNodeAffinity(t *testing.T) {
	t.Parallel()
	type input struct {
		Requirements []nodepool.Requirement
		Node         *corev1.Node
	}
	draw := func(r *rand.Rand) input {
		node := shopNode("node", proptest.Pick(r, shopTypes()...).Name, proptest.Pick(r, "a", "b"))
		node.Labels["beta.kubernetes.io/arch"] = node.Labels[corev1.LabelArchStable]
		if proptest.Chance(r, 0.5) {
			node.Labels["team"] = proptest.Pick(r, "ml", "3", "")
		}
		return input{proptest.List(r, 1, 2, drawShopRequirement), node}
	}
	proptest.ForAll(t, 250, draw, func(t require.TestingT, in input) {
		list := snapshotJSON(in.Requirements)
		list, before := list[2:len(list)-2], snapshotJSON(in)
		matches := affinity.CompileNode(&shopPod("", needsTerms(list)).Spec).Matches(in.Node)
		require.Equal(t, matches, len(shopPlanner(shopPool("", list)).Drift([]*corev1.Node{in.Node})) == 0)
		require.Equal(t, before, snapshotJSON(in))
	})
}

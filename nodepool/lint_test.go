package nodepool_test

import (
	"math/rand"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
)

func TestLint(t *testing.T) {
	const first, second = "spec.template.spec.requirements[0]: ", "spec.template.spec.requirements[1]: "
	busy := shopPool("limits: {cpu: 4}", "")
	busy.Status = *fromFlow[nodepool.Status]("resources: {cpu: 4}")
	labelled := shopPool("", "")
	labelled.Spec.Template.Metadata.Labels = map[string]string{"kubernetes.io/os": "Linux"}
	for name, c := range map[string]struct {
		pool *nodepool.NodePool
		want []string
	}{
		"nil":                           {nil, nil},
		"sound":                         {shopPool("limits: {cpu: 2, nodes: 1, example.com/gpu: 0}", shopOnDemand+", {key: shop/family, operator: In, values: [m]}, {key: team, operator: Exists}"), nil},
		"a full pool is no mistake":     {busy, nil},
		"types that are sold elsewhere": {shopPool("", "{key: node.kubernetes.io/instance-type, operator: NotIn, values: [c.small, m.2large]}"), nil},
		"a well-known value": {shopPool("", "{key: karpenter.sh/capacity-type, operator: In, values: [on_demand, spot]}"), []string{
			first + "on_demand is not well known; did you mean on-demand?"}},
		"a pool that New refuses": {shopPool("", "{key: karpenter.sh/capacity-type, operator: In, values: [on_demand]}"), []string{
			first + "on_demand is not well known; did you mean on-demand?",
			first + "no type is left that has karpenter.sh/capacity-type in (on_demand); they have on-demand, spot"}},
		"a well-known key": {shopPool("", "{key: kubernetes.io/zone, operator: In, values: [a]}"), []string{
			first + "kubernetes.io/zone is not well known; did you mean topology.kubernetes.io/zone?"}},
		"a template label":       {labelled, []string{"spec.template.metadata.labels[kubernetes.io/os]: Linux is not well known; did you mean linux?"}},
		"a key of the catalog":   {shopPool("", "{key: shop/famliy, operator: In, values: [m]}"), []string{first + "shop/famliy is not well known; did you mean shop/family?"}},
		"a value of the catalog": {shopPool("", "{key: shop/size, operator: NotIn, values: [meduim]}"), []string{first + "no type has shop/size=meduim; did you mean medium?"}},
		"punctuation": {shopPool("", "{key: node.kubernetes.io/instance-type, operator: NotIn, values: [m-small]}"), []string{
			first + "no type has node.kubernetes.io/instance-type=m-small; did you mean m.small?"}},
		"a resource": {shopPool("limits: {cpus: 10}", ""), []string{"spec.limits[cpus]: no type has the resource cpus, so its limit does nothing; did you mean cpu?"}},
		"a contradiction": {shopPool("", "{key: team, operator: In, values: [a]}, {key: team, operator: In, values: [b]}"), []string{
			second + "nothing can satisfy team in (b) together with team in (a)"}},
		"a contradiction of bounds": {shopPool("", `{key: shop/cpu, operator: Gte, values: ["8"]}, {key: shop/cpu, operator: Lte, values: ["4"]}`), []string{
			second + "nothing can satisfy shop/cpu<=4 together with shop/cpu>=8"}},
		"no type": {shopPool("", "{key: shop/family, operator: In, values: [g]}, {key: kubernetes.io/arch, operator: In, values: [amd64]}"), []string{
			second + "no type is left that has kubernetes.io/arch in (amd64); they have arm64"}},
		"very few":                {shopPool("", "{key: shop/size, operator: In, values: [small]}"), []string{first + "the pool allows very few types: g.small, m.small"}},
		"a static pool is narrow": {shopPool("replicas: 2", "{key: shop/size, operator: In, values: [small]}"), nil},
		"minValues": {shopPool("", "{key: shop/family, operator: Exists, minValues: 3}"), []string{
			"spec.template.spec.requirements[0].minValues: minValues asks for 3 values of shop/family, and the types that would serve have 2"}},
		"limits": {shopPool("limits: {cpu: 3, memory: 100}", "{key: shop/size, operator: NotIn, values: [small]}"), []string{
			"spec.limits[cpu]: no allowed type fits under the cpu limit of 3; the smallest has 4",
			"spec.limits[memory]: no allowed type fits under the memory limit of 100; the smallest has 16Gi"}},
		"an invalid requirement": {shopPool("", "{key: shop/cpu, operator: Gte}"), []string{
			first + "the term is invalid and matches nothing: Invalid value: null: Gte needs one whole number, 0 or more"}},
	} {
		t.Run(name, func(t *testing.T) {
			warnings := nodepool.Lint(c.pool, shopCatalog())
			assert.Equal(t, c.want, reasonTexts(warnings))
			for _, w := range warnings {
				assert.Equal(t, "NodePool/p", w.Object)
			}
		})
	}
}

func TestLintWithoutACatalog(t *testing.T) {
	pool := shopPool("limits: {cpu: 1}", "{key: kubernetes.io/arch, operator: In, values: [x86_64]}, {key: shop/size, operator: In, values: [a]}, {key: shop/size, operator: DoesNotExist}")
	for _, catalog := range []*instancetype.Catalog{nil, {}} {
		warnings := nodepool.Lint(pool, catalog)
		require.Len(t, warnings, 2)
		assert.Equal(t, []reason.Code{reason.Misspelling, reason.Contradiction}, []reason.Code{warnings[0].Code, warnings[1].Code})
		assert.Empty(t, nodepool.Lint(new(nodepool.NodePool), catalog))
	}
}

func TestLintWarnsExactlyOfPoolsThatLaunchNothing(t *testing.T) {
	t.Parallel()
	catalog := shopCatalog()
	proptest.ForAll(t, 250, drawFixesInput, func(t require.TestingT, in fixesInput) {
		pool := in.Pools[0]
		pool.Spec.Template.Spec.Taints = nil
		_, err := shopPlanner(pool).Place(new(corev1.Pod))
		warnings := slices.DeleteFunc(nodepool.Lint(pool, catalog), func(w reason.Reason) bool {
			return w.Code == reason.FewTypes || w.Code == reason.Misspelling || w.Code == reason.UnknownValue
		})
		require.Equal(t, err != nil, len(warnings) > 0, "%v; %v", err, warnings)
	})
}

func TestLintTakesAnyPool(t *testing.T) {
	t.Parallel()
	catalog := shopCatalog()
	draw := func(r *rand.Rand) fixesInput {
		in := drawFixesInput(r)
		requirements := in.Pools[0].Spec.Template.Spec.Requirements
		for i := range requirements {
			spoilt := &requirements[i]
			spoilt.Key = proptest.Pick(r, spoilt.Key, spoilt.Key, "", "a b", corev1.LabelHostname, nodepool.PoolLabel)
			spoilt.Operator = proptest.Pick(r, spoilt.Operator, spoilt.Operator, "", nodepool.OpGte, nodepool.OpLte)
			spoilt.Values = proptest.Pick(r, spoilt.Values, spoilt.Values, nil, []string{"-1"}, []string{"9223372036854775807"})
			spoilt.MinValues = proptest.Pick(r, nil, nil, new(int), &[]int{-1}[0])
		}
		return in
	}
	proptest.ForAll(t, 250, draw, func(t require.TestingT, in fixesInput) {
		before := in.String()
		warnings := nodepool.Lint(in.Pools[0], catalog)
		require.Equal(t, warnings, nodepool.Lint(in.Pools[0], catalog))
		require.Equal(t, before, in.String())
		for _, w := range warnings {
			require.False(t, w.Code == reason.InvalidTerm && w.Want == "", "no cause is given")
		}
	})
}

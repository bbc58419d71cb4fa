package nodepool_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/nodepool"
)

const poolWithEveryField = `{
	"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "general"},
	"spec": {
		"weight": 10, "limits": {"cpu": "100", "nodes": "5"},
		"disruption": {
			"consolidationPolicy": "Balanced", "consolidateAfter": "1m",
			"budgets": [{"nodes": "20%", "reasons": ["Empty"], "schedule": "@daily", "duration": "1h"}]
		},
		"template": {
			"metadata": {"labels": {"team": "x"}, "annotations": {"note": "y"}},
			"spec": {
				"nodeClassRef": {"group": "example.com", "kind": "Class", "name": "default"},
				"requirements": [{"key": "family", "operator": "In", "values": ["c", "m"], "minValues": 2}, {"key": "cores", "operator": "Gte", "values": ["2"]}],
				"taints": [{"key": "a", "value": "b", "effect": "PreferNoSchedule"}], "startupTaints": [{"key": "c", "effect": "NoExecute"}],
				"expireAfter": "Never", "terminationGracePeriod": "1h30m"
			}
		}
	},
	"status": {
		"resources": {"cpu": "8"}, "nodes": 2, "nodeClassObservedGeneration": 3,
		"conditions": [{"type": "Ready", "status": "True", "reason": "Ready", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}]
	}
}`

func TestFromLosesNothing(t *testing.T) {
	var object unstructured.Unstructured
	require.NoError(t, object.UnmarshalJSON([]byte(poolWithEveryField)))
	typed := new(nodepool.NodePool)
	require.NoError(t, json.Unmarshal([]byte(poolWithEveryField), typed))
	for _, source := range []any{json.RawMessage(poolWithEveryField), &object, object, object.Object, typed, *typed} {
		pool, err := nodepool.From(source)
		require.NoError(t, err, "%T", source)
		assert.Empty(t, nodepool.Validate(pool))
		text, err := json.Marshal(pool)
		require.NoError(t, err)
		assert.JSONEq(t, poolWithEveryField, string(text), "%T", source)
		clear(pool.Spec.Template.Spec.Requirements) // the next sources must not see this
	}
}

func TestDeepCopySharesNothing(t *testing.T) {
	pool, err := nodepool.From(json.RawMessage(poolWithEveryField))
	require.NoError(t, err)
	copied := pool.DeepCopy()
	proptest.Scramble(pool)
	text, err := json.Marshal(copied)
	require.NoError(t, err)
	assert.JSONEq(t, poolWithEveryField, string(text))
	assert.Nil(t, (*nodepool.NodePool)(nil).DeepCopy())
}

func TestFromRefuses(t *testing.T) {
	limit := func(text string) json.RawMessage {
		return json.RawMessage(`{"kind": "NodePool", "spec": {"limits": {"cpu": ` + text + `}}}`)
	}
	for _, c := range []struct {
		source any
		want   string
	}{
		{nil, "is not a NodePool"},
		{(*nodepool.NodePool)(nil), "is not a NodePool"},
		{"text", "a string is not a NodePool"},
		{func() {}, "encoding the func()"},
		{&corev1.Node{}, "is not a NodePool"},
		{map[string]string{"kind": "Provisioner"}, `kind: must be NodePool, but is "Provisioner"`},
		{map[string]string{"kind": "NodePool", "apiVersion": "karpenter.sh/v1beta1"}, "apiVersion: must be karpenter.sh/v1"},
		{limit(`1.5`), `limits["cpu"]: a number must be whole; quote it, as "1.5"`},
		{limit(`"lots"`), `limits["cpu"]`},
		{limit(`[1]`), `limits["cpu"]`},
	} {
		_, err := nodepool.From(c.source)
		assert.ErrorContains(t, err, c.want)
	}
}

func TestValidate(t *testing.T) {
	const template = "spec.template.spec."
	for _, c := range []struct{ from, to, field string }{
		{`"general"`, `"General"`, "metadata.name"},
		{`"general"`, `""`, "metadata.name"},
		{`"weight": 10`, `"weight": 100`, ""},
		{`"weight": 10`, `"weight": 101`, "spec.weight"},
		{`"weight": 10`, `"weight": 0`, "spec.weight"},
		{`"weight": 10, "limits": {"cpu": "100",`, `"replicas": 0, "limits": {`, ""},
		{`"weight": 10, "limits": {"cpu": "100",`, `"replicas": -1, "limits": {`, "spec.replicas"},
		{`"limits": {"cpu": "100",`, `"replicas": 1, "limits": {`, "spec.weight"},
		{`"weight": 10`, `"replicas": 1`, "spec.limits[cpu]"},
		{`"team"`, `"karpenter.sh/nodepool"`, "spec.template.metadata.labels"},
		{`"x"`, `"not valid"`, "spec.template.metadata.labels[team]"},
		{`"example.com"`, `"example.com/v1"`, template + "nodeClassRef.group"},
		{`"Class"`, `""`, template + "nodeClassRef.kind"},
		{`"nodeClassRef"`, `"other"`, template + "nodeClassRef"},
		{`"requirements"`, `"other"`, template + "requirements"},
		{`"family"`, `"kubernetes.io/hostname"`, template + "requirements[0].key"},
		{`"family"`, `"karpenter.sh/capacity-type"`, template + "requirements[0].values[0]"},
		{`"In"`, `"in"`, template + "requirements[0].operator"},
		{`["c", "m"]`, `[]`, template + "requirements[0].values"},
		{`["c", "m"]`, `["c", "-"]`, template + "requirements[0].values[1]"},
		{`"minValues": 2`, `"minValues": 3`, template + "requirements[0].minValues"},
		{`"minValues": 2`, `"minValues": 0`, template + "requirements[0].minValues"},
		{`["2"]`, `["2.5"]`, template + "requirements[1].values"},
		{`["2"]`, `["2", "3"]`, template + "requirements[1].values"},
		{`"cores", "operator": "Gte", "values": ["2"]`, `"family", "operator": "DoesNotExist"`, ""},
		{`"NoExecute"`, `"Evict"`, template + "startupTaints[0].effect"},
		{`"c", "effect": "NoExecute"`, `"a", "effect": "PreferNoSchedule"`, template + "startupTaints[0]"},
		{`"Never"`, `"30d"`, template + "expireAfter"},
		{`"1h30m"`, `"Never"`, template + "terminationGracePeriod"},
		{`"Balanced"`, `"WhenUnderutilized"`, "spec.disruption.consolidationPolicy"},
		{`"1m"`, `"soon"`, "spec.disruption.consolidateAfter"},
		{`"20%"`, `"101%"`, "spec.disruption.budgets[0].nodes"},
		{`["Empty"]`, `["Expired"]`, "spec.disruption.budgets[0].reasons[0]"},
		{`"@daily"`, `"* *"`, "spec.disruption.budgets[0].schedule"},
		{`"1h"`, `"30s"`, "spec.disruption.budgets[0].duration"},
		{`"duration"`, `"other"`, "spec.disruption.budgets[0]"},
	} {
		require.Contains(t, poolWithEveryField, c.from)
		pool, err := nodepool.From(json.RawMessage(strings.Replace(poolWithEveryField, c.from, c.to, 1)))
		require.NoError(t, err)
		var fields []string
		for _, fault := range nodepool.Validate(pool) {
			fields = append(fields, fault.Field)
		}
		assert.Equal(t, c.field, strings.Join(fields, " "), c.to)
	}
	assert.NotEmpty(t, nodepool.Validate(nil))
	for n, faults := range map[int]int{100: 0, 101: 1} {
		assert.Len(t, nodepool.Validate(pt.Pool("a", strings.Split(strings.Repeat(",a Exists", n)[1:], ",")...)), faults)
	}
}

func FuzzFrom(f *testing.F) {
	f.Add(poolWithEveryField)
	f.Add(strings.Replace(poolWithEveryField, `"100"`, `"1e999999999"`, 1))
	f.Add(strings.Replace(poolWithEveryField, `["2"]`, `["9223372036854775807"]`, 1))
	f.Add(`{"kind": "NodePool", "spec": {"limits": {"cpu": 2, "memory": null}}}`)
	f.Add(`{"spec": {"template": {"metadata": {"labels": {}}}}, "status": {"resources": {}, "conditions": []}}`)
	catalog, pods := pt.Catalog(f, pt.Types()), pt.Replicas(4, pt.Pod("web", "cpu=1", pt.Spreads(pt.Zone, 1)))
	f.Fuzz(func(t *testing.T, text string) {
		pool, err := nodepool.From(json.RawMessage(text))
		if err != nil {
			return
		}
		first, err := json.Marshal(pool)
		require.NoError(t, err)
		again, err := nodepool.From(json.RawMessage(first))
		require.NoError(t, err)
		second, err := json.Marshal(again)
		require.NoError(t, err)
		require.JSONEq(t, string(first), string(second))

		planner, err := nodepool.New(nodepool.Config{Catalog: catalog, Pools: []*nodepool.NodePool{pool}})
		if err != nil {
			require.NotEmpty(t, nodepool.Validate(pool), "New refuses only invalid pools")
			return
		}
		plan, err := planner.Pack(t.Context(), pods, nodepool.PackOptions{})
		require.NoError(t, err)
		require.Len(t, pods, len(plan.Bindings)+len(plan.Unplaced), fmt.Sprint(plan.Refusals))
	})
}

package nodepool_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/internal/testing/sample"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
)

func needsTerms(terms ...string) string {
	for i := range terms {
		terms[i] = "{matchExpressions: [" + terms[i] + "]}"
	}
	return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" + strings.Join(terms, ",") + "]}}}"
}

func TestFixes(t *testing.T) {
	const small, inPool, inPod = "{key: shop/size, operator: In, values: [small]}", `in NodePool "p", `, "in the pod, "
	tainted := shopPool("", "")
	tainted.Spec.Template.Spec.Taints = []corev1.Taint{{Key: "a", Value: "1", Effect: "NoSchedule"}, {Key: "b", Effect: "NoExecute"}, {Key: "c", Effect: "PreferNoSchedule"}}
	labelled := shopPool("", "")
	labelled.Spec.Template.Metadata.Labels = map[string]string{"team": "web"}
	full := shopPool("limits: {nodes: 3, memory: 10Gi}", "")
	full.Status = *fromFlow[nodepool.Status]("nodes: 3, resources: {memory: 5000Mi}")

	for name, c := range map[string]struct {
		pool *nodepool.NodePool
		pod  *corev1.Pod
		want []string
	}{
		"placed already": {shopPool("", ""), shopPod("cpu: 1", ""), nil},
		"the cheapest size that serves, then a lower request": {shopPool("", small), shopPod("cpu: 3", ""), []string{
			inPool + "add medium to the values of shop/size: m.medium",
			inPod + "lower the cpu request of container app from 3 to 2: m.small"}},
		"a lower request comes after two other changes": {shopPool("limits: {cpu: 2}", small), shopPod("cpu: 3", ""), []string{
			inPool + "add medium to the values of shop/size and raise the cpu limit from 2 to 4: m.medium",
			inPod + "lower the cpu request of container app from 3 to 2: m.small"}},
		"requests are lowered as little as can be": {shopPool("", ""), shopPod("cpu: 9, memory: 33Gi", ""), []string{
			inPod + "lower the cpu request of container app from 9 to 8 and lower the memory request of container app from 33Gi to 32Gi: m.large"}},
		"limits count what is in use": {full, shopPod("", ""), []string{
			inPool + "raise the memory limit from 10Gi to 13Gi and raise the nodes limit from 3 to 4: m.small"}},
		"only the taints that block": {tainted, shopPod("", ""), []string{inPod + "tolerate the taint a=1:NoSchedule and tolerate the taint b:NoExecute, if the pod belongs on these reserved nodes: m.small"}},
		"a value is no longer excluded": {shopPool("", "{key: shop/size, operator: NotIn, values: [medium, large]}"), shopPod("", "nodeSelector: {shop/size: large}"), []string{
			inPool + "stop excluding large from shop/size: m.large",
			inPod + "change the nodeSelector's shop/size from large to small: m.small"}},
		"bounds move as little as can be": {shopPool("", `{key: shop/cpu, operator: Lte, values: ["2"]}`), shopPod("", needsTerms(`{key: shop/cpu, operator: Gt, values: ["7"]}`)), []string{
			inPool + "change shop/cpu Lte 2 to Lte 8: m.large",
			inPod + "change shop/cpu Gt 7 to Gt 1 in the node affinity: m.small"}},
		"the nearest bound, not the cheapest": {shopPool("", ""), shopPod("", needsTerms(`{key: shop/cpu, operator: Gt, values: ["9"]}`)), []string{
			inPod + "change shop/cpu Gt 9 to Gt 7 in the node affinity: m.large"}},
		"an upper bound": {shopPool("", ""), shopPod("", needsTerms(`{key: shop/cpu, operator: Lt, values: ["2"]}`)), []string{
			inPod + "change shop/cpu Lt 2 to Lt 3 in the node affinity: m.small"}},
		"a misspelt value": {shopPool("", ""), shopPod("", "nodeSelector: {karpenter.sh/capacity-type: on_demand}"), []string{
			inPod + "change the nodeSelector's karpenter.sh/capacity-type from on_demand to on-demand: m.small"}},
		"a misspelt value in the pool": {shopPool("", "{key: kubernetes.io/arch, operator: In, values: [aarch64]}"), shopPod("", "nodeSelector: {shop/family: g}"), []string{
			inPool + "correct aarch64 to arm64 for kubernetes.io/arch: g.small"}},
		"a misspelt type": {shopPool("", ""), shopPod("", "nodeSelector: {node.kubernetes.io/instance-type: g.larg}"), []string{
			inPod + "change the nodeSelector's node.kubernetes.io/instance-type from g.larg to g.large: g.large"}},
		"a misspelt key never goes into the pool": {shopPool("", ""), shopPod("", "nodeSelector: {kubernetes.io/zone: b}"), []string{
			inPod + "correct kubernetes.io/zone to topology.kubernetes.io/zone in the nodeSelector: m.small",
			inPod + "remove kubernetes.io/zone=b from the nodeSelector: m.small"}},
		"nor does a key of Kubernetes": {shopPool("", ""), shopPod("", "nodeSelector: {node-role.kubernetes.io/edge: x}"), []string{
			inPod + "remove node-role.kubernetes.io/edge=x from the nodeSelector: m.small"}},
		"a label that the pool lacks": {shopPool("", ""), shopPod("", "nodeSelector: {team: ml}"), []string{
			inPool + "add the requirement team In [ml]: m.small", inPod + "remove team=ml from the nodeSelector: m.small"}},
		"a label that the pool forbids": {shopPool("", "{key: team, operator: DoesNotExist}"), shopPod("", "nodeSelector: {team: ml}"), []string{
			inPool + "add the requirement team In [ml] and remove the requirement team DoesNotExist: m.small",
			inPod + "remove team=ml from the nodeSelector: m.small"}},
		"a label of hardware": {shopPool("", ""), shopPod("", "nodeSelector: {disk: ssd}"), []string{inPod + "remove disk=ssd from the nodeSelector: m.small"}},
		"a unit":              {shopPool("", ""), shopPod("cpu: 500", ""), []string{inPod + "correct the cpu request of container app from 500 to 500m: m.small"}},
		"a family of another architecture": {shopPool("", "{key: shop/family, operator: In, values: [m]}"), shopPod("", "nodeSelector: {shop/family: g}"), []string{
			inPool + "add g to the values of shop/family, if the images run on arm64: g.small",
			inPod + "change the nodeSelector's shop/family from g to m, if the images run on amd64: m.small"}},
		"no cut of more than half": {shopPool("", ""), shopPod("cpu: 17", ""), nil},
		"no other system":          {shopPool("", "{key: kubernetes.io/os, operator: In, values: [linux]}"), shopPod("", "nodeSelector: {kubernetes.io/os: windows}"), nil},
		"a template label stays":   {labelled, shopPod("", "nodeSelector: {team: ml}"), []string{inPod + "change the nodeSelector's team from ml to web: m.small"}},
		"an invalid expression": {shopPool("", ""), shopPod("", needsTerms(`{key: shop/cpu, operator: Gt, values: ["1.5"]}, {key: shop/family, operator: In, values: [g]}`)), []string{
			inPod + "remove shop/cpu Gt [1.5] from the node affinity: g.small"}},
		"several expressions go": {shopPool("", ""), shopPod("", needsTerms("{key: shop/cpu, operator: DoesNotExist}, {key: shop/family, operator: In, values: [g]}, {key: shop/size, operator: DoesNotExist}")), []string{
			inPod + "remove shop/size DoesNotExist from the node affinity and remove shop/cpu DoesNotExist from the node affinity: g.small"}},
		"each term is tried": {shopPool("", ""), shopPod("", needsTerms("{key: shop/cpu, operator: DoesNotExist}", "{key: shop/size, operator: In, values: [huge]}")), []string{
			inPod + "add small to the values of shop/size in nodeSelectorTerms[1]: m.small",
			inPod + "remove shop/cpu DoesNotExist from nodeSelectorTerms[0] (which leaves no required node affinity): m.small"}},
		"a hostname": {shopPool("", ""), shopPod("", "nodeSelector: {kubernetes.io/hostname: old}"), []string{inPod + "remove kubernetes.io/hostname=old from the nodeSelector, if the pod needs nothing that only its host has: m.small"}},
		"minValues": {shopPool("", "{key: shop/family, operator: Exists, minValues: 2}"), shopPod("", "nodeSelector: {shop/family: g}"), []string{
			inPool + "lower minValues of shop/family from 2 to 1: g.small"}},
		"a higher limit spares minValues": {shopPool("limits: {cpu: 1}", "{key: shop/size, operator: Exists, minValues: 2}"), shopPod("", ""), []string{
			inPool + "raise the cpu limit from 1 to 4: m.small"}},
		"three changes are too many": {shopPool("limits: {cpu: 2, memory: 1Gi}", small), shopPod("cpu: 5", ""), nil},
		"the pool's value is not chosen by its spelling": {shopPool("", "{key: node.kubernetes.io/instance-type, operator: In, values: [g.larg]}"), shopPod("", ""), []string{
			inPool + "add m.small to the values of node.kubernetes.io/instance-type: m.small"}},
		"the only excluded value": {shopPool("", "{key: shop/size, operator: NotIn, values: [large]}"), shopPod("cpu: 8, example.com/x: 0", "nodeSelector: {shop/size: large}"), []string{
			inPool + "remove the requirement shop/size NotIn [large]: m.large"}},
		"the nearest size for a lower request": {shopPool("", ""), shopPod("cpu: 8100m", ""), []string{inPod + "lower the cpu request of container app from 8100m to 8: m.large"}},
		"either of two rules": {shopPool("", ""), shopPod("", needsTerms("{key: shop/size, operator: In, values: [small]}, {key: shop/cpu, operator: In, values: ['8']}")), []string{
			inPod + "add 2 to the values of shop/cpu in the node affinity: m.small", inPod + "add large to the values of shop/size in the node affinity: m.large"}},
		"either of two labels": {shopPool("", ""), shopPod("", "nodeSelector: {shop/size: small, shop/cpu: '8'}"), []string{
			inPod + "change the nodeSelector's shop/cpu from 8 to 2: m.small", inPod + "change the nodeSelector's shop/size from small to large: m.large"}},
		"a label of the pool's own": {shopPool("", "{key: team, operator: In, values: [web]}"), shopPod("", "nodeSelector: {team: ml}"), []string{
			inPool + "add ml to the values of team: m.small", inPod + "change the nodeSelector's team from ml to web: m.small"}},
		"no key that Karpenter reserves": {shopPool("", ""), shopPod("", "nodeSelector: {karpenter.sh/team: ml}"), []string{inPod + "remove karpenter.sh/team=ml from the nodeSelector: m.small"}},
		"minValues of an offering's label": {shopPool("", "{key: karpenter.sh/capacity-type, operator: In, values: [on-demand, spot], minValues: 2}"), shopPod("", "nodeSelector: {karpenter.sh/capacity-type: spot}"), []string{
			inPool + "lower minValues of karpenter.sh/capacity-type from 2 to 1: m.small"}},
		"only the minValues that falls short": {shopPool("", "{key: shop/family, operator: Exists, minValues: 2}, {key: shop/size, operator: Exists, minValues: 3}"), shopPod("", "nodeSelector: {shop/family: g}"), []string{
			inPool + "lower minValues of shop/family from 2 to 1: g.small"}},
		"a device is not given up":       {shopPool("", ""), shopPod("example.com/gpu: 1", ""), nil},
		"nor a node's name":              {shopPool("", ""), shopPod("", "nodeName: old"), nil},
		"nor a spread":                   {shopPool("", ""), shopPod("", "topologySpreadConstraints: [{topologyKey: rack, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]"), nil},
		"a static pool launches nothing": {shopPool("replicas: 1", small), shopPod("cpu: 3", ""), nil},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, fix := range shopPlanner(c.pool).Fixes(c.pod) {
				got = append(got, fmt.Sprintf("%s: %s", fix, fix.Outcome.InstanceType))
			}
			assert.Equal(t, c.want, got)
		})
	}
}

func TestFixesAddOneSizeToTheSamplePool(t *testing.T) {
	text, err := os.ReadFile("../examples/explain/catalog.json")
	require.NoError(t, err)
	pool := shopPool("limits: {cpu: 100, memory: 200Gi}", `
		{key: karpenter.k8s.aws/instance-family, operator: In, values: [m5, c5, t3]},
		{key: karpenter.k8s.aws/instance-size, operator: In, values: [large, xlarge]}, `+shopOnDemand)
	planner := orPanic(nodepool.New(nodepool.Config{Catalog: orPanic(instancetype.Read(bytes.NewReader(text))), Pools: []*nodepool.NodePool{pool}}))
	fixes := planner.Fixes(shopPod("cpu: 4, memory: 16Gi", ""))
	require.NotEmpty(t, fixes)
	require.Len(t, fixes[0].Edits, 1)
	assert.Equal(t, []reason.Operation{{Op: "add", Path: "/spec/template/spec/requirements/1/values/-", Value: []byte(`"2xlarge"`)}}, fixes[0].Edits[0].Patch)
	assert.Equal(t, "t3.2xlarge", fixes[0].Outcome.InstanceType)
}

func TestFixesCountTheDaemonsThatAnEditBrings(t *testing.T) {
	daemon := shopPod("cpu: 500m", "nodeSelector: {team: ml}")
	planner := orPanic(nodepool.New(nodepool.Config{Catalog: shopCatalog(), Pools: []*nodepool.NodePool{shopPool("", "")}, Daemons: []*corev1.Pod{daemon}}))
	fixes := planner.Fixes(shopPod("cpu: 9", "nodeSelector: {team: ml}"))
	require.NotEmpty(t, fixes)
	assert.Equal(t, `in NodePool "p", add the requirement team In [ml], and in the pod, lower the cpu request of container app from 9 to 7500m`, fixes[0].String())
	assert.Equal(t, reason.Outcome{Pool: "p", InstanceType: "m.large", Price: 4}, fixes[0].Outcome)
}

// patchedDocument is a strict reading of RFC 6902, for the operations that fixes use.
func patchedDocument(t require.TestingT, document any, path []string, o reason.Operation) any {
	if len(path) == 0 {
		return *decodedJSON(o.Value)
	}
	key, last := strings.NewReplacer("~1", "/", "~0", "~").Replace(path[0]), len(path) == 1
	if object, isObject := document.(map[string]any); isObject {
		if !last || o.Op != "add" {
			require.Contains(t, object, key, o.Path)
		}
		if last && o.Op == "remove" {
			delete(object, key)
		} else {
			object[key] = patchedDocument(t, object[key], path[1:], o)
		}
		return object
	}
	list, isList := document.([]any)
	require.True(t, isList, o.Path)
	if key == "-" {
		return append(list, *decodedJSON(o.Value))
	}
	i := orPanic(strconv.Atoi(key))
	if last && o.Op == "remove" {
		return slices.Delete(list, i, i+1)
	}
	list[i] = patchedDocument(t, list[i], path[1:], o)
	return list
}

func decodedJSON(text []byte) *any {
	value := new(any)
	return orPanic(value, json.Unmarshal(text, value))
}

func patchedJSON(t require.TestingT, text []byte, edit reason.Edit) []byte {
	document := *decodedJSON(text)
	for _, o := range edit.Patch {
		document = patchedDocument(t, document, strings.Split(o.Path, "/")[1:], o)
	}
	return orPanic(json.Marshal(document))
}

func TestFixesPatchThePoolAsWritten(t *testing.T) {
	for name, c := range map[string]struct{ written, pod, want string }{
		"no spec": {`{"kind":"NodePool","metadata":{"name":"p"}}`, "nodeSelector: {team: ml}",
			`{"kind":"NodePool","metadata":{"name":"p"},"spec":{"template":{"spec":{"requirements":[{"key":"team","operator":"In","values":["ml"]}]}}}}`},
		"no template spec": {`{"metadata":{"name":"p"},"spec":{"next":1,"template":{"metadata":{"labels":{"a":"b"}}}}}`, "nodeSelector: {team: ml}",
			`{"metadata":{"name":"p"},"spec":{"next":1,"template":{"metadata":{"labels":{"a":"b"}},"spec":{"requirements":[{"key":"team","operator":"In","values":["ml"]}]}}}}`},
		"unknown fields stay with their requirement": {
			`{"metadata":{"name":"p"},"spec":{"template":{"spec":{"requirements":[{"key":"shop/size","operator":"In","values":["huge"],"next":1},{"key":"shop/cpu","operator":"DoesNotExist","next":2}]}}}}`, "",
			`{"metadata":{"name":"p"},"spec":{"template":{"spec":{"requirements":[{"key":"shop/size","operator":"In","values":["huge","small"],"next":1}]}}}}`},
	} {
		t.Run(name, func(t *testing.T) {
			fixes := shopPlanner(orPanic(nodepool.From(json.RawMessage(c.written)))).Fixes(shopPod("", c.pod))
			require.NotEmpty(t, fixes)
			assert.JSONEq(t, c.want, string(patchedJSON(t, []byte(c.written), fixes[0].Edits[0])))
		})
	}
}

func drawShopRequirement(r *rand.Rand) nodepool.Requirement {
	choice := proptest.Pick(r,
		[]string{"shop/size", "small", "medium", "large", "huge"}, []string{"shop/family", "m", "g", "x"}, []string{"shop/cpu", "2", "4", "8", "0"},
		[]string{corev1.LabelTopologyZone, "a", "b", "c"}, []string{"beta.kubernetes.io/arch", "amd64", "arm64", "x86_64"},
		[]string{"karpenter.sh/capacity-type", "spot", "on-demand"}, []string{"team", "ml", "web", "3"}, []string{corev1.LabelOSStable, "linux", "windows"})
	requirement := nodepool.Requirement{Key: choice[0], Operator: proptest.Pick[corev1.NodeSelectorOperator](r, "In", "In", "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")}
	switch requirement.Operator {
	case "In", "NotIn":
		requirement.Values = proptest.Some(r, 1, 2, choice[1:]...)
	case "Gt", "Lt":
		requirement.Key, requirement.Values = proptest.Pick(r, "shop/cpu", "shop/cpu", "team"), []string{strconv.Itoa(r.Intn(10))}
	}
	return requirement
}

type fixesInput struct {
	Pools   []*nodepool.NodePool
	Daemons []*corev1.Pod
	Pod     *corev1.Pod
}

func (in fixesInput) String() string { return snapshotJSON(in) }

func (in fixesInput) planner() *nodepool.Planner {
	return orPanic(nodepool.New(nodepool.Config{Catalog: shopCatalog(), Pools: in.Pools, Daemons: in.Daemons}))
}

func drawFixesInput(r *rand.Rand) (in fixesInput) {
	for i := range 1 + r.Intn(2) {
		pool := shopPool(proptest.Pick(r, "", "", "limits: {cpu: 3}", "limits: {nodes: 0, memory: 9Gi}"), proptest.Pick(r, "", "", "{key: shop/size, operator: Exists, minValues: 2}"))
		spec := &pool.Spec.Template.Spec
		pool.Name, spec.Requirements = strconv.Itoa(i), append(spec.Requirements, proptest.List(r, 0, 3, drawShopRequirement)...)
		spec.Taints = proptest.Some(r, 0, 2, corev1.Taint{Key: "a", Effect: "NoSchedule"}, corev1.Taint{Key: "b", Value: "v", Effect: "PreferNoSchedule"})
		in.Pools = append(in.Pools, pool)
	}
	in.Daemons = proptest.Some(r, 0, 2, shopPod("cpu: 300m", ""), shopPod("cpu: 1", "nodeSelector: {team: ml}"), shopPod("memory: 1Gi", "nodeSelector: {shop/family: g}"))
	terms := proptest.List(r, 0, 2, func(r *rand.Rand) string {
		return strings.Trim(snapshotJSON(proptest.List(r, 1, 3, drawShopRequirement)), "[]")
	})
	spec := proptest.Pick(r, "", "", "nodeSelector: {team: ml}, ", "nodeSelector: {shop/size: large, kubernetes.io/zone: a}, ")
	if len(terms) > 0 {
		spec += needsTerms(terms...)
	}
	in.Pod = shopPod(proptest.Pick(r, "", "cpu: 2", "cpu: 5, memory: 20Gi", "memory: 40Gi"), spec)
	return in
}

var remedies = regexp.MustCompile(`\b(add|remove|change|correct|raise|lower|tolerate|stop) `)

func TestEveryFixWorksOnceApplied(t *testing.T) {
	t.Parallel()
	unplaced, helped := 0, 0
	proptest.ForAll(t, 200, drawFixesInput, func(t require.TestingT, in fixesInput) {
		before, planner := in.String(), in.planner()
		fixes := planner.Fixes(in.Pod)
		require.Equal(t, before, in.String())
		require.Equal(t, fixes, planner.Fixes(in.Pod))
		_, err := planner.Place(in.Pod)
		if err == nil {
			require.Empty(t, fixes)
			return
		}
		unplaced, helped = unplaced+1, helped+min(len(fixes), 1)
		require.LessOrEqual(t, len(fixes), 3)
		require.True(t, slices.IsSortedFunc(fixes, func(a, b reason.Fix) int { return cmp.Compare(a.Kind, b.Kind) }))
		lowered := false
		for _, fix := range fixes {
			require.LessOrEqual(t, len(remedies.FindAllString(fix.String(), -1)), 2, fix.String())
			fixed := fixesInput{slices.Clone(in.Pools), in.Daemons, in.Pod}
			for _, edit := range fix.Edits {
				if edit.Kind == reason.KindPod {
					fixed.Pod = new(corev1.Pod)
					require.NoError(t, json.Unmarshal(patchedJSON(t, orPanic(json.Marshal(in.Pod)), edit), fixed.Pod))
				} else {
					i := orPanic(strconv.Atoi(edit.Name))
					fixed.Pools[i] = orPanic(nodepool.From(json.RawMessage(patchedJSON(t, orPanic(json.Marshal(in.Pools[i])), edit))))
				}
			}
			placement, err := fixed.planner().Place(fixed.Pod)
			require.NoError(t, err, fix.String())
			name, offering, _ := placement.Candidates.Cheapest()
			require.Equal(t, reason.Outcome{Pool: placement.Pool, InstanceType: name, Price: offering.Price}, fix.Outcome)
			require.Empty(t, fit.Validate(fixed.Pod), fix.String())
			lowers := snapshotJSON(fixed.Pod.Spec.Containers) != snapshotJSON(in.Pod.Spec.Containers)
			require.True(t, lowers || !lowered, "a fix that keeps the requests comes after one that does not")
			lowered = lowers
		}
	})
	assert.Greater(t, helped, unplaced/3)
}

func TestFixesTakeAnyPod(t *testing.T) {
	t.Parallel()
	for _, planner := range []*nodepool.Planner{nil, {}, shopPlanner(), shopPlanner(shopPool("", ""))} {
		assert.Nil(t, planner.Fixes(nil))
		assert.Nil(t, planner.Fixes(new(corev1.Pod)))
		assert.Nil(t, planner.Fixes(shopPod("", needsTerms())))
		assert.Nil(t, planner.Fixes(shopPod("", needsTerms(""))))
	}
	draw := func(r *rand.Rand) fixesInput {
		in := drawFixesInput(r)
		in.Pod = proptest.Pick(r, sample.DoubtfulPod(r), sample.Probe(r, "pod"), sample.DrawScales(r).Resizing(r), shopPod("cpu: 1e100, memory: 9E", ""))
		return in
	}
	proptest.ForAll(t, 200, draw, func(t require.TestingT, in fixesInput) {
		before, planner := in.String(), in.planner()
		fixes := planner.Fixes(in.Pod)
		require.Equal(t, fixes, in.planner().Fixes(in.Pod))
		require.Equal(t, before, in.String())
	})
}

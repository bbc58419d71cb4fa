package simulate_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/simulate"
)

func TestEveryManifestIsAdmitted(t *testing.T) {
	node := all(hosts(1, "4"))
	const service = "Service web spec: {ports: [{port: 80, nodePort: 30080}], type: NodePort}"
	const maps = "*ResourceQuota q spec: {hard: {configmaps: 1}}, status: {used: {configmaps: 1}}"
	runApplies(t, simulate.Config{}, map[string]applyCase{
		"a sound Service":           {node, all(service), ending{completes: yes}},
		"its port is taken":         {all("*" + strings.Replace(service, "web", "api", 1)), all(service), ending{no, "nodePort", ""}},
		"a mistyped kind":           {node, all("Deploymnet web apiVersion: apps/v1"), ending{no, "KindNotServed", ""}},
		"a kind that nobody has":    {node, all("Scaler s apiVersion: example.com/v1"), ending{unknown, "Scaler", ""}},
		"a list stands for items":   {node, all("List l apiVersion: v1, items: [{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {" + huge + "}}]"), ending{no, "Insufficient cpu", ""}},
		"a field with a typo":       {node, all("ConfigMap c dataa: {a: b}"), ending{no, "UnknownField", "rename dataa to data"}},
		"in a workload":             {node, all(controller("Deployment", "web", "replicsa: 2", v1)), ending{no, "UnknownField", "rename spec.replicsa to replicas"}},
		"in a pod":                  {node, all("Pod p spec: {nodeSelecter: {}, " + v1 + "}"), ending{no, "UnknownField", ""}},
		"a field that no rule read": {node, all("Pod p spec: {hostnameOverride: a, " + v1 + "}"), ending{unknown, "hostnameOverride", ""}},
		"a value that is fixed":     {all("*PriorityClass high value: 1"), all("PriorityClass high value: 2"), ending{no, "ObjectRefused", "none"}},
		"a namespace comes first":   {all("*Namespace other"), all("ConfigMap shop/c", "Namespace shop"), ending{completes: yes}},
		"a quota on objects":        {all("ResourceQuota q spec: {hard: {configmaps: 1}}"), all("ConfigMap a", "ConfigMap b"), ending{no, `"name":"b"`, `in ResourceQuota "q", raise configmaps from 1 to 2`}},
		"one that may be counted":   {all(maps), all("ConfigMap a"), ending{unknown, "is counted already", ""}},
		"one that is":               {all(maps, "*ConfigMap a"), all("ConfigMap a data: {a: b}"), ending{completes: yes}},
		"a malformed stored list":   {all("*" + deployment(1, v1+", volumes: [null]")), all(deployment(1, v1+", volumes: [{name: a, emptyDir: {}}]")), ending{completes: no}},
	})
	runApplies(t, simulate.Config{Complete: []schema.GroupKind{kinds.Namespace, kinds.ServiceAccount}}, map[string]applyCase{
		"no such namespace": {node, all("ConfigMap shop/c"), ending{no, "NamespaceMissing", ""}},
		"no such account":   {node, all(deployment(1, v1+", serviceAccountName: web")), ending{no, "ServiceAccountMissing", ""}},
		"the chart has it":  {node, all(deployment(1, v1+", serviceAccountName: web"), "ServiceAccount web"), ending{completes: yes}},
	})
	attested := all(node[0], replica("a", "n0", v1+", serviceAccountName: web", ready))
	ending{completes: yes}.check(t, applyText(t, worldOf(t, simulate.Config{}, attested...), job("load", "", v1+", serviceAccountName: web")))
	ending{unknown, "ServiceAccount api", ""}.check(t, applyText(t, worldOf(t, simulate.Config{}, attested...), job("load", "", v1+", serviceAccountName: api")))

	typo := review(t, dump(t, "Node n0 spec: {taint: []}"))
	assert.Equal(t, no, typo.Result)
	assert.Len(t, typo.Refused, 1)
}

func TestAGenerateNameGetsANameAndAWarning(t *testing.T) {
	unnamed := scene(t, job("load", "", v1), job("load", "", v1))
	for _, o := range unnamed {
		o.(metav1.Object).SetName("")
		o.(metav1.Object).SetGenerateName("load-")
	}
	o := apply(t, dump(t, hosts(1, "4")), unnamed...)
	assert.Equal(t, all("load-1", "load-2"), all(o.Workloads[0].Name, o.Workloads[1].Name))
	assert.Equal(t, "metadata.generateName", o.Warnings[0].Field)
}

func TestWhatCannotChangeIsCreatedAgain(t *testing.T) {
	node := hosts(1, "4")
	done := "*" + job("load", "", v1) + ", status: {conditions: [{type: Complete, status: 'True'}]}"
	set := func(settings string) string { return controller("StatefulSet", "web", settings, v1) }
	relabelled := strings.ReplaceAll(deployment(1, v1), "app: web", "app: web, tier: front")
	runApplies(t, simulate.Config{}, map[string]applyCase{
		"a finished Job":         {all(node, done), all(job("load", "", v2)), ending{no, `"recreate":true`, "delete the Job load first, or give the new one another name"}},
		"a running Deployment":   {all(node, "*"+deployment(1, v1)), all(relabelled), ending{no, "immutable", "delete the Deployment web first, if it may be down for a moment, or give the new one another name"}},
		"a StatefulSet":          {all(node, "*"+set("serviceName: a")), all(set("serviceName: b")), ending{no, "--cascade=orphan", "delete the StatefulSet web first"}},
		"a pod":                  {all(node, "*Pod p spec: {nodeName: n0, "+v1+"}, status: {"+ready+"}"), all("Pod p spec: {" + app("app:1", "2") + "}"), ending{no, `"places":1`, "delete the Pod p first, if it may be down for a moment, or give the new one another name"}},
		"not if it is invalid":   {all(node, done), all(job("load", "", v2+", hostname: Not_Valid")), ending{no, "hostname", "none"}},
		"a default gets a null":  {all(node, "*"+set("")), all(set("updateStrategy: {type: OnDelete}")), ending{no, `"path":"/spec/updateStrategy/rollingUpdate","value":null`, ""}},
		"and that null mends it": {all(node, "*"+set("")), all(set("updateStrategy: {type: OnDelete, rollingUpdate: null}")), ending{completes: yes}},
	})
}

func TestHelm(t *testing.T) {
	const tolerates = ", tolerations: [{key: team, operator: Exists}]"
	tainted := host("n0", "z0", "4") + taintedBy("team")
	released := func(line, more string) string {
		return "*" + line + ", metadata: {annotations: {meta.helm.sh/release-name: web}, " + more + "}"
	}
	manager := func(name string) string {
		return "managedFields: [{manager: helm, fieldsV1: {'f:spec': {'f:template': {}}}}, {manager: " + name + "}]"
	}
	probe := func(handler string) string {
		return "containers: [{name: app, image: app, readinessProbe: {" + handler + "}}]"
	}
	old, next := deployment(3, v1+tolerates), all(controller("Deployment", "web", "", v2))
	hook := func(policy string) string {
		return job("load", "", v2) + ", metadata: {annotations: {helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: '" + policy + "'}}"
	}
	node, running := hosts(1, "4"), "*"+job("load", "", v1)+"\n"+owned("load-a", "Job/load", "n0", app("app:1", "4"), ready)
	set := func(settings string) string { return controller("StatefulSet", "web", settings, v1) }
	runApplies(t, simulate.Config{}, map[string]applyCase{
		"kubectl keeps a toleration":       {all(tainted, "*"+old), next, ending{yes, "KeptByApply", ""}},
		"Helm drops it, if it was its own": {all(tainted, released(old, "")), next, ending{unknown, "whether Helm removes", ""}},
		"nobody has changed the object":    {all(tainted, released(old, "generation: 1")), next, ending{no, "TaintNotTolerated", ""}},
		"nobody else wrote the template":   {all(tainted, released(old, manager("hpa, fieldsV1: {'f:spec': {'f:replicas': {}}}"))), next, ending{no, "TaintNotTolerated", ""}},
		"somebody did":                     {all(tainted, released(old, manager("kubectl-edit, fieldsV1: {'f:spec': {'f:template': {}}}"))), next, ending{completes: unknown}},
		"the replicas stay":                {all(node, released(deployment(3, v1), "")), next, ending{yes, `"desired":3`, ""}},
		"another handler replaces one":     {all(node, released(deployment(1, probe("exec: {command: [a]}")), "")), all(deployment(1, probe("tcpSocket: {port: 80}"))), ending{completes: yes}},
		"where kubectl would keep both":    {all(node, "*"+deployment(1, probe("exec: {command: [a]}"))), all(deployment(1, probe("tcpSocket: {port: 80}"))), ending{completes: no}},
		"a Service keeps its address":      {all(released("Service s spec: {clusterIP: 10.0.0.1, ports: [{name: a, port: 80}]}", "")), all("Service s spec: {ports: [{name: a, port: 81}]}"), ending{completes: yes}},
		"a default of the server stays":    {all(node, released(set(""), "")), all(set("updateStrategy: {type: OnDelete}")), ending{no, "rollingUpdate", ""}},
		"a partition was the chart's":      {all(node, released(set("updateStrategy: {rollingUpdate: {partition: 1}}"), "")), all(set("updateStrategy: {type: OnDelete}")), ending{completes: yes}},
		"a hook takes the old one's place": {all(node, running), all(hook("")), ending{yes, `"updated":1`, ""}},
		"as its policy says":               {all(node, running), all(hook("hook-succeeded,before-hook-creation")), ending{completes: yes}},
		"or else meets it":                 {all(node, running), all(hook("hook-succeeded")), ending{no, "already exists", ""}},
	})
}

func TestCustomKindsMergeAsJSON(t *testing.T) {
	rollout := func(settings, pod string) string { return controller("Rollout", "web", settings, pod) }
	pinned := v1 + ", nodeSelector: {a: b}"
	runCounts(t, release.Release{}, map[string]countCase{
		"what the last manifest set goes": {hosts(1, "4"), rollout("replicas: 3", pinned), rollout("", v1), [3]int{1, 1, 1}},
		"what others set stays":           {hosts(1, "4"), "*" + rollout("replicas: 3", pinned), rollout("", v1), [3]int{3, 0, 0}},
		"a null removes it":               {hosts(1, "4"), "*" + rollout("replicas: 3", pinned), rollout("", v1+", nodeSelector: null"), [3]int{3, 3, 3}},
	})
}

func TestAFixGoesWhereItWouldLast(t *testing.T) {
	first := func(lines ...string) simulate.Fix {
		fixes := about(t, review(t, dump(t, append(lines, hosts(1, "2"))...)), "web").Fixes
		require.NotEmpty(t, fixes)
		return fixes[0]
	}
	typo := deployment(1, v1+", nodeSelector: {topology.kubernetes.io/zoen: z0}")
	assert.True(t, first("*"+typo).Live)
	assert.False(t, first(typo).Live)
	assert.False(t, first("*"+typo, typo).Live)

	operated := first("*" + typo + ", metadata: {ownerReferences: [{apiVersion: example.com/v1, kind: Shop, name: main, controller: true}]}")
	assert.Empty(t, operated.Edits)
	assert.Equal(t, "Make this change in Shop main. It owns Deployment web, and would undo an edit of that.", operated.Note)

	stalled := first("*"+deployment(2, v1), replica("a", "n0", v1, ready), replica("b", "n0", v1, ready), deployment(2, v2))
	assert.Equal(t, []reason.Operation{{Op: "add", Path: "/spec/strategy", Value: []byte(`{"rollingUpdate":{"maxUnavailable":1}}`)}}, stalled.Edits[0].Patch, "the manifest has no strategy")
}

func TestNoFixSendsADatabaseToSpotNodes(t *testing.T) {
	const onDemand = ", nodeSelector: {karpenter.sh/capacity-type: on-demand}"
	spot := strings.Replace(host("n0", "z0", "4"), "labels: {", "labels: {karpenter.sh/capacity-type: spot, ", 1)
	for kind, offered := range map[string]bool{"Deployment": true, "StatefulSet": false} {
		fixes := stall(t, applyText(t, dump(t, spot), controller(kind, "web", "", v1+onDemand))).Fixes
		assert.Equal(t, offered, len(fixes) > 0, kind)
	}
}

func TestTheResultIsForTheQuestion(t *testing.T) {
	const urgent = "*PriorityClass urgent value: 9"
	mine, pushy := controller("Deployment", "mine", "", v1), controller("Deployment", "mine", "", v1+", priorityClassName: urgent")
	stuck := "*" + deployment(1, huge) + "\n" + replica("a", "", huge, starting)
	theirs := "*" + deployment(1, v1) + "\n" + replica("a", "n0", v1, ready)
	for name, c := range map[string]struct {
		cluster []string
		want    reason.Verdict
		losses  []reason.Code
	}{
		"nothing to check":               {all(hosts(1, "1")), no, nil},
		"only pods that run":             {all(hosts(1, "1"), replica("a", "n0", v1, ready)), yes, nil},
		"no question, and one is stuck":  {all(hosts(1, "1"), stuck), no, nil},
		"it was stuck before":            {all(hosts(1, "1"), stuck, mine), yes, nil},
		"it would have had the room":     {all(hosts(1, "1"), urgent, "*"+deployment(1, v1), pushy), no, nil},
		"it is preempted":                {all(hosts(1, "1"), urgent, theirs, pushy), no, []reason.Code{reason.Preempted}},
		"its owner was not given":        {all(hosts(1, "1"), urgent, replica("a", "n0", v1, ready), pushy), no, []reason.Code{reason.Preempted}},
		"and finds room":                 {all(hosts(2, "1"), urgent, theirs, strings.Replace(pushy, "priorityC", "nodeSelector: {kubernetes.io/hostname: n0}, priorityC", 1)), yes, []reason.Code{reason.Preempted}},
		"a bare pod is preempted":        {all(hosts(1, "1"), urgent, "*Pod p spec: {nodeName: n0, "+v1+"}, status: {"+ready+"}", pushy), no, []reason.Code{reason.Preempted, reason.PodNotRecreated}},
		"a written pod is asked about":   {all(hosts(1, "1"), replica("a", "", huge, "")[1:]), no, nil},
		"a manifest that is no workload": {all(hosts(1, "1"), stuck, "ConfigMap c"), yes, nil},
	} {
		r := review(t, dump(t, c.cluster...))
		assert.Equal(t, c.want, r.Result, name)
		assert.Equal(t, c.losses, codes(r.Losses), name)
	}
	r := review(t, dump(t, hosts(1, "1"), urgent, theirs, pushy))
	assert.Equal(t, []bool{true, false, false, true}, []bool{about(t, r, "mine").Applied, about(t, r, "mine").Displaced, about(t, r, "web").Applied, about(t, r, "web").Displaced})
	assert.True(t, about(t, review(t, dump(t, hosts(1, "1"), urgent, replica("a", "n0", v1, ready), pushy)), "web-h1").Displaced)

	o := applyText(t, dump(t, hosts(1, "1"), urgent, theirs), pushy)
	assert.Equal(t, []reason.Verdict{yes, no}, []reason.Verdict{o.Completes, o.Result})
	assert.Equal(t, "Deployment default/web", o.Displaced[0].String())
}

func TestWithoutNodesPlacementIsUnknown(t *testing.T) {
	const small = "LimitRange r spec: {limits: [{type: Container, max: {cpu: 2}}]}"
	runApplies(t, simulate.Config{}, map[string]applyCase{
		"a Deployment":         {nil, all(deployment(1, v1)), ending{unknown, "no Node and no NodePool", ""}},
		"a DaemonSet":          {nil, all(controller("DaemonSet", "web", "", v1)), ending{unknown, "no Node and no NodePool", ""}},
		"one that is refused":  {nil, all(small, deployment(1, huge)), ending{completes: no}},
		"a DaemonSet likewise": {nil, all(small, controller("DaemonSet", "web", "", huge)), ending{completes: no}},
	})
	assert.Equal(t, no, applyText(t, dump(t), deployment(1, v1)).Completes, "there are none")
}

func TestNothingIsCertainOfALaterRelease(t *testing.T) {
	later, err := release.Parse("1.38", nil)
	require.NoError(t, err)
	runApplies(t, simulate.Config{Release: later}, map[string]applyCase{
		"it runs":       {all(hosts(1, "4")), all(deployment(1, v1)), ending{unknown, "1.38", ""}},
		"it does not":   {all(hosts(1, "4")), all(deployment(1, huge)), ending{unknown, "Insufficient cpu", ""}},
		"it is refused": {nil, all(deployment(1, "containers: []")), ending{completes: unknown}},
	})
}

func TestAWebhookMayAddWhatIsMissing(t *testing.T) {
	hook := func(kind string) string {
		return "*" + kind + "WebhookConfiguration h webhooks: [{name: h.example.com, rules: [{operations: [CREATE], apiGroups: [''], apiVersions: [v1], resources: [pods]}]}]"
	}
	tainted := host("n0", "z0", "4") + taintedBy("team")
	const restricted, needsLimits = "*Namespace default metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}", "*ResourceQuota q spec: {hard: {limits.cpu: 9}}"
	node, web := hosts(1, "4"), all(deployment(1, v2))
	runApplies(t, simulate.Config{}, map[string]applyCase{
		"a toleration":               {all(tainted, hook("Mutating")), web, ending{completes: unknown}},
		"not one that only checks":   {all(tainted, hook("Validating")), web, ending{completes: no}},
		"not one that has been seen": {all(tainted, hook("Mutating"), "*"+deployment(1, v1), replica("a", "n0", v1, ready)), web, ending{completes: no}},
		"no room":                    {all(node, hook("Mutating")), all(deployment(1, huge)), ending{completes: no}},
		"a security context":         {all(node, restricted, hook("Mutating")), web, ending{unknown, "PodSecurityViolated", ""}},
		"limits for a quota":         {all(node, needsLimits, hook("Mutating")), web, ending{unknown, "QuotaNeedsValue", ""}},
		"and without it":             {all(node, needsLimits), web, ending{completes: no}},
	})
}

func TestWhatCouldNotBeListedIsUnknown(t *testing.T) {
	cluster := all(hosts(2, "4"), disks, "*"+deployment(1, v1), replica("a", "n0", v1, ready))
	for _, c := range []struct {
		kind               schema.GroupKind
		listedIn           []string
		manifest           string
		applied, drainable reason.Verdict
	}{
		{kinds.PodDisruptionBudget, nil, deployment(1, v2), yes, unknown},
		{kinds.PodDisruptionBudget, all("default"), deployment(1, v2), yes, yes},
		{kinds.ResourceQuota, all("other"), deployment(1, v2), unknown, yes},
		{kinds.LimitRange, nil, deployment(1, v2), unknown, yes},
		{kinds.HorizontalPodAutoscaler, nil, deployment(1, v2), unknown, yes},
		{kinds.Deployment, nil, deployment(1, huge), unknown, yes},
		{kinds.Pod, all("default"), deployment(1, v2), unknown, unknown},
		{kinds.Node, nil, deployment(1, huge), unknown, yes},
		{kinds.NodePool, nil, deployment(1, huge), unknown, yes},
		{kinds.NodePool, nil, deployment(1, v2), yes, yes},
		{kinds.CSINode, nil, deployment(1, v2), yes, yes},
		{kinds.CSINode, nil, claim("1Gi", "") + "\n" + job("load", "", v1+usesData), unknown, yes},
	} {
		w := worldOf(t, simulate.Config{Unlisted: map[schema.GroupKind][]string{c.kind: c.listedIn}}, cluster...)
		o := applyText(t, w, c.manifest)
		assert.Equal(t, c.applied, o.Completes, c.kind)
		assert.Equal(t, c.applied == unknown, strings.Contains(subjects(o.NotChecked), "any "+c.kind.Kind), c.kind)
		assert.Equal(t, c.drainable, drain(t, w, "n0").Completes, c.kind)
	}
}

func TestPodGroups(t *testing.T) {
	on, err := release.Parse("1.37", map[string]bool{"GenericWorkload": true})
	require.NoError(t, err)
	group := func(policy string) string { return "PodGroup ranks spec: {schedulingPolicy: {" + policy + "}}" }
	const member = ", schedulingGroup: {podGroupName: ranks}"
	ranks := func(n int) string { return job("solve", fmt.Sprint("parallelism: ", n), v1+member) }
	three := all(hosts(1, "3"))
	runApplies(t, simulate.Config{Release: on, Complete: allKinds()}, map[string]applyCase{
		"all fit":                    {three, all(group("gang: {minCount: 3}"), ranks(3)), ending{completes: yes}},
		"one too many":               {three, all(group("gang: {minCount: 4}"), ranks(4)), ending{no, `"running":0`, "add one more node like n0"}},
		"the minimum fits":           {three, all(group("gang: {minCount: 3}"), ranks(4)), ending{no, `"running":3`, ""}},
		"too few members":            {three, all(group("gang: {minCount: 3}"), ranks(2)), ending{no, "TooFewMembers", ""}},
		"those that run count":       {append(three[:1:1], "*"+group("gang: {minCount: 3}"), owned("x-0", "Job/x", "n0", v1+member, ready)), all(ranks(2)), ending{completes: yes}},
		"a basic group has no least": {three, all(group("basic: {}"), ranks(4)), ending{no, `"running":3`, ""}},
		"no such group":              {three, all(ranks(1)), ending{no, "PodGroupMissing", ""}},
	})
	runApplies(t, simulate.Config{Release: on}, map[string]applyCase{"a group that was not given": {three, all(ranks(1)), ending{unknown, "which was not given", ""}}})
	const foreign = "PodGroup ranks apiVersion: scheduling.volcano.sh/v1beta1, spec: {minMember: %d}"
	volcano := strings.Replace(job("solve", "parallelism: 2", v1), "metadata: {", "metadata: {annotations: {scheduling.k8s.io/group-name: ranks}, ", 1)
	runApplies(t, simulate.Config{Release: release.Newest()}, map[string]applyCase{
		"the gate may be on":        {three, all(group("gang: {minCount: 4}"), ranks(2)), ending{unknown, "GenericWorkload", ""}},
		"a stored member proves it": {append(three[:1:1], "*"+group("gang: {minCount: 4}"), owned("x-0", "Job/x", "n0", v1+member, ready)), all(ranks(2)), ending{no, "TooFewMembers", ""}},
		"another scheduler's group": {three, all(fmt.Sprintf(foreign, 2), volcano), ending{unknown, "another scheduler places", ""}},
		"that can never be met":     {three, all(fmt.Sprintf(foreign, 3), volcano), ending{no, "TooFewMembers", ""}},
	})
}

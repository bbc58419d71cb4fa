package simulate_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/simulate"
)

const onPods = "*ValidatingWebhookConfiguration rules webhooks: [{name: rules.example.com, rules: [{operations: [CREATE], apiGroups: [''], apiVersions: [v1], resources: [pods]}]}]"

func TestAWebhookBearsOnADrainOnlyIfABudgetWaitsForANewPod(t *testing.T) {
	cluster := func(second, rule string) *simulate.World {
		return dump(t, hosts(3, "4"), onPods, "*"+deployment(2, v1), replica("a", "n0", v1, ready), replica("b", second, v1, ready), budget(rule))
	}
	for name, c := range map[string]struct {
		outcome simulate.Outcome
		want    reason.Verdict
	}{
		"both pods may go at once":   {drain(t, cluster("n0", "maxUnavailable: 2"), "n0"), yes},
		"the second waits":           {drain(t, cluster("n0", "maxUnavailable: 1"), "n0"), unknown},
		"an upgrade of one node":     {upgrade(t, cluster("n1", "maxUnavailable: 1"), 1, "n0"), yes},
		"one that goes on to others": {upgrade(t, cluster("n1", "maxUnavailable: 1"), 1, "n0", "n1"), unknown},
	} {
		assert.Equal(t, c.want, c.outcome.Completes, name)
		assert.Equal(t, unknown, c.outcome.Result, "%s: the new pods may be refused", name)
	}
}

func TestAPodThatWaitsIsANoOnlyIfNothingUncheckedCouldPlaceIt(t *testing.T) {
	node := hosts(1, "4")
	const anyPool = "*NodePool any spec: {template: {spec: {nodeClassRef: {group: example.com, kind: Class, name: a}, requirements: [{key: team, operator: In, values: [a]}]}}}"
	runApplies(t, simulate.Config{}, map[string]applyCase{
		"its claim was not given":      {all(node), all(deployment(1, v1+usesData)), ending{completes: unknown}},
		"no node is large enough":      {all(node), all(deployment(1, huge)), ending{completes: no}},
		"and no pool has its label":    {all(node, anyPool), all(deployment(1, huge+", nodeSelector: {team: b}")), ending{completes: no}},
		"a provider's label may exist": {all(node, anyPool), all(deployment(1, v1+", nodeSelector: {karpenter.k8s.aws/instance-family: m5}")), ending{completes: unknown}},
		"another scheduler places it":  {all(node), all(deployment(1, huge+", schedulerName: other")), ending{completes: unknown}},
	})
}

func TestUnlistedDevicesBearOnlyOnPodsThatClaimSome(t *testing.T) {
	const class = "*DeviceClass gpu spec: {}\n*ResourceClaimTemplate gpu spec: {spec: {devices: {requests: [{name: a, exactly: {deviceClassName: gpu}}]}}}"
	config := withDevices()
	config.Complete, config.Unlisted = nil, map[schema.GroupKind][]string{kinds.ResourceSlice: nil}
	runApplies(t, config, map[string]applyCase{
		"a plain pod":      {all(hosts(1, "4"), class), all(deployment(1, v1)), ending{completes: yes}},
		"one with a claim": {all(hosts(1, "4"), class), all(deployment(1, v1+", resourceClaims: [{name: a, resourceClaimTemplateName: gpu}]")), ending{unknown, "any ResourceSlice", ""}},
	})
}

func TestAWebhooksServerMustBeReadyAndSelected(t *testing.T) {
	with := func(pod string) []string { return all(hosts(1, "4"), guardsService, guard(""), pod) }
	web, refused := all(deployment(1, v1)), ending{no, "WebhookUnavailable", ""}
	runApplies(t, simulate.Config{}, map[string]applyCase{
		"one that is not ready":    {with(owned("web-x", "Job/x", "n0", v1, unready)), web, refused},
		"one with other labels":    {with(owned("db-x", "Job/x", "n0", v1, ready)), web, refused},
		"one in another namespace": {with(strings.Replace(owned("web-x", "Job/x", "n0", v1, ready), "web-x", "other/web-x", 1)), web, refused},
	})
}

func TestWhatIsOpenAboutAGang(t *testing.T) {
	on, err := release.Parse("1.37", map[string]bool{"GenericWorkload": true})
	require.NoError(t, err)
	const member, inOneZone = ", schedulingGroup: {podGroupName: ranks}", ", schedulingConstraints: {topology: [{key: topology.kubernetes.io/zone}]}"
	group := func(least int, more string) string {
		return fmt.Sprintf("*PodGroup ranks spec: {schedulingPolicy: {gang: {minCount: %d}}%s}", least, more)
	}
	ranks := func(n int, more string) []string {
		return all(job("solve", fmt.Sprint("parallelism: ", n), v1+member+more))
	}
	two, running := hosts(2, "2"), owned("x-0", "Job/x", "n0", v1+member, ready)
	low := "*PriorityClass urgent value: 9\n" + owned("db-0", "StatefulSet/db", "n0", v1, ready)
	runApplies(t, simulate.Config{Release: on, Complete: allKinds()}, map[string]applyCase{
		"it fits one zone":           {all(two, group(2, inOneZone)), ranks(2, ""), ending{completes: yes}},
		"it fits only two":           {all(two, group(3, inOneZone)), ranks(3, ""), ending{completes: no}},
		"a member runs somewhere":    {all(two, group(2, inOneZone), running), ranks(1, ""), ending{unknown, "share one topology.kubernetes.io/zone", ""}},
		"it might preempt":           {all(two, group(4, ""), low), ranks(4, ", priorityClassName: urgent"), ending{unknown, "whether preemption", ""}},
		"it has the lowest priority": {all(two, group(4, ""), low), ranks(4, ""), ending{completes: no}},
	})
}

func TestACrashIsFearedOnlyForATemplateWithoutAReadyPod(t *testing.T) {
	tolerant := v1 + ", tolerations: [{operator: Exists}]"
	w := dump(t, hosts(1, "8"), "*"+deployment(2, tolerant), replicaSet("h0", 1, v1, ""), replicaSet("h1", 1, tolerant, ""),
		older("a", "n0", crashing), replica("b", "n0", tolerant, ready))
	assert.Equal(t, yes, applyText(t, w, deployment(3, tolerant)).Completes)
}

func TestADaemonSetIsUnknownWithoutNodesOnlyIfItIsApplied(t *testing.T) {
	daemon := controller("DaemonSet", "web", "", v1)
	assert.Equal(t, unknown, about(t, review(t, worldOf(t, simulate.Config{}, daemon)), "web").Result)
	assert.Equal(t, yes, about(t, review(t, worldOf(t, simulate.Config{}, "*"+daemon)), "web").Result)
}

func TestAFullQuotaMayCountAnObjectThatWasNotListed(t *testing.T) {
	const full = "*ResourceQuota q spec: {hard: {configmaps: 1, count/deployments.apps: 1}}, status: {hard: {configmaps: 1, count/deployments.apps: 1}, used: {configmaps: 1, count/deployments.apps: 1}}"
	runApplies(t, simulate.Config{}, map[string]applyCase{
		"a kind that a dump leaves out": {all(full), all("ConfigMap a"), ending{unknown, "is counted already", ""}},
		"a kind that it holds":          {all(hosts(1, "4"), full), all(deployment(1, v1)), ending{completes: no}},
	})
}

func TestChanceDecidesIfAPodMayTakeTheOnlyNodeOfAnother(t *testing.T) {
	anywhere, pinned := controller("Deployment", "a", "", v1), controller("Deployment", "b", "", v1+", nodeSelector: {kubernetes.io/hostname: n0}")
	ending{unknown, "it may stall, unless the scheduler picks other nodes", ""}.check(t, applyText(t, dump(t, hosts(5, "1")), anywhere, pinned))
}

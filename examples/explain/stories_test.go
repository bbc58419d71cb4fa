package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/examples/explain/internal/report"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate"
)

func TestTheReadmeShowsRealOutput(t *testing.T) {
	readme, err := os.ReadFile("../../README.md")
	require.NoError(t, err)
	_, rest, found := strings.Cut(strings.ReplaceAll(string(readme), "\r\n", "\n"), "```text\n")
	require.True(t, found)
	excerpt, _, _ := strings.Cut(rest, "```")
	stdout, _, _ := command("")
	assert.Contains(t, stdout, excerpt)
}

func TestStoryBuying(t *testing.T) {
	a := ask(t, sampleText(t))
	assert.Equal(t, provisions, a.about(t, "api").Verdict)
	assert.ElementsMatch(t, []string{"m5.large", "c5.large", "t3.large", "m5.xlarge", "c5.xlarge", "t3.xlarge"}, a.about(t, "api").NewNode.Types)
	assert.Equal(t, []string{"t3.xlarge", "c5.xlarge", "m5.xlarge"}, a.about(t, "builder").NewNode.Types)
	assert.InDelta(t, 0.1664, a.about(t, "builder").NewNode.Offering.Price, 1e-9)

	crunch := a.about(t, "crunch")
	assert.Equal(t, pending, crunch.Verdict)
	general := crunch.NoNewNode.Pools()[1]
	assert.Equal(t, []reason.Code{reason.NoTypeLargeEnough}, codes(general.Reasons))
	assert.Equal(t, "19 → 11 → 6 → 0", general.Funnel.String())

	fixed := patched(t, sampleText(t), crunch.Fixes[0])
	require.Contains(t, fixed, `["large","xlarge","2xlarge"]`)
	assert.Equal(t, "t3.2xlarge", crunch.Fixes[0].Outcome.InstanceType)
	assert.Equal(t, []string{"t3.2xlarge", "m5.2xlarge"}, ask(t, fixed).about(t, "crunch").NewNode.Types)

	wider := strings.Replace(sampleText(t), "[large, xlarge]", "[large, xlarge, 2xlarge, 4xlarge]", 1)
	assert.ElementsMatch(t, []string{"m5.2xlarge", "t3.2xlarge", "m5.4xlarge", "c5.4xlarge"}, ask(t, wider).about(t, "crunch").NewNode.Types)
}

func TestStoryDefaults(t *testing.T) {
	a := ask(t, sampleText(t))
	for name, want := range map[string][]string{
		"bare":         {"request 128Mi from Range", "limit 256Mi from Range"},
		"limit-only":   {"request 500Mi from OwnLimit"},
		"request-only": {"limit 256Mi from Range"},
	} {
		var got []string
		for _, v := range a.about(t, name).Admission.Defaults {
			got = append(got, fmt.Sprintf("%s %s from %s", v.Side, &v.Amount, v.Source.Origin))
		}
		assert.Equal(t, want, got, name)
	}
}

func TestStoryGuarded(t *testing.T) {
	spiky := ask(t, sampleText(t)).about(t, "spiky")
	assert.Equal(t, refused, spiky.Verdict)
	assert.Equal(t, []reason.Code{reason.RatioExceeded, reason.LimitAboveMaximum, reason.RatioExceeded}, codes(spiky.Admission.Reasons))
	require.Len(t, spiky.Fixes, 2)
	assert.Equal(t, reason.KindLimitRange, spiky.Fixes[1].Edits[1].Kind, "a wider range comes after the pod's own repair")
	repaired := ask(t, patched(t, sampleText(t), spiky.Fixes[0])).about(t, "spiky")
	assert.Equal(t, fits, repaired.Verdict)
	assert.Equal(t, "250Mi", repaired.Admission.Requests.Memory().String())
}

func TestStoryTaints(t *testing.T) {
	a := ask(t, sampleText(t))
	one, both := a.about(t, "tolerates-one"), a.about(t, "tolerates-both")
	assert.Equal(t, pending, one.Verdict)
	require.Len(t, one.Nodes.Nearest, 1)
	assert.Equal(t, "node-ssd", one.Nodes.Nearest[0].Node)
	assert.Equal(t, "backup=nightly:NoSchedule", one.Nodes.Nearest[0].Reasons[0].Found)
	assert.Equal(t, "tolerate the taint backup=nightly:NoSchedule", one.Fixes[0].Summary)
	assert.Equal(t, fits, both.Verdict)
	assert.Equal(t, "node-ssd", both.Nodes.Best[0].Node)
}

func TestStoryAffinity(t *testing.T) {
	best := func(manifests string) string {
		nodes := ask(t, manifests).about(t, "frontend").Nodes
		assert.Equal(t, 2, nodes.Fit)
		assert.Equal(t, 26, nodes.Room)
		return nodes.Best[0].Node
	}
	assert.Equal(t, "node-b", best(sampleText(t)))
	moved := strings.NewReplacer(", cache: warm", "", "hostname: node-a, ", "hostname: node-a, cache: warm, ").Replace(sampleText(t))
	assert.Equal(t, "node-a", best(moved), "the preference decides")
}

func TestStoryPriority(t *testing.T) {
	checkout := ask(t, sampleText(t)).about(t, "checkout")
	assert.EqualValues(t, 1000, checkout.Admission.Priority)
	assert.Equal(t, &simulate.Preemption{Node: "node-a", Victims: []string{"priority/reindex"}}, checkout.Preemption)

	swapped := strings.NewReplacer(", labels: {app: ledger}", "", "reindex, namespace: priority", "reindex, namespace: priority, labels: {app: ledger}").Replace(sampleText(t))
	assert.Equal(t, []string{"priority/ledger"}, ask(t, swapped).about(t, "checkout").Preemption.Victims, "the budget decides")
}

func TestStoryRollout(t *testing.T) {
	gateway := ask(t, sampleText(t)).about(t, "gateway")
	require.NotNil(t, gateway.Rollout)
	assert.Equal(t, reason.No, gateway.Rollout.Completes)
	assert.Equal(t, []reason.Code{reason.RolloutHeld}, codes(gateway.Rollout.Holds))
	require.NotEmpty(t, gateway.Fixes)
	assert.Contains(t, gateway.Fixes[0].Summary, "maxUnavailable")
	assert.Equal(t, reason.Yes, ask(t, patched(t, sampleText(t), gateway.Fixes[0])).about(t, "gateway").Rollout.Completes)
}

func TestStoryUpgrade(t *testing.T) {
	drain := ask(t, sampleText(t), "-drain", "node-b").Drain
	assert.Equal(t, reason.No, drain.Completes)
	i := slices.IndexFunc(drain.Stalls, func(s report.Stall) bool { return s.Name == "sessions" })
	require.GreaterOrEqual(t, i, 0)
	assert.Equal(t, "sessions-5c8f6-a", drain.Stalls[i].Pod)
	fix := drain.Stalls[i].Fixes[0]
	assert.Equal(t, []string{`kubectl patch deployment sessions -n upgrade --type=json -p '[{"op":"replace","path":"/spec/replicas","value":2}]'`}, fix.Commands)
	after := ask(t, patched(t, sampleText(t), fix), "-drain", "node-b").Drain
	assert.False(t, slices.ContainsFunc(after.Stalls, func(s report.Stall) bool { return s.Name == "sessions" }))
}

func TestStoryOutage(t *testing.T) {
	lose := ask(t, sampleText(t), "-lose", "disk=ssd").Lose
	assert.Equal(t, []string{"node-ssd"}, lose.Nodes)
	assert.Equal(t, reason.No, lose.Completes)
	assert.Equal(t, map[string]int{"queue": 1, "tolerates-both": 1}, leftOut(lose.Bill))
	assert.Contains(t, codes(lose.Stalls[0].Reasons), reason.VolumeNodeConflict)
}

func TestStoryVolumes(t *testing.T) {
	a := ask(t, sampleText(t))
	require.Equal(t, provisions, a.about(t, "wiki").Verdict)
	assert.Equal(t, "us-east-1c", a.about(t, "wiki").NewNode.Offering.Zone)
	assert.Equal(t, pending, a.about(t, "search").Verdict)
	assert.Contains(t, codes(a.about(t, "search").Unplaced.Reasons), reason.NoDefaultStorageClass)
}

func TestStoryDevices(t *testing.T) {
	nodes := ask(t, sampleText(t)).about(t, "train").Nodes
	assert.Contains(t, nodes.Message, "cannot allocate all claims")
	require.Len(t, nodes.Nearest, 1)
	assert.Equal(t, "node-gpu", nodes.Nearest[0].Node)
	assert.Equal(t, fits, ask(t, strings.Replace(sampleText(t), `quantity("40Gi")`, `quantity("8Gi")`, 1)).about(t, "train").Verdict)
}

func TestStoryIdle(t *testing.T) {
	a := ask(t, sampleText(t))
	require.Len(t, a.Consolidation.Actions, 1)
	assert.Equal(t, []string{"reports-1"}, a.Consolidation.Actions[0].Nodes)
	assert.Equal(t, "m5.large", a.Consolidation.Actions[0].Replacement.InstanceType)
	assert.InDelta(t, 0.384-0.096, a.Consolidation.Savings, 1e-9)
	assert.Empty(t, a.Drift)

	assert.Empty(t, ask(t, sampleText(t), "-now", "2025-01-01T00:05:00Z").Consolidation.Actions, "within consolidateAfter")

	text, _, _ := command(strings.Replace(sampleText(t), "values: [m5]", "values: [c5]", 1), "-catalog", "sample", "-all", "-")
	assert.Regexp(t, `drifted +reports-1: .*instance-family.*c5.*instance-family=m5`, text)
}

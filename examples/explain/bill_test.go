package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate"
)

var m5Large = pool("x", "{key: node.kubernetes.io/instance-type, operator: In, values: [m5.large]}", "{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}")

func leftOut(b simulate.Bill) map[string]int {
	counts := map[string]int{}
	for _, s := range b.Unplaced {
		counts[s.Name] = s.Replicas
	}
	return counts
}

func TestTheBillCountsEachReplicaOnce(t *testing.T) {
	a, web := node("a", "2"), workload("Deployment", "web", 5, podSpec("900m"))
	for name, c := range map[string]struct {
		objects          []string
		existing, bought int
		price            float64
		leftOut          map[string]int
	}{
		"nodes fill first":        {[]string{a, m5Large, web}, 2, 3, 0.192, nil},
		"no pool":                 {[]string{a, web}, 2, 0, 0, map[string]int{"web": 3}},
		"daemons take room first": {[]string{a, m5Large, web, workload("DaemonSet", "logs", 0, podSpec("500m"))}, 2, 4, 0.384, nil},
		"a daemon without room":   {[]string{a, node("b", "1"), node("c", "1", "spec: {taints: [{key: k, effect: NoSchedule}]}"), workload("DaemonSet", "logs", 0, podSpec("2"))}, 1, 0, 0, map[string]int{"logs": 1}},
		"a quota runs out":        {[]string{m5Large, web, manifestOf("v1", "ResourceQuota", "q", "spec: {hard: {cpu: 2}}")}, 0, 2, 0.096, map[string]int{"web": 3}},
		"a pool's limit runs out": {[]string{m5Large + "\n  limits: {cpu: 4}", web}, 0, 4, 0.192, map[string]int{"web": 1}},
		"anti-affinity":           {[]string{m5Large, workload("Deployment", "shy", 3, podSpec("1m", antiAffinity("shy")))}, 0, 3, 0.288, nil},
		"a dump":                  {[]string{m5Large, deployed("a", "b", "", "")}, 0, 2, 0.192, nil},
		"a dump, scaled up":       {[]string{m5Large, deployed("a", "b", ""), workload("Deployment", "web", 5, podSpec("1"))}, 0, 3, 0.288, nil},
	} {
		t.Run(name, func(t *testing.T) {
			b := ask(t, join(c.objects...)).Bill
			assert.Equal(t, c.existing, b.OnExistingNodes)
			assert.Equal(t, c.bought, b.OnNewNodes)
			assert.InDelta(t, c.price, b.Price, 1e-9)
			if len(c.leftOut)+len(b.Unplaced) > 0 {
				assert.Equal(t, c.leftOut, leftOut(b))
			}
			_, _, code := command(join(c.objects...), "-catalog", "sample", "-strict", "-")
			assert.Equal(t, len(c.leftOut) > 0, code == strictExitCodes[reason.No])
		})
	}
}

func TestLikeMachinesShareARow(t *testing.T) {
	stdout, _, _ := command(join(m5Large, workload("Deployment", "web", 2000, podSpec("900m"))), "-catalog", "sample", "-")
	assert.Contains(t, stdout, "buy 1000 machines for 96.0000/h")
	assert.Regexp(t, `1000 × m5.large +x +on-demand in us-east-1a +0.0960/h +93% +0% +2 web\n`, stdout)
}

func TestTheBillOfTheSample(t *testing.T) {
	b := ask(t, sampleText(t)).Bill
	assert.Equal(t, map[string]int{"crunch": 1, "train": 1, "spiky": 1, "mailer": 1, "gateway": 2, "tolerates-one": 1, "search": 1}, leftOut(b))
	require.Equal(t, "mailer", b.Unplaced[3].Name)
	assert.Equal(t, []reason.Code{reason.QuotaExceeded}, codes(b.Unplaced[3].Reasons))
	assert.Equal(t, 7, b.OnNewNodes)
	assert.InDelta(t, 2*0.1664, b.Price, 1e-9, "each builder needs a t3.xlarge, in which api and wiki have room")
}

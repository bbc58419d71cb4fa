package simulate_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate"
)

func TestAThoroughReviewJudgesWhatMayMakeAPod(t *testing.T) {
	r := reviewThoroughly(t, dump(t, hosts(1, "4"), "*"+deployment(1, v1), replica("a", "n0", v1, ready), "*"+controller("Deployment", "idle", "replicas: 0", v1),
		"*"+controller("DaemonSet", "agent", "", v1+", nodeSelector: {gpu: 'yes'}"),
		"*CronJob nightly spec: {schedule: '@daily', jobTemplate: {spec: {parallelism: 3, template: {spec: {restartPolicy: Never, "+v1+"}}}}}"))
	require.NotNil(t, about(t, r, "web").Nodes)
	assert.Equal(t, 3, about(t, r, "web").Nodes.Room)
	assert.Nil(t, about(t, r, "idle").Nodes)
	assert.NotNil(t, about(t, r, "agent").Nodes, "a node for it may come")
	assert.Equal(t, 3, about(t, r, "nightly").Replicas)
	assert.Equal(t, [2]int{1, 1}, [2]int{r.Input.BoundPods, r.Input.Nodes})
}

func TestAWorkloadThatMovesIsNotHealthy(t *testing.T) {
	urgent := all("*PriorityClass urgent value: 100", controller("Deployment", "new", "", v1+", priorityClassName: urgent, nodeSelector: {kubernetes.io/hostname: n0}"))
	for name, nodes := range map[string]int{"to another node": 2, "to none": 1} {
		r := review(t, dump(t, append(urgent[:2:2], hosts(nodes, "1"), "*"+deployment(1, v1), replica("a", "n0", v1, ready))...))
		assert.False(t, about(t, r, "web").Healthy, name)
	}
}

func TestOnlyWhatAdmissionAddsIsADefault(t *testing.T) {
	a := about(t, review(t, dump(t, hosts(1, "4"), "*LimitRange r spec: {limits: [{type: Container, defaultRequest: {memory: 1Gi}}]}", deployment(1, v1))), "web")
	require.Len(t, a.Admission.Defaults, 1)
	assert.NotEqual(t, limits.FromAuthor, a.Admission.Defaults[0].Source.Origin)
}

func TestWhatWasAskedAboutGetsItsFixesFirst(t *testing.T) {
	typo := v1 + ", nodeSelector: {topology.kubernetes.io/zoen: z0}"
	lines := all(hosts(1, "4"), deployment(1, typo))
	for i := range simulate.MaxAdvised {
		lines = append(lines, "*"+controller("Deployment", fmt.Sprint("a", i), "", v1+", schedulingGates: [{name: a}]"))
	}
	assert.NotEmpty(t, about(t, review(t, dump(t, lines...)), "web").Fixes)
}

func TestAWorkloadRunsInTheRoomThatAnotherGivesUp(t *testing.T) {
	r := review(t, dump(t, hosts(1, "1"), "*"+deployment(1, v1), replica("a", "n0", v1, ready), deployment(0, v1), controller("Deployment", "new", "", v1)))
	assert.Equal(t, simulate.Fits, about(t, r, "new").Verdict)

	waiting := owned("db-a", "Other/db", "", v1, starting)
	r = review(t, dump(t, hosts(1, "1"), "*"+deployment(1, v1), replica("a", "n0", v1, ready), deployment(0, v1), waiting))
	assert.Equal(t, simulate.Fits, about(t, r, "db-a").Verdict)
	assert.Equal(t, 1, r.Input.BoundPods)
}

func TestOneAssessmentHasTheFixesOfAWorkload(t *testing.T) {
	pods := all(hosts(1, "500m"), replica("a", "", v1, starting), replica("b", "", v1, starting))
	withFixes := func(lines ...string) (names []string) {
		for _, a := range review(t, dump(t, lines...)).Workloads {
			if len(a.Fixes) > 0 {
				names = append(names, a.Name)
			}
		}
		return names
	}
	assert.Equal(t, all("web-a"), withFixes(pods...))
	assert.Equal(t, all("web"), withFixes(append(pods, "*"+deployment(2, v1))...))
	assert.Len(t, review(t, dump(t, hosts(1, "4"), "*Pod solo spec: {"+v1+"}, status: {phase: Pending}")).Workloads, 1)
}

func TestTheNearestNodeHasMostOfWhatIsLacking(t *testing.T) {
	a := about(t, review(t, dump(t, host("n0", "z0", "1"), host("n1", "z0", "3"), host("n2", "z0", "2"), host("n3", "z0", "3900m")+unreachable, deployment(1, app("a", "4")))), "web")
	var nearest []string
	for _, node := range a.Nodes.Nearest {
		nearest = append(nearest, node.Node)
	}
	assert.Equal(t, all("n1", "n2", "n0"), nearest)
}

func TestSelectorsThatOverlapAreWarnedOf(t *testing.T) {
	r := review(t, dump(t, hosts(1, "4"), deployment(1, v1), strings.Replace(deployment(1, v1), "web", "twin", 1), job("load", "", v1)))
	assert.Equal(t, []reason.Code{reason.SelectorOverlap}, codes(about(t, r, "web").Warnings))
	assert.Empty(t, about(t, r, "load").Warnings)
}

func TestADaemonSetIsWarnedOnlyOfTaintsOnNodesThatItSelects(t *testing.T) {
	w := dump(t, hosts(1, "4"), host("a", "z0", "4")+taintedBy("a"), host("b", "z1", "4")+taintedBy("b"), controller("DaemonSet", "web", "", v1+", nodeSelector: {topology.kubernetes.io/zone: z0}"))
	assert.Len(t, about(t, review(t, w), "web").Warnings, 1)
}

func TestABillNamesOnlyWhatTheChangeLeavesUnplaced(t *testing.T) {
	w := dump(t, hosts(1, "2"), "*"+deployment(1, huge), replica("a", "", huge, starting))
	assert.Empty(t, applyText(t, w, controller("Deployment", "new", "", v1)).Bill.Unplaced)
	again := applyText(t, w, deployment(1, huge)).Bill.Unplaced
	assert.True(t, slices.ContainsFunc(again, func(s simulate.Shortfall) bool { return s.Name == "web" }))
}

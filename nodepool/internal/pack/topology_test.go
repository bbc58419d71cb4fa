package pack

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/nodepool/internal/pack/binpack"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
)

// related returns a group for each spec. The pods have the label app, with the values a, b and so on.
func related(t *testing.T, specs ...string) []*podGroup {
	t.Helper()
	provisioner := provision.New(fit.NewCluster())
	c := &call{provisioner: &provisioner, ctx: t.Context(), sharedOptions: map[string]*podOptions{}}
	for i, spec := range specs {
		pod := new(corev1.Pod)
		require.NoError(t, yaml.Unmarshal(fmt.Appendf(nil, "{metadata: {name: p, labels: {app: %c}}, %s}", 'a'+i, spec), pod))
		c.pods = append(c.pods, pod)
	}
	require.NoError(t, c.groupPods())
	a := c.newAttempt()
	a.relateGroups()
	return a.groups
}

func term(app, key string) string {
	return "{labelSelector: {matchLabels: {app: " + app + "}}, topologyKey: " + key + "}"
}

func follows(terms ...string) string {
	return "spec: {affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [" + strings.Join(terms, ",") + "]}}}"
}

func spreads(app, key string) string {
	return "spec: {topologySpreadConstraints: [" + strings.Replace(term(app, key), "{", "{maxSkew: 2, whenUnsatisfiable: DoNotSchedule, ", 1) + "]}"
}

func TestRelations(t *testing.T) {
	groups := related(t, follows(term("b", "zone"), term("b", "rack")), "spec: {}")
	assert.Equal(t, groups[1:], groups[0].targets, "each target once")
	assert.ElementsMatch(t, []string{"zone", "rack"}, groups[1].domainKeys)

	own := related(t, follows(term("a", "zone")))[0]
	assert.Empty(t, own.targets)
	assert.False(t, own.needsOthers)

	assert.False(t, related(t, spreads("a", "zone"), "spec: {}")[0].needsOthers)
	assert.True(t, related(t, spreads("b", "zone"), "spec: {}")[0].needsOthers)
	elsewhere := related(t, spreads("b", "zone"), "metadata: {namespace: other, labels: {app: b}}")
	assert.False(t, elsewhere[0].needsOthers, "spread counts one namespace")
}

func TestMarks(t *testing.T) {
	groups := related(t, spreads("b", corev1.LabelHostname), "spec: {containers: [{ports: [{hostPort: 80}]}]}")
	assert.Equal(t, []binpack.Mark{{Counter: 0, Limit: 2}}, groups[0].marks, "it bounds the others, and does not count")
	assert.Equal(t, []binpack.Mark{{Counter: 1, Adds: 1, Limit: 1}, {Counter: 0, Adds: 1, Limit: binpack.NoLimit}}, groups[1].marks)
}

func TestPodsThatAskTheSameShareTheirOptions(t *testing.T) {
	groups := related(t, "spec: {priority: 1}", "spec: {priority: 2}", "spec: {nodeSelector: {a: b}}", "spec: {resourceClaims: [{name: c}]}")
	assert.Same(t, groups[0].podOptions, groups[1].podOptions)
	assert.NotSame(t, groups[0].podOptions, groups[2].podOptions)
	assert.False(t, groups[0].checked())
	assert.True(t, groups[3].checked())
}

func TestAMemberKeepsItsNameOnlyForItsClaims(t *testing.T) {
	const claims = "spec: {resourceClaims: [{name: c}]}"
	const stored = "metadata: {name: p, uid: u}, "
	assert.Equal(t, "p", related(t, stored+claims)[0].nameOf(0))
	assert.Equal(t, "p#1", related(t, stored+claims)[0].nameOf(1))
	assert.Equal(t, "p#0", related(t, claims)[0].nameOf(0))
	assert.Equal(t, "p#0", related(t, stored+"spec: {}")[0].nameOf(0))
}

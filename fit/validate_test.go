package fit_test

import (
	"math/rand"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/internal/testing/sample"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/taint"
)

func TestValidateNamesTheField(t *testing.T) {
	expand := strings.NewReplacer("REQUIRED", "requiredDuringSchedulingIgnoredDuringExecution", "PREFERRED", "preferredDuringSchedulingIgnoredDuringExecution").Replace
	nodeTerm := func(term string) string {
		return "affinity: {nodeAffinity: {REQUIRED: {nodeSelectorTerms: [" + term + "]}}}"
	}
	podTerm := func(fields string) string {
		return "affinity: {podAffinity: {REQUIRED: [{topologyKey: zone, " + fields + "}]}}"
	}
	spread := func(fields string) string { return "topologySpreadConstraints: [{topologyKey: zone, " + fields + "}]" }
	const node, pod, hard = "affinity.nodeAffinity.REQUIRED.nodeSelectorTerms", "affinity.podAffinity.REQUIRED[0]", "maxSkew: 1, whenUnsatisfiable: DoNotSchedule"
	for _, c := range [][2]string{
		{"nodeSelector: {disk: a b}", "nodeSelector"},
		{"nodeName: Node_1", "nodeName"},
		{"nodeName: a, schedulingGates: [{name: g}, {name: g}]", "schedulingGates[1] nodeName"},
		{"priorityClassName: High, runtimeClassName: '', preemptionPolicy: Always", "priorityClassName runtimeClassName preemptionPolicy"},
		{"tolerations: [{operator: Equal}]", "tolerations[0].operator"},
		{"containers: [{ports: [{hostPort: 65536, protocol: tcp}]}]", "containers[0].ports[0].containerPort containers[0].ports[0].hostPort containers[0].ports[0].protocol"},
		{"hostNetwork: true, containers: [{ports: [{containerPort: 80}]}, {ports: [{containerPort: 80, protocol: TCP}]}]", "containers[1].ports[0].hostPort"},
		{"hostNetwork: true, containers: [{ports: [{containerPort: 80, hostPort: 81}]}]", "containers[0].ports[0].hostPort"},
		{"initContainers: [{ports: [{containerPort: 1, hostPort: 1}]}, {ports: [{containerPort: 1, hostPort: 1}]}]", ""},
		{nodeTerm(""), node},
		{nodeTerm("{}, {matchExpressions: [{key: a, operator: Gt, values: [x]}]}"), ""},
		{nodeTerm("{matchExpressions: [{key: a, operator: Exists, values: [a b]}]}"), node + "[0].matchExpressions[0].values " + node + "[0].matchExpressions[0].values[0]"},
		{nodeTerm("{matchFields: [{key: spec.name, operator: In}]}"), node + "[0].matchFields[0].values " + node + "[0].matchFields[0].key"},
		{"affinity: {nodeAffinity: {PREFERRED: [{weight: 101, preference: {matchExpressions: [{key: a, operator: In, values: [a b]}]}}]}}", "affinity.nodeAffinity.PREFERRED[0].weight"},
		{podTerm("namespaces: [Shop], matchLabelKeys: [rev]"), pod + ".namespace " + pod + ".matchLabelKeys"},
		{podTerm("labelSelector: {matchLabels: {rev: v1}}, matchLabelKeys: [absent, rev]"), pod + "[1]"},
		{podTerm("labelSelector: {matchLabels: {absent: v1}}, matchLabelKeys: [absent]"), ""},
		{podTerm("labelSelector: {}, matchLabelKeys: [absent], mismatchLabelKeys: [absent]"), pod + ".matchLabelKeys[0]"},
		{spread("minDomains: 1, whenUnsatisfiable: ScheduleAnyway"), "topologySpreadConstraints[0].maxSkew topologySpreadConstraints[0].minDomains"},
		{spread(hard + ", nodeTaintsPolicy: honor"), "topologySpreadConstraints[0].nodeTaintsPolicy"},
		{spread(hard + "}, {topologyKey: zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway"), ""},
		{spread(hard + "}, {topologyKey: zone, " + hard), "topologySpreadConstraints[0].{topologyKey, whenUnsatisfiable}"},
	} {
		var submitted corev1.Pod
		require.NoError(t, yaml.UnmarshalStrict([]byte(expand("{metadata: {labels: {rev: v1}}, spec: {"+c[0]+"}}")), &submitted))
		var fields []string
		for _, err := range fit.Validate(&submitted) {
			fields = append(fields, strings.TrimPrefix(err.Field, "spec."))
		}
		assert.Equal(t, expand(c[1]), strings.Join(fields, " "), c[0])
	}
	assert.Len(t, fit.Validate(nil), 1)
}

func TestValidateTakesNumericTolerationsAsAnOption(t *testing.T) {
	pod := &corev1.Pod{Spec: corev1.PodSpec{Tolerations: []corev1.Toleration{{Key: "sla", Operator: "Gt", Value: "900"}}}}
	assert.Len(t, fit.Validate(pod), 1)
	assert.Empty(t, fit.Validate(pod, taint.Numeric))
}

func TestValidateAcceptsAValidPodOnceStored(t *testing.T) {
	proptest.ForAll(t, 300, func(r *rand.Rand) *corev1.Pod { return sample.Probe(r, "p") }, func(t require.TestingT, pod *corev1.Pod) {
		require.Empty(t, fit.Validate(pod))
		stored, err := limits.Admit(pod, nil)
		require.NoError(t, err)
		stored.UID = "stored"
		require.Empty(t, fit.Validate(stored))
	})
}

func TestValidateIsPure(t *testing.T) {
	proptest.ForAll(t, 500, sample.DoubtfulPod, func(t require.TestingT, pod *corev1.Pod) {
		before := pod.DeepCopy()
		first, second := fit.Validate(pod), fit.Validate(pod)
		require.Equal(t, first, second)
		require.Equal(t, before, pod)
	})
}

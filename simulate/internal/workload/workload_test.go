package workload_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// podOf takes the fields of a spec in YAML's flow style.
func podOf(t *testing.T, fields string) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{}
	require.NoError(t, yaml.UnmarshalStrict([]byte("{"+fields+"}"), &pod.Spec))
	return pod
}

func required(term string) string {
	return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{" + term + "}]}}}"
}

func TestAnInjectionLeavesWhatTheAuthorChanged(t *testing.T) {
	term := func(kind, key string) string {
		return "affinity: {" + kind + ": {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: " + key + "}]}}"
	}
	spread := func(keys ...string) (text string) {
		for _, key := range keys {
			text += "{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, topologyKey: " + key + "}, "
		}
		return "topologySpreadConstraints: [" + text + "]"
	}
	has := func(key string) string { return required("matchExpressions: [{key: " + key + ", operator: Exists}]") }
	for name, c := range map[string]struct{ template, sample, next, want string }{
		"a RuntimeClass that was added":    {"", "runtimeClassName: a", "", "runtimeClassName: a"},
		"one that the author now names":    {"", "runtimeClassName: a", "runtimeClassName: b", "runtimeClassName: b"},
		"one that the author took out":     {"runtimeClassName: a", "runtimeClassName: a", "", ""},
		"a PriorityClass that is named":    {"", "priorityClassName: a", "priorityClassName: b", "priorityClassName: b"},
		"a toleration that was taken out":  {"tolerations: [{key: a}]", "tolerations: [{key: a}]", "", ""},
		"one that is now written":          {"", "tolerations: [{key: a}]", "tolerations: [{key: a}]", "tolerations: [{key: a}]"},
		"spread over a further key":        {spread("a"), spread("a", "b"), spread("a"), spread("a", "b")},
		"a container that was taken out":   {"containers: [{name: a}, {name: b}]", "containers: [{name: a}, {name: b}]", "containers: [{name: a}]", "containers: [{name: a}]"},
		"a sidecar that is now written":    {"", "containers: [{name: a, image: x}]", "containers: [{name: a, image: z}]", "containers: [{name: a, image: z}]"},
		"node affinity that was rewritten": {has("a"), has("a"), has("b"), has("b")},
		"pod affinity that is now written": {"", term("podAffinity", "a"), term("podAffinity", "b"), term("podAffinity", "b")},
		"and anti-affinity":                {"", term("podAntiAffinity", "a"), term("podAntiAffinity", "b"), term("podAntiAffinity", "b")},
	} {
		in := workload.Injection{Template: &podOf(t, c.template).Spec, Sample: podOf(t, c.sample)}
		assert.Equal(t, podOf(t, c.want), in.Apply(podOf(t, c.next)), name)
	}
}

func TestTargetNode(t *testing.T) {
	field := func(key, operator, values string) string {
		return required("matchFields: [{key: " + key + ", operator: " + operator + ", values: [" + values + "]}]")
	}
	for name, c := range map[string]struct{ spec, want string }{
		"no rule":             {"", ""},
		"other affinity":      {"affinity: {}", ""},
		"pinned":              {field("metadata.name", "In", "a"), "a"},
		"bound":               {"nodeName: b, " + field("metadata.name", "In", "a"), "b"},
		"kept off a node":     {field("metadata.name", "NotIn", "a"), ""},
		"one of several":      {field("metadata.name", "In", "a, b"), ""},
		"by some other field": {field("metadata.uid", "In", "a"), ""},
	} {
		assert.Equal(t, c.want, workload.TargetNode(podOf(t, c.spec)), name)
	}
}

func TestAPodRunsOnlyIfItsInitContainersPass(t *testing.T) {
	pod := podOf(t, "initContainers: [{name: setup}], containers: [{name: app}]")
	assert.True(t, (&workload.Failure{Container: "app", State: "CrashLoopBackOff"}).Starts(pod))
	assert.False(t, (&workload.Failure{Container: "setup", State: "CrashLoopBackOff"}).Starts(pod))
}

func TestACustomKindIsReadByItsPaths(t *testing.T) {
	kind := schema.GroupKind{Group: "example.com", Kind: "Farm"}
	table := workload.Table{{
		Kind: kind, List: "spec.groups", Template: "template", Replicas: []string{"replicas", "hosts"}, MinReplicas: "least",
		NameField: "name", NameLabel: "group",
	}}
	farm := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte(`{apiVersion: example.com/v1, kind: Farm, metadata: {name: f}, spec: {groups: [
{name: a, replicas: 1, least: 5, hosts: 2, template: {spec: {}}}, {template: {spec: {}}}]}}`), farm))
	specs, err := table.Read(farm)
	require.NoError(t, err)
	require.Len(t, specs, 2)
	assert.Equal(t, []string{"a", "1"}, []string{specs[0].Part, specs[1].Part})
	assert.Equal(t, []int{10, 1}, []int{specs[0].Replicas, specs[1].Replicas}, "the minimum is of the first factor")
	assert.Equal(t, "/spec/groups/1/template", specs[1].TemplatePath)
	assert.Equal(t, "100%", specs[0].Strategy.MaxUnavailable.String())
	assert.Equal(t, "a", table.PartOf(kind, specs[0].Template.Labels))
	assert.Empty(t, table.PartOf(schema.GroupKind{Kind: "Other"}, specs[0].Template.Labels))
}

func TestAReplicationControllerSelectsItsTemplatesLabelsByDefault(t *testing.T) {
	rc := &corev1.ReplicationController{Spec: corev1.ReplicationControllerSpec{Template: &corev1.PodTemplateSpec{}}}
	rc.Kind, rc.APIVersion, rc.Spec.Template.Labels = "ReplicationController", "v1", map[string]string{"app": "a", "tier": "b"}
	spec, err := workload.ReadBuiltIn(rc)
	require.NoError(t, err)
	assert.Equal(t, rc.Spec.Template.Labels, spec.Selector.MatchLabels)

	rc.Spec.Selector = map[string]string{"app": "a"}
	spec, err = workload.ReadBuiltIn(rc)
	require.NoError(t, err)
	assert.Equal(t, rc.Spec.Selector, spec.Selector.MatchLabels)
}

package store

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func reducedPod(t *testing.T, text string) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{}
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), pod))
	return new(reducer).reduce(pod, reduced{}).Pod
}

func TestAReducedPodKeepsWhatBearsOnAnAnswer(t *testing.T) {
	pod := reducedPod(t, `{
spec: {volumes: [{name: a, configMap: {}}, {name: b, secret: {}}, {name: c, projected: {}}, {name: d, downwardAPI: {}}, {name: e, emptyDir: {}}]},
status: {conditions: [{type: PodScheduled, status: 'True'}, {type: Initialized, status: 'False'}, {type: Ready, status: 'True'}]}}`)
	assert.Equal(t, []corev1.Volume{{Name: "e", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}, pod.Spec.Volumes)
	assert.Equal(t, []corev1.PodCondition{{Type: "Initialized", Status: "False"}, {Type: "Ready", Status: "True"}}, pod.Status.Conditions)
}

func TestAReducedPodKeepsTheStatusesOfAResize(t *testing.T) {
	const spec = "spec: {containers: [{name: a, resources: {requests: {cpu: 1, memory: 1Gi}}}], initContainers: [{name: b, resources: {requests: {cpu: 1}}}]}"
	const same = "{cpu: 1, memory: 1Gi}"
	for name, c := range map[string]struct {
		status string
		kept   bool
	}{
		"as in the spec":         {"containerStatuses: [{name: a, resources: {requests: " + same + "}, allocatedResources: " + same + "}]", false},
		"in other units":         {"containerStatuses: [{name: a, resources: {requests: {cpu: 1000m, memory: 1073741824}}}]", false},
		"no resources reported":  {"containerStatuses: [{name: a}]", false},
		"more cpu":               {"containerStatuses: [{name: a, resources: {requests: {cpu: 2, memory: 1Gi}}}]", true},
		"more of both":           {"containerStatuses: [{name: a, resources: {requests: {cpu: 2, memory: 2Gi}}}]", true},
		"one resource is absent": {"containerStatuses: [{name: a, resources: {requests: {cpu: 1}}}]", true},
		"more is allocated":      {"containerStatuses: [{name: a, resources: {requests: " + same + "}, allocatedResources: {cpu: 2, memory: 1Gi}}]", true},
		"a sidecar has more":     {"initContainerStatuses: [{name: b, resources: {requests: {cpu: 2}}}]", true},
	} {
		status := reducedPod(t, "{"+spec+", status: {"+c.status+"}}").Status
		assert.Equal(t, c.kept, len(status.ContainerStatuses)+len(status.InitContainerStatuses) > 0, name)
	}
}

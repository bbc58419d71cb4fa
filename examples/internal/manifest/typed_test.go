package manifest

import (
	"bytes"
	"encoding/json"
	"math/rand"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	"k8s.io/apimachinery/pkg/api/resource"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	kjson "sigs.k8s.io/json"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/newer"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/testing/proptest"
)

// Each object is read twice, so that the second takes the shared parts of the first.
func TestAStoredObjectIsDecodedAsApimachineryDoes(t *testing.T) {
	codecs := serializer.NewCodecFactory(runtime.NewScheme())
	typed := slices.DeleteFunc(slices.Collect(kinds.All()), func(k schema.GroupKind) bool {
		kind := kinds.Preferred(k)
		// A definition has fields of no type, which cannot be drawn.
		return newTyped(kind) == nil || kind == secret || kind == configMap || k == kinds.CustomResourceDefinition
	})
	proptest.ForAll(t, 3, (*rand.Rand).Int63, func(t require.TestingT, seed int64) {
		filler := fuzzer.FuzzerFor(metafuzzer.Funcs, rand.NewSource(seed), codecs).NilChance(0.2).SkipFieldsWithPattern(regexp.MustCompile("^(ManagedFields|Parameters|Data)$"))
		for _, k := range typed {
			kind := kinds.Preferred(k)
			drawn, want := newTyped(kind), newTyped(kind)
			filler.Fill(drawn)
			drawn.GetObjectKind().SetGroupVersionKind(kind)
			drawn.SetUID("u")
			text, err := json.Marshal(drawn)
			require.NoError(t, err)
			require.NoError(t, kjson.UnmarshalCaseSensitivePreserveInts(text, want))
			want.SetManagedFields(nil)
			entries := decodeAll(&typedOptions{sharingOptions(true), sharingOptions(false)}, piece{text: text}, piece{text: bytes.Clone(text)})
			for _, e := range entries {
				require.NoError(t, e.err)
				require.Equal(t, want, e.objects[0])
			}
		}
	})
}

func TestASharedPartKeepsAFieldThatItsTypeLacks(t *testing.T) {
	pod := func(name string) string {
		return jsonHead + `"metadata":{"name":"` + name + `","uid":"u"},"spec":{"tolerations":[{"later":1}]}}`
	}
	set := mustRead(t, pod("a")+pod("b"))
	assert.IsType(t, &unstructured.Unstructured{}, set.Objects[1])
	assert.Len(t, set.Warnings, 1)
}

func TestPodsShareWhatTheyHaveInCommon(t *testing.T) {
	pod := func(name string) string {
		return jsonHead + `"metadata":{"name":"` + name + `","uid":"u"},"spec":{"containers":[{"env":[{"name":"A"}]}]}}`
	}
	pods := All[*corev1.Pod](mustRead(t, pod("a")+pod("b")))
	assert.Same(t, &pods[0].Spec.Containers[0].Env[0], &pods[1].Spec.Containers[0].Env[0])
}

func TestAPodKeepsItsPodLevelStatus(t *testing.T) {
	text := jsonHead + `"metadata":{"name":"a","namespace":"b"},"spec":{"containers":[{"name":"c","resources":{}}]},
		"status":{"phase":"Running","resources":{"requests":{"cpu":"2"}},"allocatedResources":{"cpu":"3"}}}`
	set := mustRead(t, text)
	assert.Empty(t, set.Warnings)
	for _, o := range []runtime.Object{set.Objects[0], set.Objects[0].DeepCopyObject()} {
		assert.NotImplements(t, (*runtime.Unstructured)(nil), o)
		level, err := newer.PodLevelStatusOf(o)
		require.NoError(t, err)
		assert.Equal(t, "2 3", level.Resources.Requests.Cpu().String()+" "+level.AllocatedResources.Cpu().String())
		content, err := object.Content(o)
		require.NoError(t, err)
		again, err := json.Marshal(content)
		require.NoError(t, err)
		assert.JSONEq(t, text, string(again))
	}
	assert.Equal(t, corev1.PodRunning, All[*corev1.Pod](set)[0].Status.Phase)
}

func TestAClusterCountsThePodLevelStatusOfADump(t *testing.T) {
	cluster := fit.NewCluster()
	for _, o := range mustRead(t, `
{apiVersion: v1, kind: Node, metadata: {name: a, uid: a}, status: {allocatable: {cpu: 4, pods: 9}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: shrinking, uid: b}, spec: {nodeName: a, resources: {requests: {cpu: 1}}, containers: [{name: c}]},
  status: {phase: Running, resources: {requests: {cpu: 3}}, allocatedResources: {cpu: 3}}}`).Objects {
		require.NoError(t, cluster.Set(o))
	}
	small := corev1.Container{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}}}
	assert.Equal(t, 1, cluster.Replicas(&corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{small}}}))
}

func TestAFaultOfYAMLQuotesNoValue(t *testing.T) {
	for value, want := range map[string]string{"*hunter2": "no anchor has that name", "!!int hunter2": "does not suit its tag", "{[hunter2]: a}": "a key must be text"} {
		err := new(Loader).Read("f", strings.NewReader("kind: Secret\nstringData:\n  password: "+value))
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

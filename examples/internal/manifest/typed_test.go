package manifest

import (
	"bytes"
	"encoding/json"
	"math/rand"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	kjson "sigs.k8s.io/json"

	"github.com/kubematch/kubematch/internal/api/kinds"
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
			d := decodeAll(&typedOptions{sharingOptions(true), sharingOptions(false)}, piece{text: text}, piece{text: bytes.Clone(text)})
			for _, e := range d.entries {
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

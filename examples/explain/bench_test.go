//go:build unix

package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubematch/kubematch/internal/testing/race"
	"github.com/kubematch/kubematch/internal/testing/scene"
)

// dumpOf prints a scene as kubectl does, which leaves out managedFields.
func dumpOf(t require.TestingT, scheme *runtime.Scheme, format listFormat, s *scene.Scene) string {
	var items []string
	for _, object := range s.Objects() {
		kinds, _, err := scheme.ObjectKinds(object)
		require.NoError(t, err)
		object.GetObjectKind().SetGroupVersionKind(kinds[0])
		object.(metav1.Object).SetManagedFields(nil)
		text, err := json.Marshal(object)
		require.NoError(t, err)
		items = append(items, format.item(t, string(text)))
	}
	return format.opening + strings.Join(items, format.separator) + format.closing
}

// decodeList only turns a List into typed objects, with apimachinery.
func decodeList(t require.TestingT, scheme *runtime.Scheme, text string) (objects []runtime.Object) {
	var list metav1.List
	require.NoError(t, utilyaml.NewYAMLOrJSONDecoder(strings.NewReader(text), 4096).Decode(&list))
	decoder := serializer.NewCodecFactory(scheme).UniversalDeserializer()
	for _, item := range list.Items {
		object, err := runtime.Decode(decoder, item.Raw)
		require.NoError(t, err)
		objects = append(objects, object)
	}
	return objects
}

// BenchmarkExplain sets the whole command, which must find the cluster healthy, beside only decoding its dump.
func BenchmarkExplain(b *testing.B) {
	scheme, groups := runtime.NewScheme(), runtime.NewSchemeBuilder(corev1.AddToScheme, appsv1.AddToScheme, policyv1.AddToScheme)
	require.NoError(b, groups.AddToScheme(scheme))
	row := func(format listFormat, nodes int) {
		s := scene.New(nodes)
		text, count := dumpOf(b, scheme, format, s), len(s.Objects())
		race.Run(b, format.name, 1,
			func(int) bool { return len(decodeList(b, scheme, text)) == count },
			func(int) bool {
				var out strings.Builder
				code := run([]string{"-strict", "-"}, strings.NewReader(text), &out, &out)
				require.Zero(b, code, out.String())
				return true
			})
	}
	row(jsonList, 100)
	row(yamlList, 30)
}

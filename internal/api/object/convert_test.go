package object

import (
	"maps"
	"math/rand"
	"reflect"
	"slices"
	"testing"

	"github.com/leanovate/gopter"
	"github.com/leanovate/gopter/gen"
	"github.com/leanovate/gopter/prop"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// fill sets about half of the fields of a value, at every depth.
func fill(r *rand.Rand, v reflect.Value) {
	switch into := v.Addr().Interface().(type) {
	case **metav1.FieldsV1:
		return
	case *resource.Quantity:
		*into = resource.MustParse([]string{"0", "100m", "1.1Gi", "3e3", "9Ei"}[r.Intn(5)])
		return
	case *metav1.Time:
		*into = metav1.Unix(r.Int63n(1<<31), 0)
		return
	case *intstr.IntOrString:
		*into = intstr.Parse([]string{"80", "http"}[r.Intn(2)])
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString([]string{"", "a", "<b>", "é"}[r.Intn(4)])
	case reflect.Bool:
		v.SetBool(r.Intn(2) == 0)
	case reflect.Int32, reflect.Int64:
		v.SetInt(r.Int63n(100) - 10)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(r, v.Elem())
	case reflect.Slice:
		n := r.Intn(3)
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		for i := range n {
			fill(r, v.Index(i))
		}
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for range r.Intn(3) {
			key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			fill(r, key)
			fill(r, value)
			v.SetMapIndex(key, value)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if r.Intn(2) == 0 {
				fill(r, v.Field(i))
			}
		}
	}
}

// spoil replaces one value, at any depth, with one of any form.
func spoil(r *rand.Rand, content any) any {
	members, _ := content.(map[string]any)
	items, _ := content.([]any)
	switch {
	case len(members) > 0 && r.Intn(8) > 0:
		key := slices.Sorted(maps.Keys(members))[r.Intn(len(members))]
		members[key] = spoil(r, members[key])
		return members
	case len(items) > 0 && r.Intn(8) > 0:
		items[0] = spoil(r, items[0])
		return items
	}
	forms := []any{nil, "", " 1 ", "x", true, int64(7), 7, 2.0, 2.5, []any{}, []any{nil}, []string{"a"}, map[string]any{}, map[string]any{"a": nil}, map[string]string{"a": "1"}}
	return forms[r.Intn(len(forms))]
}

// slowConvert is apimachinery's converter. What that refuses, JSON may still take.
func slowConvert[T any](content map[string]any) (*T, error) {
	if typed := new(T); runtime.DefaultUnstructuredConverter.FromUnstructured(content, typed) == nil {
		return typed, nil
	}
	text, err := utiljson.Marshal(content)
	if err != nil {
		return nil, err
	}
	typed := new(T)
	return typed, utiljson.Unmarshal(text, typed)
}

func convertsAsTheModel[T any](t *testing.T) gopter.Prop {
	t.Helper()
	return prop.ForAll(func(seed int64, spoilt bool) bool {
		r, original := rand.New(rand.NewSource(seed)), new(T)
		fill(r, reflect.ValueOf(original).Elem())
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(original)
		require.NoError(t, err)
		if spoilt {
			content["spec"] = spoil(r, content["spec"])
		}
		want, wantErr := slowConvert[T](content)
		got, err := As[T](&unstructured.Unstructured{Object: content})
		if wantErr != nil {
			return assert.ErrorContains(t, err, "spec")
		}
		return assert.NoError(t, err) && assert.Equal(t, want, got)
	}, gen.Int64(), gen.Bool())
}

func TestAsAgreesWithApimachinery(t *testing.T) {
	parameters := gopter.DefaultTestParametersWithSeed(1)
	parameters.MinSuccessfulTests = 300
	properties := gopter.NewProperties(parameters)
	properties.Property("Pod", convertsAsTheModel[corev1.Pod](t))
	properties.Property("Node", convertsAsTheModel[corev1.Node](t))
	properties.Property("PodDisruptionBudget", convertsAsTheModel[policyv1.PodDisruptionBudget](t))
	properties.TestingRun(t)
}

func podWith(container map[string]any) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"containers": []any{map[string]any{}, container}}}}
}

func TestAsNamesTheFieldAtFault(t *testing.T) {
	requesting := func(amount any) map[string]any {
		return map[string]any{"resources": map[string]any{"requests": map[string]any{"cpu": amount, "memory": "lots"}}}
	}
	for want, container := range map[string]map[string]any{
		"name: ":                                {"name": 1},
		"ports[0].hostPort: ":                   {"ports": []any{map[string]any{"hostPort": int64(1<<32 + 80)}}},
		`resources.requests[cpu]: "much"`:       requesting("much"),
		"resources.requests[cpu]: the exponent": requesting("1e-999999999"),
	} {
		_, err := As[corev1.Pod](podWith(container))
		assert.ErrorContains(t, err, "spec.containers[1]."+want)
	}
}

func TestAsWithoutLeavesOutOnlyItsPaths(t *testing.T) {
	given := podWith(map[string]any{"name": "a", "image": "b", "env": "unread"})
	given.SetName("web")
	pod, err := AsWithout[corev1.Pod]("spec.containers.env", "spec.containers.name")(given)
	require.NoError(t, err)
	assert.Equal(t, "web", pod.Name)
	assert.Equal(t, []corev1.Container{{}, {Image: "b"}}, pod.Spec.Containers)
}

func TestAsKeepsManagersWithoutTheirFields(t *testing.T) {
	entry := map[string]any{"manager": "helm", "fieldsV1": map[string]any{"f:spec": map[string]any{}}}
	meta, err := As[metav1.ObjectMeta](&unstructured.Unstructured{Object: map[string]any{"managedFields": []any{entry}}})
	require.NoError(t, err)
	assert.Equal(t, []metav1.ManagedFieldsEntry{{Manager: "helm"}}, meta.ManagedFields)
}

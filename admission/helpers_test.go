package admission_test

import (
	"cmp"
	"encoding/json"
	"path"
	"strings"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/reason"
)

func decode[T any](text string) *T {
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		panic(err)
	}
	return value
}

// objectsOf reads one object from each line, whose kind and name come before its other fields.
func objectsOf(lines string) []runtime.Object {
	versions := map[string]string{
		"PriorityClass": "scheduling.k8s.io/v1", "RuntimeClass": "node.k8s.io/v1", "StorageClass": "storage.k8s.io/v1",
		"Deployment": "apps/v1", "ResourceClaim": "resource.k8s.io/v1", "CustomResourceDefinition": "apiextensions.k8s.io/v1",
	}
	var objects []runtime.Object
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		parts := append(strings.SplitN(strings.TrimSpace(line), " ", 3), "")
		o := decode[unstructured.Unstructured]("{kind: " + parts[0] + ", " + parts[2] + "}")
		o.SetAPIVersion(cmp.Or(versions[parts[0]], "v1"))
		if strings.HasPrefix(parts[0], "Mutating") || strings.HasPrefix(parts[0], "Validating") {
			o.SetAPIVersion("admissionregistration.k8s.io/v1")
		}
		o.SetName(strings.Trim(path.Base(parts[1]), "."))
		o.SetNamespace(strings.Trim(path.Dir(parts[1]), "."))
		objects = append(objects, o)
	}
	return objects
}

func chainOf(t require.TestingT, config admission.Config, lines string) *admission.Chain {
	chain, err := admission.New(config, objectsOf(lines)...)
	require.NoError(t, err)
	return chain
}

// podOf returns the pod "web" with one container, whose resources and other fields of the spec are given.
func podOf(resources, spec string) *corev1.Pod {
	return decode[corev1.Pod]("{metadata: {name: web, labels: {app: web}}, spec: {containers: [{name: app, image: app, resources: {" + resources + "}}], " + spec + "}}")
}

func claimOf(size, spec string) *corev1.PersistentVolumeClaim {
	return decode[corev1.PersistentVolumeClaim]("{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: " + size + "}}, " + spec + "}}")
}

func toJSON(t require.TestingT, value any) string {
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return string(text)
}

func subjects(reasons []reason.Reason) []string {
	var all []string
	for _, r := range reasons {
		all = append(all, r.Subject)
	}
	return all
}

func summaries(fixes []reason.Fix) []string {
	var all []string
	for _, fix := range fixes {
		all = append(all, fix.String())
	}
	return all
}

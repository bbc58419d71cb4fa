package manifest

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
)

// isHelms reports whether a stored object belongs to a Helm release. Argo CD renders charts too, with
// their label, but only Helm itself sets this annotation.
func isHelms(live object.Object) bool {
	return live.GetAnnotations()["meta.helm.sh/release-name"] != ""
}

// Hook tells whether a manifest is a Helm hook, which is created and never updated, and whether Helm
// first deletes the object of its name.
func Hook(manifest object.Object) (isHook, replaces bool) {
	annotations := manifest.GetAnnotations()
	policy := annotations["helm.sh/hook-delete-policy"]
	return annotations["helm.sh/hook"] != "", policy == "" || strings.Contains(policy, "before-hook-creation")
}

// assigned holds the paths in a spec of what the server and the controllers set, and charts seldom do.
var assigned = [][]string{
	{"replicas"}, {"suspend"},
	{"clusterIP"}, {"clusterIPs"}, {"ipFamilies"}, {"ipFamilyPolicy"}, {"healthCheckNodePort"},
	{"volumeName"}, {"storageClassName"},
	{"template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt"},
}

// chartsPart stands in for Helm's old manifest, which only the release's Secret has. It is the stored
// spec, but for what others are known to set.
func chartsPart(live object.Object, content map[string]any) map[string]any {
	spec, _ := runtime.DeepCopyJSONValue(content["spec"]).(map[string]any)
	if spec == nil {
		return map[string]any{}
	}
	for _, path := range assigned {
		unstructured.RemoveNestedField(spec, path...)
	}
	switch KeyOf(live).GroupKind {
	case kinds.Job:
		delete(spec, "selector")
		unstructured.RemoveNestedField(spec, "template", "metadata")
	case kinds.StatefulSet:
		if partition, found, _ := unstructured.NestedInt64(spec, "updateStrategy", "rollingUpdate", "partition"); found && partition == 0 {
			unstructured.RemoveNestedField(spec, "updateStrategy", "rollingUpdate")
		}
	}
	return map[string]any{"metadata": map[string]any{}, "spec": spec}
}

// othersMayHaveWritten is false if the object has never changed, or its managed fields show that nobody
// but Helm has set a field of its template.
func othersMayHaveWritten(live object.Object) bool {
	entries := live.GetManagedFields()
	return live.GetGeneration() != 1 && (len(entries) == 0 || slices.ContainsFunc(entries, func(e metav1.ManagedFieldsEntry) bool {
		text, _ := json.Marshal(e.FieldsV1) // It is JSON already.
		return e.Manager != "helm" && bytes.Contains(text, []byte(`"f:template"`))
	}))
}

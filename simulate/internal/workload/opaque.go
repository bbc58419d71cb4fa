package workload

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/internal/server/fields"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/manifest"
)

// ReadOpaque is for an object of a kind whose controller is not known. It returns a workload of one pod
// for each whole pod template in its spec, and names what only looks like a part of one.
func ReadOpaque(o object.Object) (specs []*Spec, notChecked []reason.Reason) {
	key := manifest.KeyOf(o)
	if info, _ := kinds.Lookup(key.GroupKind); info.BuiltIn {
		return nil, nil
	}
	content, _ := object.Content(o) // Without content it has no template.
	key.Namespace = object.Namespace(key.Namespace)
	findPodSpecs(content["spec"], []string{"spec"}, content, func(path []string, template map[string]any) {
		s := &Spec{
			ID: ID{Key: key}, Object: o, Template: &corev1.PodTemplateSpec{}, Replicas: 1, Custom: true, Strategy: Strategy{Type: OnDelete},
			TemplatePath: "/" + strings.Join(path[:len(path)-1], "/"),
		}
		s.Part = s.TemplateField().String()
		// Containers that lie elsewhere, or lack an image, are for the controller to complete.
		if len(path) == 1 || path[len(path)-1] != "spec" || fields.Decode(template, s.Template) != nil || !isWhole(&s.Template.Spec) {
			s.TemplatePath = "/" + strings.Join(path, "/")
			notChecked = append(notChecked, s.Doubt(s.TemplateField().String(), "the pods of this template, as the kind's controller is not known"))
			return
		}
		s.NotChecked = []reason.Reason{s.Doubt(s.Part, "how many pods the controller of "+key.Kind+" makes of this template, and what it adds to them")}
		specs = append(specs, s)
	})
	return specs, notChecked
}

func isWhole(spec *corev1.PodSpec) bool {
	for c := range resources.Containers(spec) {
		if c.Name == "" || c.Image == "" {
			return false
		}
	}
	return true
}

// findPodSpecs calls found for each map that has containers, with its path and the map that holds it.
func findPodSpecs(value any, path []string, parent map[string]any, found func(path []string, parent map[string]any)) {
	switch value := value.(type) {
	case map[string]any:
		if containers, _ := value["containers"].([]any); len(containers) > 0 {
			found(path, parent)
			return
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			findPodSpecs(value[key], append(path, key), value, found)
		}
	case []any:
		for i, item := range value {
			findPodSpecs(item, append(path, strconv.Itoa(i)), nil, found)
		}
	}
}

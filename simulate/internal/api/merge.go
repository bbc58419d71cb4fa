package api

import (
	"encoding/json"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

// Merge returns what kubectl apply leaves of a live object: the manifest's fields are set, those
// that only the last applied manifest had are removed, and all others stay, the status too.
//
// An object that was never stored is its own last manifest. A manifest that is itself a dumped
// object is whole, and takes the place of the live one.
func Merge(live, manifest Object) (Object, error) {
	if IsStored(manifest) {
		return manifest, nil
	}
	current, err := contentOf(live)
	if err != nil {
		return nil, err
	}
	modified, err := written(manifest)
	if err != nil {
		return nil, err
	}
	original, err := lastApplied(live)
	if err != nil {
		return nil, err
	}
	status := current["status"]
	delete(current, "status")
	if given, ok := modified["status"].(map[string]any); ok && !IsStored(live) && len(given) > 0 {
		status = given // Only manifests give the status of a node that is written by hand.
	}
	delete(modified, "status")

	merged := &unstructured.Unstructured{}
	if schema, err := scheme.New(manifest.GetObjectKind().GroupVersionKind()); err != nil {
		merged.Object = mergeJSON(original, modified, current)
	} else if merged.Object, err = mergeStrategic(original, modified, current, schema); err != nil {
		return nil, err
	}
	if status != nil {
		merged.Object["status"] = status
	}
	return merged, noteApplied(merged, modified)
}

// written returns the fields that a manifest sets. A null deletes a field, but those of a typed
// object are only what Go writes for unset ones.
func written(manifest Object) (map[string]any, error) {
	content, err := contentOf(manifest)
	if _, explicit := manifest.(*unstructured.Unstructured); !explicit {
		dropNulls(content)
	}
	return content, err
}

func dropNulls(value any) {
	switch value := value.(type) {
	case map[string]any:
		maps.DeleteFunc(value, func(_ string, member any) bool { return member == nil })
		for _, member := range value {
			dropNulls(member)
		}
	case []any:
		for _, item := range value {
			dropNulls(item)
		}
	}
}

func lastApplied(live Object) (content map[string]any, err error) {
	switch text := live.GetAnnotations()[corev1.LastAppliedConfigAnnotation]; {
	case text != "":
		if err := utiljson.Unmarshal([]byte(text), &content); err != nil {
			return nil, fmt.Errorf("the annotation %s: %w", corev1.LastAppliedConfigAnnotation, err)
		}
	case !IsStored(live):
		content, err = written(live)
	}
	if content == nil {
		content = map[string]any{}
	}
	delete(content, "status")
	return content, err
}

func noteApplied(merged Object, manifest map[string]any) error {
	text, err := json.Marshal(manifest)
	annotations := map[string]string{}
	maps.Copy(annotations, merged.GetAnnotations())
	annotations[corev1.LastAppliedConfigAnnotation] = string(text)
	merged.SetAnnotations(annotations)
	return err
}

// mergeStrategic is for the built-in kinds, whose Go types say how their lists merge.
func mergeStrategic(original, modified, current map[string]any, schema runtime.Object) (merged map[string]any, err error) {
	var texts [3][]byte
	for i, content := range []map[string]any{original, modified, current} {
		if texts[i], err = json.Marshal(content); err != nil {
			return nil, err
		}
	}
	meta, err := strategicpatch.NewPatchMetaFromStruct(schema)
	if err != nil {
		return nil, err
	}
	patch, err := strategicpatch.CreateThreeWayMergePatch(texts[0], texts[1], texts[2], meta, true)
	if err != nil {
		return nil, err
	}
	text, err := strategicpatch.StrategicMergePatchUsingLookupPatchMeta(texts[2], patch, meta)
	if err != nil {
		return nil, err
	}
	err = utiljson.Unmarshal(text, &merged)
	return merged, err
}

// mergeJSON is for custom kinds: maps merge, and a list is replaced whole. It changes current.
func mergeJSON(original, modified, current map[string]any) map[string]any {
	for key := range original {
		if _, kept := modified[key]; !kept {
			delete(current, key)
		}
	}
	for key, value := range modified {
		wanted, isMap := value.(map[string]any)
		existing, wasMap := current[key].(map[string]any)
		switch {
		case value == nil:
			delete(current, key)
		case isMap && wasMap:
			earlier, _ := original[key].(map[string]any)
			mergeJSON(earlier, wanted, existing)
		default:
			current[key] = runtime.DeepCopyJSONValue(value)
		}
	}
	return current
}

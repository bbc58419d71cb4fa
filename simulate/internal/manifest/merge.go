package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/server/defaults"
	"github.com/kubematch/kubematch/internal/server/fields"
)

// Merged is what an apply leaves of a stored object.
type Merged struct {
	Object object.Object
	// ByHelm says that Helm applies it, and not kubectl.
	ByHelm bool
	// Guessed says that Helm's old manifest is not known, so that a field which was taken out may be
	// someone else's, and stay.
	Guessed bool
}

// Merge sets the manifest's fields in a live object, and removes those that only the last manifest had.
// All others stay, and so does the status. If last is nil, the live object tells what it was.
//
// A manifest that is itself a dumped object is whole, and takes the place of the live one.
func Merge(live, last, manifest object.Object) (Merged, error) {
	if object.Stored(manifest) {
		return Merged{Object: manifest}, nil
	}
	current, err := withDefaults(live)
	if err != nil {
		return Merged{}, err
	}
	modified, err := Written(manifest)
	if err != nil {
		return Merged{}, err
	}
	merged := Merged{ByHelm: isHelms(live)}
	original, err := lastApplied(live, last)
	if err != nil {
		return Merged{}, err
	}
	if last == nil && merged.ByHelm {
		original, merged.Guessed = chartsPart(live, current), othersMayHaveWritten(live)
	}
	status := current["status"]
	if given, ok := modified["status"].(map[string]any); ok && !object.Stored(live) && len(given) > 0 {
		status = given // Only manifests give the status of a node that is written by hand.
	}
	for _, content := range []map[string]any{original, modified, current} {
		delete(content, "status")
		keepAnnotations(content)
	}
	content, err := merge(original, modified, current, fields.New(manifest.GetObjectKind().GroupVersionKind()))
	if err != nil {
		return Merged{}, err
	}
	if status != nil {
		content["status"] = status
	}
	merged.Object = &unstructured.Unstructured{Object: content}
	return merged, nil
}

// keepAnnotations gives an object a map of annotations, as kubectl does. So the annotations that others
// set stay, though a manifest has none.
func keepAnnotations(content map[string]any) {
	if metadata, ok := content["metadata"].(map[string]any); ok && metadata["annotations"] == nil {
		metadata["annotations"] = map[string]any{}
	}
}

// Written returns the fields that a manifest sets. A null deletes a field, but those of a typed object
// are only what Go writes for unset ones.
func Written(manifest object.Object) (map[string]any, error) {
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

// withDefaults returns the content of an object as the server stores it, with any fields that its Go type lacks.
func withDefaults(live object.Object) (map[string]any, error) {
	content, err := contentOf(live)
	typed := fields.New(live.GetObjectKind().GroupVersionKind())
	if err != nil || typed == nil {
		return content, err
	}
	if err := fields.Decode(content, typed); err != nil {
		return nil, err
	}
	defaults.Object(typed)
	defaulted, err := Written(typed)
	addMissing(content, defaulted)
	return content, err
}

func addMissing(to, from map[string]any) {
	for key, value := range from {
		inner, isMap := value.(map[string]any)
		switch own, ownMap := to[key].(map[string]any); {
		case to[key] == nil:
			to[key] = value
		case isMap && ownMap:
			addMissing(own, inner)
		}
	}
}

func lastApplied(live, last object.Object) (content map[string]any, err error) {
	if last != nil && !object.Stored(last) {
		return Written(last)
	}
	content = map[string]any{}
	if text := live.GetAnnotations()[corev1.LastAppliedConfigAnnotation]; text != "" {
		if err := utiljson.Unmarshal([]byte(text), &content); err != nil {
			return nil, fmt.Errorf("the annotation %s: %w", corev1.LastAppliedConfigAnnotation, err)
		}
	}
	return content, nil
}

// merge goes by the Go type of a built-in kind, which says how its lists merge. That of any other is nil.
func merge(original, modified, current map[string]any, like object.Object) (merged map[string]any, err error) {
	if like == nil {
		return mergeJSON(original, modified, current), nil
	}
	if err := fields.Mismatch(modified, like); err != nil {
		return nil, err
	}
	// The library panics on some lists that no server would store, such as one that holds a null.
	defer func() {
		if recover() != nil {
			merged, err = nil, errors.New("a list of the manifest or of the stored object is malformed")
		}
	}()
	var texts [3][]byte
	for i, content := range []map[string]any{original, modified, current} {
		if texts[i], err = json.Marshal(content); err != nil {
			return nil, err
		}
	}
	lists, err := strategicpatch.NewPatchMetaFromStruct(like)
	if err != nil {
		return nil, err
	}
	patch, err := strategicpatch.CreateThreeWayMergePatch(texts[0], texts[1], texts[2], anyField{lists}, true)
	if err != nil {
		return nil, err
	}
	text, err := strategicpatch.StrategicMergePatchUsingLookupPatchMeta(texts[2], patch, anyField{lists})
	if err != nil {
		return nil, err
	}
	err = utiljson.Unmarshal(text, &merged)
	return merged, err
}

// anyField lets a field merge that the Go type lacks, as a map whose lists are replaced whole.
type anyField struct{ strategicpatch.LookupPatchMeta }

func (a anyField) LookupPatchMetadataForStruct(key string) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error) {
	return a.orPlain(a.LookupPatchMeta.LookupPatchMetadataForStruct(key))
}

func (a anyField) LookupPatchMetadataForSlice(key string) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error) {
	return a.orPlain(a.LookupPatchMeta.LookupPatchMetadataForSlice(key))
}

func (anyField) orPlain(inner strategicpatch.LookupPatchMeta, how strategicpatch.PatchMeta, err error) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error) {
	if err != nil {
		inner, how = strategicpatch.PatchMetaFromStruct{T: reflect.TypeFor[struct{}]()}, strategicpatch.PatchMeta{}
	}
	return anyField{inner}, how, nil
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
			current[key] = value
		}
	}
	return current
}

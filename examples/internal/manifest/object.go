package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "sigs.k8s.io/json"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/api/fieldpath"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/newer"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/server/fields"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/release"
)

var (
	podKind   = corev1.SchemeGroupVersion.WithKind("Pod")
	secret    = corev1.SchemeGroupVersion.WithKind("Secret")
	configMap = corev1.SchemeGroupVersion.WithKind("ConfigMap")

	errSecretValue = errors.New("a value has the wrong type, and is not shown; those of data must be text in base64, and those of stringData text in quotes")
)

// newTyped returns nil for a kind that has no Go type here.
func newTyped(kind schema.GroupVersionKind) object.Object {
	if kind == kinds.Preferred(kinds.NodePool) {
		return &nodepool.NodePool{}
	}
	return fields.New(kind)
}

func (d *decoder) readObject(e *entry, text []byte, t metav1.TypeMeta) error {
	var shape nesting
	shape.scan(text)
	kind := t.GroupVersionKind()
	typed := newTyped(kind)
	switch {
	case shape.deepest > maxDepth:
		return errDepth
	case shape.entries > maxEntries && typed != nil:
		return errEntries
	case kind.Version == "":
		return fmt.Errorf("%s: %w", t.Kind, lacking("apiVersion, such as v1 or apps/v1", text))
	}
	if err := d.spend(shape.entries * entrySize); err != nil {
		return err
	}
	o := d.decodeStored(text, kind, typed)
	if o == nil {
		u, err := d.decodeWhole(text, kind)
		if err != nil {
			return fmt.Errorf("%s: %w", t.Kind, err)
		}
		o = u
	}
	if found := o.GetObjectKind().GroupVersionKind().Kind; found != "" && found != t.Kind {
		return errTwoKinds
	}
	o.GetObjectKind().SetGroupVersionKind(kind)
	e.objects = append(e.objects, o)
	return nil
}

// decodeStored returns nil unless the object is stored, holds no data, and has a Go type with all its fields.
func (d *decoder) decodeStored(text []byte, kind schema.GroupVersionKind, typed object.Object) object.Object {
	decode := func(into any) error { return json.Unmarshal(text, into, d.typed.strict) }
	var err error
	switch {
	case typed == nil || kind == secret || kind == configMap:
		return nil
	case kind == podKind:
		typed, err = newer.DecodePod(decode)
	default:
		err = decode(typed)
	}
	if err != nil || !object.Stored(typed) {
		return nil
	}
	return typed
}

// decodeWhole keeps what a Go type would lose: nulls, and fields that it lacks.
func (d *decoder) decodeWhole(text []byte, kind schema.GroupVersionKind) (*unstructured.Unstructured, error) {
	u := &unstructured.Unstructured{}
	repeats, err := kjson.UnmarshalStrict(text, &u.Object, kjson.DisallowDuplicateFields)
	if err != nil {
		return nil, err
	}
	for _, repeat := range repeats {
		d.notes = append(d.notes, note{message: repeat.Error() + "; only the last counts"})
	}
	if u.GetKind() == "" {
		u.SetGroupVersionKind(kind)
	}
	stored := object.Stored(u)
	if stored {
		u.SetManagedFields(nil)
	}
	if stored && (kind == secret || kind == configMap) {
		u.SetAnnotations(nil) // kubectl apply keeps a copy of the data there.
		u.Object = map[string]any{"metadata": u.Object["metadata"]}
		return u, nil
	}
	typed, preferred := newTyped(kind), kinds.Preferred(kind.GroupKind())
	if stored && typed == nil && newTyped(preferred) != nil {
		message := fmt.Sprintf("%s %s is read as %s, whose fields may differ", kind.Kind, kind.Version, preferred.Version)
		d.notes = append(d.notes, note{message: message, topic: message})
	}
	if typed == nil {
		return u, cmp.Or(fields.Mismatch(u.Object, &metav1.PartialObjectMetadata{}), findHugeAmount(u.Object, false, nil))
	}
	// Decoding is the quicker way to see that all is well.
	if json.Unmarshal(text, typed, d.typed.lenient) != nil {
		err = fields.Mismatch(u.Object, typed)
	}
	if err != nil && kind == secret {
		return nil, errSecretValue
	}
	// Admission checks the fields of what is written, but knows only the built-in kinds.
	if stored || kind.GroupKind() == kinds.NodePool {
		for _, field := range fields.Check(u.Object, typed, nil, release.Newest()).Unknown {
			d.noteUnknown(u, field.Path)
		}
	}
	return u, err
}

// noteUnknown speaks once for all the objects of a dump, where the field is a sign of a later version.
func (d *decoder) noteUnknown(u *unstructured.Unstructured, path string) {
	n := note{message: fmt.Sprintf("%s %s: unknown field %q", u.GetKind(), u.GetName(), path), invalid: !object.Stored(u)}
	if !n.invalid {
		n.topic = u.GetKind() + path[strings.LastIndex(path, "]")+1:]
	}
	d.notes = append(d.notes, n)
}

// resourceLists are the fields that hold quantities, in any kind.
var resourceLists = []string{"requests", "limits", "capacity", "allocatable", "overhead", "kubeReserved", "systemReserved"}

// findHugeAmount looks, in an object without a Go type, for a value such as 1e-999999999, on which
// the library would spend minutes.
func findHugeAmount(value any, isAmount bool, at *fieldpath.Path) (err error) {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			err = cmp.Or(err, findHugeAmount(value[key], isAmount || slices.Contains(resourceLists, key), at.Child(key)))
		}
	case []any:
		for i, item := range value {
			err = cmp.Or(err, findHugeAmount(item, isAmount, at.Index(i)))
		}
	case string:
		if isAmount && opensHugeNumber.MatchString(value) {
			_, err = amount.Parse(strings.TrimSpace(value))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", at, err)
		}
	}
	return err
}

var opensHugeNumber = regexp.MustCompile(`^\s*[-+]?([\d.]{100}|[\d.]*[eE][-+]?\d{3,}\s*$)`)

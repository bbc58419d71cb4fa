package object

import (
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// With calls use with the object as a T, unless that fails: see [As].
func With[T any](given runtime.Object, use func(*T)) error {
	typed, err := As[T](given)
	if err == nil {
		use(typed)
	}
	return err
}

// Document is embedded in a struct of configuration, so that [DecodeStrict] can fill it.
type Document struct {
	metav1.TypeMeta `json:",inline"`
}

// DeepCopyObject copies the header alone. Decoding never calls it.
func (d *Document) DeepCopyObject() runtime.Object { return &Document{d.TypeMeta} }

// DecodeStrict reads YAML or JSON as Kubernetes' components read their configuration: an unknown or a
// repeated field is an error that names its path.
func DecodeStrict(text []byte, into runtime.Object) error {
	none := runtime.NewScheme()
	decoder := json.NewSerializerWithOptions(json.DefaultMetaFactory, none, none, json.SerializerOptions{Yaml: true, Strict: true})
	_, _, err := decoder.Decode(text, nil, into)
	return err
}

// JoinErrors returns one error in which errors.As finds each of the list, or nil.
func JoinErrors(list field.ErrorList) error {
	errs := make([]error, len(list))
	for i, err := range list {
		errs[i] = err
	}
	return errors.Join(errs...)
}

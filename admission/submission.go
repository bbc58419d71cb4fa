package admission

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/server/fields"
	"github.com/kubematch/kubematch/internal/server/validate"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
)

// submission is one object on its way through the chain, with what has been found of it.
type submission struct {
	kind schema.GroupVersionKind
	// namespace is empty for a cluster-wide object.
	namespace string
	// object has its Go type if typed is set, and so has old, which is nil but for an update.
	object, old object.Object
	typed       bool
	// content is the object as it was written.
	content map[string]any
	unknown []fields.Unknown
	validate.Report
}

// read decodes an object, and the one that it replaces if that is not nil.
func (c *Chain) read(submitted, stored runtime.Object) (*submission, error) {
	kind, meta, err := object.Identify(submitted)
	if err != nil {
		return nil, err
	}
	s := &submission{kind: kind.WithVersion(cmp.Or(object.VersionOf(submitted), kinds.Preferred(kind).Version))}
	if c.isNamespaced(kind) {
		s.namespace = namespaceOf(meta)
	}
	s.typed = fields.New(s.kind) != nil
	if s.object, s.content, err = s.decode(submitted); err != nil {
		return nil, err
	}
	if stored != nil {
		if other, _, _ := object.Identify(stored); other != kind {
			return nil, fmt.Errorf("a %s cannot replace a stored %s", kind.Kind, other.Kind)
		}
		if s.old, _, err = s.decode(stored); err != nil {
			return nil, fmt.Errorf("the stored object: %w", err)
		}
	}
	if s.typed {
		found := fields.Check(s.content, s.object, nil, c.config.Release)
		s.unknown, s.NotChecked = found.Unknown, found.NotChecked
	}
	return s, nil
}

// decode returns an object in the Go type of the submission's kind, if it has one.
func (s *submission) decode(given runtime.Object) (o object.Object, content map[string]any, err error) {
	content, err = object.Content(given)
	if err != nil {
		return nil, nil, err
	}
	o = fields.New(s.kind)
	switch {
	case o == nil:
		return &unstructured.Unstructured{Object: content}, content, fields.Mismatch(content, &metav1.PartialObjectMetadata{})
	case reflect.TypeOf(o) == reflect.TypeOf(given):
		o, _ = given.(object.Object) // It is of the same type.
		return o, content, nil
	}
	return o, content, fields.Decode(content, o)
}

func (s *submission) doubt(field, subject string) {
	s.NotChecked = append(s.NotChecked, notChecked(field, "", subject))
}

// checkFields is the server's strict decoding, which kubectl asks for.
func (s *submission) checkFields() error {
	if len(s.unknown) == 0 {
		return nil
	}
	var words []string
	var violations []reason.Reason
	for _, u := range s.unknown {
		words = append(words, fmt.Sprintf("unknown field %q", u.Path))
		violations = append(violations, reason.Reason{Code: reason.UnknownField, Field: u.Path, Found: u.Meant})
		// A patch would repeat the value, which for a Secret must not be shown.
		if value, err := json.Marshal(u.Value); u.Meant != "" && err == nil && s.kind.Kind != "Secret" {
			s.Corrections = append(s.Corrections, reason.Edit{
				Summary: fmt.Sprintf("rename %s to %s", u.Path, u.Meant),
				Patch:   []reason.Operation{{Op: "remove", Path: u.Pointer}, {Op: "add", Path: u.MeantPointer, Value: value}},
			})
		}
	}
	message := fmt.Sprintf("%s %q cannot be read: %s", s.kind.Kind, nameOf(s.object), strings.Join(words, ", "))
	return limits.NewRefusal(apierrors.NewBadRequest(message), violations...)
}

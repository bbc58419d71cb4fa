package manifest

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/label/spelling"
)

// checkNames warns, once for each, of a kind or a namespace that no server has. It is for the objects
// that admission never sees: those without a name, and those of a dump, which may have been edited.
func (l *Loader) checkNames(kind schema.GroupVersionKind, key object.Key, at position) {
	topic := "kind " + kind.Group + "/" + kind.Kind
	if !l.said[topic] {
		l.said[topic] = true
		if fault := kindFault(kind); fault != "" {
			l.warn(note{message: fault, invalid: true}, at)
		}
	}
	namespace := key.Namespace
	if key.GroupKind == kinds.Namespace {
		namespace = key.Name
	}
	if namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0 {
		message := fmt.Sprintf("%s %s: no namespace can be named %+q; use at most 63 lower-case letters, digits and dashes", key.Kind, key.Name, namespace)
		l.warn(note{message: message, invalid: true, topic: "namespace " + namespace}, at)
	}
}

// kindFault is empty for a kind that may exist.
func kindFault(kind schema.GroupVersionKind) string {
	if _, known := kinds.Lookup(kind.GroupKind()); known || newTyped(kind) != nil {
		return ""
	}
	// The group of a custom resource always has a dot.
	isCustom := strings.Contains(kind.Group, ".")
	message := fmt.Sprintf("%s has no kind %+q, so the object was skipped", kind.GroupVersion(), kind.Kind)
	for known := range kinds.All() {
		_, near := spelling.Nearest(kind.Kind, []string{known.Kind})
		if (near || known.Kind == kind.Kind) && (!isCustom || known.Group == kind.Group) {
			return fmt.Sprintf("%s; did you mean %s %s?", message, kinds.Preferred(known).GroupVersion(), known.Kind)
		}
	}
	if isCustom && len(validation.IsDNS1035Label(strings.ToLower(kind.Kind))) == 0 {
		return ""
	}
	return message
}

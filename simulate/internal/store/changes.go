package store

import (
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/simulate/internal/manifest"
)

// Changes notes which kinds are no longer as the real cluster has them, and in which namespaces. What the
// real server has said, or would say now, may not hold there.
type Changes struct {
	kinds cow.Map[object.Key, struct{}] // without names
}

func (c *Changes) fork() Changes { return Changes{c.kinds.Fork()} }

// Has reports whether an object of one of the kinds has changed in a namespace, or for all namespaces.
// A pod has changed if it was deleted.
func (c *Changes) Has(namespace string, among ...schema.GroupKind) bool {
	return slices.ContainsFunc(among, func(kind schema.GroupKind) bool {
		return c.kinds.Ref(object.Key{GroupKind: kind, Namespace: namespace}) != nil || c.kinds.Ref(object.Key{GroupKind: kind}) != nil
	})
}

// note follows an object that admission reads. before is nil for a new one.
func (c *Changes) note(before, after object.Object) {
	key := manifest.KeyOf(after)
	if !configuresChain(key.GroupKind) || before != nil && sameSettings(before, after) {
		return
	}
	if key.GroupKind == kinds.Namespace {
		key.Namespace = key.Name
	}
	c.kinds.Add(object.Key{GroupKind: key.GroupKind, Namespace: key.Namespace})
}

// sameSettings compares all of two objects that their author can set.
func sameSettings(a, b object.Object) bool {
	settings := func(o object.Object) map[string]any {
		content, _ := manifest.Written(o) // It has been read before.
		annotations := maps.Clone(o.GetAnnotations())
		delete(annotations, corev1.LastAppliedConfigAnnotation)
		maps.DeleteFunc(content, func(key string, value any) bool {
			members, isMap := value.(map[string]any)
			return key == "status" || isMap && len(members) == 0
		})
		content["metadata"] = []string{labels.Set(o.GetLabels()).String(), labels.Set(annotations).String()}
		return content
	}
	return reflect.DeepEqual(settings(a), settings(b))
}

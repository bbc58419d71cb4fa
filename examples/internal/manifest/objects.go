package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubematch/kubematch/internal/spelling"
	"github.com/kubematch/kubematch/nodepool"
)

// knownKind is a kind that bears on placement.
type knownKind struct {
	apiVersion string
	namespaced bool
	empty      func() metav1.Object
}

func kindOf[T any, P interface {
	*T
	metav1.Object
}](apiVersion string, namespaced bool) knownKind {
	return knownKind{apiVersion, namespaced, func() metav1.Object { return P(new(T)) }}
}

var knownKinds = map[string]knownKind{
	"Pod":                   kindOf[corev1.Pod]("v1", true),
	"ReplicationController": kindOf[corev1.ReplicationController]("v1", true),
	"Deployment":            kindOf[appsv1.Deployment]("apps/v1", true),
	"StatefulSet":           kindOf[appsv1.StatefulSet]("apps/v1", true),
	"DaemonSet":             kindOf[appsv1.DaemonSet]("apps/v1", true),
	"ReplicaSet":            kindOf[appsv1.ReplicaSet]("apps/v1", true),
	"Job":                   kindOf[batchv1.Job]("batch/v1", true),
	"CronJob":               kindOf[batchv1.CronJob]("batch/v1", true),
	"Node":                  kindOf[corev1.Node]("v1", false),
	"Namespace":             kindOf[corev1.Namespace]("v1", false),
	"LimitRange":            kindOf[corev1.LimitRange]("v1", true),
	"ResourceQuota":         kindOf[corev1.ResourceQuota]("v1", true),
	"PriorityClass":         kindOf[schedulingv1.PriorityClass]("scheduling.k8s.io/v1", false),
	"PodDisruptionBudget":   kindOf[policyv1.PodDisruptionBudget]("policy/v1", true),
	"NodePool":              kindOf[nodepool.NodePool]("karpenter.sh/v1", false),
}

var kindNames = slices.Sorted(maps.Keys(knownKinds))

type identity struct{ namespace, name, kind string }

type located struct {
	object metav1.Object
	at     position
}

func (l *Loader) add(t metav1.TypeMeta, text []byte, at position) error {
	if l.objects == nil {
		l.objects, l.skipped = map[identity]located{}, map[string]int{}
	}
	if l.count++; l.Progress != nil {
		l.Progress(l.count)
	}
	kind, known := knownKinds[t.Kind]
	switch {
	case l.count > maxObjects:
		return at.wrap(errObjects)
	case t.Kind == "":
		return at.wrap(errNoKind)
	case known && t.APIVersion == "":
		return at.wrap(fmt.Errorf("the %s has no apiVersion; it should be %s", t.Kind, kind.apiVersion))
	case !known || isForeign(t.APIVersion, kind.apiVersion):
		l.skip(t, at)
		return nil
	}
	object := kind.empty()
	ignored, err := decode(text, object)
	if err != nil {
		return at.wrap(fmt.Errorf("%s: %w", t.Kind, err))
	}
	if err := l.keep(t.Kind, object, at); err != nil {
		return err
	}
	if t.APIVersion != kind.apiVersion {
		l.warn(at, "%s %s: apiVersion %s is not served, and was read as %s", t.Kind, object.GetName(), t.APIVersion, kind.apiVersion)
	}
	for _, fault := range ignored {
		l.warn(at, "%s %s: %v", t.Kind, object.GetName(), fault)
	}
	return nil
}

// isForeign reports whether a kind only shares its name with ours, as longhorn.io's Node does. The
// group of a custom resource always has a dot.
func isForeign(apiVersion, ours string) bool {
	group, _, _ := strings.Cut(apiVersion, "/")
	return strings.Contains(group, ".") && !strings.HasPrefix(ours, group+"/")
}

func (l *Loader) skip(t metav1.TypeMeta, at position) {
	name := t.Kind
	if _, shared := knownKinds[name]; shared {
		name += "." + t.GroupVersionKind().Group
	}
	l.skipped[name]++
	meant, near := spelling.Nearest(t.Kind, kindNames)
	switch {
	case near && !isForeign(t.APIVersion, knownKinds[meant].apiVersion):
		l.warn(at, "the kind %s is unknown and was skipped; did you mean %s?", t.Kind, meant)
	case len(validation.IsDNS1035Label(strings.ToLower(t.Kind))) > 0:
		l.warn(at, "no kind can be named %+q, so the object was skipped", t.Kind)
	}
}

func (l *Loader) keep(kind string, object metav1.Object, at position) error {
	id := identity{kind: kind, name: object.GetName()}
	if knownKinds[kind].namespaced {
		id.namespace = cmp.Or(object.GetNamespace(), l.Namespace, metav1.NamespaceDefault)
	}
	if id.name == "" {
		if object.GetGenerateName() == "" {
			return at.wrap(errors.New(kind + ": metadata.name is missing"))
		}
		if l.generated == nil {
			l.generated = map[identity]int{}
		}
		prefix := identity{id.namespace, object.GetGenerateName(), kind}
		l.generated[prefix]++
		id.name = prefix.name + strconv.Itoa(l.generated[prefix])
	}
	object.SetName(id.name)
	object.SetNamespace(id.namespace)
	object.SetManagedFields(nil)
	if earlier, ok := l.objects[id]; ok {
		l.warn(at, "%s %s replaces the one at %s", kind, id.name, earlier.at)
	}
	l.objects[id] = located{object, at}
	return nil
}

// Set is what was read. Its order does not depend on that of the files.
type Set struct {
	// Objects are sorted by namespace, name and kind. Of two with the same identity the later one
	// counts, as it would for kubectl apply.
	Objects []metav1.Object
	// Skipped counts the objects of each kind that has no bearing on placement.
	Skipped  map[string]int
	Warnings []Warning
}

// Set returns what has been read so far.
func (l *Loader) Set() Set {
	set := Set{Skipped: l.skipped, Warnings: l.warnings}
	for _, id := range slices.SortedFunc(maps.Keys(l.objects), func(a, b identity) int {
		return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name), cmp.Compare(a.kind, b.kind))
	}) {
		set.Objects = append(set.Objects, l.objects[id].object)
	}
	return set
}

// All returns the set's objects of one type, such as *corev1.Node.
func All[T metav1.Object](set Set) []T {
	var all []T
	for _, object := range set.Objects {
		if typed, ok := object.(T); ok {
			all = append(all, typed)
		}
	}
	return all
}

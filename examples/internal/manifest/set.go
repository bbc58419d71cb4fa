package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
)

// Set is what was read.
type Set struct {
	// Objects are sorted by namespace, name and kind, so their order does not depend on that of the
	// files, except that two of one name keep theirs. They share parts, and must not be changed.
	//
	// One that is only written is an Unstructured, with all that its file says. One that is stored has
	// its Go type if that holds all its fields, or is a *newer.Pod. A stored Secret or ConfigMap has only metadata.
	Objects []runtime.Object
	// Places holds the file and line of each written object, by the text of its [object.Key].
	Places map[string]string
	// ClusterWide holds the kinds without a namespace that the input seems to list. A Namespace or a
	// CustomResourceDefinition that is only written does not count, since a chart brings just its own.
	ClusterWide []schema.GroupKind
	// Skipped counts, for each kind that is not known, those that were left out for want of a name,
	// as a tool's configuration is.
	Skipped  map[string]int
	Warnings []Warning

	// SchedulerConfig is the JSON of a KubeSchedulerConfiguration among the files, if there is one.
	SchedulerConfig   []byte
	SchedulerConfigAt string
}

type located struct {
	object.Object
	key object.Key
	at  position
}

func compareKeys(a, b *object.Key) int {
	if c := strings.Compare(a.Namespace, b.Namespace); c != 0 {
		return c
	}
	return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Kind, b.Kind), strings.Compare(a.Group, b.Group))
}

func (l *Loader) add(e *entry, at position) error {
	l.excess += e.excess
	switch {
	case e.err != nil:
		return at.wrap(e.err)
	case l.excess > maxExcess:
		return at.wrap(errExpansion)
	}
	for _, n := range e.notes {
		l.warn(n, at)
	}
	for _, o := range e.objects {
		if err := l.keep(o, at); err != nil {
			return at.wrap(err)
		}
	}
	return nil
}

func (l *Loader) warn(n note, at position) {
	if n.topic != "" && l.said[n.topic] {
		return
	}
	l.said[n.topic] = true
	if n.line > 0 {
		at.line, at.item = n.line, 0
	}
	l.warnings = append(l.warnings, Warning{at.String(), n.message, n.invalid})
}

func (l *Loader) keep(o object.Object, at position) error {
	l.count++
	if l.count > maxObjects {
		return errObjects
	}
	if l.Progress != nil {
		l.Progress(l.count)
	}
	key := object.Key{GroupKind: o.GetObjectKind().GroupVersionKind().GroupKind(), Name: o.GetName()}
	info, known := kinds.Lookup(key.GroupKind)
	if info.Namespaced || !known && (o.GetNamespace() != "" || !object.Stored(o)) {
		key.Namespace = object.Namespace(cmp.Or(o.GetNamespace(), l.Namespace))
	}
	if key.Name+o.GetGenerateName() == "" || object.Stored(o) {
		l.checkNames(o.GetObjectKind().GroupVersionKind(), key, at)
	}
	switch {
	case key.Kind == "KubeSchedulerConfiguration" && l.scheduler != nil:
		return fmt.Errorf("a scheduler has one configuration, and there is another at %s", l.scheduler.at)
	case key.Kind == "KubeSchedulerConfiguration":
		l.scheduler = &located{Object: o, at: at}
		return nil
	case key.Name != "":
	case o.GetGenerateName() != "":
		key.Name = o.GetGenerateName()
		l.generated[key]++
		key.Name += strconv.Itoa(l.generated[key])
	// These are taken to exist anyway, so the rest can still be answered.
	case key.GroupKind == secret.GroupKind() || key.GroupKind == configMap.GroupKind():
		l.warn(note{message: key.Kind + ": metadata.name is missing", invalid: true, topic: "nameless " + key.Kind}, at)
		return nil
	case known:
		return errors.New(key.Kind + ": metadata.name is missing")
	default:
		l.skipped[key.Kind]++
		return nil
	}
	o.SetName(key.Name)
	o.SetNamespace(key.Namespace)
	l.objects = append(l.objects, &located{o, key, at})
	return nil
}

// Set returns what has been read so far.
func (l *Loader) Set() Set {
	slices.SortStableFunc(l.objects, func(a, b *located) int { return compareKeys(&a.key, &b.key) })
	set := Set{Objects: make([]runtime.Object, 0, len(l.objects)), Places: map[string]string{}, Skipped: l.skipped, Warnings: slices.Clip(l.warnings)}
	earlier := &located{}
	for _, o := range l.objects {
		stored, kind := object.Stored(o.Object), o.key.GroupKind
		// A manifest after a dumped object is a change to it. Any other repeat may be a mistake.
		if o.key == earlier.key && (stored || !object.Stored(earlier.Object)) {
			message := fmt.Sprintf("%s %s replaces the one at %s", kind.Kind, o.key.Name, earlier.at)
			set.Warnings = append(set.Warnings, Warning{Where: o.at.String(), Message: message})
		}
		if !stored {
			set.Places[o.key.String()] = o.at.String()
		}
		isChartsOwn := !stored && (kind == kinds.Namespace || kind == kinds.CustomResourceDefinition)
		if o.key.Namespace == "" && !isChartsOwn && !slices.Contains(set.ClusterWide, kind) {
			set.ClusterWide = append(set.ClusterWide, kind)
		}
		set.Objects, earlier = append(set.Objects, o.Object), o
	}
	if l.scheduler != nil {
		set.SchedulerConfig, _ = json.Marshal(l.scheduler.Object) // It was read from JSON.
		set.SchedulerConfigAt = l.scheduler.at.String()
	}
	return set
}

// All returns the set's objects of one type, such as *corev1.Node, without the fields that the type
// lacks. Of two with one name the later counts.
func All[P interface {
	*T
	metav1.Object
}, T any](set Set) []P {
	var all []P
	name := reflect.TypeFor[T]().Name()
	for _, o := range set.Objects {
		kind := o.GetObjectKind().GroupVersionKind()
		if _, known := kinds.Lookup(kind.GroupKind()); !known || kind.Kind != name {
			continue
		}
		converted, err := object.As[T](o)
		if err != nil {
			continue // Reading has checked each version that is served.
		}
		typed, last := P(converted), len(all)-1
		if last >= 0 && all[last].GetName() == typed.GetName() && all[last].GetNamespace() == typed.GetNamespace() {
			all = all[:last]
		}
		all = append(all, typed)
	}
	return all
}

package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Set is what was read.
type Set struct {
	// Objects are sorted by namespace, name and kind, so their order does not depend on that of the
	// files, except that two of one name keep theirs. An object has its Go type if that holds all its
	// fields and it is the first of its name, and is otherwise an Unstructured.
	Objects []runtime.Object
	// ClusterWide holds the kinds among them that have no namespace.
	ClusterWide []schema.GroupKind
	// Skipped counts, for each kind that is not known, those that were left out for want of a name,
	// as a Kustomization is. With a name any kind is kept, since a quota may count it.
	Skipped  map[string]int
	Warnings []Warning
}

type identity struct{ namespace, name, kind, group string }

func (a identity) compare(b identity) int {
	if c := strings.Compare(a.namespace, b.namespace); c != 0 {
		return c
	}
	if c := strings.Compare(a.name, b.name); c != 0 {
		return c
	}
	return cmp.Or(strings.Compare(a.kind, b.kind), strings.Compare(a.group, b.group))
}

type located struct {
	object
	identity
	scope   scope
	written []byte
	at      position
}

func (l *Loader) add(e *entry, at position) error {
	if l.skipped == nil {
		l.skipped, l.said, l.generated = map[string]int{}, map[string]bool{}, map[identity]int{}
	}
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

func (l *Loader) keep(o decoded, at position) error {
	l.count++
	if l.count > maxObjects {
		return errObjects
	}
	if l.Progress != nil {
		l.Progress(l.count)
	}
	gvk := o.GetObjectKind().GroupVersionKind()
	id := identity{name: o.GetName(), kind: gvk.Kind, group: gvk.Group}
	if o.kind.scope == namespaced {
		id.namespace = cmp.Or(o.GetNamespace(), l.Namespace, metav1.NamespaceDefault)
	}
	switch {
	case id.name != "":
	case o.GetGenerateName() != "":
		id.name = o.GetGenerateName()
		l.generated[id]++
		id.name += strconv.Itoa(l.generated[id])
	case o.known:
		return errors.New(id.kind + ": metadata.name is missing")
	default:
		l.skipped[id.kind]++
		return nil
	}
	o.SetName(id.name)
	o.SetNamespace(id.namespace)
	l.checkNamespace(id, at)
	l.objects = append(l.objects, located{o.object, id, o.kind.scope, o.written, at})
	return nil
}

func (l *Loader) checkNamespace(id identity, at position) {
	name := id.namespace
	if id.kind == "Namespace" && id.group == "" {
		name = id.name
	}
	topic := "namespace " + name
	if name == "" || l.said[topic] {
		return
	}
	l.said[topic] = true
	if len(validation.IsDNS1123Label(name)) > 0 {
		message := fmt.Sprintf("%s %s: no namespace can be named %+q; use at most 63 lower-case letters, digits and dashes", id.kind, id.name, name)
		l.warn(note{message: message, invalid: true}, at)
	}
}

// Set returns what has been read so far.
func (l *Loader) Set() Set {
	order := make([]int, len(l.objects))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int { return cmp.Or(l.objects[i].compare(l.objects[j].identity), i-j) })

	set := Set{Objects: make([]runtime.Object, 0, len(order)), Skipped: l.skipped, Warnings: slices.Clip(l.warnings)}
	earlier := &located{}
	for _, i := range order {
		o := &l.objects[i]
		// A manifest after a dumped object is a change to it. Any other repeat may be a slip.
		if o.identity == earlier.identity && (isStored(o) || !isStored(earlier)) {
			message := fmt.Sprintf("%s %s replaces the one at %s", o.kind, o.name, earlier.at)
			set.Warnings = append(set.Warnings, Warning{Where: o.at.String(), Message: message})
		}
		if o.identity == earlier.identity && o.written != nil {
			o.object = asWritten(o.object, o.written)
		}
		gk := schema.GroupKind{Group: o.group, Kind: o.kind}
		if o.scope == clusterWide && !slices.Contains(set.ClusterWide, gk) {
			set.ClusterWide = append(set.ClusterWide, gk)
		}
		set.Objects, earlier = append(set.Objects, o.object), o
	}
	return set
}

// All returns the set's objects of one type, such as *corev1.Node, without the fields that are
// newer than the type. Of two with one name the later counts.
func All[T metav1.Object](set Set) []T {
	var all []T
	for _, o := range set.Objects {
		typed, ok := as[T](o)
		if !ok {
			continue
		}
		if last := len(all) - 1; last >= 0 && all[last].GetName() == typed.GetName() && all[last].GetNamespace() == typed.GetNamespace() {
			all = all[:last]
		}
		all = append(all, typed)
	}
	return all
}

func as[T metav1.Object](o runtime.Object) (typed T, ok bool) {
	u, isUntyped := o.(*unstructured.Unstructured)
	if !isUntyped {
		typed, ok = o.(T)
		return typed, ok
	}
	k := kinds[u.GetKind()]
	if k.empty == nil || k.apiVersion != u.GetAPIVersion() || u.GetKind() != reflect.TypeFor[T]().Elem().Name() {
		return typed, false
	}
	typed, ok = k.empty().(T)
	return typed, ok && runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, typed) == nil
}

package limits

import (
	"cmp"
	"slices"
	"sort"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/limits/internal/bound"
)

// Side tells a request from a limit.
type Side string

// The two sides of a container's resources.
const (
	Request Side = "request"
	Limit   Side = "limit"
)

var bothSides = [...]Side{Request, Limit}

func (s Side) of(r *corev1.ResourceRequirements) corev1.ResourceList {
	return resources.Side(s).Of(r)
}

func (s Side) fieldName() string {
	return string(s) + "s"
}

// holder is a place in a spec that has requests and limits: a container, or the pod itself. Its maps
// are read once into entries, and every step of admission works on those.
type holder struct {
	podLevel bool
	role     resources.Role
	index    int
	name     string
	// entries is sorted by name. An entry may have neither value.
	entries []entry
}

type entry struct {
	name           corev1.ResourceName
	request, limit value
}

// value is a request or a limit. The zero value is absent.
type value struct {
	quantity resource.Quantity
	milli    bound.Milli
	// origin is nil for what the author wrote.
	origin *origin
	// changed is set unless the spec has this very quantity.
	changed bool
}

func valueOf(q resource.Quantity) value {
	if n, ok := amount.Milli(q); ok {
		return value{quantity: q, milli: bound.Small(n)}
	}
	return value{quantity: amount.Tame(q), milli: bound.MilliOf(q), changed: true}
}

func (v *value) present() bool { return v.milli.Present() }

func (v *value) text() string { return amount.Text(v.quantity) }

func (e *entry) on(side Side) *value {
	if side == Limit {
		return &e.limit
	}
	return &e.request
}

// read fills in the entries from the lists, and adds those that are missing.
func (h *holder) read(r *corev1.ResourceRequirements) {
	unread := len(r.Requests) + len(r.Limits)
	for i := range h.entries {
		unread -= h.entries[i].read(r)
	}
	if unread == 0 {
		return
	}
	var others []entry
	for _, name := range resources.Names(r.Requests, r.Limits) {
		if _, found := h.search(name); !found {
			others = append(others, entry{name: name})
			others[len(others)-1].read(r)
		}
	}
	h.entries = append(others, h.entries...)
	slices.SortFunc(h.entries, func(a, b entry) int { return cmp.Compare(a.name, b.name) })
}

func (e *entry) read(r *corev1.ResourceRequirements) (found int) {
	if q, ok := r.Requests[e.name]; ok {
		e.request, found = valueOf(q), found+1
	}
	if q, ok := r.Limits[e.name]; ok {
		e.limit, found = valueOf(q), found+1
	}
	return found
}

// writeTo writes the values that changed into a copy of what was read.
func (h *holder) writeTo(r *corev1.ResourceRequirements) {
	for i := range h.entries {
		e := &h.entries[i]
		if e.request.changed {
			resources.Put(&r.Requests, e.name, e.request.quantity)
		}
		if e.limit.changed {
			resources.Put(&r.Limits, e.name, e.limit.quantity)
		}
	}
}

func (h *holder) search(name corev1.ResourceName) (index int, found bool) {
	// Most holders have only cpu and memory, and testing for equality is the quicker.
	for i := range min(len(h.entries), 2) {
		if h.entries[i].name == name {
			return i, true
		}
	}
	return sort.Find(len(h.entries), func(i int) int { return cmp.Compare(name, h.entries[i].name) })
}

// noEntry stands for a resource that a holder lacks. It is never written.
var noEntry entry

// entry returns the values of a resource, for reading.
func (h *holder) entry(name corev1.ResourceName) *entry {
	if i, found := h.search(name); found {
		return &h.entries[i]
	}
	return &noEntry
}

// fill sets a default, unless there is a value already.
func (h *holder) fill(side Side, name corev1.ResourceName, v value, from *origin) {
	i, found := h.search(name)
	if !found {
		h.entries = slices.Insert(h.entries, i, entry{name: name})
	}
	h.entries[i].on(side).fill(&v, from)
}

func (v *value) fill(with *value, from *origin) {
	if !v.present() && with.present() {
		*v = value{with.quantity, with.milli, from, true}
	}
}

// names returns the resources that have a value on any of the sides.
func (h *holder) names(sides ...Side) []corev1.ResourceName {
	var names []corev1.ResourceName
	for i := range h.entries {
		if e := &h.entries[i]; slices.ContainsFunc(sides, func(side Side) bool { return e.on(side).present() }) {
			names = append(names, e.name)
		}
	}
	return names
}

// in returns the holder's resources in its spec, or in a copy of that.
func (h *holder) in(spec *corev1.PodSpec) *corev1.ResourceRequirements {
	switch {
	case h.podLevel:
		return spec.Resources
	case h.role == resources.App:
		return &spec.Containers[h.index].Resources
	}
	return &spec.InitContainers[h.index].Resources
}

func (h *holder) path() *field.Path {
	switch {
	case h.podLevel:
		return field.NewPath("spec", "resources")
	case h.role == resources.App:
		return field.NewPath("spec", "containers").Index(h.index).Child("resources")
	}
	return field.NewPath("spec", "initContainers").Index(h.index).Child("resources")
}

func (h *holder) pathOf(side Side, name corev1.ResourceName) *field.Path {
	return h.path().Child(side.fieldName()).Key(string(name))
}

// kind is what goes before the holder's name in a sentence.
func (h *holder) kind() string {
	switch {
	case h.podLevel:
		return "the pod"
	case h.role == resources.App:
		return "container "
	}
	return "init container "
}

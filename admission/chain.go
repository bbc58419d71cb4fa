package admission

import (
	"fmt"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/release"
)

// Config holds the options of a [Chain]. The zero value is Kubernetes 1.34, with no kind complete.
type Config struct {
	Release release.Release
	// Complete lists the kinds of which [New] is given every object, so that a missing one does not
	// exist. An object that names a missing namespace or class is then refused. Otherwise it is admitted
	// without what the class would give it, and [Chain.NotChecked] says so.
	Complete []schema.GroupKind
}

var (
	podKind           = schema.GroupKind{Kind: "Pod"}
	claimKind         = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	rangeKind         = schema.GroupKind{Kind: "LimitRange"}
	quotaKind         = schema.GroupKind{Kind: "ResourceQuota"}
	namespaceKind     = schema.GroupKind{Kind: "Namespace"}
	priorityClassKind = schema.GroupKind{Group: schedulingv1.GroupName, Kind: "PriorityClass"}
	runtimeClassKind  = schema.GroupKind{Group: nodev1.GroupName, Kind: "RuntimeClass"}
	storageClassKind  = schema.GroupKind{Group: storagev1.GroupName, Kind: "StorageClass"}
)

// Kinds returns the kinds that a [Chain] reads: LimitRange, ResourceQuota, Namespace, the Priority,
// Runtime and Storage classes, and for [Chain.NotChecked] the webhook configurations and the
// admission policies with their bindings. A cluster may not serve the mutating policies.
func Kinds() []schema.GroupKind {
	return append([]schema.GroupKind{rangeKind, quotaKind, namespaceKind, priorityClassKind, runtimeClassKind, storageClassKind}, dynamicKinds()...)
}

// Chain is an API server's admission, with the objects that configure it. The zero value has none.
type Chain struct {
	config          Config
	namespaces      cow.Map[string, namespace]
	priorityClasses cow.Map[string, *schedulingv1.PriorityClass]
	runtimeClasses  cow.Map[string, *nodev1.RuntimeClass]
	storageClasses  cow.Map[string, *storagev1.StorageClass]
	dynamic         cow.Map[dynamicKey, dynamic]
}

// New returns the chain of a cluster that has the objects, typed or Unstructured, in any order. An
// object without a namespace is in "default", and one replaces an earlier one of its kind and name.
//
// Like the server, the chain reads a quota's status. A quota that has no status.hard yet is read by
// its spec, and the usage that its status lacks is counted from the objects. That is all that objects
// of other kinds than [Kinds] are for.
func New(config Config, objects ...runtime.Object) (*Chain, error) {
	config.Complete = slices.Clone(config.Complete)
	c := &Chain{config: config}
	for i, o := range objects {
		if err := c.set(o); err != nil {
			return nil, fmt.Errorf("objects[%d]: %w", i, err)
		}
	}
	for i := range c.namespaces.Len() {
		c.namespaces.EditAt(i).compileRanges()
	}
	if err := c.countUsage(objects); err != nil {
		return nil, err
	}
	return c, nil
}

// With returns a chain in which an object of one of the [Kinds] is added, or replaces that of its name.
// Its cost does not grow with the cluster. A quota without status.hard is read by its spec, and the
// usage that its status lacks is that of the quota which it replaces, or else zero.
func (c *Chain) With(policy runtime.Object) (*Chain, error) {
	kind, meta, err := object.Identify(policy)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(Kinds(), kind) {
		return nil, fmt.Errorf("admission does not read a %s", kind.Kind)
	}
	next := c.fork()
	if err := next.set(policy); err != nil {
		return nil, err
	}
	switch name := namespaceOf(meta); kind {
	case rangeKind:
		next.namespaces.Edit(name).compileRanges()
	case quotaKind:
		next.namespaces.Edit(name).inheritUsage(c.namespace(name))
	}
	return next, nil
}

// Ranges returns the LimitRanges of a namespace, which can trace, repair and resize its pods.
func (c *Chain) Ranges(namespace string) limits.Ranges {
	return c.namespace(namespace).ranges.For(c.orEmpty().config.Release)
}

func (c *Chain) orEmpty() *Chain {
	if c == nil {
		return new(Chain)
	}
	return c
}

func (c *Chain) fork() *Chain {
	c = c.orEmpty()
	return &Chain{c.config, c.namespaces.Fork(), c.priorityClasses.Fork(), c.runtimeClasses.Fork(), c.storageClasses.Fork(), c.dynamic.Fork()}
}

func (c *Chain) complete(kind schema.GroupKind) bool {
	return slices.Contains(c.config.Complete, kind)
}

// set keeps a copy of the object, if the chain reads its kind.
func (c *Chain) set(o runtime.Object) error {
	kind, meta, err := object.Identify(o)
	if err != nil {
		return err
	}
	switch name := meta.GetName(); kind {
	case rangeKind:
		err = withCopy(o, func(r *corev1.LimitRange) { c.namespaces.Edit(namespaceOf(r)).setRange(r) })
	case quotaKind:
		err = withCopy(o, func(q *corev1.ResourceQuota) { c.namespaces.Edit(namespaceOf(q)).setQuota(q) })
	case namespaceKind:
		err = withCopy(o, func(n *corev1.Namespace) { c.namespaces.Edit(name).object = n })
	case priorityClassKind:
		err = withCopy(o, func(class *schedulingv1.PriorityClass) { c.priorityClasses.Set(name, class) })
	case runtimeClassKind:
		err = withCopy(o, func(class *nodev1.RuntimeClass) { c.runtimeClasses.Set(name, class) })
	case storageClassKind:
		err = withCopy(o, func(class *storagev1.StorageClass) { c.storageClasses.Set(name, class) })
	default:
		err = c.setDynamic(o, dynamicKey{kind, name})
	}
	if err != nil {
		return fmt.Errorf("%s %q: %w", kind.Kind, meta.GetName(), err)
	}
	return nil
}

func withCopy[T any, P interface {
	*T
	DeepCopy() *T
}](o runtime.Object, keep func(*T)) error {
	typed, err := object.As[T](o)
	if err == nil {
		keep(P(typed).DeepCopy())
	}
	return err
}

func valuesOf[V any](m *cow.Map[string, V]) iter.Seq[V] {
	return func(yield func(V) bool) {
		for _, v := range m.All() {
			if !yield(v) {
				return
			}
		}
	}
}

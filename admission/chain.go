package admission

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/release"
)

// Config holds the options of a [Chain]. The zero value is Kubernetes 1.34 with its default plugins, and
// no kind complete.
type Config struct {
	Release release.Release
	// Complete lists the kinds of which [New] is given every object, so that a missing one does not
	// exist. An object that names a missing namespace, account or class is then refused. Otherwise a missing
	// account or class makes the verdict Unknown, and a missing namespace is taken to exist, with no policy
	// but the ranges and quotas that were given.
	Complete []schema.GroupKind
	// Trusted names the webhooks and policies that are taken to change and refuse nothing. The name of a
	// webhook configuration stands for all its webhooks.
	Trusted []string
	// Plugins are those that the server runs beside its default ones. See [PluginsOf].
	Plugins []Plugin
}

// Kinds returns the kinds that configure a [Chain]: LimitRange, ResourceQuota, Namespace, ServiceAccount,
// the Priority, Runtime and Storage classes, the webhook configurations, and the admission policies with
// their bindings. A cluster may not serve the mutating policies.
//
// A chain also learns node ports from any Services that it is given, and kinds from CustomResourceDefinitions.
func Kinds() []schema.GroupKind {
	return append([]schema.GroupKind{
		kinds.LimitRange, kinds.ResourceQuota, kinds.Namespace, kinds.ServiceAccount, kinds.PriorityClass, kinds.RuntimeClass, kinds.StorageClass,
	}, dynamicKinds...)
}

// Chain is an API server's admission, with the objects that configure it. The zero value has none.
type Chain struct {
	config          Config
	namespaces      cow.Map[string, namespace]
	accounts        cow.Map[types.NamespacedName, account]
	priorityClasses cow.Map[string, *schedulingv1.PriorityClass]
	runtimeClasses  cow.Map[string, *nodev1.RuntimeClass]
	storageClasses  cow.Map[string, *storagev1.StorageClass]
	dynamic         cow.Map[object.Key, dynamic]
	definitions     cow.Map[schema.GroupKind, definition]
	nodePorts       nodePorts
}

// New returns the chain of a cluster that has the objects, typed or Unstructured, in any order. An
// object without a namespace is in "default", and one replaces an earlier one of its kind and name.
//
// Like the server, the chain reads a quota's status. A quota that has no status.hard yet is read by
// its spec, and the usage that its status lacks is counted from the objects, whatever their kind.
func New(config Config, objects ...runtime.Object) (*Chain, error) {
	config.Complete, config.Trusted, config.Plugins = slices.Clone(config.Complete), slices.Clone(config.Trusted), slices.Clone(config.Plugins)
	for _, plugin := range config.Plugins {
		if !slices.Contains(optionalPlugins, plugin) {
			return nil, fmt.Errorf("the admission plugin %q is not one of %q", plugin, optionalPlugins)
		}
	}
	c := &Chain{config: config}
	for i, o := range objects {
		if err := c.set(o); err != nil {
			return nil, fmt.Errorf("objects[%d]: %w", i, err)
		}
	}
	for i := range c.namespaces.Len() {
		n := c.namespaces.EditAt(i)
		n.quotas = latest(n.quotas)
		n.compileRanges()
	}
	if err := c.countUsage(objects); err != nil {
		return nil, err
	}
	return c, nil
}

// With returns a chain in which an object of a kind that it reads is added, or replaces that of its name.
// Its cost does not grow with the cluster. A quota without status.hard is read by its spec, and the
// usage that its status lacks is that of the quota which it replaces, or else zero.
func (c *Chain) With(policy runtime.Object) (*Chain, error) {
	key, err := keyOfPolicy(policy)
	if err != nil {
		return nil, err
	}
	next := c.fork()
	if err := next.set(policy); err != nil {
		return nil, err
	}
	switch key.GroupKind {
	case kinds.LimitRange:
		next.namespaces.Edit(key.Namespace).compileRanges()
	case kinds.ResourceQuota:
		n := next.namespaces.Edit(key.Namespace)
		n.quotas = latest(n.quotas)
		n.inheritUsage(c.namespace(key.Namespace))
	}
	return next, nil
}

// Without is the inverse of [Chain.With], for an object that was deleted. It goes by the object's kind,
// namespace and name, and one that the chain does not have is no error.
func (c *Chain) Without(policy runtime.Object) (*Chain, error) {
	key, err := keyOfPolicy(policy)
	if err != nil {
		return nil, err
	}
	next := c.fork()
	switch name := (types.NamespacedName{Namespace: key.Namespace, Name: key.Name}); key.GroupKind {
	case kinds.LimitRange, kinds.ResourceQuota, kinds.Namespace:
		next.removeFromNamespace(key)
	case kinds.ServiceAccount:
		next.accounts.Delete(name)
	case kinds.Service:
		next.nodePorts.remove(name)
	case kinds.PriorityClass:
		next.priorityClasses.Delete(key.Name)
	case kinds.RuntimeClass:
		next.runtimeClasses.Delete(key.Name)
	case kinds.StorageClass:
		next.storageClasses.Delete(key.Name)
	case kinds.CustomResourceDefinition:
		next.removeDefinition(key.Name)
	default:
		next.dynamic.Delete(key)
	}
	return next, nil
}

func keyOfPolicy(policy runtime.Object) (object.Key, error) {
	kind, meta, err := object.Identify(policy)
	if err != nil {
		return object.Key{}, err
	}
	if kind != kinds.Service && kind != kinds.CustomResourceDefinition && !slices.Contains(Kinds(), kind) {
		return object.Key{}, fmt.Errorf("admission does not read a %s", kind.Kind)
	}
	key := object.Key{GroupKind: kind, Name: meta.GetName()}
	if info, _ := kinds.Lookup(kind); info.Namespaced {
		key.Namespace = object.Namespace(meta.GetNamespace())
	}
	return key, nil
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
	return &Chain{
		config: c.config, namespaces: c.namespaces.Fork(), accounts: c.accounts.Fork(),
		priorityClasses: c.priorityClasses.Fork(), runtimeClasses: c.runtimeClasses.Fork(), storageClasses: c.storageClasses.Fork(),
		dynamic: c.dynamic.Fork(), definitions: c.definitions.Fork(), nodePorts: c.nodePorts.fork(),
	}
}

func (c *Chain) complete(kind schema.GroupKind) bool {
	return slices.Contains(c.config.Complete, kind)
}

// set keeps what the chain reads of the object, if it reads its kind.
func (c *Chain) set(o runtime.Object) error {
	kind, meta, err := object.Identify(o)
	if err != nil {
		return err
	}
	switch name := object.Name(meta.GetNamespace(), meta.GetName()); kind {
	case kinds.LimitRange:
		err = object.With(o, func(r *corev1.LimitRange) { c.namespaces.Edit(name.Namespace).addRange(r.DeepCopy()) })
	case kinds.ResourceQuota:
		err = object.With(o, func(q *corev1.ResourceQuota) { c.namespaces.Edit(name.Namespace).addQuota(q.DeepCopy()) })
	case kinds.Namespace:
		err = object.With(o, func(n *corev1.Namespace) { c.namespaces.Edit(name.Name).object = n.DeepCopy() })
	case kinds.ServiceAccount:
		c.accounts.Set(name, accountOf(meta))
	case kinds.Service:
		err = object.With(o, func(service *corev1.Service) { c.nodePorts.set(name, &service.Spec) })
	case kinds.PriorityClass:
		err = object.With(o, func(class *schedulingv1.PriorityClass) { c.priorityClasses.Set(name.Name, class.DeepCopy()) })
	case kinds.RuntimeClass:
		err = object.With(o, func(class *nodev1.RuntimeClass) { c.runtimeClasses.Set(name.Name, class.DeepCopy()) })
	case kinds.StorageClass:
		err = object.With(o, func(class *storagev1.StorageClass) { c.storageClasses.Set(name.Name, class.DeepCopy()) })
	case kinds.CustomResourceDefinition:
		err = object.With(o, c.setDefinition)
	default:
		err = c.setDynamic(o, object.Key{GroupKind: kind, Name: name.Name})
	}
	if err != nil {
		return fmt.Errorf("%s %q: %w", kind.Kind, meta.GetName(), err)
	}
	return nil
}

func sortedNames[V any](m *cow.Map[string, V]) []string {
	names := make([]string, m.Len())
	for i := range names {
		names[i] = m.KeyAt(i)
	}
	slices.Sort(names)
	return names
}

package fit

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/newer"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/selector"
)

// ErrUnusedKind is in the error of [Cluster.Set] for an object that the scheduler does not watch.
var ErrUnusedKind = errors.New("the scheduler does not read this kind")

// Kinds returns the kinds that the scheduler watches, those of package dra included. An older cluster may
// not serve them all.
func Kinds() []schema.GroupKind {
	return []schema.GroupKind{
		kinds.Node, kinds.Pod, kinds.Namespace, kinds.Service, kinds.ReplicationController, kinds.PersistentVolume, kinds.PersistentVolumeClaim,
		kinds.ReplicaSet, kinds.StatefulSet, kinds.PodDisruptionBudget,
		kinds.StorageClass, kinds.CSINode, kinds.CSIDriver, kinds.CSIStorageCapacity, kinds.VolumeAttachment,
		kinds.DeviceClass, kinds.ResourceSlice, kinds.ResourceClaim, kinds.ResourceClaimTemplate, kinds.DeviceTaintRule,
	}
}

func reads(s *framework.State, kind schema.GroupKind) bool {
	return slices.Contains(Kinds(), kind) || len(s.Readers(kind)) > 0
}

// Set adds an object of one of the [Kinds], or replaces the one of that name. It may be typed or
// Unstructured, and fields that are newer than this library's Go types are read all the same. For any other
// kind the error wraps [ErrUnusedKind].
func (c *Cluster) Set(given runtime.Object) error {
	kind, meta, err := object.Identify(given)
	if err != nil {
		return err
	}
	update, err := updateFor(kind, given)
	if err == nil {
		c.write(func(s *framework.State) { err = update(s) })
	}
	if err != nil {
		return fmt.Errorf("%s %q: %w", kind.Kind, meta.GetName(), err)
	}
	return nil
}

// No rule reads these fields of a stored node or pod, and they are most of an Unstructured.
var (
	asNode = object.AsWithout[corev1.Node]("metadata.managedFields", "status.conditions", "status.addresses", "status.volumesInUse", "status.volumesAttached")
	asPod  = object.AsWithout[corev1.Pod](slices.Concat(
		[]string{"metadata.managedFields", "status.conditions.lastTransitionTime", "status.podIPs", "status.hostIPs"},
		under([]string{"spec.volumes"}, "projected", "configMap", "secret", "downwardAPI", "emptyDir"),
		under([]string{"spec.containers", "spec.initContainers"},
			"command", "args", "env", "envFrom", "volumeMounts", "securityContext", "lifecycle", "livenessProbe", "readinessProbe", "startupProbe"),
		under([]string{"status.containerStatuses", "status.initContainerStatuses"}, "state", "lastState", "volumeMounts", "user", "resources.limits"),
	)...)
)

func under(parents []string, fields ...string) (paths []string) {
	for _, parent := range parents {
		for _, field := range fields {
			paths = append(paths, parent+"."+field)
		}
	}
	return paths
}

// updateFor converts the commonest kinds before the lock is taken.
func updateFor(kind schema.GroupKind, given runtime.Object) (func(*framework.State) error, error) {
	switch kind {
	case kinds.Node:
		node, err := asNode(given)
		return func(s *framework.State) error { return s.SetNode(node, given) }, err
	case kinds.Pod:
		pod, err := asPod(given)
		level, levelErr := newer.PodLevelStatusOf(given)
		return func(s *framework.State) error { s.SetPod(pod, level); return nil }, errors.Join(err, levelErr)
	case kinds.Namespace:
		namespace, err := object.As[corev1.Namespace](given)
		return func(s *framework.State) error { s.SetNamespace(namespace); return nil }, err
	}
	return func(s *framework.State) error {
		if !reads(s, kind) {
			return ErrUnusedKind
		}
		return s.SetObject(kind, given)
	}, nil
}

// Remove takes out the object that [Cluster.Set] would replace, if it is there. It reads only the kind, the
// namespace and the name, and refuses the objects that have no place in a cluster as Set does.
func (c *Cluster) Remove(given runtime.Object) error {
	kind, meta, err := object.Identify(given)
	if err != nil {
		return err
	}
	c.read(func(s *framework.State) {
		if !reads(s, kind) {
			err = fmt.Errorf("%s %q: %w", kind.Kind, meta.GetName(), ErrUnusedKind)
		}
	})
	if meta.GetName() == "" && meta.GetGenerateName() != "" {
		return fmt.Errorf("a %s with only the generateName %q names no object", kind.Kind, meta.GetGenerateName())
	}
	c.Delete(kind, meta.GetNamespace(), meta.GetName())
	return err
}

// Delete is [Cluster.Remove] for a caller that has no object. The namespace is ignored for a kind that has
// none. Do not take the kind from a typed object, in which an informer leaves it empty: use Remove.
func (c *Cluster) Delete(kind schema.GroupKind, namespace, name string) {
	c.write(func(s *framework.State) {
		switch kind {
		case kinds.Node:
			s.DeleteNode(name)
		case kinds.Pod:
			s.DeletePod(namespace, name)
		case kinds.Namespace:
			s.DeleteNamespace(name)
		}
		for _, reader := range s.Readers(kind) {
			reader.Delete(kind, namespace, name)
		}
	})
}

// Follow returns a handler for the informer of one of the [Kinds]. It gives each change to the cluster, and
// only then passes the event on to next, from which to wake a reconciler: see [selector.Follow]. failed gets
// the errors of [Cluster.Set]. Either may be nil.
func (c *Cluster) Follow(kind schema.GroupKind, next selector.EventHandler, failed func(error)) selector.EventHandler {
	set := func(_ types.NamespacedName, o metav1.Object) {
		given, _ := o.(runtime.Object)
		err := c.Set(given)
		if err != nil && failed != nil {
			failed(err)
		}
	}
	return selector.Follow(set, func(key types.NamespacedName) { c.Delete(kind, key.Namespace, key.Name) }, next)
}

package fit

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/internal/api/newer"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
)

// ErrUnusedKind is in the error of [Cluster.Set] for an object that the scheduler does not watch.
var ErrUnusedKind = errors.New("the scheduler does not read this kind")

var (
	nodeKind      = schema.GroupKind{Kind: "Node"}
	podKind       = schema.GroupKind{Kind: "Pod"}
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
)

// Kinds returns the kinds that the scheduler watches, those of package dra included. An older cluster may
// not serve them all.
func Kinds() []schema.GroupKind {
	kinds := []schema.GroupKind{nodeKind, podKind, namespaceKind}
	add := func(group string, names ...string) {
		for _, name := range names {
			kinds = append(kinds, schema.GroupKind{Group: group, Kind: name})
		}
	}
	add("", "Service", "ReplicationController", "PersistentVolume", "PersistentVolumeClaim")
	add("apps", "ReplicaSet", "StatefulSet")
	add("policy", "PodDisruptionBudget")
	add("storage.k8s.io", "StorageClass", "CSINode", "CSIDriver", "CSIStorageCapacity", "VolumeAttachment")
	add("resource.k8s.io", "DeviceClass", "ResourceSlice", "ResourceClaim", "ResourceClaimTemplate", "DeviceTaintRule")
	return kinds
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

// updateFor converts the commonest kinds before the lock is taken.
func updateFor(kind schema.GroupKind, given runtime.Object) (func(*framework.State) error, error) {
	switch kind {
	case nodeKind:
		node, err := object.As[corev1.Node](given)
		return func(s *framework.State) error { return s.SetNode(node, given) }, err
	case podKind:
		pod, err := object.As[corev1.Pod](given)
		level, levelErr := newer.PodLevelStatusOf(given)
		return func(s *framework.State) error { s.SetPod(pod, level); return nil }, errors.Join(err, levelErr)
	case namespaceKind:
		namespace, err := object.As[corev1.Namespace](given)
		return func(s *framework.State) error { s.SetNamespace(namespace); return nil }, err
	}
	return func(s *framework.State) error {
		if len(s.Readers(kind)) == 0 && !slices.Contains(Kinds(), kind) {
			return ErrUnusedKind
		}
		return s.SetObject(kind, given)
	}, nil
}

// Delete removes an object, if it is there. The namespace is ignored for a kind that has none.
func (c *Cluster) Delete(kind schema.GroupKind, namespace, name string) {
	c.write(func(s *framework.State) {
		switch kind {
		case nodeKind:
			s.DeleteNode(name)
		case podKind:
			s.DeletePod(namespace, name)
		case namespaceKind:
			s.DeleteNamespace(name)
		}
		for _, reader := range s.Readers(kind) {
			reader.Delete(kind, namespace, name)
		}
	})
}

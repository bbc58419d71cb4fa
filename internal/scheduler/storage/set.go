package storage

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/internal/api/intree"
	"github.com/kubematch/kubematch/internal/api/newer"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/release"
)

// Set adds or replaces an object of one of [Store.Kinds], typed or Unstructured.
func (s *Store) Set(kind schema.GroupKind, o runtime.Object) error {
	switch s.kindOf(kind) {
	case Claims:
		return object.With(o, func(claim *corev1.PersistentVolumeClaim) {
			s.putClaim(object.Name(claim.Namespace, claim.Name), s.newClaim(claim))
		})
	case Volumes:
		return object.With(o, func(pv *corev1.PersistentVolume) { s.putVolume(pv.Name, s.newVolume(pv)) })
	case Classes:
		return object.With(o, func(class *storagev1.StorageClass) { s.putClass(class.Name, newClass(class)) })
	case CSINodes:
		return object.With(o, s.setCSINode)
	case Drivers:
		return s.setDriver(o)
	case Capacities:
		return object.With(o, func(c *storagev1.CSIStorageCapacity) { s.putCapacity(object.Name(c.Namespace, c.Name), newCapacity(c)) })
	case Attachments:
		return object.With(o, s.setAttachment)
	}
	return nil
}

// Delete removes an object, if it is there.
func (s *Store) Delete(kind schema.GroupKind, namespace, name string) {
	switch s.kindOf(kind) {
	case Claims:
		s.putClaim(object.Name(namespace, name), nil)
	case Volumes:
		s.putVolume(name, nil)
	case Classes:
		s.putClass(name, nil)
	case CSINodes:
		s.csiNodes.Delete(name)
		s.recount(name)
	case Drivers:
		s.drivers.Delete(name)
	case Capacities:
		s.putCapacity(object.Name(namespace, name), nil)
	case Attachments:
		s.deleteAttachment(name)
	}
}

func (s *Store) putClass(name string, class *Class) {
	old := s.Class(name)
	s.classes.Put(name, class, class != nil)
	if old == nil || class == nil || old.Object.Provisioner != class.Object.Provisioner {
		s.relink(&s.claimsOfClass, name)
	}
}

func (s *Store) setCSINode(given *storagev1.CSINode) {
	kept := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: given.Name}, Spec: *given.Spec.DeepCopy()}
	s.csiNodes.Set(given.Name, &CSINode{migrated: intree.Migrated(given), countsAll: s.release.AtLeast(36), Object: kept})
	s.recount(given.Name)
}

func (s *Store) setDriver(o runtime.Object) error {
	required, err := newer.PreventsSchedulingIfMissing(o)
	if err != nil {
		return err
	}
	return object.With(o, func(d *storagev1.CSIDriver) {
		s.drivers.Set(d.Name, Driver{
			TracksCapacity: d.Spec.StorageCapacity != nil && *d.Spec.StorageCapacity,
			Required:       required && newer.Follows(s.release, release.VolumeLimitScaling),
		})
	})
}

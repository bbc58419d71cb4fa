package validate

import (
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubematch/kubematch/internal/api/fieldpath"
	"github.com/kubematch/kubematch/taint"
)

func (c *checker) podUpdate(pod, old *corev1.Pod) {
	if old == nil {
		return
	}
	at, now, before := fieldpath.New("spec"), pod.Spec.DeepCopy(), &old.Spec
	c.podAnnotations(fieldpath.New("metadata").Child("annotations"), pod.Annotations, now)
	if len(now.Containers) != len(before.Containers) {
		c.forbidden(at.Child("containers"), "pod updates may not add or remove containers")
		return
	}
	if len(now.InitContainers) != len(before.InitContainers) {
		c.forbidden(at.Child("initContainers"), "pod updates may not add or remove containers")
		return
	}
	c.newImages(at.Child("containers"), now.Containers, before.Containers)
	c.newImages(at.Child("initContainers"), now.InitContainers, before.InitContainers)
	deadline, was := now.ActiveDeadlineSeconds, before.ActiveDeadlineSeconds
	inRange(c, at.Child("activeDeadlineSeconds"), deadline, 1, math.MaxInt32)
	if was != nil && (deadline == nil || *deadline > *was) {
		c.invalidHere(at.Child("activeDeadlineSeconds"), "may only be lowered")
	}
	c.onlyMoreTolerations(at.Child("tolerations"), now.Tolerations, before.Tolerations)
	gates := sets.New[string]()
	for i, gate := range now.SchedulingGates {
		unique(c, at.Child("schedulingGates").Index(i), gates, gate.Name)
		if !slices.Contains(before.SchedulingGates, gate) {
			c.forbidden(at.Child("schedulingGates").Index(i).Child("name"), "a gate may only be removed")
		}
	}
	now.ActiveDeadlineSeconds, now.Tolerations, now.SchedulingGates = was, before.Tolerations, before.SchedulingGates
	if len(before.SchedulingGates) > 0 && (!maps.Equal(now.NodeSelector, before.NodeSelector) || !equality.Semantic.DeepEqual(now.Affinity, before.Affinity)) {
		c.notChecked(at, "whether the change only narrows where a gated pod may run")
		now.NodeSelector, now.Affinity = before.NodeSelector, before.Affinity
	}
	if !equality.Semantic.DeepEqual(now, before) {
		c.forbidden(at, "pod updates may change only images, deadlines, tolerations and scheduling gates")
	}
}

// newImages checks the images of an update, and puts back the old ones for the comparison of the rest.
func (c *checker) newImages(at *path, now, before []corev1.Container) {
	c.images(at, now)
	for i := range now {
		c.given(at.Index(i).Child("image"), now[i].Image)
		now[i].Image = before[i].Image
	}
}

func (c *checker) onlyMoreTolerations(at *path, now, before []corev1.Toleration) {
	kept := sets.New[corev1.Toleration]()
	for _, t := range now {
		t.TolerationSeconds = nil
		kept.Insert(t)
	}
	for _, t := range before {
		t.TolerationSeconds = nil
		if !kept.Has(t) {
			c.forbidden(at, "the tolerations of a pod may be added to, and only their tolerationSeconds changed")
			return
		}
	}
	c.add(taint.ValidateTolerations(now, at.Field(), taint.OptionFor(c.release))...)
}

package podcheck

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Containers checks that the pod has a container, and that no name is malformed or used twice.
func Containers(spec *corev1.PodSpec) field.ErrorList {
	var c checker
	at, names := field.NewPath("spec"), sets.New[string]()
	if len(spec.Containers) == 0 {
		c.add(field.Required(at.Child("containers"), ""))
	}
	eachContainer(spec, at, func(container *corev1.Container, at *field.Path) {
		if container.Name == "" {
			return
		}
		c.invalid(at.Child("name"), container.Name, validation.IsDNS1123Label(container.Name))
		if names.Has(container.Name) {
			c.add(field.Duplicate(at.Child("name"), container.Name))
		}
		names.Insert(container.Name)
	})
	return c.errs
}

func eachContainer(spec *corev1.PodSpec, at *field.Path, visit func(*corev1.Container, *field.Path)) {
	for i := range spec.Containers {
		visit(&spec.Containers[i], at.Child("containers").Index(i))
	}
	for i := range spec.InitContainers {
		visit(&spec.InitContainers[i], at.Child("initContainers").Index(i))
	}
}

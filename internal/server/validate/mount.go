package validate

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// mounts leaves the index out of some paths, as the server does.
func (c *checker) mounts(at *path, container *corev1.Container, volumes volumeSources) {
	paths := sets.New[string]()
	for i := range container.VolumeMounts {
		mount, here := &container.VolumeMounts[i], at.Index(i)
		c.given(here.Child("name"), mount.Name)
		c.volumeNamed(here.Child("name"), mount.Name, volumes)
		c.given(here.Child("mountPath"), mount.MountPath)
		if !firstTime(paths, mount.MountPath) {
			c.invalid(here.Child("mountPath"), mount.MountPath, "must be unique")
		}
		c.relativePath(at.Child("subPath"), mount.SubPath)
		c.relativePath(at.Child("subPathExpr"), mount.SubPathExpr)
		if mount.SubPath != "" && mount.SubPathExpr != "" {
			c.invalid(here.Child("subPathExpr"), mount.SubPathExpr, "may not be given beside a subPath")
		}
		c.propagation(at, mount, container.SecurityContext)
	}
}

// volumeNamed returns the volume, or nil if the pod has no valid one of that name.
func (c *checker) volumeNamed(at *path, name string, volumes volumeSources) *corev1.VolumeSource {
	v := volumes[name]
	if v == nil {
		missing := field.NotFound(at.Field(), name)
		missing.Detail = "the pod has no valid volume of this name"
		c.add(missing)
		const mostCompared = 100
		if len(volumes) <= mostCompared {
			c.correctTypo(at, name, slices.Sorted(maps.Keys(volumes)))
		}
	}
	return v
}

func (c *checker) propagation(at *path, mount *corev1.VolumeMount, context *corev1.SecurityContext) {
	oneOfIfGiven(c, at.Child("mountPropagation"), mount.MountPropagation,
		corev1.MountPropagationBidirectional, corev1.MountPropagationHostToContainer, corev1.MountPropagationNone)
	if is(mount.MountPropagation, corev1.MountPropagationBidirectional) && (context == nil || !is(context.Privileged, true)) {
		c.forbidden(at.Child("mountPropagation"), "only a privileged container may have Bidirectional")
	}
	here := at.Child("recursiveReadOnly")
	oneOfIfGiven(c, here, mount.RecursiveReadOnly, corev1.RecursiveReadOnlyDisabled, corev1.RecursiveReadOnlyEnabled, corev1.RecursiveReadOnlyIfPossible)
	switch {
	case !is(mount.RecursiveReadOnly, corev1.RecursiveReadOnlyEnabled) && !is(mount.RecursiveReadOnly, corev1.RecursiveReadOnlyIfPossible):
	case !mount.ReadOnly:
		c.forbidden(here, "needs readOnly: true")
	case mount.MountPropagation != nil && *mount.MountPropagation != corev1.MountPropagationNone:
		c.forbidden(here, "needs a mountPropagation of None")
	}
}

func (c *checker) devices(at *path, container *corev1.Container, volumes volumeSources) {
	if len(container.VolumeDevices) == 0 {
		return
	}
	names, paths := sets.New[string](), sets.New[string]()
	for _, mount := range container.VolumeMounts {
		names.Insert(mount.Name)
		paths.Insert(mount.MountPath)
	}
	for i, device := range container.VolumeDevices {
		name, devicePath := at.Index(i).Child("name"), at.Index(i).Child("devicePath")
		c.given(name, device.Name)
		if v := c.volumeNamed(name, device.Name, volumes); v != nil && v.PersistentVolumeClaim == nil && v.Ephemeral == nil {
			c.invalid(name, device.Name, "must be a claim or an ephemeral volume")
		}
		if !firstTime(names, device.Name) {
			c.invalid(name, device.Name, "must be unique among the devices and the mounts")
		}
		c.given(devicePath, device.DevicePath)
		c.noBacksteps(devicePath, device.DevicePath)
		if !firstTime(paths, device.DevicePath) {
			c.invalid(devicePath, device.DevicePath, "must be unique among the devices and the mounts")
		}
	}
}

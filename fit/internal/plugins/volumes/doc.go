// Package volumes has kube-scheduler's four plugins for volumes: VolumeRestrictions, NodeVolumeLimits,
// VolumeBinding and VolumeZone. They share one store of storage objects, which VolumeBinding keeps.
package volumes

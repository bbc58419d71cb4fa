package workload

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/internal/server/defaults"
)

// pullFailures are the states of a container whose image cannot be had, and startFailures its other
// failures that the kubelet retries for ever.
var (
	pullFailures  = []string{"ImagePullBackOff", "ErrImagePull", "ErrImageNeverPull", "InvalidImageName"}
	startFailures = []string{"CrashLoopBackOff", "CreateContainerConfigError", "CreateContainerError", "RunContainerError"}
)

// Failure is a container that keeps failing, as its kubelet reports.
type Failure struct {
	Container      string
	State, Message string
}

// FailureOf returns the first failure in a stored pod's status, or nil.
func FailureOf(pod *corev1.Pod) *Failure {
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
		for i := range statuses {
			s := &statuses[i]
			switch waiting, ended := s.State.Waiting, s.State.Terminated; {
			case waiting != nil && (slices.Contains(pullFailures, waiting.Reason) || slices.Contains(startFailures, waiting.Reason)):
				return &Failure{s.Name, waiting.Reason, waiting.Message}
			// Between two back-offs, a container that crashes shows how it ended.
			case ended != nil && ended.ExitCode != 0 && s.RestartCount > 1:
				return &Failure{s.Name, startFailures[0], fmt.Sprintf("%s, with exit code %d", cmp.Or(ended.Reason, "Error"), ended.ExitCode)}
			}
		}
	}
	return nil
}

// Starts reports whether a pod that fails so gets as far as the phase Running.
func (f *Failure) Starts(pod *corev1.Pod) bool {
	return f.State == startFailures[0] && !slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == f.Container })
}

// MayRecur reports whether the container that fails under one spec is no different under another, as far
// as that failure goes.
func (f *Failure) MayRecur(failing, other *corev1.PodSpec) bool {
	before, after := containerNamed(failing, f.Container), containerNamed(other, f.Container)
	if before == nil || after == nil {
		return before == after
	}
	if slices.Contains(pullFailures, f.State) {
		return before.Image == after.Image && slices.Equal(failing.ImagePullSecrets, other.ImagePullSecrets)
	}
	alone := func(c *corev1.Container, spec *corev1.PodSpec) *corev1.PodTemplateSpec {
		return &corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{*c}, Volumes: spec.Volumes}}
	}
	return defaults.SameTemplate(alone(before, failing), alone(after, other))
}

func containerNamed(spec *corev1.PodSpec, name string) *corev1.Container {
	for c := range resources.Containers(spec) {
		if c.Name == name {
			return c
		}
	}
	return nil
}

// IsReady reads a stored pod's conditions. One that was written without any is taken to be ready.
func IsReady(pod *corev1.Pod) bool {
	return !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status != corev1.ConditionTrue
	})
}

// ReplicaFailure returns the server's refusal of a pod, if the workload's conditions record one.
func (s *Spec) ReplicaFailure() (message string) {
	note := func(kind string, status corev1.ConditionStatus, why, text string) {
		if kind == string(appsv1.DeploymentReplicaFailure) && status == corev1.ConditionTrue && why != "FailedDelete" {
			message = cmp.Or(text, "its pods cannot be created")
		}
	}
	switch o := s.Object.(type) {
	case *appsv1.Deployment:
		for _, c := range o.Status.Conditions {
			note(string(c.Type), c.Status, c.Reason, c.Message)
		}
	case *appsv1.ReplicaSet:
		for _, c := range o.Status.Conditions {
			note(string(c.Type), c.Status, c.Reason, c.Message)
		}
	case *corev1.ReplicationController:
		for _, c := range o.Status.Conditions {
			note(string(c.Type), c.Status, c.Reason, c.Message)
		}
	}
	return message
}

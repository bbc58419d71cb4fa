package store

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/pod/podspec"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// Pod is one pod of a store. It is immutable.
type Pod struct {
	types.NamespacedName
	// Admitted is the pod as it was stored. The replicas that a controller makes of one template share
	// it, so it lacks their name, Node and Pin: see [Pod.Object].
	Admitted *corev1.Pod
	// Node is empty until the scheduler has bound the pod, or the kubelet that it names has taken it.
	Node string
	// Pin is the node that the pod of a DaemonSet is for.
	Pin string

	// Owner is zero for a pod that has a node and no controller.
	Owner    workload.ID
	Revision string
	// Group is its PodGroup, if it has one.
	Group *object.Key

	// Running and Ready hold as soon as a pod is bound, unless it has a Fault. One that was dumped on a node stays as it was.
	Running, Ready bool
	// Fault is what keeps a pod that has a node from being ready, if that is known.
	Fault *reason.Reason
	// Terminating says that it was deleted, and still holds its room. Its controller no longer counts it.
	Terminating bool
	// Misscheduled says that the pod of a DaemonSet runs on where no new one would be made.
	Misscheduled bool

	// Claims are those that were made for it, if it is not Dumped. They only count towards quotas.
	Claims []runtime.Object
	// Dumped says that Admitted is this pod alone, as it was given.
	Dumped bool
	// Serial tells pods of one name apart, and grows with each that is added.
	Serial int

	// refunded says that quotas no longer count a pod that is terminating.
	refunded bool
	// reduced says that Admitted has only what bears on an answer.
	reduced bool
}

// Object returns the pod as the scheduler sees it, which the caller must not change.
func (p *Pod) Object() *corev1.Pod {
	if p.Dumped && p.Node == p.Admitted.Spec.NodeName && !p.refunded {
		return p.Admitted
	}
	pod := *p.Admitted
	pod.Name = p.Name
	if p.Pin != "" {
		workload.Pin(&pod, p.Pin)
	}
	if p.Node != "" {
		pod.Spec.NodeName, pod.Status.Phase, pod.Status.NominatedNodeName = p.Node, corev1.PodRunning, ""
	}
	if p.Terminating {
		pod.DeletionTimestamp = &metav1.Time{}
	}
	return &pod
}

// Priority returns the pod's priority.
func (p *Pod) Priority() int32 { return podspec.Priority(p.Admitted) }

// Key returns the pod's key.
func (p *Pod) Key() object.Key {
	return object.Key{GroupKind: kinds.Pod, Namespace: p.Namespace, Name: p.Name}
}

// Ref returns the pod as the Object of a reason.
func (p *Pod) Ref() string { return p.Key().String() }

// IsMirror reports whether the pod stands for a static one, which only its kubelet can remove.
func (p *Pod) IsMirror() bool {
	_, annotated := p.Admitted.Annotations[corev1.MirrorPodAnnotationKey]
	owner, _ := workload.ControllerOf(p.Admitted)
	return annotated || owner.GroupKind == kinds.Node
}

// IsBare reports whether nothing would make the pod again.
func (p *Pod) IsBare() bool { return metav1.GetControllerOfNoCopy(p.Admitted) == nil }

// fail notes a container's failure on a pod that has a node.
func (p *Pod) fail(f *workload.Failure) {
	p.Running, p.Ready = f.Starts(p.Admitted), false
	p.Fault = &reason.Reason{Code: reason.ContainerFails, Object: p.Ref(), Subject: f.Container, Want: f.State, Found: f.Message}
}

// cutOff notes that the pod's node is unreachable.
func (p *Pod) cutOff() {
	p.Ready, p.Fault = false, &reason.Reason{Code: reason.NodeUnreachable, Object: p.Ref(), Found: p.Node}
}

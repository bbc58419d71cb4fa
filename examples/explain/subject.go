package main

import (
	"encoding/json"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/podspec"
)

// maxReplicas bounds the pods that one run may have to invent. A cluster has at most 150,000.
const maxReplicas = 200_000

type objectRef struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func (r objectRef) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

// subject is a workload to explain: one that no other in the input owns, or a pod that waits.
type subject struct {
	Workload
	// written is the pod as its author wrote it, alone or as a template.
	written *corev1.Pod
	// bound and waiting are its pods that exist already.
	bound   []*corev1.Pod
	waiting int
	// owner is the subject that made this pod, if it is in the input.
	owner *subject
}

func refOf(w Workload) objectRef { return objectRef{w.Kind, w.GetNamespace(), w.GetName()} }

func (s *subject) ref() objectRef { return refOf(s.Workload) }

// missing is how many pods the subject adds to those that are counted elsewhere.
func (s *subject) missing() int { return max(0, s.Replicas-len(s.bound)-s.waiting) }

// isComplete reports whether the subject has pods, and wants no more.
func (s *subject) isComplete() bool { return len(s.bound)+s.waiting > 0 && s.missing() == 0 }

// isDaemon covers a DaemonSet and its pods, which belong to one node each and never cause a purchase.
func (s *subject) isDaemon() bool { return s.Kind == "DaemonSet" || daemonSetOf(s.written) != "" }

func daemonSetOf(pod *corev1.Pod) string {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "DaemonSet" {
		return owner.Name
	}
	return ""
}

// isStored tells a pod of a dump, which has passed admission, from one that is only written.
func isStored(pod *corev1.Pod) bool {
	return pod.UID != "" || pod.Status.Phase != "" || !pod.CreationTimestamp.IsZero()
}

// findSubjects counts each pod once, though a dump holds it with its ReplicaSet and its Deployment.
func findSubjects(workloads []Workload) ([]*subject, error) {
	controllers := map[objectRef]*subject{}
	all := make([]*subject, len(workloads))
	for i, w := range workloads {
		if w.Template != nil {
			all[i] = &subject{Workload: w, written: podFrom(w)}
			controllers[refOf(w)] = all[i]
		}
	}
	var subjects []*subject
	replicas := 0
	for i, w := range workloads {
		owner := topOwner(w, controllers)
		if pod, ok := w.Object.(*corev1.Pod); ok {
			all[i] = notePod(w, pod, owner)
		} else if owner != nil {
			continue
		}
		if all[i] == nil {
			continue
		}
		subjects = append(subjects, all[i])
		if replicas += min(max(w.Replicas, 0), maxReplicas+1); replicas > maxReplicas {
			return nil, fmt.Errorf("%s: the workloads may ask for at most %d replicas in all", refOf(w), maxReplicas)
		}
	}
	return subjects, nil
}

// notePod counts a pod towards its owner, and returns a subject if it waits for a node.
func notePod(w Workload, pod *corev1.Pod, owner *subject) *subject {
	if podspec.Finished(pod) || pod.DeletionTimestamp != nil {
		return nil
	}
	if pod.Spec.NodeName != "" {
		if owner != nil {
			owner.bound = append(owner.bound, pod)
		}
		return nil
	}
	if owner != nil {
		owner.waiting++
	}
	return &subject{Workload: w, written: pod, owner: owner}
}

// topOwner goes by names, not UIDs, so that a manifest can stand in for the object in a dump.
func topOwner(w Workload, controllers map[objectRef]*subject) *subject {
	ref := metav1.GetControllerOfNoCopy(w)
	if ref == nil || rank(ref.Kind) <= rank(w.Kind) {
		return nil
	}
	if owner := controllers[objectRef{ref.Kind, w.GetNamespace(), ref.Name}]; owner != nil {
		if higher := topOwner(owner.Workload, controllers); higher != nil {
			return higher
		}
		return owner
	}
	// A dump often lacks the ReplicaSet, whose name tells its Deployment's.
	if name, ok := strings.CutSuffix(ref.Name, "-"+w.GetLabels()[appsv1.DefaultDeploymentUniqueLabelKey]); ok && ref.Kind == "ReplicaSet" {
		return controllers[objectRef{"Deployment", w.GetNamespace(), name}]
	}
	return nil
}

// rank orders kinds by who may own whom, which rules out cycles.
func rank(kind string) int {
	switch kind {
	case "Pod":
		return 0
	case "Deployment", "CronJob":
		return 2
	}
	return 1
}

func podFrom(w Workload) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.GetNamespace(), Name: w.GetName(), Labels: w.Template.Labels, Annotations: w.Template.Annotations},
		Spec:       w.Template.Spec,
	}
}

// likeness is equal for the waiting pods of one owner that must get the same answer, and empty for
// all other subjects.
func (s *subject) likeness() string {
	owner := metav1.GetControllerOfNoCopy(s.written)
	if owner == nil {
		return ""
	}
	pod := s.written.DeepCopy()
	// The token's volume has a random name.
	for i := range pod.Spec.Volumes {
		pod.Spec.Volumes[i].Name = ""
	}
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			containers[i].VolumeMounts = nil
		}
	}
	key, err := json.Marshal(corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: owner.Kind + "/" + owner.Name, Labels: pod.Labels},
		Spec:       pod.Spec,
		Status:     corev1.PodStatus{NominatedNodeName: pod.Status.NominatedNodeName, Phase: pod.Status.Phase},
	})
	if err != nil {
		return ""
	}
	return string(key)
}

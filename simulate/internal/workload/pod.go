package workload

import (
	"cmp"
	"maps"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/taint"
)

const (
	rolloutHashLabel = "rollouts-pod-template-hash"

	legacyJobNameLabel    = "job-name"
	legacyControllerLabel = "controller-uid"
)

// TemplateGenerationLabel tells, on the pod of a DaemonSet, which template it has.
const TemplateGenerationLabel = "pod-template-generation"

// HashLabel returns the label by which a kind's pods name their revision, if they do.
func HashLabel(kind schema.GroupKind) string {
	switch kind {
	case Deployment:
		return appsv1.DefaultDeploymentUniqueLabelKey
	case Rollout:
		return rolloutHashLabel
	case StatefulSet, DaemonSet:
		return appsv1.ControllerRevisionHashLabelKey
	}
	return ""
}

// NewPod returns the pod that the controller submits for a revision of the template. It shares
// memory with the template. That of a StatefulSet still needs [Workload.Identify], and that of a
// DaemonSet [Pin].
func (w *Workload) NewPod(template *corev1.PodTemplateSpec, revision string) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name, Labels: template.Labels, Annotations: template.Annotations},
		Spec:       template.Spec,
	}
	if w.GroupKind == Pod {
		pod.OwnerReferences = template.OwnerReferences
		return pod
	}
	owner := metav1.OwnerReference{APIVersion: w.WithVersion("v1").GroupVersion().String(), Kind: w.Kind, Name: w.Name, UID: "new", Controller: new(bool)}
	*owner.Controller = true
	if w.Object != nil {
		owner.UID = cmp.Or(w.Object.GetUID(), owner.UID)
	}
	if label := HashLabel(w.GroupKind); label != "" {
		pod.Labels = with(pod.Labels, label, revision)
	}
	switch w.GroupKind {
	case Deployment, Rollout:
		owner.APIVersion, owner.Kind, owner.Name = appsv1.SchemeGroupVersion.String(), ReplicaSet.Kind, w.Name+"-"+revision
	case DaemonSet:
		pod.Labels[TemplateGenerationLabel] = revision
		pod.Spec.Tolerations = taint.ForDaemon(&pod.Spec)
	case Job, CronJob:
		owner.Kind = Job.Kind
		pod.Labels = w.jobLabels(pod.Labels)
	}
	pod.OwnerReferences = []metav1.OwnerReference{owner}
	return pod
}

// jobLabels adds what the API server adds to a Job's template, unless the Job has its own selector.
func (w *Workload) jobLabels(labels map[string]string) map[string]string {
	if job, ok := w.Object.(*batchv1.Job); ok && or(job.Spec.ManualSelector, false) {
		return labels
	}
	uid := Hash(w.ID)
	all := map[string]string{batchv1.JobNameLabel: w.Name, legacyJobNameLabel: w.Name, batchv1.ControllerUidLabel: uid, legacyControllerLabel: uid}
	maps.Copy(all, labels)
	return all
}

// NewReplicaSet returns the ReplicaSet behind a revision of a Deployment, with what the scheduler
// reads of it.
func (w *Workload) NewReplicaSet(revision string) *appsv1.ReplicaSet {
	own := *cmp.Or(w.Selector, &metav1.LabelSelector{})
	own.MatchLabels = with(own.MatchLabels, HashLabel(w.GroupKind), revision)
	return &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name + "-" + revision},
		Spec:       appsv1.ReplicaSetSpec{Selector: &own},
	}
}

// Identify gives a StatefulSet's pod its name, labels and claims, and returns the claims.
func (w *Workload) Identify(pod *corev1.Pod, ordinal int) []*corev1.PersistentVolumeClaim {
	index := strconv.Itoa(ordinal)
	pod.Name = w.Name + "-" + index
	pod.Labels = with(pod.Labels, appsv1.StatefulSetPodNameLabel, pod.Name)
	pod.Labels[appsv1.PodIndexLabel] = index
	var claims []*corev1.PersistentVolumeClaim
	var volumes []corev1.Volume
	templated := map[string]bool{}
	for _, template := range w.Claims {
		claim := &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: template.Name + "-" + pod.Name, Labels: template.Labels, Annotations: template.Annotations},
			Spec:       template.Spec,
		}
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}
		claims, volumes = append(claims, claim), append(volumes, corev1.Volume{Name: template.Name, VolumeSource: source})
		templated[template.Name] = true
	}
	for _, volume := range pod.Spec.Volumes {
		if !templated[volume.Name] {
			volumes = append(volumes, volume)
		}
	}
	pod.Spec.Volumes = volumes
	return claims
}

// Ordinal returns the number at the end of the name of a StatefulSet's pod.
func Ordinal(pod string) (ordinal int, ok bool) {
	n, err := strconv.ParseInt(pod[strings.LastIndexByte(pod, '-')+1:], 10, 32)
	return int(n), err == nil
}

// Pin ties a DaemonSet's pod to its node, in place of its required terms. With no node it removes them.
func Pin(pod *corev1.Pod, node string) {
	affinity := or(pod.Spec.Affinity, corev1.Affinity{})
	nodes := or(affinity.NodeAffinity, corev1.NodeAffinity{})
	nodes.RequiredDuringSchedulingIgnoredDuringExecution = nil
	if node != "" {
		name := corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}
		nodes.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{name}}},
		}
	}
	affinity.NodeAffinity = &nodes
	pod.Spec.Affinity = &affinity
}

// TargetNode returns the node that a DaemonSet's pod is bound or pinned to.
func TargetNode(pod *corev1.Pod) string {
	if pod.Spec.NodeName != "" || pod.Spec.Affinity == nil || pod.Spec.Affinity.NodeAffinity == nil {
		return pod.Spec.NodeName
	}
	for _, term := range or(pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution, corev1.NodeSelector{}).NodeSelectorTerms {
		for _, f := range term.MatchFields {
			if f.Key == metav1.ObjectNameField && f.Operator == corev1.NodeSelectorOpIn && len(f.Values) == 1 {
				return f.Values[0]
			}
		}
	}
	return ""
}

// Successor returns the pod that would replace a stored one whose template is not known.
func Successor(pod *corev1.Pod) *corev1.Pod {
	next := &corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec, Status: corev1.PodStatus{Phase: corev1.PodPending, QOSClass: pod.Status.QOSClass}}
	next.Spec.NodeName, next.UID, next.DeletionTimestamp = "", "", nil
	return next
}

// EmptyDirs returns the names of the volumes whose data goes with the pod.
func EmptyDirs(pod *corev1.Pod) (names []string) {
	for _, volume := range pod.Spec.Volumes {
		if volume.EmptyDir != nil {
			names = append(names, volume.Name)
		}
	}
	return names
}

// with returns a copy of the labels with one more.
func with(labels map[string]string, key, value string) map[string]string {
	all := make(map[string]string, len(labels)+1)
	maps.Copy(all, labels)
	all[key] = value
	return all
}

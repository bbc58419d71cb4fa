package workload

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
	"github.com/kubematch/kubematch/taint"
)

const rolloutHashLabel = "rollouts-pod-template-hash"

// TemplateGenerationLabel tells, on the pod of a DaemonSet, which template it has.
const TemplateGenerationLabel = "pod-template-generation"

// HashLabel returns the label by which a kind's pods name their revision, if they do.
func HashLabel(kind schema.GroupKind) string {
	switch kind {
	case kinds.Deployment:
		return appsv1.DefaultDeploymentUniqueLabelKey
	case kinds.Rollout:
		return rolloutHashLabel
	case kinds.StatefulSet, kinds.DaemonSet:
		return appsv1.ControllerRevisionHashLabelKey
	}
	return ""
}

// NewPod returns the pod that the controller submits for a revision of the template. It shares
// memory with the template. That of a StatefulSet still needs [Spec.Identify], and that of a
// DaemonSet [Pin].
func (s *Spec) NewPod(template *corev1.PodTemplateSpec, revision string) *corev1.Pod {
	pod := &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: kinds.Pod.Kind},
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: s.Name, Labels: template.Labels, Annotations: template.Annotations, Finalizers: template.Finalizers},
		Spec:       template.Spec,
	}
	if s.GroupKind == kinds.Pod {
		pod.ObjectMeta = template.ObjectMeta
		return pod
	}
	owner := metav1.OwnerReference{APIVersion: kinds.Preferred(s.GroupKind).GroupVersion().String(), Kind: s.Kind, Name: s.Name, UID: "new", Controller: new(bool)}
	*owner.Controller = true
	if s.Object != nil {
		owner.UID = cmp.Or(s.Object.GetUID(), owner.UID)
	}
	if label := HashLabel(s.GroupKind); label != "" {
		pod.Labels = with(pod.Labels, label, revision)
	}
	switch s.GroupKind {
	case kinds.Deployment, kinds.Rollout:
		owner.APIVersion, owner.Kind, owner.Name = appsv1.SchemeGroupVersion.String(), kinds.ReplicaSet.Kind, s.Name+"-"+revision
	case kinds.DaemonSet:
		pod.Labels[TemplateGenerationLabel] = revision
		pod.Spec.Tolerations = taint.ForDaemon(&pod.Spec)
	case kinds.Job, kinds.CronJob:
		owner.Kind, owner.Name = kinds.Job.Kind, s.jobName()
		s.addJobFields(pod)
	}
	pod.OwnerReferences = []metav1.OwnerReference{owner}
	return pod
}

// WhyFutile says why the controller gains no replica by a pod that the server would take, if that is so.
func (s *Spec) WhyFutile(pod *corev1.Pod) (why reason.Reason, futile bool) {
	if s.job != nil && or(s.job.ActiveDeadlineSeconds, 1) == 0 {
		return reason.Reason{Code: reason.NoTimeToRun}, true
	}
	// These are the labels that a controller overwrites.
	for _, key := range [...]string{HashLabel(s.GroupKind), appsv1.StatefulSetPodNameLabel, appsv1.PodIndexLabel} {
		if value, has := pod.Labels[key]; has && s.losesPodsWith(key, value) {
			return reason.Reason{Code: reason.SelectorLosesPods, Field: "spec.selector", Subject: key}, true
		}
	}
	return why, false
}

// losesPodsWith reports whether the selector, which the template meets, would miss it with this label.
func (s *Spec) losesPodsWith(key, value string) bool {
	selects := or(s.Selector, metav1.LabelSelector{})
	if _, named := selects.MatchLabels[key]; !named && len(selects.MatchExpressions) == 0 {
		return false
	}
	own, _ := selector.FromLabelSelector(s.Selector) // An invalid one matches nothing.
	return own.Matches(s.Template.Labels) && !own.Matches(with(s.Template.Labels, key, value))
}

// NewOwner returns what the controller creates before any pod of the current template: a Deployment's
// ReplicaSet, a CronJob's Job, or the ControllerRevision of a StatefulSet or a DaemonSet. It is nil for other kinds.
func (s *Spec) NewOwner(revision string) (owner object.Object) {
	named, kind := metav1.ObjectMeta{Namespace: s.Namespace, Name: s.Name + "-" + revision, Labels: s.Template.Labels}, kinds.ControllerRevision
	switch o := s.Object.(type) {
	case *appsv1.Deployment:
		selector, template := or(s.Selector, metav1.LabelSelector{}), *s.Template
		selector.MatchLabels, template.Labels = with(selector.MatchLabels, HashLabel(s.GroupKind), revision), with(template.Labels, HashLabel(s.GroupKind), revision)
		owner, kind = &appsv1.ReplicaSet{ObjectMeta: named, Spec: appsv1.ReplicaSetSpec{Selector: &selector, Template: template}}, kinds.ReplicaSet
	case *batchv1.CronJob:
		named.Name, named.Labels = s.jobName(), o.Spec.JobTemplate.Labels
		job := &batchv1.Job{ObjectMeta: named, Spec: o.Spec.JobTemplate.Spec}
		job.Spec.Template, owner, kind = *s.Template, job, kinds.Job
	case *appsv1.StatefulSet, *appsv1.DaemonSet:
		owner = &appsv1.ControllerRevision{ObjectMeta: named}
	default:
		return nil
	}
	// The controllers cut a name that would be too long.
	owner.SetName(owner.GetName()[max(len(owner.GetName())-validation.DNS1123SubdomainMaxLength, 0):])
	owner.GetObjectKind().SetGroupVersionKind(kinds.Preferred(kind))
	return owner
}

// Identify gives a StatefulSet's pod its name, labels and claims, and returns the claims.
func (s *Spec) Identify(pod *corev1.Pod, ordinal int) []*corev1.PersistentVolumeClaim {
	index := strconv.Itoa(ordinal)
	pod.Name = s.Name + "-" + index
	pod.Labels = with(pod.Labels, appsv1.StatefulSetPodNameLabel, pod.Name)
	pod.Labels[appsv1.PodIndexLabel] = index
	pod.Spec.Hostname = pod.Name
	if set, ok := s.Object.(*appsv1.StatefulSet); ok {
		pod.Spec.Subdomain = set.Spec.ServiceName
	}
	var claims []*corev1.PersistentVolumeClaim
	var volumes []corev1.Volume
	last := map[string]int{} // Of the templates of one name, the last wins.
	for i := range s.Claims {
		last[s.Claims[i].Name] = i
	}
	for i, template := range s.Claims {
		if i != last[template.Name] {
			continue
		}
		claim := &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: template.Name + "-" + pod.Name, Labels: template.Labels, Annotations: template.Annotations},
			Spec:       template.Spec,
		}
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}
		claims, volumes = append(claims, claim), append(volumes, corev1.Volume{Name: template.Name, VolumeSource: source})
	}
	for _, volume := range pod.Spec.Volumes {
		if _, templated := last[volume.Name]; !templated {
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

// with returns a copy of the labels with one more.
func with(labels map[string]string, key, value string) map[string]string {
	all := make(map[string]string, len(labels)+1)
	maps.Copy(all, labels)
	all[key] = value
	return all
}

// AnyReplica returns a pod whose copies each get claims of their own, as those of a StatefulSet do.
func (s *Spec) AnyReplica(pod *corev1.Pod) *corev1.Pod {
	if len(s.Claims) == 0 {
		return pod
	}
	replica := *pod
	replica.UID, replica.Spec.Volumes = "", slices.Clone(pod.Spec.Volumes)
	for i, v := range replica.Spec.Volumes {
		if j := slices.IndexFunc(s.Claims, func(claim corev1.PersistentVolumeClaim) bool { return claim.Name == v.Name }); j >= 0 {
			template := &corev1.PersistentVolumeClaimTemplate{ObjectMeta: metav1.ObjectMeta{Annotations: s.Claims[j].Annotations}, Spec: s.Claims[j].Spec}
			replica.Spec.Volumes[i].VolumeSource = corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: template}}
		}
	}
	return &replica
}

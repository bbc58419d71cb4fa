package main

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/examples/internal/manifest"
)

// Workload is a pod, or an object that makes pods from a template.
type Workload struct {
	Kind string
	metav1.Object
	// Template is nil for a Pod.
	Template *corev1.PodTemplateSpec
	// TemplatePath is the template's JSON pointer, which is empty for a Pod.
	TemplatePath string
	// Selector is nil for the kinds that need none.
	Selector *metav1.LabelSelector
	// Replicas is how many pods should run at once. That of a DaemonSet depends on the nodes, and is 0.
	Replicas int
}

func workloadsOf(s manifest.Set) []Workload {
	workloads := slices.Concat(
		ofKind[*corev1.Pod](s), ofKind[*corev1.ReplicationController](s), ofKind[*batchv1.Job](s), ofKind[*batchv1.CronJob](s),
		ofKind[*appsv1.Deployment](s), ofKind[*appsv1.StatefulSet](s), ofKind[*appsv1.ReplicaSet](s), ofKind[*appsv1.DaemonSet](s))
	slices.SortFunc(workloads, func(a, b Workload) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()), cmp.Compare(a.Kind, b.Kind))
	})
	return workloads
}

func ofKind[T metav1.Object](s manifest.Set) (workloads []Workload) {
	for _, object := range manifest.All[T](s) {
		w, _ := workloadOf(object)
		workloads = append(workloads, w)
	}
	return workloads
}

func workloadOf(object metav1.Object) (w Workload, ok bool) {
	const path = "/spec/template"
	switch o := object.(type) {
	case *corev1.Pod:
		return Workload{Kind: "Pod", Object: o, Replicas: 1}, true
	case *appsv1.Deployment:
		return Workload{"Deployment", o, &o.Spec.Template, path, o.Spec.Selector, orOne(o.Spec.Replicas)}, true
	case *appsv1.StatefulSet:
		return Workload{"StatefulSet", o, &o.Spec.Template, path, o.Spec.Selector, orOne(o.Spec.Replicas)}, true
	case *appsv1.ReplicaSet:
		return Workload{"ReplicaSet", o, &o.Spec.Template, path, o.Spec.Selector, orOne(o.Spec.Replicas)}, true
	case *appsv1.DaemonSet:
		return Workload{"DaemonSet", o, &o.Spec.Template, path, o.Spec.Selector, 0}, true
	case *batchv1.Job:
		return Workload{"Job", o, &o.Spec.Template, path, nil, parallelism(&o.Spec, &o.Status)}, true
	case *batchv1.CronJob:
		job := &o.Spec.JobTemplate.Spec
		w = Workload{"CronJob", o, &job.Template, "/spec/jobTemplate" + path, nil, parallelism(job, &batchv1.JobStatus{})}
		if isSet(o.Spec.Suspend) {
			w.Replicas = 0
		}
		return w, true
	case *corev1.ReplicationController:
		w = Workload{"ReplicationController", o, o.Spec.Template, path, nil, orOne(o.Spec.Replicas)}
		if w.Template == nil {
			w.Template = &corev1.PodTemplateSpec{}
		}
		if len(o.Spec.Selector) > 0 {
			w.Selector = &metav1.LabelSelector{MatchLabels: o.Spec.Selector}
		}
		return w, true
	}
	return Workload{}, false
}

func parallelism(spec *batchv1.JobSpec, status *batchv1.JobStatus) int {
	for _, c := range status.Conditions {
		if (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) && c.Status == corev1.ConditionTrue {
			return 0
		}
	}
	switch {
	case isSet(spec.Suspend):
		return 0
	case spec.Completions != nil:
		return min(orOne(spec.Parallelism), max(0, int(*spec.Completions)-int(status.Succeeded)))
	}
	return orOne(spec.Parallelism)
}

func orOne(n *int32) int {
	if n == nil {
		return 1
	}
	return int(*n)
}

func isSet(flag *bool) bool { return flag != nil && *flag }

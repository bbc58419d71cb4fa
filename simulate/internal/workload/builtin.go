package workload

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubematch/kubematch/simulate/internal/api"
)

// Builtins returns the kinds that [ReadBuiltin] reads.
func Builtins() []schema.GroupKind {
	return []schema.GroupKind{Pod, ReplicationController, Deployment, ReplicaSet, StatefulSet, DaemonSet, Job, CronJob}
}

// ReadBuiltin returns the workload of an object, or nil for one of another kind.
func ReadBuiltin(o api.Object) (*Workload, error) {
	switch api.KeyOf(o).GroupKind {
	case Pod:
		return read(o, readPod)
	case ReplicationController:
		return read(o, readReplicationController)
	case Deployment:
		return read(o, readDeployment)
	case ReplicaSet:
		return read(o, readReplicaSet)
	case StatefulSet:
		return read(o, readStatefulSet)
	case DaemonSet:
		return read(o, readDaemonSet)
	case Job:
		return read(o, readJob)
	case CronJob:
		return read(o, readCronJob)
	}
	return nil, nil
}

func read[T any, P interface {
	*T
	api.Object
}](o api.Object, fill func(*Workload, P)) (*Workload, error) {
	typed, err := api.As[T](o)
	if err != nil {
		return nil, err
	}
	w := &Workload{ID: ID{Key: api.KeyOf(o)}, Object: P(typed), TemplatePath: "/spec/template", Strategy: Strategy{Type: OnDelete}}
	fill(w, typed)
	return w, nil
}

// OfPod returns the workload of a bare pod.
func OfPod(pod *corev1.Pod) *Workload {
	w := &Workload{ID: ID{Key: api.Key{GroupKind: Pod, Namespace: pod.Namespace, Name: pod.Name}}, Object: pod, Strategy: Strategy{Type: OnDelete}}
	readPod(w, pod)
	return w
}

func readPod(w *Workload, pod *corev1.Pod) {
	w.Template, w.TemplatePath, w.Replicas = &corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}, "", 1
}

func readReplicationController(w *Workload, rc *corev1.ReplicationController) {
	w.Template, w.Replicas = cmp.Or(rc.Spec.Template, &corev1.PodTemplateSpec{}), count(rc.Spec.Replicas, 1)
	if w.Selector = (&metav1.LabelSelector{MatchLabels: rc.Spec.Selector}); len(rc.Spec.Selector) == 0 {
		w.Selector.MatchLabels = w.Template.Labels
	}
}

func readReplicaSet(w *Workload, rs *appsv1.ReplicaSet) {
	w.Template, w.Selector, w.Replicas = &rs.Spec.Template, rs.Spec.Selector, count(rs.Spec.Replicas, 1)
}

var quarter = intstr.FromString("25%")

func readDeployment(w *Workload, d *appsv1.Deployment) {
	w.Template, w.Selector, w.Replicas = &d.Spec.Template, d.Spec.Selector, count(d.Spec.Replicas, 1)
	rolling := cmp.Or(d.Spec.Strategy.RollingUpdate, &appsv1.RollingUpdateDeployment{})
	w.Strategy = Strategy{
		Type:     cmp.Or(StrategyType(d.Spec.Strategy.Type), RollingUpdate),
		MaxSurge: or(rolling.MaxSurge, quarter), MaxUnavailable: or(rolling.MaxUnavailable, quarter),
		Paused: d.Spec.Paused,
	}
}

func readStatefulSet(w *Workload, set *appsv1.StatefulSet) {
	w.Template, w.Selector, w.Replicas = &set.Spec.Template, set.Spec.Selector, count(set.Spec.Replicas, 1)
	w.Claims = set.Spec.VolumeClaimTemplates
	rolling := cmp.Or(set.Spec.UpdateStrategy.RollingUpdate, &appsv1.RollingUpdateStatefulSetStrategy{})
	w.Strategy = Strategy{
		Type:           cmp.Or(StrategyType(set.Spec.UpdateStrategy.Type), RollingUpdate),
		MaxUnavailable: or(rolling.MaxUnavailable, intstr.FromInt32(1)),
		Parallel:       set.Spec.PodManagementPolicy == appsv1.ParallelPodManagement,
		Start:          int(or(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start),
		Partition:      count(rolling.Partition, 0),
	}
}

func readDaemonSet(w *Workload, ds *appsv1.DaemonSet) {
	w.Template, w.Selector = &ds.Spec.Template, ds.Spec.Selector
	rolling := cmp.Or(ds.Spec.UpdateStrategy.RollingUpdate, &appsv1.RollingUpdateDaemonSet{})
	w.Strategy = Strategy{
		Type:     cmp.Or(StrategyType(ds.Spec.UpdateStrategy.Type), RollingUpdate),
		MaxSurge: or(rolling.MaxSurge, intstr.FromInt32(0)), MaxUnavailable: or(rolling.MaxUnavailable, intstr.FromInt32(1)),
	}
}

func readJob(w *Workload, job *batchv1.Job) {
	w.Template, w.Replicas = &job.Spec.Template, wantActive(&job.Spec, &job.Status)
}

// readCronJob takes a CronJob as one of its Jobs.
func readCronJob(w *Workload, cron *batchv1.CronJob) {
	job := &cron.Spec.JobTemplate.Spec
	w.Template, w.TemplatePath = &job.Template, "/spec/jobTemplate/spec/template"
	if !or(cron.Spec.Suspend, false) {
		w.Replicas = wantActive(job, &batchv1.JobStatus{})
	}
}

// wantActive is how many pods a Job's controller keeps running.
func wantActive(spec *batchv1.JobSpec, status *batchv1.JobStatus) int {
	for _, c := range status.Conditions {
		switch c.Type {
		case batchv1.JobComplete, batchv1.JobFailed, batchv1.JobFailureTarget, batchv1.JobSuccessCriteriaMet:
			if c.Status == corev1.ConditionTrue {
				return 0
			}
		}
	}
	parallelism := count(spec.Parallelism, 1)
	switch {
	case or(spec.Suspend, false):
		return 0
	case spec.Completions != nil:
		return min(parallelism, max(0, int(*spec.Completions)-int(status.Succeeded)))
	case status.Succeeded > 0:
		// The queue is empty: those that run may finish, and no other starts.
		return min(parallelism, int(status.Active))
	}
	return parallelism
}

func or[T any](value *T, fallback T) T {
	if value == nil {
		return fallback
	}
	return *value
}

func count(n *int32, fallback int32) int { return int(or(n, fallback)) }

package workload

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/simulate/internal/manifest"
)

var builtIn = map[schema.GroupKind]func(object.Object) (*Spec, error){
	kinds.Pod:                   reader(readPod),
	kinds.ReplicationController: reader(readReplicationController),
	kinds.Deployment:            reader(readDeployment),
	kinds.ReplicaSet:            reader(readReplicaSet),
	kinds.StatefulSet:           reader(readStatefulSet),
	kinds.DaemonSet:             reader(readDaemonSet),
	kinds.Job:                   reader(readJob),
	kinds.CronJob:               reader(readCronJob),
}

// ReadBuiltIn returns the workload of an object, or nil for one of another kind.
func ReadBuiltIn(o object.Object) (*Spec, error) {
	if read := builtIn[manifest.KeyOf(o).GroupKind]; read != nil {
		return read(o)
	}
	return nil, nil
}

func reader[T any, P interface {
	*T
	object.Object
}](fill func(*Spec, P)) func(object.Object) (*Spec, error) {
	return func(o object.Object) (*Spec, error) {
		typed, err := manifest.As[T](o)
		if err != nil {
			return nil, err
		}
		s := &Spec{ID: ID{Key: manifest.KeyOf(o)}, Object: P(typed), TemplatePath: "/spec/template", Strategy: Strategy{Type: OnDelete}}
		fill(s, typed)
		s.PodGroup = PodGroupOf(s.Namespace, &s.Template.ObjectMeta, o, s.TemplatePath)
		s.noteQueue()
		return s, nil
	}
}

// OfPod returns the workload of a bare pod.
func OfPod(pod *corev1.Pod) *Spec {
	s := &Spec{ID: ID{Key: object.Key{GroupKind: kinds.Pod, Namespace: pod.Namespace, Name: pod.Name}}, Object: pod, Strategy: Strategy{Type: OnDelete}}
	readPod(s, pod)
	return s
}

func readPod(s *Spec, pod *corev1.Pod) {
	s.Template, s.TemplatePath, s.Replicas = &corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}, "", 1
}

func readReplicationController(s *Spec, rc *corev1.ReplicationController) {
	s.Template, s.Replicas = cmp.Or(rc.Spec.Template, &corev1.PodTemplateSpec{}), count(rc.Spec.Replicas, 1)
	s.Selector = &metav1.LabelSelector{MatchLabels: rc.Spec.Selector}
	if len(rc.Spec.Selector) == 0 {
		s.Selector.MatchLabels = s.Template.Labels
	}
}

func readReplicaSet(s *Spec, rs *appsv1.ReplicaSet) {
	s.Template, s.Selector, s.Replicas = &rs.Spec.Template, rs.Spec.Selector, count(rs.Spec.Replicas, 1)
}

var quarter = intstr.FromString("25%")

func readDeployment(s *Spec, d *appsv1.Deployment) {
	s.Template, s.Selector, s.Replicas = &d.Spec.Template, d.Spec.Selector, count(d.Spec.Replicas, 1)
	rolling := cmp.Or(d.Spec.Strategy.RollingUpdate, &appsv1.RollingUpdateDeployment{})
	s.Strategy = Strategy{
		Type:     cmp.Or(StrategyType(d.Spec.Strategy.Type), RollingUpdate),
		MaxSurge: or(rolling.MaxSurge, quarter), MaxUnavailable: or(rolling.MaxUnavailable, quarter),
		Paused: d.Spec.Paused, History: count(d.Spec.RevisionHistoryLimit, 10),
	}
}

func readStatefulSet(s *Spec, set *appsv1.StatefulSet) {
	s.Template, s.Selector, s.Replicas = &set.Spec.Template, set.Spec.Selector, count(set.Spec.Replicas, 1)
	s.Claims = set.Spec.VolumeClaimTemplates
	rolling := cmp.Or(set.Spec.UpdateStrategy.RollingUpdate, &appsv1.RollingUpdateStatefulSetStrategy{})
	s.Strategy = Strategy{
		Type:           cmp.Or(StrategyType(set.Spec.UpdateStrategy.Type), RollingUpdate),
		MaxUnavailable: or(rolling.MaxUnavailable, intstr.FromInt32(1)),
		Parallel:       set.Spec.PodManagementPolicy == appsv1.ParallelPodManagement,
		Start:          int(or(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start),
		Partition:      count(rolling.Partition, 0),
		History:        count(set.Spec.RevisionHistoryLimit, 10),
	}
	if room := validation.LabelValueMaxLength - len(s.Name+"-"); room < hashLength && room >= shortestHash {
		s.NotChecked = append(s.NotChecked, s.Doubt("metadata.name", "whether the name leaves room for the hash in its pods' label "+appsv1.ControllerRevisionHashLabelKey))
	}
}

func readDaemonSet(s *Spec, ds *appsv1.DaemonSet) {
	s.Template, s.Selector = &ds.Spec.Template, ds.Spec.Selector
	rolling := cmp.Or(ds.Spec.UpdateStrategy.RollingUpdate, &appsv1.RollingUpdateDaemonSet{})
	s.Strategy = Strategy{
		Type:     cmp.Or(StrategyType(ds.Spec.UpdateStrategy.Type), RollingUpdate),
		MaxSurge: or(rolling.MaxSurge, intstr.FromInt32(0)), MaxUnavailable: or(rolling.MaxUnavailable, intstr.FromInt32(1)),
		History: count(ds.Spec.RevisionHistoryLimit, 10),
	}
	if s.losesPodsWith(TemplateGenerationLabel, "") {
		s.NotChecked = append(s.NotChecked, s.Doubt("spec.selector", "whether the controller gives its pods the selected "+TemplateGenerationLabel))
	}
}

func or[T any](value *T, fallback T) T {
	if value == nil {
		return fallback
	}
	return *value
}

func count(n *int32, fallback int32) int { return int(or(n, fallback)) }

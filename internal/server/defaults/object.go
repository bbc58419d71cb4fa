package defaults

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Object gives a typed object the server's defaults, in place. It has those that validation reads, or
// that an update is compared with.
func Object(o runtime.Object) {
	switch o := o.(type) {
	case *corev1.Pod:
		pod(&o.Spec)
	case *corev1.ReplicationController:
		replicationController(&o.Spec)
	case *appsv1.ReplicaSet:
		set(&o.Spec.Replicas, 1)
		Template(&o.Spec.Template)
	case *appsv1.Deployment:
		deployment(&o.Spec)
	case *appsv1.StatefulSet:
		statefulSet(&o.Spec)
	case *appsv1.DaemonSet:
		daemonSet(&o.Spec)
	case *batchv1.Job:
		job(&o.Spec)
	case *batchv1.CronJob:
		o.Spec.ConcurrencyPolicy = cmp.Or(o.Spec.ConcurrencyPolicy, batchv1.AllowConcurrent)
		jobTemplate(&o.Spec.JobTemplate.Spec)
	case *corev1.Namespace:
		metav1.SetMetaDataLabel(&o.ObjectMeta, corev1.LabelMetadataName, o.Name)
	case *corev1.Service:
		service(&o.Spec)
	case *corev1.PersistentVolumeClaim:
		claimSpec(&o.Spec)
	case *corev1.PersistentVolume:
		set(&o.Spec.VolumeMode, corev1.PersistentVolumeFilesystem)
		if o.Spec.HostPath != nil {
			set(&o.Spec.HostPath.Type, corev1.HostPathUnset)
		}
	case *schedulingv1.PriorityClass:
		set(&o.PreemptionPolicy, corev1.PreemptLowerPriority)
	case *storagev1.StorageClass:
		set(&o.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete)
		set(&o.VolumeBindingMode, storagev1.VolumeBindingImmediate)
	case *resourcev1.ResourceClaim:
		deviceRequests(o.Spec.Devices.Requests)
	case *resourcev1.ResourceClaimTemplate:
		deviceRequests(o.Spec.Spec.Devices.Requests)
	}
}

func replicationController(spec *corev1.ReplicationControllerSpec) {
	set(&spec.Replicas, 1)
	if spec.Template == nil {
		return
	}
	Template(spec.Template)
	if len(spec.Selector) == 0 {
		spec.Selector = spec.Template.Labels
	}
}

func deployment(spec *appsv1.DeploymentSpec) {
	set(&spec.Replicas, 1)
	set(&spec.ProgressDeadlineSeconds, 600)
	Template(&spec.Template)
	s := &spec.Strategy
	s.Type = cmp.Or(s.Type, appsv1.RollingUpdateDeploymentStrategyType)
	if s.Type == appsv1.RollingUpdateDeploymentStrategyType {
		set(&s.RollingUpdate, appsv1.RollingUpdateDeployment{})
		set(&s.RollingUpdate.MaxSurge, intstr.FromString("25%"))
		set(&s.RollingUpdate.MaxUnavailable, intstr.FromString("25%"))
	}
}

func statefulSet(spec *appsv1.StatefulSetSpec) {
	set(&spec.Replicas, 1)
	set(&spec.RevisionHistoryLimit, 10)
	Template(&spec.Template)
	spec.PodManagementPolicy = cmp.Or(spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement)
	s := &spec.UpdateStrategy
	if s.Type == "" {
		s.Type = appsv1.RollingUpdateStatefulSetStrategyType
		set(&s.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
	}
	if s.Type == appsv1.RollingUpdateStatefulSetStrategyType && s.RollingUpdate != nil {
		set(&s.RollingUpdate.Partition, 0)
	}
	for i := range spec.VolumeClaimTemplates {
		claim := &spec.VolumeClaimTemplates[i]
		claimSpec(&claim.Spec)
		claim.TypeMeta, claim.Status.Phase = metav1.TypeMeta{}, cmp.Or(claim.Status.Phase, corev1.ClaimPending)
	}
}

func daemonSet(spec *appsv1.DaemonSetSpec) {
	Template(&spec.Template)
	s := &spec.UpdateStrategy
	s.Type = cmp.Or(s.Type, appsv1.RollingUpdateDaemonSetStrategyType)
	if s.Type == appsv1.RollingUpdateDaemonSetStrategyType {
		set(&s.RollingUpdate, appsv1.RollingUpdateDaemonSet{})
		set(&s.RollingUpdate.MaxSurge, intstr.FromInt32(0))
		set(&s.RollingUpdate.MaxUnavailable, intstr.FromInt32(1))
	}
}

func job(spec *batchv1.JobSpec) {
	jobTemplate(spec)
	if spec.Parallelism == nil {
		set(&spec.Completions, 1)
	}
	set(&spec.Parallelism, 1)
	set(&spec.CompletionMode, batchv1.NonIndexedCompletion)
}

// jobTemplate has the few defaults of a Job that a CronJob's template gets too.
func jobTemplate(spec *batchv1.JobSpec) {
	Template(&spec.Template)
	if spec.PodFailurePolicy == nil {
		return
	}
	for _, rule := range spec.PodFailurePolicy.Rules {
		for i := range rule.OnPodConditions {
			rule.OnPodConditions[i].Status = cmp.Or(rule.OnPodConditions[i].Status, corev1.ConditionTrue)
		}
	}
}

func service(spec *corev1.ServiceSpec) {
	spec.Type = cmp.Or(spec.Type, corev1.ServiceTypeClusterIP)
	spec.SessionAffinity = cmp.Or(spec.SessionAffinity, corev1.ServiceAffinityNone)
	for i := range spec.Ports {
		port := &spec.Ports[i]
		port.Protocol = cmp.Or(port.Protocol, corev1.ProtocolTCP)
		if port.TargetPort == intstr.FromInt32(0) || port.TargetPort == intstr.FromString("") {
			port.TargetPort = intstr.FromInt32(port.Port)
		}
	}
}

func deviceRequests(requests []resourcev1.DeviceRequest) {
	count := func(mode *resourcev1.DeviceAllocationMode, n *int64, tolerations []resourcev1.DeviceToleration) {
		*mode = cmp.Or(*mode, resourcev1.DeviceAllocationModeExactCount)
		if *mode == resourcev1.DeviceAllocationModeExactCount {
			*n = cmp.Or(*n, 1)
		}
		for i := range tolerations {
			tolerations[i].Operator = cmp.Or(tolerations[i].Operator, resourcev1.DeviceTolerationOpEqual)
		}
	}
	for _, request := range requests {
		if exact := request.Exactly; exact != nil {
			count(&exact.AllocationMode, &exact.Count, exact.Tolerations)
		}
		for i := range request.FirstAvailable {
			option := &request.FirstAvailable[i]
			count(&option.AllocationMode, &option.Count, option.Tolerations)
		}
	}
}

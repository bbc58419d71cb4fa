package scene

import (
	"fmt"
	"maps"
	"math/rand"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/internal/testing/proptest"
)

// Placement is what the replicas of an app ask of each other.
type Placement int

// The placements.
const (
	Plain        Placement = iota
	ZoneSpread             // with a skew of 1
	PrefersApart           // by hostname
	AntiAffinity           // by hostname
)

// App is a Deployment, with what a chart would add.
type App struct {
	Placement  Placement
	Deployment *appsv1.Deployment
	ReplicaSet *appsv1.ReplicaSet
	Service    *corev1.Service
	Budget     *policyv1.PodDisruptionBudget
	pod        *corev1.Pod
}

func newApp(r *rand.Rand, i int, namespace string) App {
	name := fmt.Sprint("svc-", i)
	a := App{Placement: [...]Placement{Plain, ZoneSpread, PrefersApart, AntiAffinity, Plain, ZoneSpread, PrefersApart, Plain}[i%8]}
	apart := pooltest.Avoids(name, pooltest.Hostname)
	rules := map[Placement][]pooltest.Rule{ZoneSpread: {pooltest.Spreads(pooltest.Zone, 1)}, PrefersApart: {pooltest.Preferably(100, apart)}, AntiAffinity: {apart}}
	requests := "cpu=" + proptest.Pick(r, "50m", "100m", "250m", "250m", "500m") + " memory=" + proptest.Pick(r, "128Mi", "256Mi", "512Mi", "1Gi")
	a.pod = Pod(namespace, name, requests, rules[a.Placement]...)

	labels, hash := a.pod.Labels, fmt.Sprintf("%09x", r.Int63n(1<<36))
	labels["app.kubernetes.io/component"], labels["example.com/env"] = proptest.Pick(r, "api", "worker", "web", "cache"), proptest.Pick(r, "prod", "prod", "canary")
	labels["app.kubernetes.io/version"], labels["helm.sh/chart"] = fmt.Sprint("2.", r.Intn(40), ".1"), fmt.Sprint("service-1.", r.Intn(9), ".0")
	delete(labels, appsv1.DefaultDeploymentUniqueLabelKey)
	selects := &metav1.LabelSelector{MatchLabels: map[string]string{Name: name, Instance: labels[Instance]}}
	object, one := meta(namespace, name, maps.Clone(labels)), intstr.FromInt32(1)
	a.Deployment = &appsv1.Deployment{ObjectMeta: object, Spec: appsv1.DeploymentSpec{Selector: selects, Template: templateOf(a.pod)}}
	a.Service = &corev1.Service{ObjectMeta: object, Spec: corev1.ServiceSpec{Selector: selects.MatchLabels, Ports: []corev1.ServicePort{{Port: 80}}}}
	a.Budget = &policyv1.PodDisruptionBudget{ObjectMeta: object, Spec: policyv1.PodDisruptionBudgetSpec{Selector: selects, MaxUnavailable: &one}}

	labels[appsv1.DefaultDeploymentUniqueLabelKey] = hash
	a.ReplicaSet = &appsv1.ReplicaSet{ObjectMeta: meta(namespace, name+"-"+hash, labels), Spec: appsv1.ReplicaSetSpec{
		Selector: metav1.CloneSelectorAndAddLabel(selects, appsv1.DefaultDeploymentUniqueLabelKey, hash), Template: templateOf(a.pod),
	}}
	own(a.ReplicaSet, "Deployment", a.Deployment)
	own(a.pod, "ReplicaSet", a.ReplicaSet)
	return a
}

// scale makes the objects say that so many replicas are wanted, and are ready.
func (a App) scale(n int32) {
	a.Deployment.Spec.Replicas, a.ReplicaSet.Spec.Replicas = &n, &n
	a.Deployment.Status = appsv1.DeploymentStatus{Replicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n}
	a.ReplicaSet.Status = appsv1.ReplicaSetStatus{Replicas: n, ReadyReplicas: n, AvailableReplicas: n}
	a.Budget.Status = policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: 1, CurrentHealthy: n, DesiredHealthy: n - 1, ExpectedPods: n}
}

// Replica returns a new pending pod of the app. The serial number tells several apart.
func (a App) Replica(serial int) *corev1.Pod {
	return replica(a.pod, fmt.Sprint("new", serial)).DeepCopy()
}

var daemons = []string{"cni-agent", "log-shipper", "host-metrics"}

// newDaemon returns a DaemonSet of one container with a host port, and its pod.
func newDaemon(name string, port int32) (*appsv1.DaemonSet, *corev1.Pod) {
	pod := Pod(DaemonNamespace, name, "cpu=100m memory=128Mi", pooltest.Tolerates(""))
	pod.Spec.InitContainers, pod.Spec.Containers = nil, pod.Spec.Containers[:1]
	pod.Spec.Containers[0].Ports[0].HostPort = port
	pod.Spec.PriorityClassName, *pod.Spec.Priority = "system-node-critical", 2000001000
	set := &appsv1.DaemonSet{ObjectMeta: meta(DaemonNamespace, name, pod.Labels), Spec: appsv1.DaemonSetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: map[string]string{Name: name}}, Template: templateOf(pod),
	}}
	own(pod, "DaemonSet", set)
	return set, pod
}

func templateOf(pod *corev1.Pod) corev1.PodTemplateSpec {
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: maps.Clone(pod.Labels), Annotations: pod.Annotations}, Spec: pod.Spec}
	template.Spec.Priority = nil
	return template
}

func own(object metav1.Object, kind string, owner metav1.Object) {
	object.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind(kind))})
}

// replica has its own name and labels, and shares the rest.
func replica(of *corev1.Pod, suffix string) *corev1.Pod {
	pod := *of
	pod.GenerateName = of.OwnerReferences[0].Name + "-"
	pod.Name, pod.Labels = pod.GenerateName+suffix, maps.Clone(of.Labels)
	pod.UID = types.UID(pod.Name)
	return &pod
}

// Package apps writes small manifests of workloads and of what surrounds them. Only tests import it.
package apps

import (
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Nodes returns the nodes n0, n1 and so on, in the zones z0 and z1 by turns.
func Nodes(count int, cpu string) (nodes []runtime.Object) {
	for i := range count {
		name := "n" + strconv.Itoa(i)
		nodes = append(nodes, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelTopologyZone: "z" + strconv.Itoa(i%2)}},
			Status:     corev1.NodeStatus{Allocatable: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourcePods: resource.MustParse("110")}},
		})
	}
	return nodes
}

// Selector selects the pods of an app.
func Selector(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

// Template returns that of an app, with one container.
func Template(app, image, cpu string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: Selector(app).MatchLabels},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "main", Image: image, Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}},
		}}},
	}
}

// Apart returns the template with anti-affinity that allows one of its pods on a node.
func Apart(t corev1.PodTemplateSpec) corev1.PodTemplateSpec {
	t.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: Selector(t.Labels["app"])}},
	}}
	return t
}

// Deployment returns one that is named after the template's app, as the workloads below are.
func Deployment(replicas int32, t corev1.PodTemplateSpec) *appsv1.Deployment {
	app := t.Labels["app"]
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: app}, Spec: appsv1.DeploymentSpec{Replicas: &replicas, Selector: Selector(app), Template: t}}
}

// StatefulSet returns one with the default policy and strategy.
func StatefulSet(replicas int32, t corev1.PodTemplateSpec) *appsv1.StatefulSet {
	app := t.Labels["app"]
	return &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: app}, Spec: appsv1.StatefulSetSpec{Replicas: &replicas, Selector: Selector(app), Template: t}}
}

// DaemonSet returns one with the default strategy.
func DaemonSet(t corev1.PodTemplateSpec) *appsv1.DaemonSet {
	app := t.Labels["app"]
	return &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: app}, Spec: appsv1.DaemonSetSpec{Selector: Selector(app), Template: t}}
}

// Amount reads a count or a percentage. Empty text gives nil.
func Amount(text string) *intstr.IntOrString {
	if text == "" {
		return nil
	}
	amount := intstr.Parse(text)
	return &amount
}

// Budget returns one for an app. One of the amounts should be empty.
func Budget(app, minAvailable, maxUnavailable string) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: app},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: Selector(app), MinAvailable: Amount(minAvailable), MaxUnavailable: Amount(maxUnavailable)},
	}
}

// Quota returns one that is named team, with one limit.
func Quota(name corev1.ResourceName, hard string) *corev1.ResourceQuota {
	return &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "team"}, Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{name: resource.MustParse(hard)}}}
}

package live

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubematch/kubematch/conformance/internal/answer"
	"github.com/kubematch/kubematch/conformance/internal/plane"
	"github.com/kubematch/kubematch/internal/testing/sample"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
)

// repairs has the server patch a Deployment whose pods a range refuses, and then admit its pod.
func (r *round) repairs(t *testing.T) {
	for _, home := range r.tenants(t, func(home *tenant) {
		// With one range the defaults do not depend on the server's order.
		home.ranges = r.StoreRanges(t, home.namespace, home.scales.Ranges(r.rand, corev1.LimitTypeContainer, corev1.LimitTypePod)[0])
	}) {
		pod := home.scales.Pod(r.rand)
		for tries := 0; !validTemplate(&pod.Spec) || tries < 50 && limits.Check(&pod.Spec, home.ranges) == nil; tries++ {
			pod = home.scales.Pod(r.rand)
		}
		pod.Namespace = home.namespace
		r.try(t, answer.Admission{Ranges: home.ranges, Pod: pod}, func(t *testing.T) string {
			fix, err := answer.Compile(r.Release, home.ranges).Fix(pod)
			outcome := "repaired"
			switch {
			case err != nil:
				require.ErrorAs(t, err, new(*limits.Conflict))
				outcome = "beyond repair"
			case len(fix.Edits) == 0:
				outcome = "admitted as it is"
			default:
				pod = r.patchAsTemplate(t, pod, fix.Edits[0].Patch)
			}
			_, refusal := r.CoreV1().Pods(home.namespace).Create(t.Context(), pod.DeepCopy(), plane.DryRun())
			require.Equal(t, err == nil, refusal == nil, "%v: %v", fix, refusal)
			return outcome
		})
	}
}

// validTemplate leaves out pod-level huge pages, which may lean on defaults that a template lacks.
func validTemplate(spec *corev1.PodSpec) bool {
	if pod := spec.Resources; pod != nil {
		for _, list := range []corev1.ResourceList{pod.Requests, pod.Limits} {
			if _, ok := list[sample.HugePages]; ok {
				return false
			}
		}
	}
	return limits.Check(spec, nil) == nil
}

// fixes has the server apply each fix for a pending pod, to a Deployment and to Nodes.
func (r *round) fixes(t *testing.T) {
	for i, size := range r.inGroups(podsPerScene / 2) {
		t.Run(numbered("scene", i), func(t *testing.T) {
			r.Store(t, sample.LivelyScene(r.rand))
			scene := r.Scene(t)
			for range size {
				q := question{Scene: scene}
				for cluster := q.cluster(t, r.Release); q.Pod == nil || cluster.Check(q.Pod).Count() > 0; {
					q.Pod = sample.Probe(r.rand, "pending")
					q.Pod.Spec = *limits.Default(&q.Pod.Spec, nil)
					// A patch is for the object as given, so the pod needs the label of its Deployment already.
					metav1.SetMetaDataLabel(&q.Pod.ObjectMeta, "deployment", q.Pod.Name)
				}
				r.try(t, q, func(t *testing.T) string {
					kinds := sets.New[string]()
					for _, fix := range q.cluster(t, r.Release).Fixes(q.Pod) {
						kinds.Insert(r.applyFix(t, q, fix)...)
					}
					return fmt.Sprint("patched ", sets.List(kinds))
				})
			}
		})
	}
}

// applyFix requires the objects that the server makes of the fix to have the promised outcome. It
// returns their kinds.
func (r *round) applyFix(t *testing.T, q question, fix reason.Fix) (kinds []string) {
	t.Helper()
	cluster, pod := q.cluster(t, r.Release), q.Pod
	for _, edit := range fix.Edits {
		if kinds = append(kinds, edit.Kind); edit.Kind == reason.KindPod {
			pod = r.patchAsTemplate(t, pod, edit.Patch)
			continue
		}
		node, err := r.CoreV1().Nodes().Patch(t.Context(), edit.Name, types.JSONPatchType, encode(t, "", edit.Patch), metav1.PatchOptions{DryRun: plane.DryRun().DryRun})
		require.NoError(t, err, fix.String())
		cluster.SetNode(node)
	}
	stored, err := r.CoreV1().Pods(pod.Namespace).Create(t.Context(), pod.DeepCopy(), plane.DryRun())
	require.NoError(t, err, fix.String())
	require.Positive(t, fix.Outcome.Nodes, fix.String())
	require.Equal(t, fix.Outcome.Nodes, cluster.Check(stored).Count(), fix.String())
	return kinds
}

// patchAsTemplate makes the pod the template of a Deployment, has the server apply the patch there,
// and returns the pod that the Deployment then makes.
func (r *round) patchAsTemplate(t *testing.T, pod *corev1.Pod, patch []reason.Operation) *corev1.Pod {
	t.Helper()
	meta := *pod.ObjectMeta.DeepCopy()
	metav1.SetMetaDataLabel(&meta, "deployment", pod.Name)
	client := r.AppsV1().Deployments(pod.Namespace)
	deployment, err := client.Create(t.Context(), &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"deployment": pod.Name}},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: meta.Labels}, Spec: *pod.Spec.DeepCopy()},
	}}, metav1.CreateOptions{})
	require.NoError(t, err)
	defer func() { require.NoError(t, client.Delete(t.Context(), pod.Name, metav1.DeleteOptions{})) }()

	patched, err := client.Patch(t.Context(), deployment.Name, types.JSONPatchType, encode(t, "/spec/template", patch), metav1.PatchOptions{})
	require.NoError(t, err)
	meta.Labels = patched.Spec.Template.Labels
	return &corev1.Pod{ObjectMeta: meta, Spec: patched.Spec.Template.Spec}
}

func encode(t *testing.T, prefix string, patch []reason.Operation) []byte {
	t.Helper()
	moved := make([]reason.Operation, len(patch))
	for i, operation := range patch {
		operation.Path = prefix + operation.Path
		moved[i] = operation
	}
	text, err := json.Marshal(moved)
	require.NoError(t, err)
	return text
}

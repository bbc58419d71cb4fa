package main

import (
	"encoding/json"
	"math/rand"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/examples/explain/internal/report"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	drawn "github.com/kubematch/kubematch/internal/testing/sample"
)

// checkFixes patches the manifests with each fix of a workload that is a patch, and returns how many there were.
func checkFixes(t require.TestingT, manifests, name string) (patches int) {
	for _, f := range ask(t, manifests).about(t, name).Fixes {
		if len(f.Edits) == 0 {
			continue
		}
		patches++
		assert.True(t, ask(t, patched(t, manifests, f)).about(t, name).Runs() || f.Places < f.Of, f.Summary)
		assert.NotEmpty(t, append(f.Commands, f.Changes...), f.Summary)
	}
	return patches
}

func paths(fixes []report.Fix) (all []string) {
	for _, f := range fixes {
		for _, e := range f.Edits {
			all = append(all, e.Patch[0].Path)
		}
	}
	return all
}

func TestEachFixOfTheSampleWorks(t *testing.T) {
	for _, name := range []string{"crunch", "spiky", "mailer", "gateway", "tolerates-one"} {
		assert.Positive(t, checkFixes(t, sampleText(t), name), name)
	}
}

func TestFixesPatchTheObjectAsWritten(t *testing.T) {
	tainted := node("a", "2", "spec: {taints: [{key: k, effect: NoSchedule}]}")
	defaults := func(item string) string {
		return manifestOf("v1", "LimitRange", "r", "spec: {limits: [{type: Container, "+item+"}]}")
	}
	bare := "{containers: [{name: app, image: app}]}"
	for path, objects := range map[string][]string{
		"/spec/tolerations":                                {tainted, pod("it", bare)},
		"/spec/template/spec/tolerations":                  {tainted, workload("DaemonSet", "it", 0, bare)},
		"/spec/jobTemplate/spec/template/spec/tolerations": {tainted, manifestOf("batch/v1", "CronJob", "it", "spec: {schedule: '@daily', jobTemplate: {spec: {template: {spec: {restartPolicy: Never, "+bare[1:]+"}}}}")},
		"/spec/template/spec/containers/0/resources":       {node("a", "2"), defaults("default: {cpu: 3}"), workload("StatefulSet", "it", 1, bare)},
	} {
		require.Positive(t, checkFixes(t, join(objects...), "it"), path)
		assert.Contains(t, paths(ask(t, join(objects...)).about(t, "it").Fixes), path)
	}

	for name, objects := range map[string][]string{
		"a minimum forbids the cut":  {node("a", "2"), defaults("min: {cpu: 3}"), pod("it", podSpec("4"))},
		"the selector needs a label": {node("a", "2"), workload("Deployment", "it", 1, bare), pod("shy", podSpec("0", "nodeName: a", antiAffinity("it")))},
	} {
		e := ask(t, join(objects...)).about(t, "it")
		assert.Equal(t, pending, e.Verdict, name)
		assert.Empty(t, paths(e.Fixes), name)
	}
}

func TestDrawnFixesWork(t *testing.T) {
	fixes := 0
	proptest.ForAll(t, 40, drawManifests, func(t require.TestingT, manifests string) { fixes += checkFixes(t, manifests, "it") })
	assert.Greater(t, fixes, 5)
}

func drawManifests(r *rand.Rand) string {
	var documents []string
	add := func(object metav1.Object) {
		text, err := json.Marshal(object)
		if err != nil {
			panic(err)
		}
		documents = append(documents, string(text))
	}
	nodes, running := drawn.Cluster(r)
	for _, n := range nodes {
		n.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}
		add(n)
	}
	for _, p := range running {
		p.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}
		add(p)
	}
	probe := drawn.Probe(r, "it")
	metav1.SetMetaDataLabel(&probe.ObjectMeta, "owner", "it")
	add(&appsv1.Deployment{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"},
		ObjectMeta: metav1.ObjectMeta{Namespace: probe.Namespace, Name: "it"},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"owner": "it"}},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: probe.Labels}, Spec: probe.Spec},
		},
	})
	return join(append(documents, proptest.Some(r, 0, 1, pool("x", "{key: karpenter.k8s.aws/instance-size, operator: In, values: [large]}"))...)...)
}

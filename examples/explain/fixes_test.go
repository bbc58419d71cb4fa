package main

import (
	"encoding/json"
	"math/rand"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/testing/proptest"
	drawn "github.com/kubematch/kubematch/internal/testing/sample"
	"github.com/kubematch/kubematch/reason"
)

// checkFixes patches the manifests with each fix of a workload, and returns how many there were.
func checkFixes(t require.TestingT, manifests, name string) int {
	fixes := ask(t, manifests).about(t, name).Fixes
	for _, f := range fixes {
		switch e := ask(t, patched(t, manifests, f)).about(t, name); {
		case !assert.True(t, e.Verdict.runs(), f.Summary):
		case f.Outcome.Nodes > 0:
			assert.Equal(t, f.Outcome.Nodes, e.Nodes.Fit, f.Summary)
		case f.Outcome.Pool != "" && assert.NotNil(t, e.NewNode, f.Summary):
			assert.Equal(t, f.Outcome.InstanceType, e.NewNode.InstanceType, f.Summary)
		}
		assert.Len(t, f.Commands, len(f.Edits))
	}
	return len(fixes)
}

func TestEachFixOfTheSampleWorks(t *testing.T) {
	for _, e := range ask(t, sampleText(t)).Workloads {
		assert.Equal(t, e.Verdict.runs(), checkFixes(t, sampleText(t), e.Name) == 0, e.Name)
	}
}

func TestFixesPatchTheObjectAsWritten(t *testing.T) {
	tainted := node("a", "2", "spec: {taints: [{key: k, effect: NoSchedule}]}")
	defaults := func(item string) string {
		return object("v1", "LimitRange", "r", "spec: {limits: [{type: Container, "+item+"}]}")
	}
	bare := "{containers: [{name: app}]}"
	for path, objects := range map[string][]string{
		"/spec/tolerations":                                {tainted, pod("it", bare)},
		"/spec/template/spec/tolerations":                  {tainted, workload("DaemonSet", "it", 0, bare)},
		"/spec/jobTemplate/spec/template/spec/tolerations": {tainted, object("batch/v1", "CronJob", "it", "spec: {jobTemplate: {spec: {template: {spec: "+bare+"}}}}")},
		"/spec/template/spec/containers/0/resources":       {node("a", "2"), defaults("default: {cpu: 3}"), workload("StatefulSet", "it", 1, bare)},
	} {
		require.Positive(t, checkFixes(t, join(objects...), "it"), path)
		assert.Equal(t, path, ask(t, join(objects...)).about(t, "it").Fixes[0].Edits[0].Patch[0].Path)
	}

	for name, objects := range map[string][]string{
		"a minimum forbids the cut":  {node("a", "2"), defaults("min: {cpu: 3}"), pod("it", podSpec("4"))},
		"the selector needs a label": {node("a", "2"), workload("Deployment", "it", 1, bare), pod("shy", podSpec("0", "nodeName: a", antiAffinity("it")))},
	} {
		e := ask(t, join(objects...)).about(t, "it")
		assert.Equal(t, pending, e.Verdict, name)
		assert.Empty(t, e.Fixes, name)
	}
}

func TestDrawnFixesWork(t *testing.T) {
	fixes := 0
	proptest.ForAll(t, 60, drawManifests, func(t require.TestingT, manifests string) { fixes += checkFixes(t, manifests, "it") })
	assert.Greater(t, fixes, 20)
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
	add(&appsv1.Deployment{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"},
		ObjectMeta: metav1.ObjectMeta{Namespace: probe.Namespace, Name: "it"},
		Spec:       appsv1.DeploymentSpec{Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: probe.Labels}, Spec: probe.Spec}},
	})
	return join(append(documents, proptest.Some(r, 0, 1, pool("x", "{key: karpenter.k8s.aws/instance-size, operator: In, values: [large]}"))...)...)
}

func TestCommandsAreSafeToPaste(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("needs a POSIX shell")
	}
	const hostile = "'; echo $(x) `y` \\ \"!\n\x1b\u009b"
	value, err := json.Marshal(hostile)
	require.NoError(t, err)
	edit := reason.Edit{Kind: "Deployment", Namespace: "team", Name: "web", Patch: []reason.Operation{{Op: "add", Path: "/" + hostile, Value: value}}}
	printed, err := exec.Command("sh", "-c", `kubectl() { printf '%s\n' "$@"; }; `+patchCommand(edit)).CombinedOutput()
	require.NoError(t, err)
	words := strings.Split(strings.TrimSpace(string(printed)), "\n")
	require.Len(t, words, 8)
	assert.Equal(t, []string{"patch", "deployment", "web", "-n", "team", "--type=json", "-p"}, words[:7])
	want, err := json.Marshal(edit.Patch)
	require.NoError(t, err)
	assert.JSONEq(t, string(want), words[7])

	for _, name := range []string{"--all", "a b", "$(x)", ""} {
		edit.Name = name
		assert.Empty(t, patchCommand(edit))
	}
}

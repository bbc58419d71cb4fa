package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubematch/kubematch/examples/explain/internal/report"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate"
)

func command(stdin string, args ...string) (stdout, stderr string, exitCode int) {
	var out, err strings.Builder
	exitCode = run(args, strings.NewReader(stdin), &out, &err)
	return out.String(), err.String(), exitCode
}

// answer is a report as a script would read it.
type answer struct{ report.Report }

// ask gives the manifests on standard input, with the sample catalog unless the arguments name another.
func ask(t require.TestingT, manifests string, args ...string) (a answer) {
	stdout, stderr, code := command(manifests, append([]string{"-catalog", "sample", "-o", "json", "-"}, args...)...)
	require.Zero(t, code, stderr)
	require.NoError(t, json.Unmarshal([]byte(stdout), &a))
	return a
}

func (a answer) about(t require.TestingT, name string) *report.Workload {
	i := slices.IndexFunc(a.Workloads, func(w report.Workload) bool { return w.Name == name })
	require.GreaterOrEqual(t, i, 0, "no entry for %s", name)
	return &a.Workloads[i]
}

const (
	fits       = simulate.Fits
	provisions = simulate.Provisions
	pending    = simulate.Pending
	refused    = simulate.Refused
)

func codes(reasons []reason.Reason) (all []reason.Code) {
	for _, r := range reasons {
		all = append(all, r.Code)
	}
	return all
}

const separator = "\n---\n"

func join(documents ...string) string { return strings.Join(documents, separator) }

func sampleText(t require.TestingT) string {
	names, err := fs.Glob(sample, "sample/*")
	require.NoError(t, err)
	var files []string
	for _, name := range names {
		text, err := sample.ReadFile(name)
		require.NoError(t, err)
		files = append(files, string(text))
	}
	return join(files...)
}

func asJSON(t require.TestingT, manifests string) (documents []string) {
	for document := range strings.SplitSeq(manifests, separator) {
		text, err := yaml.YAMLToJSON([]byte(document))
		require.NoError(t, err)
		documents = append(documents, string(text))
	}
	return documents
}

// patched applies a fix to the documents as written, with the API server's patch library.
func patched(t require.TestingT, manifests string, f report.Fix) string {
	documents := asJSON(t, manifests)
	for _, e := range f.Edits {
		i := -1
		for j, document := range documents { // The last of a name is the manifest.
			var object metav1.PartialObjectMetadata
			require.NoError(t, json.Unmarshal([]byte(document), &object))
			if object.Kind == e.Kind && object.Name == e.Name {
				i = j
			}
		}
		require.GreaterOrEqual(t, i, 0, "no %s %s", e.Kind, e.Name)
		operations, err := json.Marshal(e.Patch)
		require.NoError(t, err)
		patch, err := jsonpatch.DecodePatch(operations)
		require.NoError(t, err)
		edited, err := patch.Apply([]byte(documents[i]))
		require.NoError(t, err, "%s", operations)
		documents[i] = string(edited)
	}
	return join(documents...)
}

func node(name, cpu string, more ...string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Node\nmetadata: {name: %s, labels: {kubernetes.io/hostname: %[1]s}}\nstatus: {allocatable: {cpu: %q, memory: 8Gi, pods: 110}}\n%s",
		name, cpu, strings.Join(more, "\n"))
}

// podSpec has one container, and the further fields that are given.
func podSpec(cpu string, fields ...string) string {
	return fmt.Sprintf("{containers: [{name: app, image: app, resources: {requests: {cpu: %q}}}], %s}", cpu, strings.Join(fields, ", "))
}

func pod(name, spec string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata: {name: %s}\nspec: %s", name, spec)
}

// storedPod is a pod of a dump, which a controller of the given kind and name made from the workload app.
func storedPod(name, app, ownerKind, owner, spec string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Pod
metadata:
  name: %s
  uid: %[1]s
  labels: {app: %s, pod-template-hash: abc}
  ownerReferences: [{kind: %s, name: %s, controller: true}]
spec: %s`, name, app, ownerKind, owner, spec)
}

func workload(kind, name string, replicas int, spec string) string {
	count := fmt.Sprintf("replicas: %d, ", replicas)
	if kind == "DaemonSet" {
		count = ""
	}
	return fmt.Sprintf("apiVersion: apps/v1\nkind: %s\nmetadata: {name: %s}\nspec: {%sselector: {matchLabels: {app: %[2]s}}, template: {metadata: {labels: {app: %[2]s}}, spec: %[4]s}}",
		kind, name, count, spec)
}

func pool(name string, requirements ...string) string {
	return fmt.Sprintf(`apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: %s}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements: [%s]`, name, strings.Join(requirements, ", "))
}

func manifestOf(apiVersion, kind, name, rest string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s}\n%s", apiVersion, kind, name, rest)
}

func antiAffinity(app string) string {
	return "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: " + app + "}}}]}}"
}

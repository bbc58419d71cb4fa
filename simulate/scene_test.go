package simulate_test

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate"
)

// A scene is text with one object on each line: its kind, its name, and its other fields in YAML's flow style.
// A * before the kind marks one that is stored.

func scene(t *testing.T, lines ...string) (objects []runtime.Object) {
	t.Helper()
	for line := range strings.Lines(strings.Join(lines, "\n")) {
		parts := append(strings.SplitN(strings.TrimSpace(line), " ", 3), "", "")
		if parts[0] == "" {
			continue
		}
		kind, stored := strings.CutPrefix(parts[0], "*")
		o := &unstructured.Unstructured{}
		text, err := yaml.YAMLToJSON([]byte("{kind: " + kind + ", " + parts[2] + "}"))
		require.NoError(t, err, line)
		require.NoError(t, utiljson.Unmarshal(text, &o.Object), line)
		for known := range kinds.All() {
			if known.Kind == kind && o.GetAPIVersion() == "" {
				o.SetGroupVersionKind(kinds.Preferred(known))
			}
		}
		o.SetName(path.Base(parts[1]))
		o.SetNamespace(strings.Trim(path.Dir(parts[1]), "."))
		if stored {
			o.SetUID(types.UID("uid-" + o.GetName()))
		}
		objects = append(objects, o)
	}
	return objects
}

func worldOf(t *testing.T, config simulate.Config, lines ...string) *simulate.World {
	t.Helper()
	return configured(t, config, scene(t, lines...)...)
}

// dump returns a cluster of which all kinds but Namespace were given in full.
func dump(t *testing.T, lines ...string) *simulate.World {
	t.Helper()
	return worldOf(t, simulate.Config{Complete: allKinds()}, lines...)
}

func allKinds() []schema.GroupKind {
	return slices.DeleteFunc(simulate.Kinds(), func(k schema.GroupKind) bool { return k == kinds.Namespace })
}

func applyText(t *testing.T, w *simulate.World, lines ...string) simulate.Outcome {
	t.Helper()
	return apply(t, w, scene(t, lines...)...)
}

// host is a node in a zone. More fields may follow.
func host(name, zone, cpu string) string {
	return fmt.Sprintf("*Node %s metadata: {labels: {kubernetes.io/hostname: %[1]s, topology.kubernetes.io/zone: %s}}, status: {allocatable: {cpu: %s, memory: 8Gi, pods: 110}}", name, zone, cpu)
}

// hosts are n0, n1 and so on, in the zones z0 and z1 by turns.
func hosts(n int, cpu string) string {
	var lines []string
	for i := range n {
		lines = append(lines, host(fmt.Sprint("n", i), fmt.Sprint("z", i%2), cpu))
	}
	return strings.Join(lines, "\n")
}

const unreachable = ", spec: {taints: [{key: node.kubernetes.io/unreachable, effect: NoSchedule}]}"

// taintedBy may follow a host.
func taintedBy(key string) string {
	return ", spec: {taints: [{key: " + key + ", effect: NoSchedule}]}"
}

// app is the fields of a pod's spec with one container. More may follow.
func app(image, cpu string) string {
	return fmt.Sprintf(`containers: [{name: app, image: "%s", resources: {requests: {cpu: %s}}}]`, image, cpu)
}

// controller is a workload whose pods have the label app. settings are further fields of its spec.
func controller(kind, name, settings, pod string) string {
	if settings != "" {
		settings += ", "
	}
	return fmt.Sprintf("%s %s spec: {%sselector: {matchLabels: {app: %s}}, template: {metadata: {labels: {app: %[4]s}}, spec: {%s}}}", kind, name, settings, path.Base(name), pod)
}

func deployment(replicas int, pod string) string {
	return controller("Deployment", "web", fmt.Sprint("replicas: ", replicas), pod)
}

func job(name, settings, pod string) string {
	return fmt.Sprintf("Job %s spec: {template: {metadata: {labels: {app: %[1]s}}, spec: {restartPolicy: Never, %s}}, %s}", name, pod, settings)
}

// The statuses of a stored pod.
const (
	ready    = "phase: Running, conditions: [{type: Ready, status: 'True'}]"
	unready  = "phase: Running, conditions: [{type: Ready, status: 'False'}]"
	starting = "phase: Pending"
	crashing = unready + ", containerStatuses: [{name: app, state: {waiting: {reason: CrashLoopBackOff, message: back-off 5m}}}]"
	noImage  = starting + ", containerStatuses: [{name: app, state: {waiting: {reason: ImagePullBackOff}}}]"
)

// owned is a stored pod whose controller is given as Kind/name. Its name up to the first dash is its label app.
func owned(name, owner, node, pod, status string) string {
	kind, ownerName, _ := strings.Cut(owner, "/")
	label, _, _ := strings.Cut(name, "-")
	labels := "app: " + label
	if kind == "ReplicaSet" {
		labels += ", pod-template-hash: " + strings.TrimPrefix(ownerName, label+"-")
	}
	if kind == "Job" {
		labels += ", job-name: " + ownerName
	}
	return fmt.Sprintf("*Pod %s metadata: {labels: {%s}, ownerReferences: [{kind: %s, name: %s, controller: true}]}, spec: {nodeName: '%s', %s}, status: {%s}", name, labels, kind, ownerName, node, pod, status)
}

// replica is a stored pod of the Deployment web.
func replica(suffix, node, pod, status string) string {
	return owned("web-"+suffix, "ReplicaSet/web-h1", node, pod, status)
}

func deleted(pod string) string {
	return strings.Replace(pod, "metadata: {", "metadata: {deletionTimestamp: '2020-01-01T00:00:00Z', ", 1)
}

func budget(rule string) string {
	return "*PodDisruptionBudget web spec: {selector: {matchLabels: {app: web}}, " + rule + "}"
}

func about(t *testing.T, r simulate.Review, name string) simulate.Assessment {
	t.Helper()
	i := slices.IndexFunc(r.Workloads, func(a simulate.Assessment) bool { return a.Name == name })
	require.GreaterOrEqual(t, i, 0, "no assessment of %s", name)
	return r.Workloads[i]
}

// subjects joins what some reasons are about.
func subjects(reasons []reason.Reason) string {
	var all []string
	for _, r := range reasons {
		all = append(all, r.Subject)
	}
	return strings.Join(all, "; ")
}

// ending is what a table expects of a change.
type ending struct {
	completes reason.Verdict
	// says is a part of the outcome's JSON, and fix the summary of its first stall's first fix.
	says, fix string
}

func (want ending) check(t *testing.T, o simulate.Outcome) {
	t.Helper()
	text, err := json.Marshal(o)
	require.NoError(t, err)
	assert.Equal(t, want.completes, o.Completes, "%s", text)
	assert.Contains(t, string(text), want.says)
	if want.fix == "" {
		return
	}
	require.NotEmpty(t, o.Stalls, "%s", text)
	assert.Equal(t, want.fix, append(summaries(o.Stalls[0].Fixes), "none")[0], "%s", text)
}

const (
	yes     = reason.Yes
	no      = reason.No
	unknown = reason.Unknown
)

// applyCase is a cluster, some manifests, and how their apply ends.
type applyCase struct {
	cluster, manifests []string
	ending
}

func runApplies(t *testing.T, config simulate.Config, cases map[string]applyCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) { c.check(t, applyText(t, worldOf(t, config, c.cluster...), c.manifests...)) })
	}
}

func all(lines ...string) []string { return lines }

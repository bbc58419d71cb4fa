package conformance_test

import (
	"encoding/json"
	"slices"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/conformance/internal/cases"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/reason"
)

func TestRecordedPendingPodsGetFixesThatWork(t *testing.T) {
	pending, helped := 0, 0
	for _, c := range cases.Kubernetes[recordedCluster](t, "scheduling") {
		cluster := c.build(t)
		for _, probe := range c.Probes {
			pod := decoded[corev1.Pod](t, probe.Pod)
			if cluster.Check(pod).Count() > 0 {
				continue
			}
			fixes := cluster.Fixes(pod)
			if pending++; len(fixes) > 0 {
				helped++
			}
			t.Run(c.Name+"/"+probe.Name, func(t *testing.T) {
				for _, fix := range fixes {
					requireFixWorks(t, c, probe.Pod, fix)
				}
			})
		}
	}
	t.Logf("%d of %d pending pods get a fix", helped, pending)
	require.GreaterOrEqual(t, float64(helped), 0.8*float64(pending))
}

func requireFixWorks(t *testing.T, c recordedCluster, pod json.RawMessage, fix reason.Fix) {
	t.Helper()
	faultsBefore := len(fit.Validate(decoded[corev1.Pod](t, pod)))
	c.Nodes = slices.Clone(c.Nodes)
	for _, edit := range fix.Edits {
		document := &pod
		if edit.Kind == reason.KindNode {
			document = &c.Nodes[slices.IndexFunc(c.Nodes, func(n json.RawMessage) bool { return decoded[corev1.Node](t, n).Name == edit.Name })]
		}
		*document = patched(t, *document, edit)
	}
	require.Positive(t, fix.Outcome.Nodes)
	require.Equal(t, fix.Outcome.Nodes, c.build(t).Check(decoded[corev1.Pod](t, pod)).Count(), fix.String())
	require.LessOrEqual(t, len(fit.Validate(decoded[corev1.Pod](t, pod))), faultsBefore, fix.String())
}

// patched applies an edit with a JSON patch library that is not ours.
func patched(t *testing.T, document json.RawMessage, edit reason.Edit) json.RawMessage {
	t.Helper()
	operations, err := json.Marshal(edit.Patch)
	require.NoError(t, err)
	patch, err := jsonpatch.DecodePatch(operations)
	require.NoError(t, err)
	document, err = patch.Apply(document)
	require.NoError(t, err, string(operations))
	return document
}

package conformance_test

import (
	"encoding/json"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/conformance/internal/cases"
	"github.com/kubematch/kubematch/limits"
)

// The patch is applied to the pod's JSON as it was submitted, which Go's types would pad.
func TestRecordedRefusalsAreRepaired(t *testing.T) {
	type admission struct {
		Name        string
		LimitRanges []corev1.LimitRange
		Pod         json.RawMessage
		Stage       string
	}
	refused, repaired := map[string]int{}, map[string]int{}
	for _, c := range cases.Kubernetes[admission](t, "admission") {
		if c.Stage == "" {
			continue
		}
		refused[c.Stage]++
		t.Run(c.Name, func(t *testing.T) {
			var pod, patched corev1.Pod
			require.NoError(t, json.Unmarshal(c.Pod, &pod))
			fix, err := limits.Fix(&pod, c.LimitRanges)
			if err != nil {
				t.Log(err)
				if c.Stage == "limitRange" {
					require.Regexp(t, "^no amount of|is invalid: .*Unsupported value", err.Error())
				}
				return
			}
			document := c.Pod
			for _, edit := range fix.Edits {
				operations, err := json.Marshal(edit.Patch)
				require.NoError(t, err)
				patch, err := jsonpatch.DecodePatch(operations)
				require.NoError(t, err)
				document, err = patch.Apply(document)
				require.NoError(t, err)
			}
			require.NoError(t, json.Unmarshal(document, &patched))
			_, err = limits.Admit(&patched, c.LimitRanges)
			require.NoError(t, err, fix.String())
			repaired[c.Stage]++
		})
	}
	t.Logf("repaired %v of the refused %v", repaired, refused)
	require.GreaterOrEqual(t, float64(repaired["limitRange"]), 0.98*float64(refused["limitRange"]))
}

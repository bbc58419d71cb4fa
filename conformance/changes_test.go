package conformance_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/conformance/internal/cases"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate"
)

// changeCase is a rollout or a drain, and how the workload web ended under the real controllers.
type changeCase struct {
	Name                      string
	Objects                   []*unstructured.Unstructured
	Apply                     *unstructured.Unstructured
	Drain                     []string
	Completes                 bool
	Desired, Running, Updated int
}

func TestChangesEndAsRecorded(t *testing.T) {
	for _, c := range cases.Kubernetes[changeCase](t, "changes") {
		t.Run(c.Name, func(t *testing.T) {
			objects := make([]runtime.Object, len(c.Objects))
			for i, o := range c.Objects {
				objects[i] = o
			}
			world, err := simulate.New(simulate.Config{}, objects...)
			require.NoError(t, err)
			var outcome simulate.Outcome
			if c.Apply != nil {
				outcome, err = world.Apply(t.Context(), c.Apply)
			} else {
				outcome, err = world.Drain(t.Context(), c.Drain...)
			}
			require.NoError(t, err)

			assert.Equal(t, map[bool]reason.Verdict{true: reason.Yes, false: reason.No}[c.Completes], outcome.Completes)
			assert.Equal(t, c.Completes, len(outcome.Stalls) == 0)
			i := slices.IndexFunc(outcome.Workloads, func(s simulate.Status) bool { return s.Name == "web" })
			require.NotEqual(t, -1, i)
			web := outcome.Workloads[i]
			assert.Equal(t, []int{c.Desired, c.Running, c.Updated}, []int{web.Desired, web.Running, web.Updated}, "desired, running, updated")
		})
	}
}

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
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/simulate"
)

// changeCase is a rollout, a drain or an upgrade, and how the workload web ended under the real controllers.
type changeCase struct {
	Name           string
	Objects        []*unstructured.Unstructured
	Apply          *unstructured.Unstructured
	Drain, Upgrade []string
	Surge          int

	Completes                 bool
	Desired, Running, Updated int
	// Varies says that other runs of the same scene ended otherwise.
	Varies bool
}

func objectsOf(list []*unstructured.Unstructured) (objects []runtime.Object) {
	for _, o := range list {
		objects = append(objects, o)
	}
	return objects
}

func (c changeCase) ask(t *testing.T, r release.Release) simulate.Outcome {
	t.Helper()
	world, err := simulate.New(simulate.Config{Release: r}, objectsOf(c.Objects)...)
	require.NoError(t, err)
	var outcome simulate.Outcome
	switch {
	case c.Apply != nil:
		outcome, err = world.Apply(t.Context(), c.Apply)
	case c.Upgrade != nil:
		outcome, err = world.Upgrade(t.Context(), c.Surge, c.Upgrade...)
	default:
		outcome, err = world.Drain(t.Context(), c.Drain...)
	}
	require.NoError(t, err)
	return outcome
}

var verdictOf = map[bool]reason.Verdict{true: reason.Yes, false: reason.No}

func replayChanges(t *testing.T, r release.Release, all []changeCase) {
	t.Helper()
	unknown, steady := 0, 0
	for _, c := range all {
		outcome := c.ask(t, r)
		if c.Varies {
			assert.NotEqual(t, verdictOf[!c.Completes], outcome.Completes, c.Name)
			continue
		}
		steady++
		if outcome.Completes == reason.Unknown {
			unknown++
			t.Log(c.Name, "completes:", c.Completes, outcome.NotChecked)
			continue
		}
		assert.Equal(t, verdictOf[c.Completes], outcome.Completes, c.Name)
		assert.Equal(t, c.Completes, len(outcome.Stalls) == 0, c.Name)
		if i := slices.IndexFunc(outcome.Workloads, func(s simulate.Status) bool { return s.Name == "web" }); assert.NotEqual(t, -1, i, c.Name) {
			web := outcome.Workloads[i]
			assert.Equal(t, []int{c.Desired, c.Running, c.Updated}, []int{web.Desired, web.Running, web.Updated}, "%s: desired, running, updated", c.Name)
		}
	}
	t.Logf("%d of %d are left to chance", unknown, steady)
	assert.LessOrEqual(t, unknown, steady/10, "left to chance")
}

func TestChangesEndAsRecorded(t *testing.T) { cases.EachRelease(t, "changes", replayChanges) }

func TestCrashesFinishedJobsAndUpgradesEndAsRecorded(t *testing.T) {
	replayChanges(t, release.Release{}, cases.Bundled[changeCase](t, "disruptions"))
}

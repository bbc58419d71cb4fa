package simulate_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubematch/kubematch/internal/testing/apps"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate"
)

// parse reads YAML documents, which may be indented with tabs.
func parse(t *testing.T, text string) (objects []runtime.Object) {
	t.Helper()
	text = strings.ReplaceAll(text, "\t", "")
	for decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(text), 4096); ; {
		o := &unstructured.Unstructured{}
		err := decoder.Decode(o)
		if errors.Is(err, io.EOF) {
			return objects
		}
		require.NoError(t, err)
		objects = append(objects, o)
	}
}

// world returns some nodes with the objects.
func world(t *testing.T, nodes int, cpu string, objects ...runtime.Object) *simulate.World {
	t.Helper()
	return configured(t, simulate.Config{}, append(apps.Nodes(nodes, cpu), objects...)...)
}

func configured(t *testing.T, config simulate.Config, objects ...runtime.Object) *simulate.World {
	t.Helper()
	w, err := simulate.New(config, objects...)
	require.NoError(t, err)
	return w
}

func apply(t *testing.T, w *simulate.World, objects ...runtime.Object) simulate.Outcome {
	t.Helper()
	o, err := w.Apply(t.Context(), objects...)
	require.NoError(t, err)
	return o
}

func drain(t *testing.T, w *simulate.World, nodes ...string) simulate.Outcome {
	t.Helper()
	o, err := w.Drain(t.Context(), nodes...)
	require.NoError(t, err)
	return o
}

func review(t *testing.T, w *simulate.World) simulate.Review {
	t.Helper()
	r, err := w.Review(t.Context(), simulate.ReviewOptions{})
	require.NoError(t, err)
	return r
}

func reviewThoroughly(t *testing.T, w *simulate.World) simulate.Review {
	t.Helper()
	r, err := w.Review(t.Context(), simulate.ReviewOptions{Thorough: true})
	require.NoError(t, err)
	return r
}

// counts returns the desired, running and updated pods of the outcome's only workload.
func counts(t *testing.T, o simulate.Outcome) [3]int {
	t.Helper()
	require.Len(t, o.Workloads, 1)
	return [3]int{o.Workloads[0].Desired, o.Workloads[0].Running, o.Workloads[0].Updated}
}

// stall returns the only stall of an outcome that is sure not to complete.
func stall(t *testing.T, o simulate.Outcome) simulate.Stall {
	t.Helper()
	require.Equal(t, reason.No, o.Completes)
	require.Len(t, o.Stalls, 1)
	return o.Stalls[0]
}

func codes(reasons []reason.Reason) (codes []reason.Code) {
	for _, r := range reasons {
		codes = append(codes, r.Code)
	}
	return codes
}

func summaries(fixes []simulate.Fix) (summaries []string) {
	for _, f := range fixes {
		summaries = append(summaries, f.Summary)
	}
	return summaries
}

func ptr[T any](value T) *T { return &value }

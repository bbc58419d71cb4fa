package simulate_test

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/internal/testing/apps"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate"
)

func TestUndrainableAgreesWithDrainingEachNode(t *testing.T) {
	found := 0
	proptest.ForAll(t, 100, apps.Draw, func(t require.TestingT, scene apps.Scene) {
		w, err := simulate.New(simulate.Config{}, scene.With(scene.Before)...)
		require.NoError(t, err)
		var want, got []string
		for i := range scene.Nodes {
			o, err := w.Drain(context.Background(), "n"+strconv.Itoa(i))
			if require.NoError(t, err); o.Completes != reason.Yes {
				want = append(want, "n"+strconv.Itoa(i))
			}
		}
		nodes, err := w.Undrainable(context.Background())
		require.NoError(t, err)
		for _, n := range nodes {
			got, found = append(got, n.Node), found+1
		}
		assert.Equal(t, want, got)
	})
	assert.Greater(t, found, 20)
}

func patched(t require.TestingT, o runtime.Object, operations []reason.Operation) runtime.Object {
	document, err := json.Marshal(o)
	require.NoError(t, err)
	text, err := json.Marshal(operations)
	require.NoError(t, err)
	patch, err := jsonpatch.DecodePatch(text)
	require.NoError(t, err)
	document, err = patch.Apply(document)
	require.NoError(t, err)
	edited := reflect.New(reflect.TypeOf(o).Elem()).Interface()
	require.NoError(t, json.Unmarshal(document, edited))
	return edited.(runtime.Object)
}

func TestAFixInTheManifestPlacesWhatItSays(t *testing.T) {
	tried := 0
	proptest.ForAll(t, 200, apps.Draw, func(t require.TestingT, scene apps.Scene) {
		w, err := simulate.New(simulate.Config{}, scene.With(scene.Before)...)
		require.NoError(t, err)
		// A fix is tried in the room that others leave at the end, so none of them may be waiting for it.
		if before, err := w.Review(context.Background(), simulate.ReviewOptions{}); err != nil || len(before.Bill.Unplaced) > 0 {
			require.NoError(t, err)
			return
		}
		o, err := w.Apply(context.Background(), scene.After)
		require.NoError(t, err)
		for _, s := range o.Stalls {
			assert.LessOrEqual(t, len(s.Fixes), 3)
			for _, f := range s.Fixes {
				if len(f.Edits) != 1 || f.Edits[0].Kind == reason.KindNode {
					continue
				}
				manifests := []runtime.Object{scene.After}
				if i := slices.IndexFunc(scene.Objects, func(o runtime.Object) bool { _, ok := o.(*corev1.ResourceQuota); return ok }); f.Edits[0].Kind == reason.KindResourceQuota {
					manifests = append(manifests, patched(t, scene.Objects[i], f.Edits[0].Patch))
				} else {
					manifests[0] = patched(t, scene.After, f.Edits[0].Patch)
				}
				fixed, err := w.Apply(context.Background(), manifests...)
				require.NoError(t, err)
				assert.Equal(t, f.Places, fixed.Workloads[0].Updated, f.Summary)
				tried++
			}
		}
	})
	assert.Greater(t, tried, 20)
}

func TestAnswersDependOnNothingButTheObjects(t *testing.T) {
	proptest.ForAll(t, 60, apps.Draw, func(t require.TestingT, scene apps.Scene) {
		given := scene.String()
		answer := func(objects []runtime.Object, afterNew func()) string {
			w, err := simulate.New(simulate.Config{}, objects...)
			require.NoError(t, err)
			afterNew()
			o, err := w.Apply(context.Background(), scene.After)
			require.NoError(t, err)
			drained, err := w.Drain(context.Background(), "n0")
			require.NoError(t, err)
			text, err := json.Marshal([]simulate.Outcome{o, drained})
			require.NoError(t, err)
			return string(text)
		}
		first := answer(scene.With(scene.Before), func() {})
		assert.Equal(t, given, scene.String(), "the input has changed")

		var copies []runtime.Object
		for _, o := range slices.Backward(scene.With(scene.Before)) {
			copies = append(copies, o.DeepCopyObject())
		}
		assert.Equal(t, first, answer(copies, func() {
			for _, o := range copies {
				reflect.ValueOf(o).Elem().SetZero()
			}
		}))
	})
}

package conformance_test

import (
	"fmt"
	"math/rand"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	volumehelper "k8s.io/component-helpers/storage/volume"

	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/internal/testing/sample"
	"github.com/kubematch/kubematch/volume"
)

func TestRecordedVolumes(t *testing.T) { compareScenes(t, "volumes") }

func TestMatchAgreesWithComponentHelpers(t *testing.T) {
	draw := func(r *rand.Rand) sample.StorageScene {
		s := sample.Storage(r)
		s.Doubt(r)
		return s
	}
	matches := 0
	proptest.ForAll(t, 500, draw, func(t require.TestingT, s sample.StorageScene) {
		for _, claim := range s.Claims {
			for _, node := range s.Nodes {
				want, _ := volumehelper.FindMatchingVolume(claim, s.Volumes, node, nil, true, true)
				got, ok := volume.Match(claim, s.Volumes, node)
				require.Equal(t, want, got, "%s on %s", claim.Name, node.Name)
				if ok {
					matches++
				}
			}
			got, _ := volume.Match(claim, s.Volumes, nil)
			require.Equal(t, askAsTheController(claim, s.Volumes), got, claim.Name)
		}
	})
	require.Greater(t, matches, 1000)
}

// askAsTheController hands upstream the volumes of each set of access modes that will do, shortest
// set first. No two drawn sets of one length have a mode in common, so their order does not matter.
func askAsTheController(claim *corev1.PersistentVolumeClaim, volumes []*corev1.PersistentVolume) *corev1.PersistentVolume {
	byModes := map[string][]*corev1.PersistentVolume{}
	var sets [][]corev1.PersistentVolumeAccessMode
	for _, pv := range volumes {
		if volumehelper.CheckAccessModes(claim, pv) {
			sets = append(sets, pv.Spec.AccessModes)
			byModes[fmt.Sprint(pv.Spec.AccessModes)] = append(byModes[fmt.Sprint(pv.Spec.AccessModes)], pv)
		}
	}
	slices.SortFunc(sets, func(a, b []corev1.PersistentVolumeAccessMode) int { return len(a) - len(b) })
	for _, modes := range sets {
		if pv, _ := volumehelper.FindMatchingVolume(claim, byModes[fmt.Sprint(modes)], nil, nil, false, true); pv != nil {
			return pv
		}
	}
	return nil
}

package nodepool_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/instancetype"
	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
)

// These tests are about which of the changes that would work are offered, and how they are ranked.

func TestNoFixToleratesATaintThatThePodCannotRunUnder(t *testing.T) {
	for name, taint := range map[string]corev1.Taint{
		"another operating system": {Key: "os", Value: "windows", Effect: corev1.TaintEffectNoSchedule},
		"a condition of the node":  {Key: corev1.TaintNodeDiskPressure, Effect: corev1.TaintEffectNoSchedule},
	} {
		pool := shopPool("", "")
		pool.Spec.Template.Spec.Taints = []corev1.Taint{taint}
		_, err := shopPlanner(pool).Place(web())
		require.Error(t, err, name)
		assert.Empty(t, shopPlanner(pool).Fixes(web()), name)
	}
}

func TestARequestIsLoweredToTheLargestTypeThoughASmallerOneIsCheaper(t *testing.T) {
	types := shopTypes()[1:3]
	types[0].Capacity["cpu"] = pt.Amounts("cpu=6")["cpu"]
	config := withPool(shopPool("", ""))
	config.Catalog = orPanic(instancetype.NewCatalog(types))
	fixes := pt.Planner(t, config).Fixes(shopPod("cpu: 9", ""))
	require.Len(t, fixes, 1)
	assert.Equal(t, "in the pod, lower the cpu request of container app from 9 to 8", fixes[0].String())
}

func TestChangingAValueIsACorrectionOnlyIfItIsATypo(t *testing.T) {
	pool := shopPool("", "")
	pool.Spec.Template.Metadata.Labels = map[string]string{"team": "platform"}
	for written, want := range map[string]reason.FixKind{"platfrm": reason.Correction, "payments": reason.LooserRule} {
		fixes := shopPlanner(pool).Fixes(web(pt.Selects("team", written)))
		require.Len(t, fixes, 1, written)
		assert.Equal(t, "in the pod, change the nodeSelector's team from "+written+" to platform", fixes[0].String())
		assert.Equal(t, want, fixes[0].Kind, written)
	}
}

func TestAtMostThreeFixesAreOffered(t *testing.T) {
	var pools []*nodepool.NodePool
	for i := range 5 {
		pools = append(pools, poolOfCores(fmt.Sprint("full", i), 0))
		assert.Len(t, shopPlanner(pools...).Fixes(web()), min(len(pools), 3), "each pool's limit could be raised")
	}
}

func editsAPool(fix reason.Fix) bool {
	return slices.ContainsFunc(fix.Edits, func(e reason.Edit) bool { return e.Kind != reason.KindPod })
}

func TestNoFixGivesAPoolMoreRequirementsThanKarpenterAccepts(t *testing.T) {
	for count, offered := range map[int]bool{99: true, 100: false} {
		var requirements []string
		for i := range count {
			requirements = append(requirements, fmt.Sprintf("label%d In x", i))
		}
		fixes := shopPlanner(pt.Pool("p", requirements...)).Fixes(web(pt.Selects("team", "ml")))
		require.NotEmpty(t, fixes, "the pod can still drop its selector")
		assert.Equal(t, offered, slices.ContainsFunc(fixes, editsAPool), "%d requirements", count)
	}
}

func TestNoLabelIsAddedToAPoolForAPodThatContradictsItself(t *testing.T) {
	fixes := shopPlanner(shopPool("", "")).Fixes(web(pt.Selects("team", "ml"), pt.Requires("team In web")))
	require.NotEmpty(t, fixes)
	assert.False(t, slices.ContainsFunc(fixes, editsAPool), "%v", fixes)
}

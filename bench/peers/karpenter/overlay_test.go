package karpenter_test

import (
	"fmt"
	"math/rand"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/karpenter/pkg/apis/v1alpha1"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeoverlay"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/nodepool"
)

func drawOverlays(r *rand.Rand) (overlays []*v1alpha1.NodeOverlay) {
	for i := range 1 + r.Intn(5) {
		o := &v1alpha1.NodeOverlay{TypeMeta: metav1.TypeMeta{APIVersion: "karpenter.sh/v1alpha1", Kind: "NodeOverlay"}, ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("overlay", i)}}
		for _, text := range proptest.Some(r, 0, 2,
			proptest.Pick(r, "family In c", "family NotIn c"), proptest.Pick(r, "cores Gte 4", "cores Lt 4"), proptest.Pick(r, pt.Zone+" In z1", pt.Zone+" NotIn z1"),
			pt.CapacityType+" In spot", nodepool.PoolLabel+" In a", proptest.Pick(r, "team In web", "team DoesNotExist", "team NotIn web")) {
			o.Spec.Requirements = append(o.Spec.Requirements, v1alpha1.NodeSelectorRequirement(pt.Expression(text)))
		}
		switch r.Intn(4) {
		case 0:
			o.Spec.Price = new(proptest.Pick(r, "0", "0.25"))
		case 1, 2:
			o.Spec.PriceAdjustment = new(proptest.Pick(r, "+0.5", "-0.1", "+10%", "-12.5%", "-100%"))
		}
		if proptest.Chance(r, 0.5) {
			o.Spec.Capacity = pt.Amounts(proptest.Pick(r, "example.com/a=1", "example.com/a=2 example.com/b=2", "example.com/b=3", "example.com/b=3", "cpu=1"))
		}
		o.Spec.Weight = proptest.Pick(r, nil, new(int32(1)), new(int32(2)))
		overlays = append(overlays, o)
	}
	return overlays
}

func TestOverlaysAgreeWithKarpenter(t *testing.T) {
	pools := []*nodepool.NodePool{pt.Pool("a", "team Exists"), pt.Pool("b")}
	pools[1].Spec.Template.Metadata.Labels = map[string]string{"team": "web"}
	ignored := 0
	proptest.ForAll(t, 300, drawOverlays, func(t require.TestingT, overlays []*v1alpha1.NodeOverlay) {
		config, objects := nodepool.Config{Pools: pools}, []client.Object{peerPoolOf(t, pools[0]), peerPoolOf(t, pools[1])}
		for _, o := range overlays {
			config.Objects, objects = append(config.Objects, o), append(objects, o)
		}
		planner := pt.Planner(t, config)
		ignored += len(planner.IgnoredOverlays())

		kube, provider, store := newClient(objects...), cloud{types: peerTypes(pt.Catalog(t, pt.Types()))}, nodeoverlay.NewInstanceTypeStore()
		_, err := nodeoverlay.NewController(clock.RealClock{}, kube, provider, store, state.NewCluster(clock.RealClock{}, kube, provider)).Reconcile(peerContext(), reconcile.Request{})
		require.NoError(t, err)
		for _, pool := range pools {
			types, err := store.ApplyAll(pool.Name, provider.types)
			require.NoError(t, err)
			for _, want := range types {
				got, _ := planner.Catalog(pool.Name).Type(want.Name)
				require.Len(t, got.Allocatable, len(want.Allocatable()), "%s in %s", want.Name, pool.Name)
				for name, q := range want.Allocatable() {
					require.Zero(t, q.Cmp(got.Allocatable[name]), "%s of %s in %s", name, want.Name, pool.Name)
				}
				for i, o := range want.Offerings {
					require.InDelta(t, o.Price, got.Offerings[i].Price, 1e-12, "%s in %s", want.Name, pool.Name)
				}
			}
		}
	})
	assert.Greater(t, ignored, 30)
}

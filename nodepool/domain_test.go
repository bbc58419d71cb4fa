package nodepool_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
)

func TestNothingIsBoughtInADomainThatIsDown(t *testing.T) {
	for name, c := range map[string]struct {
		pool *nodepool.NodePool
		pod  *corev1.Pod
		down []string // keys and values
		// want is the zone of the machine, or the refusal's codes and values.
		want string
	}{
		"another zone serves":          {pt.Pool("a"), pt.Pod("web", ""), []string{pt.Zone, "z1"}, "z2"},
		"by its deprecated key":        {pt.Pool("a"), pt.Pod("web", ""), []string{corev1.LabelFailureDomainBetaZone, "z1"}, "z2"},
		"a preference gives way":       {pt.Pool("a"), pt.Pod("web", "", pt.Prefers(1, pt.Zone+" In z1")), []string{pt.Zone, "z1"}, "z2"},
		"a label that no node has":     {pt.Pool("a"), pt.Pod("web", ""), []string{"rack", "r1"}, "z1"},
		"the pod needs the zone":       {pt.Pool("a"), pt.Pod("web", "", pt.Selects(pt.Zone, "z1")), []string{pt.Zone, "z1", pt.Zone, "z2"}, "DomainDown z1"},
		"the pool has only the zones":  {pt.Pool("a", pt.Zone+" In z1 z2"), pt.Pod("web", ""), []string{pt.Zone, "z1", pt.Zone, "z2"}, "DomainDown z1 DomainDown z2"},
		"a label that the pool gives":  {pt.Pool("a", "rack In r1"), pt.Pod("web", ""), []string{"rack", "r1"}, "DomainDown r1"},
		"another cause is named first": {pt.Pool("a", pt.Zone+" In z1"), pt.Pod("web", "cpu=99"), []string{pt.Zone, "z1"}, "NoTypeLargeEnough 99"},
	} {
		planner := pt.Planner(t, nodepool.Config{Pools: []*nodepool.NodePool{c.pool}})
		for pair := range slices.Chunk(c.down, 2) {
			planner = planner.WithDomainDown(pair[0], pair[1])
		}
		summary := func(zone string, reasons []reason.Reason) string {
			for _, r := range reasons {
				zone += " " + string(r.Code) + " " + r.Want
			}
			return strings.TrimSpace(zone)
		}
		placement, err := planner.Place(c.pod)
		_, offering, _ := placement.Candidates.Cheapest()
		assert.Equal(t, c.want, summary(offering.Zone, reason.Of(err)), name)

		plan := orPanic(planner.Pack(t.Context(), []*corev1.Pod{c.pod}, nodepool.PackOptions{}))
		if err == nil {
			assert.Equal(t, c.want, plan.Claims[0].Offering.Zone, name)
		} else {
			assert.Equal(t, c.want, summary("", plan.Refusals[0].Reasons()), name)
		}
	}
}

func TestAFixAvoidsADomainThatIsDown(t *testing.T) {
	whole := pt.Planner(t, nodepool.Config{Pools: []*nodepool.NodePool{pt.Pool("a", pt.Zone+" In z1")}})
	fixes := whole.WithDomainDown(pt.Zone, "z1").WithDomainDown(pt.Zone, "z2").Fixes(pt.Pod("web", ""))
	require.Len(t, fixes, 1)
	assert.Contains(t, fixes[0].String(), "add z3 to the values")
	_, err := whole.Place(pt.Pod("web", ""))
	assert.NoError(t, err, "the first planner is as it was")
}

func TestAMachineThatStartsInADomainThatIsDownIsNoRoom(t *testing.T) {
	starting := plainNode("starting", "cpu=4", nodepool.PoolLabel, "a", pt.Zone, "z1")
	planner := pt.Planner(t, nodepool.Config{Pools: []*nodepool.NodePool{pt.Pool("a")}, Objects: []runtime.Object{starting}})
	assert.Len(t, planner.WithDomainDown(pt.Zone, "z2").InFlight(), 1)
	assert.Empty(t, planner.WithDomainDown(pt.Zone, "z1").InFlight())
}

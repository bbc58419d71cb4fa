package nodepool_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/instancetype"
	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/nodepool"
)

// reservedCatalog has reservations of m4 in z2, each with that many free slots.
func reservedCatalog(t *testing.T, slots int, ids ...string) *instancetype.Catalog {
	t.Helper()
	types := pt.Types()
	for _, id := range ids {
		types[4].Offerings = append(types[4].Offerings,
			instancetype.Offering{Zone: "z2", CapacityType: instancetype.Reserved, Price: 1e-8, Available: true, ReservationID: id, ReservationCapacity: slots})
	}
	return pt.Catalog(t, types)
}

func TestAReservationHasTheFewestSlotsThatAnyCatalogGivesIt(t *testing.T) {
	for _, slots := range []map[string]int{{"a": 1, "b": 3}, {"a": 3, "b": 1}} {
		config := nodepool.Config{
			Pools: []*nodepool.NodePool{pt.Pool("a"), pt.Pool("b")},
			CatalogFor: func(pool *nodepool.NodePool) *instancetype.Catalog {
				return reservedCatalog(t, slots[pool.Name], "cr-1")
			},
		}
		pods := replicas(3, "web", "cpu=3", pt.Selects(pt.CapacityType, instancetype.Reserved))
		assert.Len(t, checkedPlan(t, config, nodepool.PackOptions{}, pods).Claims, 1, slots)
	}
}

func TestAPlannedNodeIsTiedToTheOneReservationThatItUses(t *testing.T) {
	const idLabel = "karpenter.k8s.aws/capacity-reservation-id"
	config := nodepool.Config{Catalog: reservedCatalog(t, 1, "cr-1", "cr-2"), Pools: []*nodepool.NodePool{pt.Pool("all")}}
	pods := replicas(2, "web", "cpu=3")
	assert.Equal(t, []string{"cr-1", "cr-2"}, orPanic(pt.Planner(t, config).Place(pods[0])).Candidates.Values(idLabel), "one pod may use either")

	var tied [][]string
	for _, claim := range checkedPlan(t, config, nodepool.PackOptions{}, pods).Claims {
		tied = append(tied, claim.Candidates.Values(idLabel))
	}
	assert.ElementsMatch(t, [][]string{{"cr-1"}, {"cr-2"}}, tied)
}

func TestNoFixCountsOnAReservationThatIsFull(t *testing.T) {
	config := nodepool.Config{Catalog: reservedCatalog(t, 1, "cr-1"), Pools: []*nodepool.NodePool{pt.Pool("a"), pt.Pool("b", "family In c")}}
	config.Pools[0].Spec.Limits = nodepool.Limits(pt.Amounts("nodes=1"))
	planner, pods := pt.Planner(t, config), replicas(1, "web", "cpu=3", pt.Selects(pt.CapacityType, instancetype.Reserved))
	node := orPanic(planner.Node(checkedPlan(t, config, nodepool.PackOptions{}, pods).Claims[0]))

	fixes := planner.WithNodes([]*corev1.Node{node}, nil).Fixes(pods[0])
	assert.NotEmpty(t, fixes)
	for _, fix := range fixes {
		assert.Greater(t, fix.Outcome.Price, 1e-8, "%s", fix)
	}
}

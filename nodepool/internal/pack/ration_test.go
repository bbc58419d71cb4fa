package pack

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/index/machines"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
)

// newBuyer has one pool with a limit on cpu, and one type of 4 cpus that are all allocatable.
func newBuyer(t *testing.T, limit string, pods int) *buyer {
	t.Helper()
	room := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("4"), corev1.ResourcePods: resource.MustParse("99")}
	index := machines.New([]machines.Machine{{Name: "m", Capacity: room, Allocatable: room}}).WithOfferings([][]machines.Offering{{{Price: 1, Available: true}}})
	pool := provision.NewPool(provision.Spec{Name: "a", Index: index, Limits: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(limit)}}, new(provision.Settings))
	left := capacity{remaining: map[*provision.Pool]provision.Remaining{pool: pool.Remaining}}
	return &buyer{ctx: t.Context(), pools: []*provision.Pool{pool}, limited: true, left: left, outcomes: make([]Outcome, pods)}
}

// itemFor returns the pods from first on, each of so many cpus.
func (b *buyer) itemFor(first, n int, cpus int64) *item {
	option := b.pools[0].NewOption()
	g := &podGroup{
		workload:   &workload{requests: provision.Resources{{Name: corev1.ResourceCPU, Amount: 1000 * cpus}, {Name: corev1.ResourcePods, Amount: 1}}},
		podOptions: &podOptions{data: new(provision.PodData), options: []*provision.Option{&option}}, relations: relations{simulated: true},
	}
	for i := range n {
		g.members = append(g.members, first+i)
	}
	it := itemOf(g, nil)
	it.pods = g.members
	return it
}

func TestAQueueTakesEqualSharesInTurn(t *testing.T) {
	b := newBuyer(t, "8", 6)
	var order []int
	for _, e := range slices.Concat(b.queuesOf([]*item{b.itemFor(0, 4, 1), b.itemFor(4, 2, 1)})...) {
		order = append(order, e.pods...)
	}
	assert.Equal(t, []int{0, 4, 1, 2, 5, 3}, order)
}

func TestRationing(t *testing.T) {
	for name, c := range map[string]struct {
		limit string
		// Each group is a number of pods, and the cpus of each.
		groups [][2]int
		// want has a 1 for each pod that gets a machine.
		want string
	}{
		"all fit":                           {"8", [][2]int{{4, 1}, {2, 2}}, "111111"},
		"none fits":                         {"3", [][2]int{{2, 1}}, "00"},
		"the front of one group":            {"7", [][2]int{{6, 1}}, "111100"},
		"half of each":                      {"8", [][2]int{{8, 1}, {4, 2}}, "111100001100"},
		"machines hold less than the limit": {"12", [][2]int{{5, 3}}, "11100"},
		"small pods go on into spare room":  {"4", [][2]int{{2, 3}, {3, 1}}, "10100"},
		"a pod too large stops no other":    {"4", [][2]int{{1, 5}, {5, 1}}, "011110"},
	} {
		b, first := newBuyer(t, c.limit, len(c.want)), 0
		var items []*item
		for _, g := range c.groups {
			items, first = append(items, b.itemFor(first, g[0], int64(g[1]))), first+g[0]
		}
		b.buyAll(items)
		got := ""
		for _, o := range b.outcomes {
			require.NotEqual(t, o.Claim == nil, o.Refusal == nil, name)
			got += map[bool]string{true: "1", false: "0"}[o.Claim != nil]
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestACheckpointTakesBackAPurchase(t *testing.T) {
	b := newBuyer(t, "8", 7)
	require.Empty(t, b.buy([]*item{b.itemFor(0, 1, 1)}))
	start := b.save()
	require.Empty(t, b.buy([]*item{b.itemFor(1, 6, 1)}))
	require.Len(t, b.claims, 2)

	b.restore(start)
	require.Len(t, b.claims, 1)
	assert.EqualValues(t, 1, b.claims[0].requests.Of(corev1.ResourcePods))
	assert.EqualValues(t, 4000, b.left.remaining[b.pools[0]].Limits[0].Left)
	assert.Zero(t, b.outcomes[1])
}

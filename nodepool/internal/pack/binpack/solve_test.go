package binpack

import (
	"cmp"
	"context"
	"math"
	"math/rand"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/internal/testing/proptest"
)

func drawProblem(items, count int) func(*rand.Rand) Problem {
	return func(r *rand.Rand) Problem {
		var p Problem
		p.Bins = proptest.List(r, 1, 12, func(r *rand.Rand) Bin {
			room := []int64{r.Int63n(60), r.Int63n(60), 1 + r.Int63n(12)}
			return Bin{Cost: float64(1 + room[0] + room[1] + r.Int63n(20)), Room: room, Takes: Classes(1 + r.Intn(7))}
		})
		slices.SortFunc(p.Bins, func(a, b Bin) int { return cmp.Compare(a.Cost, b.Cost) })
		for i := range p.Bins {
			p.Bins[i].ID = i
		}
		for range 1 + r.Intn(items) {
			item := Item{Size: []int64{r.Int63n(30), r.Int63n(30), 1}, Count: 1 + r.Intn(count), Class: 1 << r.Intn(3)}
			if proptest.Chance(r, 0.3) {
				item.Marks = []Mark{proptest.Pick(r, Mark{0, 1, 1}, Mark{0, 1, NoLimit}, Mark{0, 0, 0}, Mark{1, 1, 2})}
			}
			if slices.ContainsFunc(p.Bins, func(b Bin) bool { return b.holds(item.Class, item.Size) }) {
				p.Items = append(p.Items, item)
			}
		}
		if proptest.Chance(r, 0.3) {
			p.Accepts = func(classes Classes, total []int64) bool { return total[0] < 40 && classes != 7 }
		}
		return p
	}
}

// allowed is the rule for one bin, written out for a list of single pieces.
func allowed(p Problem, bin Bin, pieces []Item) bool {
	total, classes, counts := make([]int64, 3), Classes(0), map[int]int{}
	for _, piece := range pieces {
		classes |= piece.Class
		for d, size := range piece.Size {
			total[d] += size
		}
		for _, m := range piece.Marks {
			counts[m.Counter] += m.Adds
		}
	}
	for _, piece := range pieces {
		if slices.ContainsFunc(piece.Marks, func(m Mark) bool { return counts[m.Counter] > m.Limit }) {
			return false
		}
	}
	return bin.holds(classes, total) && (len(pieces) == 1 || p.Accepts == nil || p.Accepts(classes, total))
}

func solveAndCheck(t require.TestingT, p Problem) (cost float64) {
	loads, err := Solve(context.Background(), p)
	require.NoError(t, err)
	packed := make([]int, len(p.Items))
	for _, load := range loads {
		var pieces []Item
		for _, part := range load.Parts {
			pieces = append(pieces, slices.Repeat(p.Items[part.Item:part.Item+1], part.Count)...)
			packed[part.Item] += part.Count
		}
		require.NotEmpty(t, pieces)
		require.True(t, allowed(p, p.Bins[load.Bin], pieces), "%v", load)
		cost += p.Bins[load.Bin].Cost
	}
	for i, item := range p.Items {
		require.Equal(t, item.Count, packed[i], "item %d", i)
	}
	return cost
}

func TestEveryItemIsPackedOnceWithinTheRules(t *testing.T) {
	proptest.ForAll(t, 300, drawProblem(10, 40), func(t require.TestingT, p Problem) { solveAndCheck(t, p) })
	proptest.ForAll(t, 100, drawProblem(200, 3), func(t require.TestingT, p Problem) { solveAndCheck(t, p) })
}

// optimum tries every way to divide the pieces among bins.
func optimum(p Problem) float64 {
	var pieces []Item
	for i, item := range p.Items {
		pieces = append(pieces, slices.Repeat(p.Items[i:i+1], item.Count)...)
	}
	alone, best := make([]float64, 1<<len(pieces)), make([]float64, 1<<len(pieces))
	for set := 1; set < len(best); set++ {
		var chosen []Item
		for i, piece := range pieces {
			if set>>i&1 == 1 {
				chosen = append(chosen, piece)
			}
		}
		alone[set], best[set] = math.Inf(1), math.Inf(1)
		if b := slices.IndexFunc(p.Bins, func(b Bin) bool { return allowed(p, b, chosen) }); b >= 0 {
			alone[set] = p.Bins[b].Cost
		}
		for part := set; part > 0; part = (part - 1) & set {
			best[set] = min(best[set], alone[part]+best[set&^part])
		}
	}
	return best[len(best)-1]
}

func TestSmallProblemsCostNearlyTheOptimum(t *testing.T) {
	var paid, least float64
	proptest.ForAll(t, 200, drawProblem(4, 2), func(t require.TestingT, p Problem) {
		cost, best := solveAndCheck(t, p), optimum(p)
		require.GreaterOrEqual(t, cost, best)
		paid, least = paid+cost, least+best
	})
	require.Less(t, paid/least, 1.02)
}

func TestHugeAmountsDoNotWrapAround(t *testing.T) {
	p := Problem{
		Bins:  []Bin{{Cost: 1, Room: []int64{math.MaxInt64, 1, 9}, Takes: 1}},
		Items: []Item{{Size: []int64{math.MaxInt64/2 + 1, 0, 1}, Count: 5, Class: 1}},
	}
	require.InDelta(t, 5, solveAndCheck(t, p), 0)
}

func TestACancelledContextEndsTheWork(t *testing.T) {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_, err := Solve(ctx, Problem{Bins: []Bin{{Cost: 1, Room: []int64{1}, Takes: 1}}, Items: []Item{{Size: []int64{1}, Count: 3, Class: 1}}})
	require.ErrorIs(t, err, context.Canceled)
}

// The figures are the best so far, for problems that never change. Effort is counted in questions to Accepts.
func TestSolutionsGetNoDearerAndTakeNoMoreEffort(t *testing.T) {
	for name, c := range map[string]struct {
		items, count, problems int
		cost                   float64
		effort                 int
	}{
		"few pieces":  {6, 5, 150, 49862, 89072},
		"many pieces": {20, 200, 30, 723348, 58888},
		"many items":  {300, 4, 15, 157966, 100948},
	} {
		r, cost, effort := rand.New(rand.NewSource(1)), 0.0, 0
		for range c.problems {
			p := drawProblem(c.items, c.count)(r)
			for i := range 40 { // more than a shortlist, and none better than another in all ways
				room := []int64{int64(30 + 2*i), int64(110 - 2*i), 6 + r.Int63n(12)}
				p.Bins = append(p.Bins, Bin{ID: len(p.Bins), Cost: float64(140 + i/2), Room: room, Takes: Classes(1 + r.Intn(7))})
			}
			p.Accepts = func(Classes, []int64) bool {
				effort++
				return true
			}
			cost += solveAndCheck(t, p)
		}
		t.Logf("%s: %.0f for an effort of %d", name, cost, effort)
		assert.LessOrEqual(t, cost, 1.001*c.cost, name)
		assert.LessOrEqual(t, effort, c.effort+c.effort/50, name)
	}
}

func TestClustersSeparateUnlikeItems(t *testing.T) {
	items := make([]Item, 40)
	for i := range items {
		items[i] = Item{Size: []int64{int64(1 + 100*(i%2))}, Count: 4, Class: 1}
	}
	items[0].Marks = []Mark{{0, 1, 1}}
	var sizes []int
	for _, c := range clusters(items) {
		sizes = append(sizes, len(c.members))
	}
	assert.ElementsMatch(t, []int{1, 19, 20}, sizes, "the one that needs four bins, the small and the large")

	for i := range items {
		items[i].Size[0] = int64(1 + i)
	}
	assert.Len(t, clusters(items), clusterRows)
}

func TestMostWorth(t *testing.T) {
	rows := []Item{{Size: []int64{2}, Count: 3, Class: 1}, {Size: []int64{1}, Count: 9, Class: 2}, {Size: []int64{1}, Count: 9, Class: 1}}
	values := []float64{4, 100, -1}
	assert.InDelta(t, 12, mostWorth(&Bin{Room: []int64{99}, Takes: 1}, rows, values), 0, "all that it takes")
	assert.InDelta(t, 10, mostWorth(&Bin{Room: []int64{5}, Takes: 1}, rows, values), 0, "all that its room holds")
}

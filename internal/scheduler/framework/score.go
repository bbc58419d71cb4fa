package framework

import (
	"math"
	"slices"

	"github.com/kubematch/kubematch/internal/index/postings"
)

// Score runs the profile's scorers on the feasible nodes. It gives each unweighted score but those of 0 to
// take. As in the scheduler, nothing can fail for a single node.
func (c *Cycle) Score(take func(plugin string, weight int64, slot int, score int64)) error {
	for i := 0; i < len(c.Profile.scorers) && c.Count > 0; i++ {
		w := c.Profile.scorers[i]
		scores, err := c.scoresOf(c.plugins[w.plugin])
		if err != nil && c.Count > 1 {
			return err
		}
		for _, t := range scores.list {
			if t.value == 0 {
				continue
			}
			for slot := range t.nodes.All() {
				take(c.Registry[w.plugin].Name, w.weight, slot, int64(t.value))
			}
		}
	}
	return nil
}

// scoresOf runs a scorer of any kind. The result is valid until the next call.
func (c *Cycle) scoresOf(plugin Plugin) (scores *Tiers, err error) {
	scores = c.scores.reset(c)
	if selective, ok := plugin.(Selective); ok && !selective.Concerns(c.Pod) {
		return scores, nil
	}
	switch plugin := plugin.(type) {
	case Scorer:
		err = plugin.ScoreNodes(c, scores)
	case NodeScorer:
		if score := plugin.PreScore(c); score.Of != nil {
			scores.SetEach(c.Feasible, func(slot int) int64 { return score.Of(c.Node(slot)) })
		}
	}
	return scores, err
}

// ShareOfHighest scales a value so that the highest is [MaxScore]: see [Tiers.Normalize].
func ShareOfHighest(value, _, highest int64) int64 {
	if highest <= 0 {
		return value
	}
	return MaxScore * value / highest
}

type weightedScore struct {
	NodeScore
	weight int64
}

// Best returns the feasible node with the highest score, ties by name, or "". If scoring fails, so does
// the cycle.
func (c *Cycle) Best() string {
	switch c.Count {
	case 0:
		return ""
	case 1:
		return c.Names.At(first(c.Feasible))
	}
	totals, byNode := c.totals.reset(c), make([]weightedScore, 0, 4)
	for _, w := range c.Profile.scorers {
		if plugin, ok := c.plugins[w.plugin].(NodeScorer); ok && w.weight > 0 {
			if score := plugin.PreScore(c); score.Of != nil {
				byNode = append(byNode, weightedScore{score, w.weight})
			}
			continue
		}
		scores, err := c.scoresOf(c.plugins[w.plugin])
		if err != nil {
			c.Abort(err)
			c.clearIfRefused()
			return ""
		}
		for _, t := range scores.list {
			totals.Add(t.nodes, t.value*float64(w.weight))
		}
	}
	return c.bestOf(totals, byNode).Name
}

// bestOf adds the scores of single nodes to the totals, but only while a node can still come first.
func (c *Cycle) bestOf(totals *Tiers, byNode []weightedScore) (best *NodeInfo) {
	top, most, readsScalars := int64(math.MinInt64), int64(0), false
	for _, score := range byNode {
		most, readsScalars = most+score.weight*score.Most, readsScalars || score.ReadsScalars
	}
	for _, t := range slices.Backward(totals.list) {
		ceiling := int64(t.value) + most
		if ceiling < top {
			break
		}
		if best != nil {
			prune(t.nodes, byNode, ceiling-top)
		}
		var last *NodeInfo
		var reach int64
		for slot := range t.nodes.All() {
			if !t.nodes.Has(slot) { // it was pruned after the loop read this word
				continue
			}
			// Nodes of one size with the same load tie, as most of a new fleet do.
			n := c.Node(slot)
			if last == nil || readsScalars || n.Scored != last.Scored || n.Standard != last.Standard {
				last, reach = n, reachOf(n, byNode, ceiling, top)
			}
			if reach > top {
				best, top = n, reach
				prune(t.nodes, byNode, ceiling-top)
			} else if reach == top && n.Name < best.Name {
				best = n
			}
		}
	}
	return best
}

// reachOf takes from a ceiling the points that a node misses. It stops once that is below top.
func reachOf(n *NodeInfo, byNode []weightedScore, ceiling, top int64) int64 {
	for i := 0; i < len(byNode) && ceiling >= top; i++ {
		ceiling -= byNode[i].weight * (byNode[i].Most - byNode[i].Of(n))
	}
	return ceiling
}

// prune removes nodes that lose more than some points by one score alone.
func prune(nodes postings.Bits, byNode []weightedScore, points int64) {
	for _, score := range byNode {
		if least := score.Most - points/score.weight; score.Prune != nil && least > 0 {
			score.Prune(nodes, least)
		}
	}
}

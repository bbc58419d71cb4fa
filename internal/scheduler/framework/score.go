package framework

import "slices"

// Scores is how well each feasible node suits the pod.
type Scores struct {
	Nodes []*NodeInfo
	// Totals is the weighted sum for each node.
	Totals []int64
}

// Score runs the profile's scorers on the feasible nodes. If each is not nil, it gets every plugin's
// unweighted scores, which it must not keep. As in the scheduler, nothing can fail for a single node.
func (c *Cycle) Score(each func(plugin string, scores []int64)) (Scores, error) {
	s := Scores{Nodes: make([]*NodeInfo, 0, c.Count), Totals: make([]int64, c.Count)}
	for slot := range c.Feasible.All() {
		s.Nodes = append(s.Nodes, c.Node(slot))
	}
	if c.Count == 0 {
		return s, nil
	}
	scores := make([]int64, c.Count)
	for _, w := range c.Profile.scorers {
		clear(scores)
		err := c.plugins[w.plugin].(Scorer).Score(c, s.Nodes, scores)
		if err != nil && c.Count > 1 {
			return Scores{}, err
		}
		for i, score := range scores {
			s.Totals[i] += w.weight * score
		}
		if each != nil {
			each(c.Registry[w.plugin].Name, scores)
		}
	}
	return s, nil
}

// NormalizeScores scales raw values, in place, so that the highest is [MaxScore].
func NormalizeScores(raw []int64) {
	if highest := slices.Max(raw); highest > 0 {
		for i := range raw {
			raw[i] = MaxScore * raw[i] / highest
		}
	}
}

// Best returns the feasible node with the highest score, ties by name, or "". If scoring fails, so does
// the cycle.
func (c *Cycle) Best() string {
	s, err := c.Score(nil)
	if err != nil {
		c.Abort(err)
		c.clearIfRefused()
	}
	if c.Count == 0 {
		return ""
	}
	best := 0
	for i, total := range s.Totals {
		if total > s.Totals[best] || total == s.Totals[best] && s.Nodes[i].Name < s.Nodes[best].Name {
			best = i
		}
	}
	return s.Nodes[best].Name
}

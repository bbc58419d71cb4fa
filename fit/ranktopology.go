package fit

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/postings"
)

func (q *query) scorePodAffinity(nodes []*nodeRecord) []int64 {
	weights := map[*postings.Value]int64{}
	var keys []*postings.Key
	keyNamed := func(name string) *postings.Key {
		key := q.nodes.table.Key(name)
		if !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
		return key
	}
	for _, term := range q.rules.Preferred() {
		key := keyNamed(term.TopologyKey())
		for p := range q.selected(term) {
			weights[q.nodes.domain(p.node, key)] += term.Weight()
		}
	}
	for _, held := range q.held {
		key := keyNamed(held.TopologyKey())
		for n, pods := range q.hostsOf(held) {
			weights[q.nodes.domain(n, key)] += held.weight * int64(pods)
		}
	}
	delete(weights, nil) // pods outside every domain

	raw := make([]int64, len(nodes))
	for i, n := range nodes {
		for _, key := range keys {
			raw[i] += weights[q.nodes.domain(n, key)]
		}
	}
	lowest, highest := slices.Min(raw), slices.Max(raw)
	for i := range raw {
		// In floating point and truncated, as the scheduler has it: 29 of 100 scores 28.
		raw[i] = int64(topScore * (float64(raw[i]-lowest) / float64(max(highest-lowest, 1))))
	}
	return raw
}

func (q *query) scoreSpread(nodes []*nodeRecord) []int64 {
	scores := make([]int64, len(nodes))
	spreads := q.countSpreads(q.rules.Spread(), false)
	var scored []int // the positions of the nodes that have every key
	for i, n := range nodes {
		if len(spreads) > 0 && !slices.ContainsFunc(spreads, func(s *spread) bool { return q.nodes.domain(n, s.key) == nil }) {
			scored = append(scored, i)
		}
	}
	crowding := make([]float64, len(nodes))
	for _, s := range spreads {
		countOn, domains := q.crowding(s, nodes, scored)
		weight := math.Log(float64(domains + 2))
		for _, i := range scored {
			crowding[i] += float64(countOn(nodes[i]))*weight + float64(s.MaxSkew-1)
		}
	}
	lowest, highest := int64(math.MaxInt64), int64(0)
	for _, i := range scored {
		scores[i] = int64(math.Round(crowding[i]))
		lowest, highest = min(lowest, scores[i]), max(highest, scores[i])
	}
	for _, i := range scored {
		if highest == 0 {
			scores[i] = topScore
		} else {
			scores[i] = topScore * (highest + lowest - scores[i]) / highest
		}
	}
	return scores
}

// crowding returns how to count a node's company, and the number of domains among the scored nodes.
func (q *query) crowding(s *spread, nodes []*nodeRecord, scored []int) (countOn func(*nodeRecord) int, domains int) {
	if s.TopologyKey == corev1.LabelHostname {
		// Each node is its own domain here, even if two share the label's value.
		onNode := map[*nodeRecord]int{}
		q.eachCounted(s, func(n *nodeRecord) { onNode[n]++ })
		return func(n *nodeRecord) int { return onNode[n] }, len(scored)
	}
	distinct := map[*postings.Value]bool{}
	for _, i := range scored {
		distinct[q.nodes.domain(nodes[i], s.key)] = true
	}
	return func(n *nodeRecord) int { return s.counts[q.nodes.domain(n, s.key)] }, len(distinct)
}

package controller

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/simulate/internal/store"
)

func TestAnOrderChoosesOnlyAmongNodesThatTheSchedulerMight(t *testing.T) {
	// ranking has n0, n1 and so on, of which the first few tie.
	ranking := func(nodes, tied int) (scores []fit.NodeScore) {
		for i := range nodes {
			scores = append(scores, fit.NodeScore{Node: fmt.Sprint("n", i)})
			if i < tied {
				scores[i].Total = 1
			}
		}
		return scores
	}
	for name, c := range map[string]struct {
		order        Order
		scores       []fit.NodeScore
		holder, want string
	}{
		"the last that ties":                 {Order{tie: lastTie}, ranking(3, 2), "", "n1"},
		"in a large cluster too":             {Order{tie: lastTie}, ranking(sampledAbove+1, 2), "", "n1"},
		"the node with the volume":           {Order{together: true}, ranking(3, 2), "n1", "n1"},
		"unless it scores less":              {Order{together: true}, ranking(3, 2), "n2", "n0"},
		"which sampling may make up for":     {Order{together: true}, ranking(sampledAbove+1, 2), "n2", "n2"},
		"another than that with the volume":  {Order{apart: true}, ranking(3, 2), "n0", "n1"},
		"unless that is better than any one": {Order{apart: true}, ranking(3, 1), "n0", "n0"},
	} {
		assert.Equal(t, c.want, c.order.breakTie(c.scores, &store.Pod{}, c.holder), name)
	}
}

package controller

import (
	"context"
	"iter"
	"slices"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/simulate/internal/store"
)

// Order is one way in which things may go where the real cluster leaves them to chance. The zero value is
// the usual one: ties go by name, and a deleted pod is gone at once.
type Order struct {
	// When says what goes otherwise, as a clause that can follow "if".
	When string
	// tie picks one of the nodes that score best.
	tie func(tied int, serial int) int
	// reverse turns round the order of evictions, and of deletions among equal pods.
	reverse bool
	// linger lets a deleted pod hold its room until nothing else moves.
	linger bool
	// together prefers the node that has a pod's volume, and apart any other.
	together, apart bool
}

func lastTie(tied, _ int) int { return tied - 1 }

// scatteredTie goes through the tied nodes in no relation to their names.
func scatteredTie(tied, serial int) int { return int(uint32(serial)*2654435761>>16) % tied }

var otherOrders = []Order{
	{When: "the scheduler picks other nodes among those that tie, and pods go in another order", tie: lastTie, reverse: true, apart: true},
	{When: "the scheduler picks other nodes among those that tie", tie: scatteredTie, together: true},
	{When: "the scheduler picks other nodes among those that tie, and old pods are slow to stop", tie: lastTie, linger: true, together: true},
	{When: "old pods are slow to stop, and go in another order", reverse: true, linger: true, apart: true},
}

// chance is what a run has shown of how much its ending owes to its order.
type chance struct {
	// hadChoice says that some pod had several nodes, or was deleted.
	hadChoice bool
	// tight says that some new pod had few nodes or none, and sharesVolume that one needed a volume that a node had.
	tight, sharesVolume bool
}

const (
	fewNodes = 3
	// manyPods is how many a change may create before only one other order is tried.
	manyPods = 2000
)

// Explore runs a change on a fork of a store, and yields its manager. If room was tight and something was
// left to chance, it then does the same in a few other orders.
func Explore(ctx context.Context, start *store.Store, options Options, change func(*Manager) error) iter.Seq2[*Manager, error] {
	return func(yield func(*Manager, error) bool) {
		m := New(ctx, start.Fork(), options)
		err := change(m)
		if !yield(m, err) || err != nil || !m.chance.hadChoice || !m.chance.tight && !m.chance.sharesVolume {
			return
		}
		orders := otherOrders
		if m.pods > manyPods {
			orders = orders[:1]
		}
		for _, options.Order = range orders {
			m = New(ctx, start.Fork(), options)
			if err := change(m); !yield(m, err) || err != nil {
				return
			}
		}
	}
}

// sampledAbove is how many nodes the scheduler is sure to score. Among more, any that fits may be its best.
const sampledAbove = 100

// breakTie returns the node that the order takes of a ranking. holder has the pod's volume, unless it is empty.
func (o Order) breakTie(scores []fit.NodeScore, p *store.Pod, holder string) string {
	var tied []string
	for _, score := range scores {
		if score.Total == scores[0].Total || holder != "" && len(scores) > sampledAbove {
			tied = append(tied, score.Node)
		}
	}
	switch i := slices.Index(tied, holder); {
	case i >= 0 && o.together:
		return holder
	case i >= 0 && o.apart && len(tied) > 1:
		tied = slices.Delete(tied, i, i+1)
	}
	if o.tie == nil {
		return tied[0]
	}
	return tied[o.tie(len(tied), p.Serial)]
}

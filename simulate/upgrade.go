package simulate

import (
	"cmp"
	"context"
	"fmt"
	"sort"

	"github.com/kubematch/kubematch/simulate/internal/controller"
)

// Upgrade replaces the nodes one after another, by name, with empty ones like them. Each is drained as by
// [World.Drain], but with --force, and then removed. surge is how many of the new nodes are there before
// the old ones go. With 0, each new node comes only after its old one has gone.
//
// The outcome also has [Outcome.StalledAt] and [Outcome.LeastSurge]. A node that does not exist is an
// error, and so is a negative surge.
func (w *World) Upgrade(ctx context.Context, surge int, nodes ...string) (Outcome, error) {
	if surge < 0 {
		return Outcome{}, fmt.Errorf("the surge is %d, and must not be negative", surge)
	}
	w = w.orEmpty()
	c, err := w.takeOut(ctx, nodes)
	if err != nil {
		return Outcome{}, err
	}
	surge = min(surge, len(c.gone))
	with := func(surge int) (*run, error) {
		c.do = func(m *controller.Manager) error { return m.Upgrade(c.gone, surge) }
		return c.explore(ctx)
	}
	r, err := with(surge)
	if err != nil {
		return Outcome{}, err
	}
	o := w.outcome(ctx, r, judgement{})
	o.StalledAt, o.Losses = r.record.Drained.StalledAt, append(o.Losses, r.losses(true)...)
	o.LeastSurge, err = leastSurge(surge, len(c.gone), r.severity(), with)
	return o, cmp.Or(err, ctx.Err())
}

// leastSurge takes more surge never to end worse. It returns nil if the upgrade stalls with the most. If that
// finishes but leaves a workload worse, so may the least.
func leastSurge(tried, most int, ending severity, with func(surge int) (*run, error)) (least *int, err error) {
	endingWith := func(surge int) severity {
		if surge == tried || err != nil {
			return ending
		}
		r, failure := with(surge)
		if failure != nil {
			err = failure
			return stalls
		}
		return r.severity()
	}
	best, from, to := harmless, 0, tried
	if ending != harmless {
		best, to = endingWith(most), most
	}
	if best == stalls {
		return nil, err
	}
	if ending > best {
		from = tried + 1
	}
	surge := from + sort.Search(to-from, func(i int) bool { return endingWith(from+i) <= best })
	return &surge, err
}

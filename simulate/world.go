package simulate

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/selector"
	"github.com/kubematch/kubematch/simulate/internal/api"
	"github.com/kubematch/kubematch/simulate/internal/controller"
	"github.com/kubematch/kubematch/simulate/internal/store"
)

// World is a cluster at one moment. It is immutable and safe to share. A nil or zero World is empty.
type World struct {
	given  *store.Store
	counts store.Counts
	// settled is given once the controllers have run on it, which the first change waits for.
	settled atomic.Pointer[store.Store]
}

// New returns the cluster that the objects describe. They may be typed or Unstructured, in any order.
//
// Those that were dumped from a cluster, as their UID or their status shows, exist. Those that were
// only written are applied over them, so a manifest with the name of a dumped workload is a rollout.
// [World.Review] tells how that ends, and any other change starts from that end.
//
// An object that the API server would refuse is no error: the review names it. One that is nil, or has
// no name or kind, or does not decode, is.
func New(config Config, objects ...runtime.Object) (*World, error) {
	own, err := copyAll(objects)
	if err != nil {
		return nil, err
	}
	w := &World{}
	if w.given, w.counts, err = store.Load(config.compile(), own); err != nil {
		return nil, err
	}
	return w, controller.BindClaims(w.given)
}

func copyAll(objects []runtime.Object) (own []api.Object, err error) {
	own = make([]api.Object, len(objects))
	for i, o := range objects {
		if own[i], err = api.Copy(o, i); err != nil {
			return nil, fmt.Errorf("objects[%d]: %w", i, err)
		}
	}
	return own, nil
}

func (w *World) orEmpty() *World {
	if w == nil || w.given == nil {
		w, _ = New(Config{}) // There is nothing to refuse.
	}
	return w
}

// settle returns the cluster once the controllers have nothing left to do.
func (w *World) settle(ctx context.Context) (*store.Store, error) {
	w = w.orEmpty()
	if w.given.Work.IsEmpty() {
		return w.given, ctx.Err()
	}
	if s := w.settled.Load(); s != nil {
		return s, ctx.Err()
	}
	s := w.given.Fork()
	if err := controller.New(s).Run(ctx); err != nil {
		return nil, err
	}
	w.settled.Store(s)
	return s, nil
}

// Nodes returns the names of the nodes that the selector matches, sorted.
func (w *World) Nodes(s selector.Selector) (names []string) {
	for name, node := range w.orEmpty().given.Nodes() {
		if s.Matches(node.Labels) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

package simulate

import (
	"context"
	"slices"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/selector"
	"github.com/kubematch/kubematch/simulate/internal/controller"
	"github.com/kubematch/kubematch/simulate/internal/dryrun"
	"github.com/kubematch/kubematch/simulate/internal/manifest"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// World is a cluster at one moment. It is immutable and safe to share. A nil or zero World is empty.
type World struct {
	dryRun dryrun.Func
	// loaded is what exists, and the manifests. given is the same with those applied.
	loaded  store.Loaded
	given   *store.Store
	applied store.Applied
	// settled is given once the controllers have run on it, which the first change waits for.
	settled atomic.Pointer[store.Store]
}

// New returns the cluster that the objects describe. They may be typed or Unstructured, and in any order. An
// Unstructured list stands for its items.
//
// Those that were dumped from a cluster, as their UID or their status shows, exist. So do nodes and pods with
// a node that are written by hand, except a bare pod whose namespace has a dumped ResourceQuota, and such volumes
// if no node was dumped. All others are manifests, and are applied over those: one with the name of a dumped
// workload is a rollout. [World.Review] tells how that ends, and any other change starts from that end.
//
// An object that the API server would refuse is no error: the review names it. One that is nil, or has
// no name or kind, is. So is a workload that does not decode.
func New(config Config, objects ...runtime.Object) (*World, error) {
	items, err := manifest.Read(objects)
	if err != nil {
		return nil, err
	}
	w := &World{dryRun: config.dryRun()}
	w.loaded, err = store.Load(config.compile(), items)
	if err != nil {
		return nil, err
	}
	w.given = w.loaded.Store
	if len(w.loaded.Manifests) > 0 {
		w.given = w.given.Fork()
		w.applied, err = w.given.Apply(context.Background(), nil, w.loaded.Manifests...)
	}
	if err != nil {
		return nil, err
	}
	return w, nil
}

// after returns the World that a change has led to.
func (w *World) after(end *store.Store) *World {
	return &World{dryRun: w.dryRun, loaded: store.Loaded{Store: end}, given: end}
}

func (w *World) orEmpty() *World {
	if w == nil || w.given == nil {
		w, _ = New(Config{}) // There is nothing to refuse.
	}
	return w
}

// start returns the cluster with its manifests applied, as the server says if there is one. No controller
// has run, but for the one that binds claims.
func (w *World) start(ctx context.Context, server *dryrun.Server) (s *store.Store, applied store.Applied, err error) {
	s, applied = w.given, w.applied
	if server != nil && len(w.loaded.Manifests) > 0 {
		s = w.loaded.Store.Fork()
		applied, err = s.Apply(ctx, server, w.loaded.Manifests...)
	}
	if err != nil || len(s.Work.Claims) == 0 {
		return s, applied, err
	}
	bound := s.Fork()
	bound.Warnings = slices.Clip(s.Warnings)
	return bound, applied, controller.New(ctx, bound, controller.Options{Focused: true}).BindClaims(workload.ID{})
}

// settle returns the cluster once the controllers have nothing left to do.
func (w *World) settle(ctx context.Context, server *dryrun.Server) (*store.Store, error) {
	if s := w.settled.Load(); s != nil {
		return s, ctx.Err()
	}
	s, _, err := w.start(ctx, server)
	if err == nil {
		s, err = atRest(ctx, s, server)
	}
	// What a server has said may not hold for the next call.
	if err == nil && server == nil {
		w.settled.Store(s)
	}
	return s, err
}

// atRest lets the controllers finish their work in the usual order.
func atRest(ctx context.Context, s *store.Store, server *dryrun.Server) (*store.Store, error) {
	if s.Work.IsEmpty() {
		return s, ctx.Err()
	}
	m := controller.New(ctx, s.Fork(), controller.Options{Server: server})
	return m.Store, m.Run()
}

// Nodes returns the names of the nodes that the selector matches, sorted.
func (w *World) Nodes(s selector.Selector) (names []string) {
	for name, node := range w.orEmpty().given.Nodes.All() {
		if s.Matches(node.Labels) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

package simulate

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/store"
)

// Apply takes the objects as kubectl apply does, and runs each rollout to its end.
//
// A manifest is merged into the object of its name: what it does not set stays, unless an earlier
// apply set it. A workload that the API server refuses stalls with that refusal, and any other such
// object gets a warning. The errors are those of [New], of the limits, and of the context.
func (w *World) Apply(ctx context.Context, objects ...runtime.Object) (Outcome, error) {
	manifests, err := copyAll(objects)
	if err != nil {
		return Outcome{}, err
	}
	settled, err := w.settle(ctx)
	if err != nil {
		return Outcome{}, err
	}
	start := settled.Fork()
	applied, err := start.Apply(ctx, manifests)
	if err != nil {
		return Outcome{}, err
	}
	r := newRun(start)
	if err := r.Run(ctx); err != nil {
		return Outcome{}, err
	}
	o := r.outcome(applied, settled, applied)
	for _, warning := range start.Warnings {
		if warning.Code == reason.NotChecked {
			o.NotChecked = store.AppendNew(o.NotChecked, warning)
		} else {
			o.Warnings = append(o.Warnings, warning)
		}
	}
	r.judge(ctx, &o, applied, (*store.Set).IsRolledOut)
	return o, ctx.Err()
}

package nodepool

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/reason"
)

// Refusal says why no pool launches a node for a pod. It works that out only when asked, and is
// safe to share.
type Refusal struct {
	cause *provision.Refusal
	// decoded stands in for cause in one that was read from JSON.
	decoded *refusalJSON
}

type refusalJSON struct {
	Reasons    []reason.Reason `json:"reasons,omitempty"`
	NotChecked []reason.Reason `json:"notChecked,omitempty"`
	Pools      []PoolRefusal   `json:"pools,omitempty"`
}

// PoolRefusal is why one pool does not serve a pod, even without the pod's preferences. Of several
// required terms, it speaks of the one that came nearest.
type PoolRefusal struct {
	Pool    string          `json:"pool"`
	Reasons []reason.Reason `json:"reasons"`
	// NotChecked lists what could overturn the reasons.
	NotChecked []reason.Reason `json:"notChecked,omitempty"`
	// Funnel is empty when the cause is not about types.
	Funnel   Funnel    `json:"funnel,omitempty"`
	NearMiss *NearMiss `json:"nearMiss,omitempty"`
}

func (p PoolRefusal) clone() PoolRefusal {
	return PoolRefusal{p.Pool, slices.Clone(p.Reasons), slices.Clone(p.NotChecked), slices.Clone(p.Funnel), clonePointer(p.NearMiss)}
}

// Funnel starts with the whole catalog, and has a step for each rule that removed types.
type Funnel []Step

// Step is one rule, and the number of types that were left after it.
type Step struct {
	Rule string `json:"rule"`
	// Field is the pool's or the pod's, as in a reason.
	Field string `json:"field,omitempty"`
	Left  int    `json:"left"`
}

// String returns the counts, as in "1363 → 25 → 6 → 0".
func (f Funnel) String() string {
	return strings.Join(convert(f, func(step Step) string { return strconv.Itoa(step.Left) }), " → ")
}

// NearMiss is the type that comes nearest to holding a pod, and the resource in which it falls
// shortest: Requested is more than Allocatable less Daemons.
type NearMiss struct {
	InstanceType string              `json:"instanceType"`
	Resource     corev1.ResourceName `json:"resource"`
	Requested    resource.Quantity   `json:"requested"`
	Capacity     resource.Quantity   `json:"capacity"`
	Allocatable  resource.Quantity   `json:"allocatable"`
	Daemons      resource.Quantity   `json:"daemons"`
}

// explain returns all that the refusal says, in memory of its own.
func (r *Refusal) explain() refusalJSON {
	switch {
	case r != nil && r.decoded != nil:
		return refusalJSON{slices.Clone(r.decoded.Reasons), slices.Clone(r.decoded.NotChecked), convert(r.decoded.Pools, PoolRefusal.clone)}
	case r == nil || r.cause == nil:
		return refusalJSON{Reasons: []reason.Reason{{Code: reason.NoPools}}}
	}
	reasons, diagnoses := r.cause.Explain()
	all := refusalJSON{Reasons: reasons, NotChecked: slices.Clone(r.cause.NotChecked)}
	for i, d := range diagnoses {
		funnel := convert(d.Funnel, func(s provision.Step) Step { return Step(s) })
		all.Pools = append(all.Pools, PoolRefusal{r.cause.Pools[i].Name, d.Reasons, d.NotChecked, funnel, (*NearMiss)(d.NearMiss)})
	}
	return all
}

// Pools returns an entry for each pool, in the order in which they were tried. It returns none
// when the cause lies in the pod alone, or in its rules about other pods.
func (r *Refusal) Pools() []PoolRefusal { return r.explain().Pools }

// Reasons returns those that lie in the pod, then those of each pool.
func (r *Refusal) Reasons() []reason.Reason {
	all := r.explain()
	for _, p := range all.Pools {
		all.Reasons = append(all.Reasons, p.Reasons...)
	}
	return all.Reasons
}

// NotChecked returns what could overturn the refusal, such as a label that the catalog lacks, or a
// Namespace that was not given.
func (r *Refusal) NotChecked() []reason.Reason {
	all := r.explain()
	for _, p := range all.Pools {
		all.NotChecked = append(all.NotChecked, p.NotChecked...)
	}
	return all.NotChecked
}

// Verdict is No, or Unknown if anything is not checked.
func (r *Refusal) Verdict() reason.Verdict {
	if len(r.NotChecked()) > 0 {
		return reason.Unknown
	}
	return reason.No
}

// Error gives every reason, pool by pool.
func (r *Refusal) Error() string {
	all := r.explain()
	parts := convert(slices.Concat(all.Reasons, all.NotChecked), reason.Reason.String)
	for _, p := range all.Pools {
		texts := convert(slices.Concat(p.Reasons, p.NotChecked), reason.Reason.String)
		text := fmt.Sprintf("NodePool %q: %s", p.Pool, strings.Join(texts, ", and "))
		if len(p.Funnel) > 1 {
			text += fmt.Sprintf(" (types: %s)", p.Funnel)
		}
		parts = append(parts, text)
	}
	return "no node can be launched: " + strings.Join(parts, ". ")
}

// MarshalJSON encodes the reasons that belong to no pool as "reasons", what could overturn them as
// "notChecked", and [Refusal.Pools] as "pools".
func (r *Refusal) MarshalJSON() ([]byte, error) {
	return json.Marshal(r.explain())
}

// UnmarshalJSON reads what [Refusal.MarshalJSON] wrote.
func (r *Refusal) UnmarshalJSON(text []byte) error {
	if r == nil {
		return errors.New("cannot decode into a nil Refusal")
	}
	*r = Refusal{decoded: new(refusalJSON)}
	return json.Unmarshal(text, r.decoded)
}

package nodepool

import (
	"encoding/json"
	"fmt"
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
}

// PoolRefusal is why one pool does not serve a pod, even without the pod's preferences. Of several
// required terms, it speaks of the one that came nearest.
type PoolRefusal struct {
	Pool    string          `json:"pool"`
	Reasons []reason.Reason `json:"reasons"`
	// Funnel is empty when the cause is not about types.
	Funnel   Funnel    `json:"funnel,omitempty"`
	NearMiss *NearMiss `json:"nearMiss,omitempty"`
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
	counts := make([]string, len(f))
	for i, step := range f {
		counts[i] = fmt.Sprint(step.Left)
	}
	return strings.Join(counts, " → ")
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

// Pools returns an entry for each pool, in the order in which they were tried. It returns none
// when the cause lies in the pod alone, or in its rules about other pods.
func (r *Refusal) Pools() []PoolRefusal {
	if r == nil || r.cause == nil {
		return nil
	}
	var refusals []PoolRefusal
	for i, d := range r.cause.Diagnoses() {
		funnel := convert(d.Funnel, func(s provision.Step) Step { return Step(s) })
		refusals = append(refusals, PoolRefusal{r.cause.Pools[i].Name, d.Reasons, funnel, (*NearMiss)(d.NearMiss)})
	}
	return refusals
}

// Reasons returns those that lie in the pod, then those of each pool.
func (r *Refusal) Reasons() []reason.Reason {
	reasons := r.ownReasons()
	for _, p := range r.Pools() {
		reasons = append(reasons, p.Reasons...)
	}
	return reasons
}

func (r *Refusal) ownReasons() []reason.Reason {
	if r == nil || r.cause == nil {
		return []reason.Reason{{Code: reason.NoPools}}
	}
	return r.cause.PodReasons()
}

// Error gives every reason, pool by pool.
func (r *Refusal) Error() string {
	var parts []string
	for _, cause := range r.ownReasons() {
		parts = append(parts, cause.String())
	}
	for _, p := range r.Pools() {
		texts := make([]string, len(p.Reasons))
		for i, cause := range p.Reasons {
			texts[i] = cause.String()
		}
		text := fmt.Sprintf("NodePool %q: %s", p.Pool, strings.Join(texts, ", and "))
		if len(p.Funnel) > 1 {
			text += fmt.Sprintf(" (types: %s)", p.Funnel)
		}
		parts = append(parts, text)
	}
	return "no node can be launched: " + strings.Join(parts, ". ")
}

// MarshalJSON encodes the reasons that belong to no pool as "reasons", and [Refusal.Pools] as "pools".
func (r *Refusal) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Reasons []reason.Reason `json:"reasons,omitempty"`
		Pools   []PoolRefusal   `json:"pools,omitempty"`
	}{r.ownReasons(), r.Pools()})
}

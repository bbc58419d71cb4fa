package admission

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/fix/advice"
	"github.com/kubematch/kubematch/internal/fix/podedit"
	"github.com/kubematch/kubematch/internal/pod/quota"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
)

// stateValues gives each container the requests and limits that a quota needs it to state.
func (d *fixDraft) stateValues(refusal *limits.Refusal) {
	needed := map[resources.Side]corev1.ResourceList{resources.Request: {}, resources.Limit: {}}
	for _, v := range refusal.Violations {
		if v.Code == reason.QuotaNeedsValue {
			side, name := quota.ChargedValue(corev1.ResourceName(v.Subject))
			needed[side][name] = resource.Quantity{}
		}
	}
	stored, err := d.stored()
	if err != nil {
		return
	}
	edited, defaulted := d.pod.DeepCopy(), requirementsOf(&stored.Spec)
	var steps []advice.Step
	for _, name := range resources.Names(needed[resources.Request], needed[resources.Limit]) {
		filler := valueFiller{name: name, needsLimit: resources.Has(needed[resources.Limit], name)}
		i := 0
		for c, role := range resources.Containers(&edited.Spec) {
			filler.fill(c, defaulted[i], role)
			i++
		}
		steps = append(steps, filler.steps...)
	}
	d.editPod(edited, steps...)
	d.repair(refusal)
}

// valueFiller states one resource, container by container in the server's order.
type valueFiller struct {
	name       corev1.ResourceName
	needsLimit bool
	// request and limit are those of the app container that requests most. An init container that has
	// as much costs no more quota.
	request, limit resource.Quantity
	steps          []advice.Step
}

// fill edits a container as written, which has the values in stored once defaults are applied.
func (f *valueFiller) fill(c *corev1.Container, stored *corev1.ResourceRequirements, role resources.Role) {
	request, requested := stored.Requests[f.name]
	limit, limited := stored.Limits[f.name]
	set := func(side resources.Side, q resource.Quantity) {
		side.Set(&c.Resources, f.name, q)
		owner := "init container "
		if role == resources.App {
			owner = "container "
		}
		text := fmt.Sprintf("set the %s %s of %s%s to %s", f.name, side, owner, c.Name, amount.Text(q))
		f.steps = append(f.steps, advice.Step{Text: text, Risk: advice.Risk{Assumes: "that is enough"}})
	}
	borrows := role == resources.Init && !f.request.IsZero()
	if !requested {
		request = *amount.Quantity(f.name, resources.Nominal(f.name))
		if borrows {
			request = f.request
		}
		set(resources.Request, request)
	}
	if !limited && f.needsLimit {
		limit = request
		if borrows && amount.Compare(f.limit, request) > 0 {
			limit = f.limit
		}
		set(resources.Limit, limit)
	}
	if role == resources.App && amount.Compare(request, f.request) > 0 {
		f.request, f.limit = request, limit
	}
}

// shortfalls returns what the quotas lack for all the copies.
func (d *fixDraft) shortfalls() (stored *corev1.Pod, short []quota.Shortfall) {
	stored, err := d.stored()
	if err != nil {
		return nil, nil
	}
	return stored, d.charge(stored).Shortfalls(d.chain.namespace(stored.Namespace).quotas)
}

// raiseQuotas makes room for all the copies.
func (d *fixDraft) raiseQuotas(*limits.Refusal) {
	if len(limits.Slips(d.pod)) > 0 {
		return
	}
	_, short := d.shortfalls()
	for _, before := range d.chain.namespace(d.pod.Namespace).quotas {
		after := before.DeepCopy()
		for _, s := range short {
			needed := s.Used.DeepCopy()
			needed.Add(s.Need)
			// A spec that was raised already waits only for its controller.
			if was, set := before.Spec.Hard[s.Name]; s.Quota == before && set && amount.Compare(amount.Tame(was), needed) < 0 {
				after.Spec.Hard[s.Name], after.Status.Hard[s.Name] = needed, needed
			}
		}
		if edit, err := advice.RaiseQuota(before, after.Spec.Hard); err == nil {
			d.editPolicy(after, edit)
		}
	}
}

// lowerRequests gives each copy an equal share of what the quotas have left.
func (d *fixDraft) lowerRequests(*limits.Refusal) {
	stored, short := d.shortfalls()
	shares := map[corev1.ResourceName]int64{}
	for _, s := range short {
		side, name := quota.ChargedValue(s.Name)
		if side != resources.Request {
			return
		}
		share := amount.Of(name, s.Left()) / int64(d.copies)
		if other, known := shares[name]; !known || share < other {
			shares[name] = share
		}
	}
	if len(shares) == 0 {
		return
	}
	// The requests to lower may be defaults, so the stored pod is lowered, and those that change are stated.
	lowered, edited := stored.DeepCopy(), d.pod.DeepCopy()
	var steps []advice.Step
	for _, name := range slices.Sorted(maps.Keys(shares)) {
		steps = append(steps, podedit.LowerRequest(&lowered.Spec, name, shares[name])...)
	}
	was, now := requirementsOf(&stored.Spec), requirementsOf(&lowered.Spec)
	for i, written := range requirementsOf(&edited.Spec) {
		for name, q := range now[i].Requests {
			if amount.Compare(q, was[i].Requests[name]) != 0 {
				resources.Request.Set(written, name, q)
			}
		}
	}
	d.editPod(edited, steps...)
}

func requirementsOf(spec *corev1.PodSpec) []*corev1.ResourceRequirements {
	var all []*corev1.ResourceRequirements
	for c := range resources.Containers(spec) {
		all = append(all, &c.Resources)
	}
	if spec.Resources != nil {
		all = append(all, spec.Resources)
	}
	return all
}

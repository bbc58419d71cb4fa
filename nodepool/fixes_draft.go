package nodepool

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/patch"
	"github.com/kubematch/kubematch/internal/podedit"
	"github.com/kubematch/kubematch/reason"
)

// fixDraft is a fix in the making: copies of the pod and of one pool, changed a step at a time.
type fixDraft struct {
	planner *Planner
	route   *fixRoute
	cleared hurdles
	pod     revisions[*corev1.Pod]
	pool    revisions[*NodePool]
	outcome reason.Outcome
}

// revisions is an object as given, then after each step. A patch is made step by step, since a diff
// of the ends could mistake one list item for another and carry over fields that we do not know.
type revisions[T any] struct {
	versions []T
	steps    []string
	clone    func(T) T
}

func (r *revisions[T]) latest() T { return r.versions[len(r.versions)-1] }

// revise changes a new copy. The change returns what it did, or nothing to be discarded.
func (r *revisions[T]) revise(change func(T) string) {
	next := r.clone(r.latest())
	if step := change(next); step != "" {
		r.versions, r.steps = append(r.versions, next), append(r.steps, step)
	}
}

func (r *revisions[T]) patch() (all []reason.Operation, err error) {
	for i := range r.steps {
		operations, err := patch.Diff(r.versions[i], r.versions[i+1])
		if err != nil {
			return nil, err
		}
		all = append(all, operations...)
	}
	return all, nil
}

func (r *revisions[T]) summary() string {
	var steps []string
	for _, step := range r.steps {
		if !slices.Contains(steps, step) { // several rules on a key may need the same change
			steps = append(steps, step)
		}
	}
	last := len(steps) - 1
	if last == 0 {
		return steps[0]
	}
	return strings.Join(steps[:last], ", ") + " and " + steps[last]
}

func newFixDraft(planner *Planner, pod *corev1.Pod, route *fixRoute) *fixDraft {
	return &fixDraft{
		planner: planner, route: route, cleared: slices.Clone(route.hurdles),
		pod:  revisions[*corev1.Pod]{versions: []*corev1.Pod{pod}, clone: (*corev1.Pod).DeepCopy},
		pool: revisions[*NodePool]{versions: []*NodePool{route.pool.NodePool}, clone: (*NodePool).DeepCopy},
	}
}

// reach clears the route's hurdles for one target, and reports whether that made a difference to each.
func (d *fixDraft) reach(target fixTarget) bool {
	// Rules are dropped from the back, so that the others keep their index. Requests come last, when
	// the daemons are known.
	position := func(h hurdle) int {
		if h.rule == nil {
			return 0
		}
		return h.rule.index
	}
	slices.SortStableFunc(d.cleared, func(a, b hurdle) int {
		return cmp.Or(cmp.Compare(a.remedy, b.remedy), cmp.Compare(position(b), position(a)))
	})
	for _, h := range d.cleared {
		d.clear(h, target)
	}
	return len(d.pod.steps)+len(d.pool.steps) == len(d.cleared)
}

func (d *fixDraft) clear(h hurdle, target fixTarget) {
	key := h.subject
	if h.rule != nil {
		key = h.rule.Key
	}
	label, settled := d.route.labels[key]
	if !settled {
		label = offerLabel(d.route.pool.index, target.Offer, key)
	}
	name := corev1.ResourceName(h.subject)
	switch {
	case h.remedy == raisePoolLimit:
		d.pool.revise(func(pool *NodePool) string { return raiseLimitFor(pool, d.route.pool.index, target.Type, name) })
	case h.remedy == addPoolRule:
		d.pool.revise(func(pool *NodePool) string { return addRequirement(pool, key, label.value) })
	case h.pool != "":
		d.pool.revise(func(pool *NodePool) string { return loosenRequirement(pool, h, label.value) })
	case h.remedy == tolerateTaint:
		i := slices.IndexFunc(d.route.pool.taints(), func(t corev1.Taint) bool { return t.ToString() == h.subject })
		d.pod.revise(func(pod *corev1.Pod) string { return podedit.Tolerate(&pod.Spec, d.route.pool.taints()[i]) })
	case h.remedy == lowerPodRequest:
		d.pod.revise(func(pod *corev1.Pod) string {
			room := d.compiled().roomFor(target.Type, name)
			if room <= 0 {
				return ""
			}
			return strings.Join(podedit.LowerRequest(&pod.Spec, name, room), ", ")
		})
	case h.rule.list == nodeSelectorField:
		d.pod.revise(func(pod *corev1.Pod) string { return loosenNodeSelector(&pod.Spec, h, label.value) })
	default:
		d.pod.revise(func(pod *corev1.Pod) string { return loosenExpression(&pod.Spec, d.route.term, h, label.value) })
	}
}

func (d *fixDraft) compiled() *pool {
	if len(d.pool.steps) == 0 {
		return d.route.pool
	}
	return compilePool(d.pool.latest(), d.route.pool.index, d.planner.daemons, d.planner.taintOption)
}

// plannerWith returns a planner that has only the pools given.
func (d *fixDraft) plannerWith(pools ...*pool) *Planner {
	edited := *d.planner
	edited.pools = pools
	return &edited
}

// verify places the pod again, and records where it lands.
func (d *fixDraft) verify() bool {
	if len(validateScheduling(d.pool.latest())) > 0 {
		return false
	}
	pools := slices.Clone(d.planner.pools)
	pools[slices.Index(pools, d.route.pool)] = d.compiled()
	placement, err := d.plannerWith(pools...).Place(d.pod.latest())
	name, offering, _ := placement.Candidates.Cheapest()
	d.outcome = reason.Outcome{Pool: placement.Pool, InstanceType: name, Price: offering.Price, PriceUnknown: offering.PriceUnknown}
	return err == nil
}

// lowerMinValues asks for no more variety than the pod can have, and reports whether that is less.
func (d *fixDraft) lowerMinValues() bool {
	p, pod := d.compiled(), d.pod.latest()
	u, before := usageOf(pod), len(d.cleared)
	for o := range d.plannerWith(p).options(wishesOf(&pod.Spec)) {
		if p.keepServing(o.selection, u, p.budget); o.selection.Empty() {
			continue
		}
		for _, m := range p.minValues {
			if found := len(o.selection.Values(m.Key, m.count)); found > 0 && found < m.count {
				d.cleared = append(d.cleared, hurdle{remedy: reduceMinValues, pool: p.Name, subject: m.Key})
				d.pool.revise(func(pool *NodePool) string {
					r := &pool.Spec.Template.Spec.Requirements[m.index]
					r.MinValues = &found
					return fmt.Sprintf("lower minValues of %s from %d to %d", r.Key, m.count, found)
				})
			}
		}
		break
	}
	return len(d.cleared) > before
}

func (d *fixDraft) fix() (reason.Fix, error) {
	fix := reason.Fix{Outcome: d.outcome}
	if len(d.pool.steps) > 0 {
		operations, err := d.pool.patch()
		if err != nil {
			return reason.Fix{}, err
		}
		name := d.route.pool.Name
		fix.Edits = append(fix.Edits, reason.Edit{
			Kind: reason.KindNodePool, Name: name, Summary: fmt.Sprintf("in NodePool %q, %s", name, d.pool.summary()),
			Patch: append(missingParents(d.route.pool.NodePool, operations), operations...),
		})
	}
	if len(d.pod.steps) > 0 {
		operations, err := d.pod.patch()
		if err != nil {
			return reason.Fix{}, err
		}
		pod := d.pod.latest()
		fix.Edits = append(fix.Edits, reason.Edit{
			Kind: reason.KindPod, Namespace: pod.Namespace, Name: pod.Name, Summary: "in the pod, " + d.pod.summary(), Patch: operations,
		})
	}
	return fix, nil
}

// missingParents creates the empty parents of a first requirement. Go writes them; a document may not.
func missingParents(pool *NodePool, operations []reason.Operation) (parents []reason.Operation) {
	if !slices.ContainsFunc(operations, func(o reason.Operation) bool { return o.Path == "/spec/template/spec/requirements" }) {
		return nil
	}
	for _, parent := range []struct {
		path  string
		value reflect.Value
	}{
		{"/spec", reflect.ValueOf(pool.Spec)},
		{"/spec/template", reflect.ValueOf(pool.Spec.Template)},
		{"/spec/template/spec", reflect.ValueOf(pool.Spec.Template.Spec)},
	} {
		if parent.value.IsZero() {
			parents = append(parents, reason.Operation{Op: "add", Path: parent.path, Value: []byte("{}")})
		}
	}
	return parents
}

package poolfix

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/fix/advice"
	"github.com/kubematch/kubematch/internal/fix/patch"
	"github.com/kubematch/kubematch/internal/fix/podedit"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/reason"
)

// fixDraft is a fix in the making: copies of the pod and of one pool, changed a step at a time.
type fixDraft struct {
	search  *search
	route   *fixRoute
	cleared blockers
	pod     revisions[*corev1.Pod]
	pool    revisions[*document]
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

// summary says once what several rules on a key need alike.
func (r *revisions[T]) summary() string {
	return strings.Join(slices.Compact(slices.Clone(r.steps)), " and ")
}

func newFixDraft(s *search, route *fixRoute) *fixDraft {
	return &fixDraft{
		search: s, route: route, cleared: slices.Clone(route.blockers),
		pod:  revisions[*corev1.Pod]{versions: []*corev1.Pod{s.pod}, clone: (*corev1.Pod).DeepCopy},
		pool: revisions[*document]{versions: []*document{documentOf(route.pool)}, clone: (*document).clone},
	}
}

func (d *fixDraft) risk() advice.Risk { return d.route.risk.Plus(d.cleared.risk()) }

// reach clears the route's blockers for one target, and reports whether that made a difference to each.
func (d *fixDraft) reach(target fixTarget) bool {
	// Rules are dropped from the back, so that the others keep their index. Requests come last, when
	// the daemons are known.
	position := func(b blocker) int {
		if b.requirement == nil {
			return 0
		}
		return b.requirement.Index
	}
	slices.SortStableFunc(d.cleared, func(a, b blocker) int {
		return cmp.Or(cmp.Compare(a.change, b.change), cmp.Compare(position(b), position(a)))
	})
	for _, b := range d.cleared {
		d.clear(b, target)
	}
	return len(d.pod.steps)+len(d.pool.steps) == len(d.cleared)
}

func (d *fixDraft) clear(b blocker, target fixTarget) {
	key := b.subject
	if b.requirement != nil {
		key = b.requirement.Key
	}
	label, settled := d.route.labels[key]
	if !settled {
		label = labelOf(d.route.pool.Index.OfferLabel(target.Type, target.Offering, key))
	}
	name := corev1.ResourceName(b.subject)
	switch {
	case b.change == raisePoolLimit:
		d.pool.revise(func(pool *document) string { return raiseLimitFor(pool, d.route.pool, target.Type, name) })
	case b.change == addPoolRule:
		d.pool.revise(func(pool *document) string { return addRequirement(pool, key, label.value) })
	case b.pool != "":
		d.pool.revise(func(pool *document) string { return loosenRequirement(pool, b, label.value) })
	case b.change == tolerateTaint:
		i := slices.IndexFunc(d.route.pool.Taints, func(t corev1.Taint) bool { return t.ToString() == b.subject })
		d.pod.revise(func(pod *corev1.Pod) string {
			return advice.Summary(podedit.Tolerate(&pod.Spec, d.route.pool.Taints[i], d.route.pool.Taints))
		})
	case b.change == lowerPodRequest:
		d.pod.revise(func(pod *corev1.Pod) string {
			room := d.compiled().RoomFor(target.Type, name)
			if room <= 0 {
				return ""
			}
			return advice.Summary(podedit.LowerRequest(&pod.Spec, name, room))
		})
	case b.requirement.List == provision.NodeSelectorField:
		d.pod.revise(func(pod *corev1.Pod) string { return loosenNodeSelector(&pod.Spec, b, label.value) })
	default:
		d.pod.revise(func(pod *corev1.Pod) string { return loosenExpression(&pod.Spec, d.route.term, b, label.value) })
	}
}

func (d *fixDraft) compiled() *provision.Pool {
	if len(d.pool.steps) == 0 {
		return d.route.pool
	}
	p, edited := d.route.pool, d.pool.latest()
	spec := p.Spec
	spec.Expressions, spec.Limits = *edited.requirements(), edited.Spec.Limits
	pool := provision.NewPool(spec, p.Settings)
	pool.Remaining = d.search.provisioner.Reservations.Apply(pool, pool.Remaining)
	return pool
}

// provisionerWith returns a provisioner that has only the pools given.
func (d *fixDraft) provisionerWith(pools ...*provision.Pool) *provision.Provisioner {
	edited := *d.search.provisioner
	edited.Pools = pools
	return &edited
}

// verify places the pod again, and records where it lands.
func (d *fixDraft) verify() bool {
	pool, pools := d.compiled(), slices.Clone(d.search.provisioner.Pools)
	if pool != d.route.pool && !d.search.pools.Valid(pool) {
		return false
	}
	pools[slices.Index(pools, d.route.pool)] = pool
	edited, pod := d.provisionerWith(pools...), d.pod.latest()
	o, placed := edited.Place(edited.PodData(pod), d.search.provisioner.RequestsOf(pod))
	if placed {
		offer := o.Types.Cheapest()
		d.outcome = reason.Outcome{Pool: o.Pool.Name, InstanceType: o.Pool.Index.Machine(offer.Type).Name, Price: offer.Price, PriceUnknown: offer.PriceUnknown}
	}
	return placed
}

// lowerMinValues asks for no more variety than the pod can have, and reports whether that is less, and
// the fix is still short enough.
func (d *fixDraft) lowerMinValues() bool {
	p, pod := d.compiled(), d.pod.latest()
	requests, before := d.search.provisioner.RequestsOf(pod), len(d.cleared)
	for o := range d.provisionerWith(p).Options(d.search.provisioner.PodData(pod)) {
		o.Filter(provision.Request{Resources: requests, Remaining: &p.Remaining})
		if o.Types.Empty() {
			continue
		}
		for _, m := range p.MinValues {
			if found := len(o.Types.Values(m.Key, m.Count)); found > 0 && found < m.Count {
				d.cleared = append(d.cleared, blocker{change: reduceMinValues, pool: p.Name, subject: m.Key, risk: advice.Risk{Kind: reason.LooserRule}})
				d.pool.revise(func(pool *document) string {
					r := &(*pool.requirements())[m.Index]
					r.MinValues = &found
					return fmt.Sprintf("lower minValues of %s from %d to %d", r.Key, m.Count, found)
				})
			}
		}
		break
	}
	return len(d.cleared) > before && len(d.cleared) <= advice.MostSteps
}

func (d *fixDraft) fix() (reason.Fix, error) {
	fix := reason.Fix{Outcome: d.outcome}
	ofPool, poolErr := d.pool.patch()
	ofPod, podErr := d.pod.patch()
	if name := d.route.pool.Name; len(d.pool.steps) > 0 {
		summary := fmt.Sprintf("in NodePool %q, %s", name, d.pool.summary())
		fix.Edits = append(fix.Edits, reason.Edit{Kind: reason.KindNodePool, Name: name, Summary: summary, Patch: append(d.missingParents(ofPool), ofPool...)})
	}
	if pod := d.pod.latest(); len(d.pod.steps) > 0 {
		fix.Edits = append(fix.Edits, reason.Edit{Kind: reason.KindPod, Namespace: pod.Namespace, Name: pod.Name, Summary: "in the pod, " + d.pod.summary(), Patch: ofPod})
	}
	return fix, cmp.Or(poolErr, podErr)
}

// missingParents creates the empty parents of a first requirement. Go writes them; a document may not.
func (d *fixDraft) missingParents(operations []reason.Operation) (parents []reason.Operation) {
	if !slices.ContainsFunc(operations, func(o reason.Operation) bool { return o.Path == "/spec/template/spec/requirements" }) {
		return nil
	}
	for _, path := range d.search.pools.EmptyParents(d.route.pool.Name) {
		parents = append(parents, reason.Operation{Op: "add", Path: path, Value: []byte("{}")})
	}
	return parents
}

package poolfix

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubematch/kubematch/internal/fix/advice"
	"github.com/kubematch/kubematch/internal/index/machines"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/label/spelling"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/taint"
)

// fixRoute is the offers of one pool that the same blockers keep from one reading of the pod.
type fixRoute struct {
	pool     *provision.Pool
	term     int
	blockers blockers
	// labels settles those that the catalog does not decide, where the pool and the pod disagree.
	labels  map[string]labelLookup
	targets []fixTarget // nearest first
	// risk is that of the blockers, and of an architecture that the pod or the pool did not have.
	risk advice.Risk
}

type fixTarget struct {
	*machines.Offer
	cost float64
}

func (t fixTarget) compare(u fixTarget) int {
	return cmp.Or(cmp.Compare(t.cost, u.cost), machines.CompareOffers(t.Offer, u.Offer))
}

func offerLabel(index *machines.Index, offer *machines.Offer, key string) (label labelLookup) {
	label.value, label.present = index.OfferLabel(offer.Type, &offer.Offering, key)
	return label
}

func (s *search) routes() (routes []*fixRoute) {
	w, u := s.provisioner.PodData(s.pod), provision.RequestsOf(s.pod)
	if w.Always.Flaw != nil {
		return nil
	}
	readings := readingsOf(w)
	for _, p := range s.provisioner.Pools {
		if p.Skipped != nil {
			continue
		}
		for _, reading := range readings {
			finder := newRouteFinder(p, reading)
			routes = append(routes, finder.routes(&s.pod.Spec, w, u)...)
		}
	}
	return routes
}

// podReading is the pod's nodeSelector with one required term, after the changes that it always needs.
type podReading struct {
	term     int
	rules    []editable
	blockers blockers
}

func readingsOf(w *provision.PodData) (readings []podReading) {
	for i, t := range w.Required[:min(len(w.Required), maxTermsSearched)] {
		reading := podReading{term: i}
		if t.Flaw != nil && len(t.Invalid) == 0 {
			continue
		}
		for j := range t.Invalid {
			reading.blockers = append(reading.blockers, blocker{change: dropPodRule, requirement: &t.Invalid[j]})
		}
		for _, volumes := range w.Volumes[:min(len(w.Volumes), maxTermsSearched)] {
			readings = append(readings, reading.with(slices.Concat(w.Always.Requirements, t.Requirements, volumes, w.Outside))...)
		}
	}
	return readings
}

// with returns the reading with its requirements as written, and again if a key looks misspelt.
func (r podReading) with(requirements []provision.Requirement) []podReading {
	for i := range requirements {
		r.rules = append(r.rules, newEditable(&requirements[i], ""))
	}
	if corrected := r.withKeysCorrected(); len(corrected.blockers) > len(r.blockers) {
		return []podReading{r, corrected}
	}
	return []podReading{r}
}

func (r podReading) withKeysCorrected() podReading {
	r.rules, r.blockers = slices.Clone(r.rules), slices.Clone(r.blockers)
	for i, written := range r.rules {
		if typos := spelling.Check(written.Key, nil); len(typos) > 0 && !written.fixed && !written.Absent {
			meant := *written.Requirement
			meant.Key = provision.StableKey(typos[0].Want)
			r.rules[i] = editable{Requirement: &meant, fixed: true}
			r.blockers = append(r.blockers, blocker{change: correctKey, requirement: &meant})
		}
	}
	return r
}

// routeFinder holds the rules of a pool and of a reading, by what decides them.
type routeFinder struct {
	*provision.Pool
	reading           podReading
	ofType, ofMarkets []editable
	ofPool            map[string][]editable
}

func newRouteFinder(p *provision.Pool, reading podReading) *routeFinder {
	s := &routeFinder{Pool: p, reading: reading, ofPool: map[string][]editable{}}
	rules := slices.Clone(reading.rules)
	for i := range p.Requirements {
		rules = append(rules, newEditable(&p.Requirements[i], p.Name))
	}
	for _, r := range rules {
		switch {
		case p.Decides(r.Key) && p.Index.OfOffering(r.Key):
			s.ofMarkets = append(s.ofMarkets, r)
		case p.Decides(r.Key):
			s.ofType = append(s.ofType, r)
		default:
			s.ofPool[r.Key] = append(s.ofPool[r.Key], r)
		}
	}
	return s
}

func (s *routeFinder) routes(spec *corev1.PodSpec, w *provision.PodData, u provision.Resources) (routes []*fixRoute) {
	common := slices.Clone(s.reading.blockers)
	for _, t := range s.Taints {
		if t.Effect != corev1.TaintEffectPreferNoSchedule && !taint.Tolerates(w.Tolerations, t, s.TaintOption) {
			risk, advisable := advice.Tolerating(t, s.Taints, spec)
			if !advisable || len(common) >= advice.MostSteps {
				return nil
			}
			common = append(common, blocker{change: tolerateTaint, subject: t.ToString(), risk: risk})
		}
	}
	groups := s.groupOffers(s.sizeFilters(w, u))
	for _, poolYields := range []bool{true, false} {
		labels, own, ok := s.settleOwnLabels(poolYields)
		if !ok {
			continue
		}
		for _, g := range groups {
			if len(common)+len(own)+len(g.blockers) <= advice.MostSteps {
				all := slices.Concat(common, own, g.blockers)
				routes = append(routes, &fixRoute{s.Pool, s.reading.term, all, labels, g.targets, all.risk().Plus(g.risk)})
			}
		}
		if len(own) == 0 { // nothing is in dispute
			break
		}
	}
	return routes
}

// groupOffers sorts every offer under the blockers that its type and its market bring.
func (s *routeFinder) groupOffers(sizes sizeFilters) (groups []*fixRoute) {
	type part struct {
		blockerList
		kind int // equal for equal blockers, and 0 until the part is judged
		risk advice.Risk
	}
	kinds, archRisk := blockerKinds{}, s.archRisk()
	types, markets := make([]part, s.Index.Len()), make([]part, s.Index.Markets())
	byKinds := map[[2]int]*fixRoute{}
	offers := s.Index.Offers()
	for i := range offers {
		offer := &offers[i]
		t, m := &types[offer.Type], &markets[offer.Market]
		if t.kind == 0 {
			t.blockerList = s.judgeLabels(s.ofType, offer)
			s.judgeSize(&t.blockerList, offer.Type, sizes)
			t.risk = archRisk(offer)
			t.kind = kinds.of(append(slices.Clip(t.blockers), blocker{risk: t.risk}))
		}
		if m.kind == 0 {
			m.blockerList = s.judgeLabels(s.ofMarkets, offer)
			m.kind = kinds.of(m.blockers)
		}
		if t.blocked || m.blocked {
			continue
		}
		g := byKinds[[2]int{t.kind, m.kind}]
		if g == nil {
			g = &fixRoute{blockers: slices.Concat(t.blockers, m.blockers), risk: t.risk}
			byKinds[[2]int{t.kind, m.kind}], groups = g, append(groups, g)
		}
		g.targets = append(g.targets, fixTarget{offer, t.cost + m.cost})
	}
	for _, g := range groups {
		slices.SortFunc(g.targets, fixTarget.compare)
	}
	return groups
}

// archRisk returns the risk of an offer's architecture. A rule on families or types also decides that,
// though it does not name it.
func (s *routeFinder) archRisk() func(*machines.Offer) advice.Risk {
	ofPod, ofPool := sets.New[string](), sets.New[string]()
	seen, offers := make([]bool, s.Index.Len()), s.Index.Offers()
	for i := range offers {
		offer := &offers[i]
		if seen[offer.Type] {
			continue
		}
		seen[offer.Type] = true
		arch, failed := offerLabel(s.Index, offer, corev1.LabelArchStable).value, s.judgeLabels(s.ofType, offer).blockers
		if failed.onSide(false) == 0 {
			ofPod.Insert(arch)
		}
		if failed.onSide(true) == 0 {
			ofPool.Insert(arch)
		}
	}
	return func(offer *machines.Offer) advice.Risk {
		arch := offerLabel(s.Index, offer, corev1.LabelArchStable).value
		if len(ofPod) > 0 && !ofPod.Has(arch) || len(ofPool) > 0 && !ofPool.Has(arch) {
			return advice.OtherArchitecture(arch)
		}
		return advice.Risk{}
	}
}

// blockerKinds numbers lists of blockers from 1, as the nodes of a trie.
type blockerKinds map[blockerAfter]int

type blockerAfter struct {
	kind int
	blocker
}

func (k blockerKinds) of(list blockers) int {
	kind := 1
	for _, h := range list {
		step := blockerAfter{kind, h}
		kind = k[step]
		if kind == 0 {
			kind = len(k) + 2
			k[step] = kind
		}
	}
	return kind
}

func (s *routeFinder) judgeLabels(rules []editable, offer *machines.Offer) (l blockerList) {
	for _, r := range rules {
		l.judge(r, offerLabel(s.Index, offer, r.Key))
	}
	return l
}

// sizeFilters holds the types that pass the filters for each part of a request alone.
type sizeFilters struct {
	requests provision.Resources
	// usable is for the pod's ports, and for the daemons. enough is for each of requests.
	usable postings.Bits
	enough []postings.Bits
}

func (s *routeFinder) sizeFilters(pod *provision.PodData, requests provision.Resources) sizeFilters {
	passing := func(r provision.Request) postings.Bits {
		o := provision.Option{Pool: s.Pool, Types: s.Index.All()}
		o.Filter(r)
		return o.Types.Types()
	}
	portsOnly := &provision.PodData{Ports: pod.Ports, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}}
	f := sizeFilters{requests: requests, usable: passing(provision.Request{Pod: portsOnly, Resources: provision.Resources{{Name: corev1.ResourcePods}}})}
	for i := range requests {
		f.enough = append(f.enough, passing(provision.Request{Resources: requests[i : i+1]}))
	}
	return f
}

func (s *routeFinder) judgeSize(l *blockerList, t int, f sizeFilters) {
	l.blocked = l.blocked || !f.usable.Has(t)
	for i, wanted := range f.requests {
		if !f.enough[i].Has(t) {
			room := s.RoomFor(t, wanted.Name)
			l.add(blocker{change: lowerPodRequest, subject: string(wanted.Name), risk: advice.Risk{Kind: reason.SmallerRequest}}, shortOf(room, wanted.Amount))
			l.blocked = l.blocked || room <= 0 || room < advice.LeastKept(wanted.Name, wanted.Amount)
		}
	}
	for _, limit := range s.Remaining.Limits {
		if used := limit.Cost(t); used > limit.Left {
			l.blocked = l.blocked || s.NoCatalog // no one knows by how much to raise it
			// This cost only breaks ties: any limit is better raised than a request lowered further.
			const slight = 1e-6
			l.add(blocker{change: raisePoolLimit, pool: s.Name, subject: string(limit.Name), risk: moreCapacity}, slight*(1-1/(float64(used)+1)))
		}
	}
}

// settleOwnLabels chooses a value for each label that the catalog does not decide and on which the
// rules disagree. One side yields where it can, and the other where it cannot.
func (s *routeFinder) settleOwnLabels(poolYields bool) (labels map[string]labelLookup, all blockers, ok bool) {
	labels = map[string]labelLookup{}
	for _, key := range slices.Sorted(maps.Keys(s.ofPool)) {
		var best *blockerList
		for _, label := range s.ownLabelChoices(key) {
			l := s.judgeOwnLabel(key, label)
			if !l.blocked && (best == nil || cmp.Or(
				cmp.Compare(l.blockers.onSide(!poolYields), best.blockers.onSide(!poolYields)), l.blockers.compare(best.blockers)) < 0) {
				best, labels[key] = &l, label
			}
		}
		if best == nil {
			return nil, nil, false
		}
		all = append(all, best.blockers...)
	}
	return labels, all, true
}

func (hs blockers) onSide(ofPool bool) (n int) {
	for _, h := range hs {
		if (h.pool != "") == ofPool {
			n++
		}
	}
	return n
}

// ownLabelChoices returns absence, and a value that suits all rules, the pod's, the pool's, or each one.
func (s *routeFinder) ownLabelChoices(key string) []labelLookup {
	if key == corev1.LabelHostname {
		return []labelLookup{{}}
	}
	ofPod, ofPool := constraint.Any(), constraint.Any()
	var each []constraint.Constraint
	for _, r := range s.ofPool[key] {
		each = append(each, r.Constraint)
		if r.pool == "" {
			ofPod = constraint.Intersect(ofPod, r.Constraint)
		} else {
			ofPool = constraint.Intersect(ofPool, r.Constraint)
		}
	}
	choices := []labelLookup{{}}
	for _, c := range append([]constraint.Constraint{constraint.Intersect(ofPod, ofPool), ofPod, ofPool}, each[:min(len(each), maxValuesTried)]...) {
		if value, found := c.Example(); found {
			choices = append(choices, labelLookup{value, true})
		}
	}
	return choices
}

func (s *routeFinder) judgeOwnLabel(key string, label labelLookup) (l blockerList) {
	rules := s.ofPool[key]
	for _, r := range rules {
		if key != corev1.LabelHostname || !s.Permits(r.Requirement, nil) {
			l.judge(r, label)
		}
	}
	// The catalog does not decide this label, so a change to the pool relabels its nodes.
	l.blocked = l.blocked || !s.LeftToMachine(key) && !advice.MayLabel(key, label.value) &&
		slices.ContainsFunc(l.blockers, func(h blocker) bool { return h.change == widenPoolRule })
	// Nodes have the label only while some rule of the pool names it.
	named := slices.ContainsFunc(rules, func(r editable) bool {
		return r.pool != "" && !slices.ContainsFunc(l.blockers, func(h blocker) bool { return h.change == dropPoolRule && h.requirement == r.Requirement })
	})
	switch {
	case slices.Contains(provision.CommonLabels, key):
		l.blocked = l.blocked || !label.present
	case label.present && !named && !s.LeftToMachine(key):
		l.add(blocker{change: addPoolRule, pool: s.Name, subject: key, risk: moreCapacity}, 0)
		// A made-up value is of no use to a pod that spreads over the key, or that asks for another.
		l.blocked = l.blocked || l.blockers.onSide(false) > 0 || !s.mayDefine(key, label.value) || !slices.ContainsFunc(rules, func(r editable) bool { return !r.fixed })
	}
	return l
}

// mayDefine also refuses the keys that belong to Kubernetes or to the node class's provider, as Karpenter does.
func (s *routeFinder) mayDefine(key, value string) bool {
	domain, _, _ := strings.Cut(key, "/")
	owners := []string{"kubernetes.io"}
	if ref := s.NodeClass; ref != nil {
		owners = append(owners, ref.Group)
	}
	return advice.MayLabel(key, value) && !slices.ContainsFunc(owners, func(owner string) bool { return strings.HasSuffix("."+domain, "."+owner) })
}

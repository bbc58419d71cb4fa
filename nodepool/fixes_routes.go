package nodepool

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/constraint"
	"github.com/kubematch/kubematch/internal/machines"
	"github.com/kubematch/kubematch/internal/spelling"
	"github.com/kubematch/kubematch/taint"
)

// fixRoute is the offers of one pool that the same hurdles keep from one reading of the pod.
type fixRoute struct {
	pool    *pool
	term    int
	hurdles hurdles
	// labels settles those that the catalog does not decide, where the pool and the pod disagree.
	labels  map[string]labelLookup
	targets []fixTarget // nearest first
}

type fixTarget struct {
	*machines.Offer
	strain float64
}

func (t fixTarget) compare(u fixTarget) int {
	return cmp.Or(cmp.Compare(t.strain, u.strain), machines.CompareOffers(t.Offer, u.Offer))
}

func offerLabel(index *machines.Index, offer *machines.Offer, key string) (label labelLookup) {
	label.value, label.present = index.OfferLabel(offer.Type, &offer.Offering, key)
	return label
}

func (s *fixSearch) routes() (routes []*fixRoute) {
	w, u := wishesOf(&s.pod.Spec), usageOf(s.pod)
	if w.always.flaw != nil {
		return nil
	}
	readings := readingsOf(&s.pod.Spec, w)
	for _, p := range s.planner.pools {
		if p.skipped != nil {
			continue
		}
		for _, reading := range readings {
			survey := newRouteSurvey(p, reading)
			routes = append(routes, survey.routes(w, u)...)
		}
	}
	return routes
}

// podReading is the pod's nodeSelector with one required term, after the changes that it always needs.
type podReading struct {
	term    int
	rules   []looseRule
	hurdles hurdles
}

func readingsOf(spec *corev1.PodSpec, w *wishes) (readings []podReading) {
	for i, t := range w.required[:min(len(w.required), maxTermsSearched)] {
		reading := podReading{term: i}
		if t.flaw != nil {
			t.rules, reading.hurdles = withoutInvalid(requiredSelector(spec).NodeSelectorTerms, i)
			if len(reading.hurdles) == 0 {
				continue
			}
		}
		rules := slices.Concat(w.always.rules, t.rules)
		for j := range rules {
			reading.rules = append(reading.rules, newLooseRule(&rules[j], ""))
		}
		readings = append(readings, reading)
		if corrected := reading.withKeysCorrected(); len(corrected.hurdles) > len(reading.hurdles) {
			readings = append(readings, corrected)
		}
	}
	return readings
}

func requiredSelector(spec *corev1.PodSpec) *corev1.NodeSelector {
	if a := spec.Affinity; a != nil && a.NodeAffinity != nil {
		return a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}

// withoutInvalid returns a term's valid expressions, and a hurdle for each of the others.
func withoutInvalid(terms []corev1.NodeSelectorTerm, term int) (rules []rule, invalid hurdles) {
	if len(terms) == 0 {
		return nil, nil
	}
	list := field.NewPath(requiredTermsField).Index(term).Child("matchExpressions").String()
	for i, e := range terms[term].MatchExpressions {
		clause, fault := constraint.Compile(stableKey(e.Key), constraint.OperatorNamed(string(e.Operator)), e.Values)
		if r := (rule{Clause: clause, list: list, index: i}); fault == constraint.NoFault {
			rules = append(rules, r)
		} else {
			invalid = append(invalid, hurdle{remedy: dropPodRule, rule: &r})
		}
	}
	return rules, invalid
}

func (r podReading) withKeysCorrected() podReading {
	r.rules, r.hurdles = slices.Clone(r.rules), slices.Clone(r.hurdles)
	for i, written := range r.rules {
		if typos := spelling.Check(written.Key, nil); len(typos) > 0 && !written.firm && !written.Absent {
			meant := *written.rule
			meant.Key = stableKey(typos[0].Want)
			r.rules[i] = looseRule{rule: &meant, firm: true}
			r.hurdles = append(r.hurdles, hurdle{remedy: correctKey, rule: &meant})
		}
	}
	return r
}

// routeSurvey holds the rules of a pool and of a reading, by what decides them.
type routeSurvey struct {
	*pool
	reading           podReading
	ofType, ofMarkets []looseRule
	ofPool            map[string][]looseRule
}

func newRouteSurvey(p *pool, reading podReading) *routeSurvey {
	s := &routeSurvey{pool: p, reading: reading, ofPool: map[string][]looseRule{}}
	rules := slices.Clone(reading.rules)
	for i := range p.rules {
		rules = append(rules, newLooseRule(&p.rules[i], p.Name))
	}
	for _, r := range rules {
		switch {
		case p.index.OfOffering(r.Key):
			s.ofMarkets = append(s.ofMarkets, r)
		case p.index.Decides(r.Key):
			s.ofType = append(s.ofType, r)
		default:
			s.ofPool[r.Key] = append(s.ofPool[r.Key], r)
		}
	}
	return s
}

func (s *routeSurvey) routes(w *wishes, u usage) (routes []*fixRoute) {
	common := slices.Clone(s.reading.hurdles)
	for _, t := range s.taints() {
		if t.Effect != corev1.TaintEffectPreferNoSchedule && !taint.Tolerates(w.tolerations, t, s.taintOptions) {
			common = append(common, hurdle{remedy: tolerateTaint, subject: t.ToString()})
		}
	}
	groups := s.groupOffers(w.ports, u)
	for _, poolYields := range []bool{true, false} {
		labels, own, ok := s.settleOwnLabels(poolYields)
		if !ok {
			continue
		}
		for _, g := range groups {
			routes = append(routes, &fixRoute{s.pool, s.reading.term, slices.Concat(common, own, g.hurdles), labels, g.targets})
		}
		if len(own) == 0 { // nothing is in dispute
			break
		}
	}
	return routes
}

// groupOffers sorts every offer under the hurdles that its type and its market bring.
func (s *routeSurvey) groupOffers(ports []hostPort, u usage) (groups []*fixRoute) {
	type part struct {
		hurdleList
		kind int // equal for equal hurdles, and 0 until the part is judged
	}
	kinds := hurdleKinds{}
	types, markets := make([]part, s.index.Len()), make([]part, s.index.Markets())
	byKinds := map[[2]int]*fixRoute{}
	offers := s.index.Offers()
	for i := range offers {
		offer := &offers[i]
		t, m := &types[offer.Type], &markets[offer.Market]
		if t.kind == 0 {
			t.hurdleList = s.judgeLabels(s.ofType, offer)
			s.judgeSize(&t.hurdleList, offer.Type, ports, u)
			t.kind = kinds.of(t.hurdles)
		}
		if m.kind == 0 {
			m.hurdleList = s.judgeLabels(s.ofMarkets, offer)
			m.kind = kinds.of(m.hurdles)
		}
		if t.blocked || m.blocked {
			continue
		}
		g := byKinds[[2]int{t.kind, m.kind}]
		if g == nil {
			g = &fixRoute{hurdles: slices.Concat(t.hurdles, m.hurdles)}
			byKinds[[2]int{t.kind, m.kind}], groups = g, append(groups, g)
		}
		g.targets = append(g.targets, fixTarget{offer, t.strain + m.strain})
	}
	for _, g := range groups {
		slices.SortFunc(g.targets, fixTarget.compare)
	}
	return groups
}

// hurdleKinds numbers lists of hurdles from 1, as the nodes of a trie.
type hurdleKinds map[hurdleAfter]int

type hurdleAfter struct {
	kind int
	hurdle
}

func (k hurdleKinds) of(list hurdles) int {
	kind := 1
	for _, h := range list {
		step := hurdleAfter{kind, h}
		if kind = k[step]; kind == 0 {
			kind = len(k) + 2
			k[step] = kind
		}
	}
	return kind
}

func (s *routeSurvey) judgeLabels(rules []looseRule, offer *machines.Offer) (l hurdleList) {
	for _, r := range rules {
		l.judge(r, offerLabel(s.index, offer, r.Key))
	}
	return l
}

func (s *routeSurvey) judgeSize(l *hurdleList, t int, ports []hostPort, u usage) {
	daemons := s.overheadOf(t)
	if _, taken := firstClash(ports, daemons.ports); taken || slices.ContainsFunc(daemons.usage, func(d portion) bool { return s.roomFor(t, d.name) < 0 }) {
		l.blocked = true
	}
	for _, wanted := range u {
		if room := s.roomFor(t, wanted.name); room < wanted.amount {
			l.add(hurdle{remedy: lowerPodRequest, subject: string(wanted.name)}, shortOf(room, wanted.amount))
			l.blocked = l.blocked || room <= 0 // a pod is not asked to do without
		}
	}
	for _, a := range s.budget.allowances {
		if cost := a.cost(t); cost > a.left {
			// This strain only breaks ties: any limit is better raised than a request lowered further.
			const slight = 1e-6
			l.add(hurdle{remedy: raisePoolLimit, pool: s.Name, subject: string(a.name)}, slight*(1-1/(float64(cost)+1)))
		}
	}
}

// settleOwnLabels chooses a value for each label that the catalog does not decide and on which the
// rules disagree. One side yields where it can, and the other where it cannot.
func (s *routeSurvey) settleOwnLabels(poolYields bool) (labels map[string]labelLookup, all hurdles, ok bool) {
	labels = map[string]labelLookup{}
	for _, key := range slices.Sorted(maps.Keys(s.ofPool)) {
		var best *hurdleList
		for _, label := range s.ownLabelChoices(key) {
			l := s.judgeOwnLabel(key, label)
			if !l.blocked && (best == nil || cmp.Or(
				cmp.Compare(l.hurdles.onSide(!poolYields), best.hurdles.onSide(!poolYields)), l.hurdles.compare(best.hurdles)) < 0) {
				best, labels[key] = &l, label
			}
		}
		if best == nil {
			return nil, nil, false
		}
		all = append(all, best.hurdles...)
	}
	return labels, all, true
}

func (hs hurdles) onSide(ofPool bool) (n int) {
	for _, h := range hs {
		if (h.pool != "") == ofPool {
			n++
		}
	}
	return n
}

// ownLabelChoices returns absence, and a value that suits all rules, the pod's, the pool's, or each one.
func (s *routeSurvey) ownLabelChoices(key string) []labelLookup {
	if key == corev1.LabelHostname {
		return []labelLookup{{}}
	}
	ofPod, ofPool := constraint.Any(), constraint.Any()
	var each []constraint.Constraint
	for _, r := range s.ofPool[key] {
		if each = append(each, r.Constraint); r.pool == "" {
			ofPod = constraint.Intersect(ofPod, r.Constraint)
		} else {
			ofPool = constraint.Intersect(ofPool, r.Constraint)
		}
	}
	choices := []labelLookup{{}}
	for _, c := range append([]constraint.Constraint{constraint.Intersect(ofPod, ofPool), ofPod, ofPool}, each[:min(len(each), examples)]...) {
		if value, found := c.Example(); found {
			choices = append(choices, labelLookup{value, true})
		}
	}
	return choices
}

func (s *routeSurvey) judgeOwnLabel(key string, label labelLookup) (l hurdleList) {
	rules := s.ofPool[key]
	for _, r := range rules {
		if key != corev1.LabelHostname || !s.permits(r.rule, nil) {
			l.judge(r, label)
		}
	}
	// Nodes have the label only while some rule of the pool names it.
	named := slices.ContainsFunc(rules, func(r looseRule) bool {
		return r.pool != "" && !slices.Contains(l.hurdles, hurdle{remedy: dropPoolRule, pool: r.pool, rule: r.rule})
	})
	switch {
	case slices.Contains(commonLabels, key):
		l.blocked = l.blocked || !label.present
	case label.present && !named:
		l.add(hurdle{remedy: addPoolRule, pool: s.Name, subject: key}, 0)
		// A made-up value is of no use to a pod that spreads over the key, or that asks for another.
		l.blocked = l.blocked || l.hurdles.onSide(false) > 0 || !s.mayDefine(key) || !slices.ContainsFunc(rules, func(r looseRule) bool { return !r.firm })
	}
	return l
}

// mayDefine refuses the keys that belong to Kubernetes, Karpenter or the cloud provider, and typos of them.
func (p *pool) mayDefine(key string) bool {
	domain, _, _ := strings.Cut(key, "/")
	owners := []string{"kubernetes.io", "k8s.io", group}
	if ref := p.Spec.Template.Spec.NodeClassRef; ref != nil {
		owners = append(owners, ref.Group)
	}
	return len(spelling.Check(key, nil)) == 0 &&
		!slices.ContainsFunc(owners, func(owner string) bool { return domain == owner || strings.HasSuffix(domain, "."+owner) })
}

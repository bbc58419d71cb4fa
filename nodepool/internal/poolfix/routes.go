package poolfix

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubematch/kubematch/internal/fix/advice"
	"github.com/kubematch/kubematch/internal/index/machines"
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

func (t fixTarget) compare(other fixTarget) int {
	return cmp.Or(cmp.Compare(t.cost, other.cost), machines.CompareOffers(t.Offer, other.Offer))
}

func (s *search) routes() (routes []*fixRoute) {
	pod, requests := s.provisioner.PodData(s.pod), s.provisioner.RequestsOf(s.pod)
	if pod.Always.Flaw != nil {
		return nil
	}
	readings := readingsOf(pod)
	for _, p := range s.provisioner.Pools {
		if p.Skipped != nil {
			continue
		}
		for _, reading := range readings {
			finder := newRouteFinder(p, reading)
			routes = append(routes, finder.routes(&s.pod.Spec, pod, requests)...)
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

func readingsOf(pod *provision.PodData) (readings []podReading) {
	for i, t := range pod.Required[:min(len(pod.Required), maxTermsSearched)] {
		reading := podReading{term: i}
		if t.Flaw != nil && len(t.Invalid) == 0 {
			continue
		}
		for j := range t.Invalid {
			reading.blockers = append(reading.blockers, blocker{change: dropPodRule, requirement: &t.Invalid[j]})
		}
		for _, volumes := range pod.Volumes[:min(len(pod.Volumes), maxTermsSearched)] {
			readings = append(readings, reading.with(slices.Concat(pod.Always.Requirements, t.Requirements, volumes, pod.Outside))...)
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

func (s *routeFinder) routes(spec *corev1.PodSpec, pod *provision.PodData, requests provision.Resources) (routes []*fixRoute) {
	common := slices.Clone(s.reading.blockers)
	for _, t := range s.Taints {
		if t.Effect != corev1.TaintEffectPreferNoSchedule && !taint.Tolerates(pod.Tolerations, t, s.TaintOption) {
			risk, advisable := advice.Tolerating(t, s.Taints, spec)
			if !advisable || len(common) >= advice.MostSteps {
				return nil
			}
			common = append(common, blocker{change: tolerateTaint, subject: t.ToString(), risk: risk})
		}
	}
	groups := s.groupOffers(s.judgeTypes(pod, requests))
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

// groupOffers sorts the offers under the blockers that their types and their markets bring.
func (s *routeFinder) groupOffers(types []blockerList) (groups []*fixRoute) {
	type key struct {
		blockers [advice.MostSteps]blocker
		risk     advice.Risk
	}
	byKey, markets, offers := map[key]*fixRoute{}, make([]*blockerList, s.Index.Markets()), s.Index.Offers()
	for i := range offers {
		offer := &offers[i]
		if markets[offer.Market] == nil {
			markets[offer.Market] = new(blockerList)
			for _, r := range s.ofMarkets {
				markets[offer.Market].judge(r, labelOf(s.Index.OfferLabel(offer.Type, offer.Offering, r.Key)))
			}
		}
		t, m := &types[offer.Type], markets[offer.Market]
		if t.blocked || m.blocked || len(t.blockers)+len(m.blockers) > advice.MostSteps {
			continue
		}
		k := key{risk: t.risk}
		copy(k.blockers[copy(k.blockers[:], t.blockers):], m.blockers)
		g := byKey[k]
		if g == nil {
			g = &fixRoute{blockers: slices.Concat(t.blockers, m.blockers), risk: t.risk}
			byKey[k], groups = g, append(groups, g)
		}
		g.targets = append(g.targets, fixTarget{offer, t.cost + m.cost})
	}
	for _, g := range groups { // the offers came in the order of price
		slices.SortStableFunc(g.targets, func(a, b fixTarget) int { return cmp.Compare(a.cost, b.cost) })
	}
	return groups
}

// judgeTypes returns the blockers of each type. One of an architecture that the pod or the pool did not
// have is a risk too, as a rule on families or types also decides that, though it does not name it.
func (s *routeFinder) judgeTypes(pod *provision.PodData, requests provision.Resources) []blockerList {
	types, onSale := make([]blockerList, s.Index.Len()), s.Index.All()
	onSale.KeepAvailable()
	ofPod, ofPool := sets.New[string](), sets.New[string]()
	for t := range onSale.Types().All() {
		for _, r := range s.ofType {
			types[t].judge(r, labelOf(s.Index.Label(t, r.Key)))
		}
		arch, _ := s.Index.Label(t, corev1.LabelArchStable)
		if types[t].blockers.onSide(false) == 0 {
			ofPod.Insert(arch)
		}
		if types[t].blockers.onSide(true) == 0 {
			ofPool.Insert(arch)
		}
	}
	// No fix frees a host port of a daemon, or makes room for the daemons themselves.
	usable := provision.Option{Pool: s.Pool, Types: onSale}
	portsOnly := &provision.PodData{Ports: pod.Ports, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}}
	usable.Filter(provision.Request{Pod: portsOnly, Resources: provision.Resources{{Name: corev1.ResourcePods}}})
	for t := range types {
		if arch, _ := s.Index.Label(t, corev1.LabelArchStable); len(ofPod) > 0 && !ofPod.Has(arch) || len(ofPool) > 0 && !ofPool.Has(arch) {
			types[t].risk = advice.OtherArchitecture(arch)
		}
		types[t].blocked = types[t].blocked || !usable.Types.Types().Has(t)
		s.judgeSize(&types[t], t, requests)
	}
	return types
}

func (s *routeFinder) judgeSize(l *blockerList, t int, requests provision.Resources) {
	for _, wanted := range requests {
		if room := s.RoomFor(t, wanted.Name); room < wanted.Amount && !s.NoCatalog {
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

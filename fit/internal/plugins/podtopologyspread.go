package plugins

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/fix/podedit"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/taint"
)

var (
	_ framework.Configurable  = (*podTopologySpread)(nil)
	_ framework.ObjectIndexer = (*podTopologySpread)(nil)
	_ framework.Scorer        = (*podTopologySpread)(nil)
	_ framework.Auditor       = (*podTopologySpread)(nil)
	_ framework.SetFilter     = (*spreadFilter)(nil)
	_ framework.PodTracker    = (*spreadFilter)(nil)
	_ framework.CopyTracker   = (*spreadFilter)(nil)
	_ framework.Fixer         = (*spreadFilter)(nil)
)

var (
	statusKeyMissing = &framework.Status{Code: reason.TopologyKeyMissing, Text: "node(s) didn't match pod topology spread constraints (missing required label)"}
	statusSkewed     = &framework.Status{Code: reason.SpreadSkew, Text: "node(s) didn't match pod topology spread constraints", Order: 1, Specific: true}
)

// podTopologySpread spreads similar pods over domains. The constraints of a pod that has none of its own
// are in podtopologyspread_defaults.go.
type podTopologySpread struct{ defaultSelectors }

func (p *podTopologySpread) Fork() framework.Plugin { return &podTopologySpread{p.fork()} }

func (p *podTopologySpread) AppendKey(key []byte, pod *corev1.Pod) []byte {
	return framework.AppendMessages(p.appendController(key, pod), pod.Spec.TopologySpreadConstraints)
}

// spreads prepares the pod's constraints that are required, or else those that are not. If allKeys,
// only the nodes that have the keys of them all are eligible.
func (p *podTopologySpread) spreads(c *framework.Cycle, required, allKeys bool) (spreads []*spread) {
	constraints := p.defaultConstraints(c, required)
	if len(c.Pod.Spec.TopologySpreadConstraints) > 0 {
		constraints = c.PodRules().Spread()
	}
	for _, rule := range constraints {
		if rule.Required == required {
			spreads = append(spreads, &spread{Spread: rule, domainCounts: newDomainCounts(c, rule.TopologyKey), empty: c.NewCounts()})
		}
	}
	if spreads == nil {
		return nil
	}
	keyed := c.AllNodes()
	for i := 0; allKeys && i < len(spreads); i++ {
		spreads[i].keepKeyed(keyed)
	}
	for _, s := range spreads {
		s.eligible = c.CloneBits(keyed)
		if s.HonorsAffinity {
			keepNodeRules(c, s.eligible)
		}
		if s.HonorsTaints {
			framework.PluginOf[*taintToleration](c).keepTolerated(c, s.eligible)
		}
		if s.Selector.Matches(c.Pod.Labels) {
			s.self = 1
		}
	}
	return spreads
}

type spreadFilter struct {
	spreads   []*spread
	listedAll bool
}

func (p *podTopologySpread) PreFilter(c *framework.Cycle) framework.Filter {
	if len(c.Pod.Spec.TopologySpreadConstraints) > 0 {
		rejectInvalidRules(c)
	}
	spreads := p.spreads(c, true, true)
	if spreads == nil {
		return nil
	}
	for _, s := range spreads {
		s.count(c)
		s.listEmptyDomains(c, false)
	}
	f := framework.NewCycleState[spreadFilter](c)
	f.spreads = spreads
	return f
}

func (f *spreadFilter) FilterNodes(c *framework.Cycle, nodes postings.Bits) {
	for _, s := range f.spreads {
		s.keepKeyed(nodes)
		c.Tally(statusKeyMissing)
		s.removeSkewed(nodes)
		c.Tally(statusSkewed)
	}
}

func (f *spreadFilter) FilterNode(c *framework.Cycle, n *framework.NodeInfo) {
	for i, s := range f.spreads {
		switch domain, count := s.at(n); {
		case domain == nil:
			c.Fail(framework.Failure{Status: statusKeyMissing, Index: i})
		case s.skew(domain, count) > s.MaxSkew:
			c.Fail(framework.Failure{Status: statusSkewed, Index: i, Resolvable: true, Domain: domain})
		}
	}
}

// AddPod asks only the selector, as the scheduler does: terminating pods and empty selectors count.
func (f *spreadFilter) AddPod(c *framework.Cycle, p *framework.PodInfo, n *framework.NodeInfo, sign int) {
	for _, s := range f.spreads {
		if s.eligible.Has(n.Slot) && p.Namespace() == c.Namespace && p.Labels.Matches(constraint.Of(s.Selector)) {
			s.onPaper += sign
		}
	}
}

// AddCopy returns the constraints whose minimum rose.
func (f *spreadFilter) AddCopy(c *framework.Cycle, n *framework.NodeInfo) (risen []int) {
	for i, s := range f.spreads {
		if s.self == 0 || !s.countsAny() || !s.eligible.Has(n.Slot) {
			continue
		}
		if !f.listedAll {
			s.listEmptyDomains(c, true)
		}
		domain, before := s.at(n)
		lowest := s.lowest
		delete(s.empty, domain)
		s.counts[domain]++
		if before == lowest {
			s.atLowest--
		}
		// While two domains share the lowest count, the two lowest counts stay as they are.
		if s.atLowest < 2 && before <= s.nextLowest {
			s.findLowest()
		}
		if s.lowest > lowest {
			risen = append(risen, i)
		}
	}
	f.listedAll = true
	return risen
}

func (f *spreadFilter) Reasons(c *framework.Cycle, n *framework.NodeInfo, failure framework.Failure) []reason.Reason {
	s := f.spreads[failure.Index]
	r := reason.Reason{Code: failure.Code, Field: s.Field(), Subject: s.TopologyKey}
	if len(c.Pod.Spec.TopologySpreadConstraints) == 0 {
		r.Field, r.Source = "spec.schedulerName", "a default of the scheduler's profile"
	}
	if domain, count := s.at(n); domain != nil {
		r.Want, r.Found = strconv.Itoa(s.MaxSkew), strconv.Itoa(s.skew(domain, count))
	}
	return []reason.Reason{r}
}

// Fix changes one constraint at a time, as that changes which nodes the others count.
func (f *spreadFilter) Fix(c *framework.Cycle, n *framework.NodeInfo, failures []framework.Failure, d *framework.FixDraft) {
	s := f.spreads[failures[0].Index]
	switch domain, count := s.at(n); {
	case len(c.Pod.Spec.TopologySpreadConstraints) == 0:
	case domain == nil:
		d.EditPod(podedit.SoftenSpread(&d.Pod.Spec, s.Index))
	case countsClosedNodes(c, &c.Pod.Spec.TopologySpreadConstraints[s.Index]) && d.Choose():
		d.EditPod(podedit.HonorTaints(&d.Pod.Spec, s.Index))
	default:
		d.EditPod(podedit.AllowSkew(&d.Pod.Spec, s.Index, int32(s.skew(domain, count))))
	}
}

func (*podTopologySpread) Audit(c *framework.Cycle, n *framework.NodeInfo, a *framework.Audit) {
	for _, failure := range c.Failures(n) {
		if f, own := failure.Filter.(*spreadFilter); own {
			a.Broken = append(a.Broken, f.Reasons(c, n, failure)...)
		}
	}
}

// SpreadCounts visits each of the pod's constraints, required ones first, with the number of pods that
// it counts in each eligible domain.
func SpreadCounts(c *framework.Cycle, visit func(affinity.Spread, map[string]int)) {
	p := framework.PluginOf[*podTopologySpread](c)
	for _, s := range slices.Concat(p.spreads(c, true, true), p.spreads(c, false, !usesSystemDefaults(c))) {
		s.count(c)
		s.listEmptyDomains(c, true)
		counts := make(map[string]int, s.listed())
		for domain := range s.empty {
			counts[domain.Text] = 0
		}
		for domain, count := range s.counts {
			counts[domain.Text] = count
		}
		visit(s.Spread, counts)
	}
}

func (p *podTopologySpread) Score(c *framework.Cycle, nodes []*framework.NodeInfo, scores []int64) error {
	allKeys := !usesSystemDefaults(c)
	spreads := p.spreads(c, false, allKeys)
	if spreads == nil {
		return nil
	}
	var scored []int // the positions of the nodes that are not ignored
	for i, n := range nodes {
		if !allKeys || !slices.ContainsFunc(spreads, func(s *spread) bool { return n.Labels.Get(s.key) == nil }) {
			scored = append(scored, i)
		}
	}
	crowding := make([]float64, len(nodes))
	for _, s := range spreads {
		countOn, domains := s.crowding(c, nodes, scored)
		weight := math.Log(float64(domains + 2))
		for _, i := range scored {
			if domain := nodes[i].Labels.Get(s.key); domain != nil {
				crowding[i] += float64(countOn(nodes[i].Slot, domain))*weight + float64(s.MaxSkew-1)
			}
		}
	}
	lowest, highest := int64(math.MaxInt64), int64(0)
	for _, i := range scored {
		scores[i] = int64(math.Round(crowding[i]))
		lowest, highest = min(lowest, scores[i]), max(highest, scores[i])
	}
	for _, i := range scored {
		if highest == 0 {
			scores[i] = framework.MaxScore
		} else {
			scores[i] = framework.MaxScore * (highest + lowest - scores[i]) / highest
		}
	}
	return nil
}

// crowding returns how to count a node's company, and the number of domains among the scored nodes.
func (s *spread) crowding(c *framework.Cycle, nodes []*framework.NodeInfo, scored []int) (countOn func(int, *postings.Label) int, domains int) {
	if s.TopologyKey == corev1.LabelHostname {
		// Each node is its own domain here, even if two share the label's value.
		onNode := map[int]int{}
		s.eachCounted(c, func(slot int) { onNode[slot]++ })
		return func(slot int, _ *postings.Label) int { return onNode[slot] }, len(scored)
	}
	// Under the system's defaults, a node without the key is in the domain of the empty value.
	var blank *postings.Label
	if value := s.key.Value(""); value != nil {
		blank = value.Label
	}
	s.eachCounted(c, func(slot int) {
		if s.eligible.Has(slot) {
			s.counts[cmp.Or(c.Domain(slot, s.key), blank)]++
		}
	})
	distinct := map[*postings.Label]bool{}
	for _, i := range scored {
		distinct[cmp.Or(nodes[i].Labels.Get(s.key), blank)] = true
	}
	return func(_ int, domain *postings.Label) int { return s.counts[domain] }, len(distinct)
}

// countsClosedNodes reports whether the constraint counts a node whose taints keep the pod off.
func countsClosedNodes(c *framework.Cycle, spread *corev1.TopologySpreadConstraint) bool {
	if policy := spread.NodeTaintsPolicy; policy != nil && *policy == corev1.NodeInclusionPolicyHonor {
		return false
	}
	for slot := range c.Total {
		if _, closed := taint.Untolerated(c.Pod.Spec.Tolerations, c.Node(slot).Taints, c.Taints); closed {
			return true
		}
	}
	return false
}

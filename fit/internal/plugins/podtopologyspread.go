package plugins

import (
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

// spreads prepares the pod's constraints that are required, or else those that are not. Only the nodes
// that have the keys of them all are eligible, unless they are the system's defaults.
func (p *podTopologySpread) spreads(c *framework.Cycle, required bool) (spreads []*spread) {
	for _, rule := range p.constraints(c, required) {
		if rule.Required == required {
			spreads = append(spreads, &spread{Spread: rule, domainCounts: domainCounts{Counts: c.NewCounts(rule.TopologyKey)}})
		}
	}
	if spreads == nil {
		return nil
	}
	keyed, allKeys := c.AllNodes(), !usesSystemDefaults(c)
	for i := 0; allKeys && i < len(spreads); i++ {
		spreads[i].KeepKeyed(keyed)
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
	spreads []*spread
}

func (p *podTopologySpread) PreFilter(c *framework.Cycle) framework.Filter {
	if len(c.Pod.Spec.TopologySpreadConstraints) > 0 {
		rejectInvalidRules(c)
	}
	spreads := p.spreads(c, true)
	if spreads == nil {
		return nil
	}
	for _, s := range spreads {
		s.count(c)
	}
	f := framework.NewCycleState[spreadFilter](c)
	f.spreads = spreads
	return f
}

func (f *spreadFilter) FilterNodes(c *framework.Cycle, nodes postings.Bits) {
	for _, s := range f.spreads {
		s.KeepKeyed(nodes)
		c.Tally(statusKeyMissing)
		s.removeSkewed(nodes)
		c.Tally(statusSkewed)
	}
}

func (f *spreadFilter) FilterNode(c *framework.Cycle, n *framework.NodeInfo) {
	for i, s := range f.spreads {
		switch {
		case !s.Keyed(n.Slot):
			c.Fail(framework.Failure{Status: statusKeyMissing, Index: i})
		case s.skewOn(n) > s.MaxSkew:
			c.Fail(framework.Failure{Status: statusSkewed, Index: i, Resolvable: true, Domain: n.Labels.Get(s.Key)})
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
		if s.self == 1 && s.countsAny() && s.eligible.Has(n.Slot) && s.addCopy(c, n.Slot) {
			risen = append(risen, i)
		}
	}
	return risen
}

func (f *spreadFilter) Reasons(c *framework.Cycle, n *framework.NodeInfo, failure framework.Failure) []reason.Reason {
	s := f.spreads[failure.Index]
	r := reason.Reason{Code: failure.Code, Field: s.Field(), Subject: s.TopologyKey}
	if len(c.Pod.Spec.TopologySpreadConstraints) == 0 {
		r.Field, r.Source = "spec.schedulerName", "a default of the scheduler's profile"
	}
	if s.Keyed(n.Slot) {
		r.Want, r.Found = strconv.Itoa(s.MaxSkew), strconv.Itoa(s.skewOn(n))
	}
	return []reason.Reason{r}
}

// Fix changes one constraint at a time, as that changes which nodes the others count.
func (f *spreadFilter) Fix(c *framework.Cycle, n *framework.NodeInfo, failures []framework.Failure, d *framework.FixDraft) {
	s := f.spreads[failures[0].Index]
	switch {
	case len(c.Pod.Spec.TopologySpreadConstraints) == 0:
	case !s.Keyed(n.Slot):
		d.EditPod(podedit.SoftenSpread(&d.Pod.Spec, s.Index))
	case !s.HonorsTaints && hasClosedNodes(c) && d.Choose():
		d.EditPod(podedit.HonorTaints(&d.Pod.Spec, s.Index))
	default:
		d.EditPod(podedit.AllowSkew(&d.Pod.Spec, s.Index, int32(s.skewOn(n))))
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
	for _, s := range slices.Concat(p.spreads(c, true), p.spreads(c, false)) {
		s.count(c)
		s.KeepKeyed(s.eligible)
		counts := map[string]int{}
		for slot := range s.eligible.All() {
			counts[c.Node(slot).Labels.Get(s.Key).Text] = s.At(slot)
		}
		visit(s.Spread, counts)
	}
}

func (p *podTopologySpread) ScoreNodes(c *framework.Cycle, scores *framework.Tiers) error {
	spreads := p.spreads(c, false)
	if spreads == nil {
		return nil
	}
	scored, allKeys := c.CloneBits(c.Feasible), !usesSystemDefaults(c)
	for i := 0; allKeys && i < len(spreads); i++ {
		spreads[i].KeepKeyed(scored)
	}
	scores.Keep(scored)
	for _, s := range spreads {
		weight := math.Log(float64(s.countCompany(c, scored) + 2))
		vacant := c.CloneBits(scored)
		s.KeepKeyed(vacant)
		s.RemoveOccupied(vacant)
		scores.Add(vacant, float64(s.MaxSkew-1))
		for _, level := range s.Levels {
			scores.Add(level.Nodes, float64(level.Pods)*weight+float64(s.MaxSkew-1))
		}
	}
	scores.Normalize(func(crowding, lowest, highest int64) int64 {
		if highest <= 0 {
			return framework.MaxScore
		}
		return framework.MaxScore * (highest + lowest - crowding) / highest
	})
	return nil
}

// countCompany counts the pods as the score does, and returns the number of domains among the scored nodes.
func (s *spread) countCompany(c *framework.Cycle, scored postings.Bits) (domains int) {
	s.addPods(c)
	if s.TopologyKey == corev1.LabelHostname {
		s.SumByNode(nil) // even if two nodes share the label's value
		return scored.Count()
	}
	s.Sum(s.eligible)
	// Under the system's defaults, a node without the key is in the domain of the empty value.
	keyless := c.AllNodes()
	if s.Key != nil {
		s.Key.Holders.RemoveFrom(keyless)
	}
	named := c.CloneBits(scored)
	named.AndNot(keyless)
	if blank := s.Key.Value(""); blank != nil {
		s.Raise(int(blank.Holders.AppendTo(nil)[0]), s.Within(keyless))
		blank.Holders.RemoveFrom(named)
	}
	return s.DomainsOf(named, math.MaxInt) + min(scored.Count()-named.Count(), 1)
}

// hasClosedNodes reports whether the taints of some node keep the pod off.
func hasClosedNodes(c *framework.Cycle) bool {
	open := c.AllNodes()
	framework.PluginOf[*taintToleration](c).keepTolerated(c, open)
	return open.Count() < c.Names.Len()
}

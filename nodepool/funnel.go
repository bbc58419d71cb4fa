package nodepool

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/amount"
	"github.com/kubematch/kubematch/internal/constraint"
	"github.com/kubematch/kubematch/internal/machines"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/taint"
)

// examples is how many names or values a reason lists.
const examples = 5

// flawOf returns why no node of any pool matches a required term, if that is so.
func (w *wishes) flawOf(t term) []reason.Reason {
	if flaw := cmp.Or(w.always.flaw, t.flaw); flaw != nil {
		return []reason.Reason{*flaw}
	}
	return contradictions(slices.Concat(w.always.rules, t.rules))
}

func (w *wishes) flaws() (flaws []reason.Reason) {
	seen := map[reason.Reason]bool{}
	for _, t := range w.required {
		for _, flaw := range w.flawOf(t) {
			if !seen[flaw] {
				seen[flaw], flaws = true, append(flaws, flaw)
			}
		}
	}
	return flaws
}

func (w *wishes) hopeless() bool {
	return !slices.ContainsFunc(w.required, func(t term) bool { return w.flawOf(t) == nil })
}

// contradictions files each under the field of the later clause.
func contradictions(rules []rule) []reason.Reason {
	clauses := make([]constraint.Clause, len(rules))
	for i := range rules {
		clauses[i] = rules[i].Clause
	}
	found := constraint.All(clauses).Contradictions()
	for i := range found {
		for j := range rules {
			if rules[j].Key == found[i].Subject && rules[j].String() == found[i].Want {
				found[i].Field = rules[j].field()
			}
		}
	}
	return found
}

// refuse explains a pod that is not hopeless. It walks the same steps as Place, one rule at a time.
func (p *pool) refuse(w *wishes, u usage, b budget) PoolRefusal {
	refusal := PoolRefusal{Pool: p.Name}
	if p.skipped != nil {
		refusal.Reasons = []reason.Reason{*p.skipped}
	} else {
		nearest := &sieve{}
		for _, t := range w.required {
			if w.flawOf(t) == nil {
				s := &sieve{pool: p, rules: slices.Concat(w.always.rules, t.rules), ports: w.ports, usage: u, budget: b}
				if s.run(); nearest.pool == nil || s.passed > nearest.passed {
					nearest = s
				}
			}
		}
		refusal.Reasons = append(taint.Explain(w.tolerations, p.taints(), p.taintOptions), nearest.reasons...)
		if len(nearest.reasons) > 0 {
			refusal.Funnel, refusal.NearMiss = nearest.funnel, nearest.nearMiss
		}
	}
	for i := range refusal.Reasons {
		refusal.Reasons[i].Object = p.object()
	}
	return refusal
}

// sieve takes a catalog through one pool's rules and one term's, until a stage leaves nothing.
type sieve struct {
	*pool
	rules  []rule
	ports  []hostPort
	usage  usage
	budget budget

	left     machines.Selection
	passed   int // stages
	reasons  []reason.Reason
	funnel   Funnel
	nearMiss *NearMiss
}

func (s *sieve) run() {
	s.left = s.index.All()
	for _, stage := range []func(){s.labels, s.types, s.freePorts, s.size, s.stock, s.limits, s.variety} {
		if stage(); len(s.reasons) > 0 {
			return
		}
		s.passed++
	}
}

// step records a rule if it removed types, and reports whether it removed the last.
func (s *sieve) step(rule, field string) (emptied bool) {
	left := s.left.Types().Count()
	if len(s.funnel) == 0 || left < s.funnel[len(s.funnel)-1].Left {
		s.funnel = append(s.funnel, Step{rule, field, left})
	}
	return left == 0
}

func (s *sieve) fail(r reason.Reason) { s.reasons = append(s.reasons, r) }

// labels finds what is impossible whatever the catalog holds.
func (s *sieve) labels() {
	s.reasons = contradictions(slices.Concat(s.pool.rules, s.rules))
	for i := range s.rules {
		r := &s.rules[i]
		told := slices.ContainsFunc(s.reasons, func(c reason.Reason) bool { return c.Subject == r.Key })
		switch {
		case told || s.index.Decides(r.Key) || s.permits(r, s.rules):
		case r.Key == corev1.LabelHostname:
			s.fail(reason.Reason{Code: reason.NodeNameMismatch, Field: r.field(), Subject: r.Key, Want: r.String(), Found: "a new one"})
		case s.mentions(r.Key): // one of commonLabels, which the pod wants absent
			s.fail(reason.Reason{Code: reason.Contradiction, Field: r.field(), Subject: r.Key, Want: r.String(), Found: r.Key})
		case !r.Absent:
			s.fail(reason.Reason{Code: reason.LabelNotInPool, Field: r.field(), Subject: r.Key, Want: r.String()})
		}
	}
	for _, key := range commonLabels {
		if c, mentioned := s.own[key]; mentioned && c.Empty() && len(s.reasons) == 0 {
			s.fail(reason.Reason{Code: reason.Contradiction, Field: requirementsField, Subject: key, Want: "!" + key, Found: key})
		}
	}
}

func (s *sieve) types() {
	s.step("catalog", "")
	for _, r := range slices.Concat(s.pool.rules, s.rules) {
		if !s.index.Decides(r.Key) || s.left.Empty() {
			continue
		}
		before := s.left.Clone()
		if s.left.Keep(r.Clause); s.index.OfOffering(r.Key) {
			s.left.KeepListed()
		}
		if text := s.describe(&r); s.step(text, r.field()) {
			s.fail(reason.Reason{Code: reason.NoTypeMatches, Field: r.field(), Subject: r.Key, Want: text, Found: some(before.Values(r.Key, math.MaxInt))})
			return
		}
	}
	if s.left.KeepListed(); s.step("offered", "") {
		s.fail(reason.Reason{Code: reason.NotOffered})
	}
}

// describe prints a rule as it was written: the selector grammar has no Gte or Lte.
func (p *pool) describe(r *rule) string {
	if r.list == requirementsField {
		switch written := p.Spec.Template.Spec.Requirements[r.index]; written.Operator {
		case OpGte:
			return r.Key + ">=" + written.Values[0]
		case OpLte:
			return r.Key + "<=" + written.Values[0]
		}
	}
	return r.String()
}

func some(texts []string) string {
	shown := slices.Clone(texts[:min(len(texts), examples)])
	for i, text := range shown {
		shown[i] = cmp.Or(text, `""`)
	}
	if more := len(texts) - len(shown); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), more)
	}
	return strings.Join(shown, ", ")
}

func (s *sieve) freePorts() {
	for _, port := range s.ports {
		if s.keepFreePorts(s.left.Types(), []hostPort{port}); s.step("host port "+port.String(), "spec.containers") {
			s.fail(reason.Reason{Code: reason.HostPortTaken, Field: "spec.containers", Subject: port.String(), Source: "a daemon holds it on every type that matches"})
			return
		}
	}
}

func (s *sieve) size() {
	before := s.left.Clone()
	for i, wanted := range s.usage {
		s.keepLargeEnough(s.left.Types(), s.usage[:i+1])
		if s.step(fmt.Sprintf("%s %s", wanted.name, amount.Quantity(wanted.name, wanted.amount)), "spec.containers") {
			m := s.nearest(before)
			s.nearMiss = m
			s.fail(reason.Reason{Code: reason.NoTypeLargeEnough, Field: "spec.containers", Subject: string(m.Resource), Want: m.Requested.String(), Found: m.describe()})
			return
		}
	}
}

// nearest returns the type whose worst shortfall is the smallest share of the need.
func (s *sieve) nearest(among machines.Selection) *NearMiss {
	best, bestName, bestShare := -1, corev1.ResourceName(""), -1.0
	for t := range among.Types().All() {
		worstName, worstShare := corev1.ResourceName(""), math.Inf(1)
		for _, needed := range slices.Clone(s.overheadOf(t).usage).add(s.usage) {
			has := s.index.Column(needed.name).AllocatableOf(t)
			if share := float64(has) / float64(needed.amount); has < needed.amount && share < worstShare {
				worstName, worstShare = needed.name, share
			}
		}
		if worstShare > bestShare {
			best, bestName, bestShare = t, worstName, worstShare
		}
	}
	column := s.index.Column(bestName)
	return &NearMiss{
		InstanceType: s.index.Machine(best).Name, Resource: bestName,
		Requested:   *amount.Quantity(bestName, s.usage.of(bestName)),
		Capacity:    *amount.Quantity(bestName, column.CapacityOf(best)),
		Allocatable: *amount.Quantity(bestName, column.AllocatableOf(best)),
		Daemons:     *amount.Quantity(bestName, s.overheadOf(best).usage.of(bestName)),
	}
}

func (m NearMiss) describe() string {
	text := fmt.Sprintf("%s, with %s allocatable", m.InstanceType, &m.Allocatable)
	if m.Capacity.Cmp(m.Allocatable) != 0 {
		text += fmt.Sprintf(" of %s", &m.Capacity)
	}
	if !m.Daemons.IsZero() {
		text += fmt.Sprintf(", less %s for daemons", &m.Daemons)
	}
	return text
}

func (s *sieve) stock() {
	var names []string
	for t := range s.left.Types().All() {
		names = append(names, s.index.Machine(t).Name)
	}
	if s.left.KeepAvailable(); s.step("available", "") {
		s.fail(reason.Reason{Code: reason.SoldOut, Found: some(names)})
	}
}

func (s *sieve) limits() {
	for _, a := range s.budget.allowances {
		limit, field := s.Spec.Limits[a.name], fmt.Sprintf("spec.limits[%s]", a.name)
		if a.keepAffordable(s.left.Types()); s.step(fmt.Sprintf("%s limit %s", a.name, &limit), field) {
			s.fail(reason.Reason{Code: reason.OverPoolLimit, Field: field, Subject: string(a.name), Want: limit.String(), Found: amount.Quantity(a.name, max(0, a.left)).String()})
			return
		}
	}
}

func (s *sieve) variety() {
	if m := s.unmetMinValues(s.left); m != nil {
		field, found := m.field()+".minValues", len(s.left.Values(m.Key, m.count))
		s.funnel = append(s.funnel, Step{fmt.Sprintf("%d values of %s", m.count, m.Key), field, 0})
		s.fail(reason.Reason{Code: reason.TooFewValues, Field: field, Subject: m.Key, Want: strconv.Itoa(m.count), Found: strconv.Itoa(found)})
	}
}

package nodepool

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/reason"
)

// The causes of disruption that consolidation has, as a [Budget] names them.
const (
	causeEmpty         = "Empty"
	causeUnderutilized = "Underutilized"
)

const (
	disruptionField    = "spec.disruption"
	defaultBudgetNodes = "10%"
	// balancedScore is the least share of a pool's cost that a Balanced move must save, for each share of disruption.
	balancedScore = 0.5
)

// fleet is a pool's disruption settings at one time, and the totals of its nodes.
type fleet struct {
	*pool
	policy ConsolidationPolicy
	wait   time.Duration
	// off says why none of its nodes is consolidated, if that is so.
	off *reason.Reason
	// active holds the budgets that hold now, and faulty the first that cannot be read, which stops all.
	active []activeBudget
	faulty *reason.Reason

	// size counts its initialized nodes, and disrupted those that are not ready, leaving or taken by the plan.
	size, disrupted int
	// price and upset are sums over all its nodes before the plan, against which Balanced measures.
	price, upset float64
	// headroom is what its limits leave, given the nodes of the snapshot and the plan so far.
	headroom []allowance
}

type activeBudget struct {
	field   string
	causes  []string
	nodes   int
	percent bool
}

func newFleet(p *pool, now time.Time) *fleet {
	settings := cmp.Or(p.Spec.Disruption, new(Disruption))
	f := &fleet{pool: p, policy: cmp.Or(settings.ConsolidationPolicy, WhenEmptyOrUnderutilized)}
	var err error
	path := field.NewPath(disruptionField)
	switch f.wait, err = time.ParseDuration(cmp.Or(settings.ConsolidateAfter, "0s")); {
	case p.Spec.Replicas != nil:
		f.off = &reason.Reason{Code: reason.PoolStatic, Field: "spec.replicas", Object: p.object()}
	case settings.ConsolidateAfter == "Never":
		f.off = &reason.Reason{Code: reason.ConsolidationOff, Field: path.Child("consolidateAfter").String(), Object: p.object()}
	case err != nil || f.wait < 0:
		f.off = f.invalidSetting(field.Invalid(path.Child("consolidateAfter"), settings.ConsolidateAfter, durationOrNever.hint))
	case f.policy != WhenEmpty && f.policy != WhenEmptyOrUnderutilized && f.policy != Balanced:
		f.off = f.invalidSetting(field.NotSupported(path.Child("consolidationPolicy"), string(f.policy), []ConsolidationPolicy{WhenEmpty, WhenEmptyOrUnderutilized, Balanced}))
	}
	budgets := settings.Budgets
	if budgets == nil {
		budgets = []Budget{{}}
	}
	for i, b := range budgets {
		if err := f.addBudget(b, path.Child("budgets").Index(i), now); err != nil {
			f.faulty = f.invalidSetting(err)
			break
		}
	}
	return f
}

func (f *fleet) invalidSetting(err *field.Error) *reason.Reason {
	return &reason.Reason{Code: reason.InvalidDisruption, Field: err.Field, Object: f.object(), Want: err.ErrorBody()}
}

func (f *fleet) addBudget(b Budget, path *field.Path, now time.Time) *field.Error {
	if errs := validateBudget(b, path); len(errs) > 0 {
		return errs[0]
	}
	if b.Schedule != nil {
		schedule, err := parseCron(*b.Schedule)
		if err != nil {
			return field.Invalid(path.Child("schedule"), *b.Schedule, err.Error())
		}
		duration, err := time.ParseDuration(*b.Duration)
		if err != nil {
			return field.Invalid(path.Child("duration"), *b.Duration, "is too long")
		}
		if !schedule.holds(now, duration) {
			return nil
		}
	}
	digits, percent := strings.CutSuffix(cmp.Or(b.Nodes, defaultBudgetNodes), "%")
	nodes, err := strconv.ParseInt(digits, 10, 32)
	if err != nil {
		return field.Invalid(path.Child("nodes"), b.Nodes, "is too large")
	}
	f.active = append(f.active, activeBudget{path.String(), b.Reasons, int(nodes), percent})
	return nil
}

// overBudget returns why that many more nodes may not go for a cause, or nil if they may.
func (f *fleet) overBudget(cause string, more int) *reason.Reason {
	if f.faulty != nil {
		return f.faulty
	}
	least, tightest := math.MaxInt, ""
	for _, b := range f.active {
		allowed := b.nodes
		if b.percent {
			allowed = (b.nodes*f.size + 99) / 100
		}
		if allowed < least && (b.causes == nil || slices.Contains(b.causes, cause)) {
			least, tightest = allowed, b.field
		}
	}
	if f.disrupted+more <= least {
		return nil
	}
	return &reason.Reason{
		Code: reason.PoolBudgetSpent, Field: tightest, Object: f.object(), Subject: cause,
		Want: strconv.Itoa(least), Found: strconv.Itoa(f.disrupted),
	}
}

// notWorth returns why a Balanced pool refuses a saving that costs this much upset, or nil.
func (f *fleet) notWorth(saving, upset float64) *reason.Reason {
	if f.policy != Balanced {
		return nil
	}
	var score float64
	if f.price > 0 {
		score = (saving / f.price) / (upset / f.upset)
	}
	if score >= balancedScore {
		return nil
	}
	return &reason.Reason{
		Code: reason.NotWorthDisruption, Field: disruptionField + ".consolidationPolicy", Object: f.object(),
		Want: strconv.FormatFloat(balancedScore, 'f', -1, 64), Found: strconv.FormatFloat(math.Floor(score*100)/100, 'f', 2, 64),
	}
}

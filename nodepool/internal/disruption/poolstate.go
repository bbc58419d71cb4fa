package disruption

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/nodepool/internal/state"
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

// The consolidation policies.
const (
	whenEmpty = "WhenEmpty"
	balanced  = "Balanced"
)

// Settings is a pool's spec.disruption, and what else of the NodePool bears on it.
type Settings struct {
	Hash                     state.Hash
	Static                   bool
	Policy, ConsolidateAfter string
	// Budgets, when nil, stands for one of 10%.
	Budgets []Budget
	// InvalidPolicy and InvalidBudget are the first faults that validation found, if any.
	InvalidPolicy, InvalidBudget *field.Error
}

// Budget bounds how many of a pool's nodes may be disrupted at once.
type Budget struct {
	Nodes              string
	Reasons            []string
	Schedule, Duration *string
}

// poolState is a pool's disruption settings at one time, and the totals of its nodes.
type poolState struct {
	*provision.Pool
	settings Settings
	wait     time.Duration
	// off says why none of its nodes is consolidated, if that is so.
	off *reason.Reason
	// active holds the budgets that hold now, and faulty the first that cannot be read, which stops all.
	active []activeBudget
	faulty *reason.Reason

	// size counts its initialized nodes, and disrupted those that are not ready, rebooting, leaving or taken by the plan.
	size, disrupted int
	// price and disruption cost are sums over all its nodes before the plan, against which Balanced measures.
	price, disruptionCost float64
	// headroom is what its limits leave, given the nodes of the snapshot and the plan so far.
	headroom []provision.Limit
}

type activeBudget struct {
	field   string
	causes  []string
	nodes   int
	percent bool
}

func newPoolState(p *provision.Pool, settings Settings, now time.Time) *poolState {
	f := &poolState{Pool: p, settings: settings}
	after := field.NewPath(disruptionField, "consolidateAfter")
	wait, err := time.ParseDuration(cmp.Or(settings.ConsolidateAfter, "0s"))
	switch {
	case settings.Static:
		f.off = &reason.Reason{Code: reason.PoolStatic, Field: "spec.replicas", Object: p.Object()}
	case settings.ConsolidateAfter == "Never":
		f.off = &reason.Reason{Code: reason.ConsolidationOff, Field: after.String(), Object: p.Object()}
	case err != nil || wait < 0:
		f.off = f.invalidSetting(field.Invalid(after, settings.ConsolidateAfter, "must be whole hours, minutes and seconds, such as 1h30m, or Never"))
	case settings.InvalidPolicy != nil:
		f.off = f.invalidSetting(settings.InvalidPolicy)
	default:
		f.wait = wait
	}
	budgets, fault := settings.Budgets, settings.InvalidBudget
	if budgets == nil {
		budgets = []Budget{{}}
	}
	for i := 0; i < len(budgets) && fault == nil; i++ {
		fault = f.addBudget(budgets[i], field.NewPath(disruptionField, "budgets").Index(i), now)
	}
	if fault != nil {
		f.faulty = f.invalidSetting(fault)
	}
	return f
}

func (f *poolState) invalidSetting(err *field.Error) *reason.Reason {
	return &reason.Reason{Code: reason.InvalidDisruption, Field: err.Field, Object: f.Object(), Want: err.ErrorBody()}
}

func (f *poolState) addBudget(b Budget, path *field.Path, now time.Time) *field.Error {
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
func (f *poolState) overBudget(cause string, more int) *reason.Reason {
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
		Code: reason.PoolBudgetSpent, Field: tightest, Object: f.Object(), Subject: cause,
		Want: strconv.Itoa(least), Found: strconv.Itoa(f.disrupted),
	}
}

// notWorth returns why a Balanced pool refuses a saving that costs this much disruption cost, or nil.
func (f *poolState) notWorth(saving, disruptionCost float64) *reason.Reason {
	if f.settings.Policy != balanced {
		return nil
	}
	var score float64
	if f.price > 0 {
		score = (saving / f.price) / (disruptionCost / f.disruptionCost)
	}
	if score >= balancedScore {
		return nil
	}
	return &reason.Reason{
		Code: reason.NotWorthDisruption, Field: disruptionField + ".consolidationPolicy", Object: f.Object(),
		Want: strconv.FormatFloat(balancedScore, 'f', -1, 64), Found: strconv.FormatFloat(math.Floor(score*100)/100, 'f', 2, 64),
	}
}

// measureHeadroom believes the pool's status or its nodes, whichever leaves less.
func (f *poolState) measureHeadroom(nodes []*stateNode) {
	f.headroom = slices.Clone(f.Remaining.Limits)
	var used provision.Resources
	for _, n := range nodes {
		if n.poolState == f && !n.leaving() {
			used = used.Add(f.CapacityOf(n.Node))
		}
	}
	for i := range f.headroom {
		l := &f.headroom[i]
		l.Left = min(l.Left, amount.Of(l.Name, f.Limits[l.Name])-used.Of(l.Name))
	}
}

// headroomWithout returns what the pool's limits leave once the nodes are gone.
func (f *poolState) headroomWithout(nodes []*stateNode) []provision.Limit {
	headroom := slices.Clone(f.headroom)
	for _, n := range nodes {
		if n.poolState != f {
			continue
		}
		for i, freed := range f.CapacityOf(n.Node) {
			if l := &headroom[i]; l.Left < 0 {
				l.Left += freed.Amount
			} else {
				l.Left = amount.Add(l.Left, freed.Amount)
			}
		}
	}
	return headroom
}

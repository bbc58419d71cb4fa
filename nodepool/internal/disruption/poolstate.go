package disruption

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/api/cron"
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
	Hash                                  state.Hash
	Static                                bool
	Policy, ConsolidateAfter, ExpireAfter string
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
	// used counts against its limits, given the nodes of the snapshot and the plan so far.
	used provision.Resources
}

type activeBudget struct {
	field   string
	causes  []string
	nodes   int
	percent bool
}

func newPoolState(p *provision.Pool, settings Settings, now time.Time) *poolState {
	s := &poolState{Pool: p, settings: settings, used: p.Used}
	after := field.NewPath(disruptionField, "consolidateAfter")
	wait, err := time.ParseDuration(cmp.Or(settings.ConsolidateAfter, "0s"))
	switch {
	case settings.Static:
		s.off = &reason.Reason{Code: reason.PoolStatic, Field: "spec.replicas", Object: p.Object()}
	case settings.ConsolidateAfter == "Never":
		s.off = &reason.Reason{Code: reason.ConsolidationOff, Field: after.String(), Object: p.Object()}
	case err != nil || wait < 0:
		s.off = s.invalidSetting(field.Invalid(after, settings.ConsolidateAfter, "must be whole hours, minutes and seconds, such as 1h30m, or Never"))
	case settings.InvalidPolicy != nil:
		s.off = s.invalidSetting(settings.InvalidPolicy)
	default:
		s.wait = wait
	}
	budgets, fault := settings.Budgets, settings.InvalidBudget
	if budgets == nil {
		budgets = []Budget{{}}
	}
	for i := 0; i < len(budgets) && fault == nil; i++ {
		fault = s.addBudget(budgets[i], field.NewPath(disruptionField, "budgets").Index(i), now)
	}
	if fault != nil {
		s.faulty = s.invalidSetting(fault)
	}
	return s
}

func (s *poolState) invalidSetting(err *field.Error) *reason.Reason {
	return &reason.Reason{Code: reason.InvalidDisruption, Field: err.Field, Object: s.Object(), Want: err.ErrorBody()}
}

func (s *poolState) addBudget(b Budget, path *field.Path, now time.Time) *field.Error {
	if b.Schedule != nil {
		schedule, err := cron.Parse(*b.Schedule)
		if err != nil {
			return field.Invalid(path.Child("schedule"), *b.Schedule, err.Error())
		}
		duration, err := time.ParseDuration(*b.Duration)
		if err != nil {
			return field.Invalid(path.Child("duration"), *b.Duration, "is too long")
		}
		if !schedule.Holds(now, duration) {
			return nil
		}
	}
	digits, percent := strings.CutSuffix(cmp.Or(b.Nodes, defaultBudgetNodes), "%")
	nodes, err := strconv.ParseInt(digits, 10, 32)
	if err != nil {
		return field.Invalid(path.Child("nodes"), b.Nodes, "is too large")
	}
	s.active = append(s.active, activeBudget{path.String(), b.Reasons, int(nodes), percent})
	return nil
}

// overBudget returns why that many more nodes may not go for a cause, or nil if they may.
func (s *poolState) overBudget(cause string, more int) *reason.Reason {
	if s.faulty != nil {
		return s.faulty
	}
	least, tightest := math.MaxInt, ""
	for _, b := range s.active {
		allowed := b.nodes
		if b.percent {
			allowed = (b.nodes*s.size + 99) / 100
		}
		if allowed < least && (b.causes == nil || slices.Contains(b.causes, cause)) {
			least, tightest = allowed, b.field
		}
	}
	if s.disrupted+more <= least {
		return nil
	}
	return &reason.Reason{
		Code: reason.PoolBudgetSpent, Field: tightest, Object: s.Object(), Subject: cause,
		Want: strconv.Itoa(least), Found: strconv.Itoa(s.disrupted),
	}
}

// notWorth returns why a Balanced pool refuses a saving that has this disruption cost, or nil.
func (s *poolState) notWorth(saving, disruptionCost float64) *reason.Reason {
	if s.settings.Policy != balanced {
		return nil
	}
	var score float64
	if s.price > 0 {
		score = (saving / s.price) / (disruptionCost / s.disruptionCost)
	}
	if score >= balancedScore {
		return nil
	}
	return &reason.Reason{
		Code: reason.NotWorthDisruption, Field: disruptionField + ".consolidationPolicy", Object: s.Object(),
		Want: strconv.FormatFloat(balancedScore, 'f', -1, 64), Found: strconv.FormatFloat(math.Floor(score*100)/100, 'f', 2, 64),
	}
}

// usedWithout returns what the pool has used of its limits once the nodes are gone.
func (s *poolState) usedWithout(nodes []*stateNode) provision.Resources {
	used := s.used
	for _, n := range nodes {
		if n.poolState == s {
			used = used.Less(s.CapacityOf(n.Node))
		}
	}
	return used
}

package conformance_test

import (
	"context"
	"math/rand"
	"strings"
	"testing"
	"time"

	"github.com/robfig/cron/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
)

// cronItems has, for each field of a schedule, the items that only it takes.
var cronItems = [][]string{
	{"0", "30", "59", "10-50/20", "45/5"},
	{"0", "9", "23", "8-18", "20/2"},
	{"1", "15", "29", "31", "25-31", "2/14"},
	{"2", "12", "jan", "FEB", "mar-Nov/2", "6-8"},
	{"0", "6", "mon-fri", "Sat", "sun/3"},
}

type scheduleCase struct {
	Schedule, Duration string
	Now                time.Time
}

func drawSchedule(r *rand.Rand) scheduleCase {
	var fields []string
	for _, own := range cronItems {
		items := proptest.List(r, 1, 2, func(r *rand.Rand) string {
			if proptest.Chance(r, 0.03) {
				return proptest.Pick(r, "", "7", "60", "5-1", "-1", "+3", "*/0", "*/-1", "*-3", "1/2/3", "1-2-3", "mon", "L", "1.0", "?/2", "/2")
			}
			return proptest.Pick(r, "*", "*", "?", "*/1", "*/3", proptest.Pick(r, own...), proptest.Pick(r, own...), proptest.Pick(r, own...), proptest.Pick(r, own...))
		})
		fields = append(fields, strings.Join(items, ","))
	}
	c := scheduleCase{Schedule: strings.Join(fields, " "), Duration: proptest.Pick(r, "1m", "10m", "1h30m", "8h", "72h", "1000h")}
	if proptest.Chance(r, 0.1) {
		c.Schedule = proptest.Pick(r, "@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly", "0 0 30 2 *", "0 0 29 2 *")
	}
	minutes := time.Duration(r.Intn(4*365*24*6)) * 10 * time.Minute
	c.Now = time.Date(2026, 1, 1, 0, 0, proptest.Pick(r, 0, 0, 1, 59), 0, time.FixedZone("", 19800)).Add(minutes)
	return c
}

// fate says why an empty node stays under a budget of no nodes with that schedule, if it does.
func (c scheduleCase) fate(t require.TestingT) reason.Code {
	pool := pooltest.Pool("p")
	pool.Spec.Disruption = &nodepool.Disruption{Budgets: []nodepool.Budget{{Nodes: "0", Schedule: &c.Schedule, Duration: &c.Duration}}}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n", Labels: map[string]string{nodepool.PoolLabel: "p", "karpenter.sh/initialized": "true"}}}
	planner := pooltest.Planner(t, nodepool.Config{Pools: []*nodepool.NodePool{pool}})
	plan, err := planner.Consolidate(context.Background(), nodepool.Snapshot{Nodes: []*corev1.Node{node}}, c.Now, nodepool.ConsolidateOptions{})
	require.NoError(t, err)
	if len(plan.Kept) == 0 {
		return ""
	}
	return plan.Kept[0].Reasons[0].Code
}

// Karpenter reads a schedule with robfig/cron, and asks for its first time after the start of the duration.
func TestSchedulesAgreeWithRobfigCron(t *testing.T) {
	fates := map[reason.Code]int{}
	proptest.ForAll(t, 3000, drawSchedule, func(t require.TestingT, c scheduleCase) {
		duration, err := time.ParseDuration(c.Duration)
		require.NoError(t, err)
		var want reason.Code
		switch schedule, err := cron.ParseStandard("TZ=UTC " + c.Schedule); {
		case err != nil:
			want = reason.InvalidDisruption
		case !schedule.Next(c.Now.UTC().Add(-duration)).After(c.Now):
			want = reason.PoolBudgetSpent
		}
		require.Equal(t, want, c.fate(t))
		fates[want]++
	})
	assert.Greater(t, min(fates[""], fates[reason.InvalidDisruption], fates[reason.PoolBudgetSpent]), 200)
}

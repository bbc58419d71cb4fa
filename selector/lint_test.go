package selector_test

import (
	"math/rand"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
)

func TestLint(t *testing.T) {
	workload := func(namespace, name, text string, template set) selector.Workload {
		return selector.Workload{Kind: "Deployment", Namespace: namespace, Name: name, Selector: parse(t, text), Template: template}
	}
	overlap := func(want, other, found string) reason.Reason {
		return reason.Reason{Code: reason.SelectorOverlap, Field: "spec.selector", Object: "Deployment/" + other, Want: want, Found: found}
	}
	web, canary := set{"app": "web"}, set{"app": "web", "track": "canary"}
	for name, c := range map[string]struct {
		workloads []selector.Workload
		want      [][]reason.Reason
	}{
		"apart": {
			[]selector.Workload{workload("a", "web", "app=web", web), workload("a", "db", "role=db", set{"role": "db"})},
			[][]reason.Reason{nil, nil},
		},
		"in other namespaces": {
			[]selector.Workload{workload("", "web", "app=web", web), workload("b", "web", "app=web", web)},
			[][]reason.Reason{nil, nil},
		},
		"one within the other": {
			[]selector.Workload{workload("a", "web", "app=web", web), workload("a", "canary", "app=web,track=canary", canary)},
			[][]reason.Reason{{overlap("app=web", "a/canary", "app=web,track=canary")}, {overlap("app=web,track=canary", "a/web", "app=web,track=canary")}},
		},
		"twins are told once": {
			[]selector.Workload{workload("", "one", "app=web", web), workload("default", "two", "app=web", web)},
			[][]reason.Reason{{overlap("app=web", "default/two", "app=web")}, {overlap("app=web", "default/one", "app=web")}},
		},
		"a workload that misses its template makes no pods": {
			[]selector.Workload{workload("a", "typo", "app=wbe", web), workload("a", "web", "app=web", web)},
			[][]reason.Reason{{{Code: reason.SelectorMissesTemplate, Field: "spec.selector", Subject: "app", Want: "app=wbe", Found: "app=web"}}, nil},
		},
		"no selector": {
			[]selector.Workload{{}},
			[][]reason.Reason{{{Code: reason.MatchesNothing, Field: "spec.selector"}}},
		},
	} {
		assert.Equal(t, c.want, selector.Lint(c.workloads), name)
	}
}

func TestLintNamesUpToEightOfAllOverlaps(t *testing.T) {
	proptest.ForAll(t, 200, (*rand.Rand).Int63, func(t require.TestingT, seed int64) {
		r := rand.New(rand.NewSource(seed))
		texts := []string{"", small.clause(r), small.clause(r), small.text(r)}
		workloads := make([]selector.Workload, r.Intn(60))
		for i := range workloads {
			workloads[i] = selector.Workload{
				Namespace: proptest.Pick(r, "a", "a", "b"), Name: strconv.Itoa(i),
				Selector: proptest.Pick(r, selector.Selector{}, parse(t, proptest.Pick(r, texts...)), parse(t, proptest.Pick(r, texts...))), Template: small.labels(r),
			}
		}
		for i, warnings := range selector.Lint(workloads) {
			w, all, named := workloads[i], []string{}, map[string]bool{}
			for j, other := range workloads {
				both := w.Selector.And(other.Selector)
				if i != j && w.Namespace == other.Namespace && (both.Matches(w.Template) || both.Matches(other.Template)) {
					all = append(all, "/"+other.Namespace+"/"+other.Name)
				}
			}
			for _, warning := range warnings {
				if warning.Code == reason.SelectorOverlap {
					require.Contains(t, all, warning.Object)
					require.False(t, named[warning.Object], "%s is named twice", warning.Object)
					named[warning.Object] = true
				}
			}
			require.Len(t, named, min(len(all), 8))
		}
	})
}

package selector_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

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

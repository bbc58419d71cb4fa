package selector_test

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubematch/kubematch/selector"
)

func ExampleParse() {
	s, _ := selector.Parse("tier in (web, api), env != dev")
	fmt.Println(s)
	fmt.Println(s.Matches(map[string]string{"tier": "web"}))

	_, err := selector.Parse("cores >= 4")
	fmt.Println(err)
	// Output:
	// env!=dev,tier in (api,web)
	// true
	// invalid selector: "=" at position 8: expected an integer that fits in 64 bits
}

func ExampleFromLabelSelector() {
	pod := map[string]string{"app": "shop"}
	for _, written := range []*metav1.LabelSelector{{MatchLabels: pod}, {}, nil} {
		s, err := selector.FromLabelSelector(written)
		fmt.Println(s.Matches(pod), err)
	}
	// Output:
	// true <nil>
	// true <nil>
	// false <nil>
}

func ExampleFromMap() {
	s := selector.FromMap(map[string]string{"gpu": ""})
	fmt.Println(s.Matches(map[string]string{"gpu": ""}), s.Matches(nil))
	// Output: true false
}

func ExampleFromRequirements() {
	s, _ := selector.FromRequirements(selector.Requirement{Key: "cores", Operator: selector.Gt, Values: []string{"4"}})
	fmt.Println(s)
	// Output: cores>4
}

func ExampleSelector_ToAPIMachinery() {
	s, _ := selector.FromAPIMachinery(labels.SelectorFromSet(labels.Set{"app": "shop"}))
	forLister, _ := s.And(selector.FromMap(map[string]string{"env": "prod"})).ToAPIMachinery()
	fmt.Println(forLister)
	// Output: app=shop,env=prod
}

func ExampleSelector_Explain() {
	s, _ := selector.Parse("disk=ssd,zone in (a,b)")
	for _, why := range s.Explain(map[string]string{"zone": "c"}) {
		fmt.Printf("%s: %s\n", why.Code, why)
	}
	// Output:
	// LabelMissing: needs disk=ssd, but the label is absent
	// LabelMismatch: needs zone in (a,b), but found zone=c
}

func ExampleSelector_MayMatch() {
	s, _ := selector.Parse("disk=ssd,zone=a")
	known := map[string]string{"zone": "a"}
	fmt.Println(s.Matches(known), s.MayMatch(known))
	// Output: false true
}

func ExampleSelector_And() {
	pod, _ := selector.Parse("cores>8")
	pool, _ := selector.Parse("cores in (2,4)")
	both := pod.And(pool)
	fmt.Println(both.Satisfiable())
	fmt.Println(both.Contradictions())
	// Output:
	// false
	// [nothing can satisfy cores in (2,4) together with cores>8]
}

func ExampleSelector_Implies() {
	large, _ := selector.Parse("cores>8")
	notSmall, _ := selector.Parse("cores notin (1,2)")
	fmt.Println(large.Implies(notSmall), notSmall.Implies(large))
	fmt.Println(notSmall.Counterexample(large))
	// Output:
	// true false
	// map[] true
}

func ExampleSelector_Overlaps() {
	prod, _ := selector.Parse("env=prod")
	us, _ := selector.Parse("region=us,env!=dev")
	fmt.Println(prod.Overlaps(us))
	// Output: true
}

func ExampleSelector_Witness() {
	s, _ := selector.Parse("cores>4,zone in (a,b),zone!=a,!spot")
	fmt.Println(s.Witness())
	// Output: map[cores:5 zone:b] true
}

func ExampleSelector_Canonical() {
	s, _ := selector.Parse("zone in (a,b),zone!=a,zone")
	fmt.Println(s.Canonical())
	// Output: zone in (b)
}

func ExampleEdit() {
	before := map[string]string{"env": "dev", "debug": ""}
	fmt.Println(selector.Edit(before, []string{"env=prod", "debug-"}, selector.EditOptions{Overwrite: true}))
	// Output: map[env:prod] <nil>
}

func ExampleIndex() {
	pods := selector.NewIndex[string]()
	pods.Set("web-1", "shop", map[string]string{"app": "web"})
	pods.Set("db-1", "shop", map[string]string{"app": "db"})
	pods.Set("web-2", "blog", map[string]string{"app": "web"})

	web, _ := selector.Parse("app=web")
	fmt.Println(pods.AppendMatches(nil, "shop", web), pods.Count("", web))
	pods.Delete("web-1")
	fmt.Println(pods.AppendMatches(nil, "", web))
	// Output:
	// [web-1] 2
	// [web-2]
}

func ExampleReverseIndex() {
	services := selector.NewReverseIndex[string]()
	services.Set("web", "shop", selector.FromMap(map[string]string{"app": "web"}))
	services.Set("db", "shop", selector.FromMap(map[string]string{"app": "db"}))

	fmt.Println(services.AppendMatches(nil, "shop", map[string]string{"app": "web", "rev": "7"}))
	// Output: [web]
}

func ExampleLint() {
	web, canary := map[string]string{"app": "web"}, map[string]string{"app": "web", "track": "canary"}
	warnings := selector.Lint([]selector.Workload{
		{Kind: "Deployment", Namespace: "shop", Name: "web", Selector: selector.FromMap(web), Template: web},
		{Kind: "Deployment", Namespace: "shop", Name: "canary", Selector: selector.FromMap(canary), Template: canary},
	})
	fmt.Println(warnings[0])
	// Output: [the selector app=web overlaps that of Deployment/shop/canary: both match app=web,track=canary]
}

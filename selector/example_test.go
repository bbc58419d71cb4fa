package selector_test

import (
	"fmt"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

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
	services.Set("web", "shop", selector.FromServiceSelector(map[string]string{"app": "web"}))
	services.Set("db", "shop", selector.FromServiceSelector(map[string]string{"app": "db"}))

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

func ExampleSelector_Values() {
	pool, _ := selector.FromRequirements(
		selector.Requirement{Key: "zone", Operator: selector.In, Values: []string{"a", "b", "c"}},
		selector.Requirement{Key: "zone", Operator: selector.NotIn, Values: []string{"b"}},
		selector.Requirement{Key: "cpu", Operator: selector.Gte, Values: []string{"4"}},
		selector.Requirement{Key: "cpu", Operator: selector.Lte, Values: []string{"16"}},
	)
	fmt.Println(slices.Collect(pool.Keys()))
	fmt.Println(pool.Values("zone").List())
	fmt.Println(pool.Values("cpu").Bounds())
	fmt.Println(pool.Simplify())
	// Output:
	// [cpu zone]
	// [a c] true
	// 4 16 true
	// cpu>3,cpu<17,zone in (a,c)
}

func ExampleSelector_Compatible() {
	wellKnown := sets.New("kubernetes.io/arch").Has
	pool, _ := selector.Parse("team=shop")
	onARM, _ := selector.Parse("kubernetes.io/arch=arm64")
	onSSD, _ := selector.Parse("disk=ssd")
	fmt.Println(pool.Compatible(onARM, wellKnown), pool.Compatible(onSSD, wellKnown), pool.Overlaps(onSSD))
	fmt.Println(pool.Incompatibilities(onSSD, wellKnown))
	// Output:
	// true false true
	// [needs disk=ssd, but the label is absent]
}

func ExampleSelector_Restrict() {
	possible, _ := selector.Parse("zone=a,disk=ssd")
	impossible, _ := selector.Parse("zone=a,disk=ssd,!disk")
	onZone := sets.New("zone").Has
	fmt.Println(possible.Restrict(onZone), impossible.Restrict(onZone).Satisfiable())
	// Output: zone=a false
}

// Each peer of a NetworkPolicy is one selector. Its nil fields do not mean "nothing": without a
// namespaceSelector a peer is in the policy's own namespace, and without a podSelector it is every pod.
func ExampleJoin() {
	peers := selector.NewJoin[string, string]()
	program := func(changes selector.Changes[string, string]) {
		for _, match := range changes.Added {
			fmt.Println(match.Selector, "allows", match.Object)
		}
		for _, match := range changes.Removed {
			fmt.Println(match.Selector, "no longer allows", match.Object)
		}
	}
	const policyNamespace = "db"
	for i, peer := range []networkingv1.NetworkPolicyPeer{
		{PodSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "backup"}}},
		{NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"env": "prod"}}},
		{IPBlock: &networkingv1.IPBlock{CIDR: "10.0.0.0/8"}},
	} {
		if peer.IPBlock != nil {
			continue // It selects addresses, not pods.
		}
		// The API server has validated both.
		namespaces, _ := selector.FromLabelSelectorOr(peer.NamespaceSelector, selector.InNamespace(policyNamespace))
		pods, _ := selector.FromLabelSelectorOr(peer.PodSelector, selector.Everything())
		program(peers.SetSelector(fmt.Sprint("peer ", i), namespaces, pods))
	}

	program(peers.SetNamespace("db", nil))
	program(peers.SetNamespace("shop", map[string]string{"env": "prod"}))
	program(peers.SetObject("db/backup-1", "db", map[string]string{"app": "backup"}))
	program(peers.SetObject("db/batch-1", "db", map[string]string{"app": "batch"}))
	program(peers.SetObject("shop/backup-1", "shop", map[string]string{"app": "backup"}))
	program(peers.SetNamespace("shop", map[string]string{"env": "dev"}))
	// Output:
	// peer 0 allows db/backup-1
	// peer 1 allows shop/backup-1
	// peer 1 no longer allows shop/backup-1
}

func ExampleFromLabelSelectorOr() {
	var unset *metav1.LabelSelector // a webhook's namespaceSelector
	namespaces, err := selector.FromLabelSelectorOr(unset, selector.Everything())
	fmt.Println(namespaces.Matches(map[string]string{"env": "prod"}), err)
	// Output: true <nil>
}

func ExampleInNamespace() {
	fmt.Println(selector.InNamespace("shop", "db"))
	// Output: kubernetes.io/metadata.name in (db,shop)
}

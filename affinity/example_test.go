package affinity_test

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubematch/kubematch/affinity"
)

func ExampleCompileNode() {
	rules := affinity.CompileNode(&corev1.PodSpec{NodeSelector: map[string]string{"disk": "ssd"}})
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"disk": "hdd"}}}
	fmt.Println(rules.Matches(node))
	for _, why := range rules.Explain(node) {
		fmt.Printf("%s: %s\n", why.Field, why)
	}
	// Output:
	// false
	// spec.nodeSelector[disk]: needs disk=ssd, but found disk=hdd
}

func ExampleNodeRules_MayMatch() {
	rules := affinity.CompileNode(&corev1.PodSpec{NodeSelector: map[string]string{"disk": "ssd", "zone": "a"}})
	fmt.Println(rules.MayMatch(map[string]string{"zone": "a"}), rules.MayMatch(map[string]string{"zone": "b"}))
	// Output: true false
}

func ExampleNodeRules_Score() {
	moreCoresThan := func(bound string) corev1.NodeSelectorTerm {
		return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
			{Key: "cores", Operator: corev1.NodeSelectorOpGt, Values: []string{bound}},
		}}
	}
	rules := affinity.CompileNode(&corev1.PodSpec{Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{
			{Weight: 10, Preference: moreCoresThan("4")},
			{Weight: 20, Preference: moreCoresThan("8")},
			{Weight: 40, Preference: moreCoresThan("32")},
		},
	}}})
	fmt.Println(rules.Score(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"cores": "16"}}}))
	// Output: 30
}

func ExampleNodeRules_Err() {
	rules := affinity.CompileNode(&corev1.PodSpec{Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "version", Operator: corev1.NodeSelectorOpGt, Values: []string{"1.5"}}},
		}}},
	}}})
	fmt.Println(rules.Err())
	// Output: spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[0].matchExpressions[0].values[0]: Invalid value: "1.5": the bound of Gt must be an integer that fits in 64 bits
}

func ExampleCompilePod() {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Labels: map[string]string{"app": "web", "rev": "2"}},
		Spec: corev1.PodSpec{Affinity: &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
				TopologyKey:    corev1.LabelHostname,
				LabelSelector:  &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}},
				MatchLabelKeys: []string{"rev"},
			}},
		}}},
	}
	for _, term := range affinity.CompilePod(pod).AntiAffinity() {
		fmt.Println("avoids", term.Selector(), "by", term.TopologyKey())
		fmt.Println("avoids its own replicas:", term.Matches(pod, nil))
	}
	// Output:
	// avoids app=web,rev in (2) by kubernetes.io/hostname
	// avoids its own replicas: true
}

func ExampleSpread_Skew() {
	labels := map[string]string{"app": "web"}
	spread := affinity.CompilePod(&corev1.Pod{Spec: corev1.PodSpec{TopologySpreadConstraints: []corev1.TopologySpreadConstraint{{
		TopologyKey: corev1.LabelTopologyZone, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule,
		LabelSelector: &metav1.LabelSelector{MatchLabels: labels},
	}}}}).Spread()[0]
	running := map[string]int{"a": 2, "b": 1}
	for _, zone := range []string{"a", "b"} {
		fmt.Println(zone, spread.Skew(labels, zone, running) <= spread.MaxSkew)
	}
	// Output:
	// a false
	// b true
}

func ExampleLint() {
	pod := &corev1.Pod{Spec: corev1.PodSpec{NodeSelector: map[string]string{"karpenter.sh/capacity-type": "on_demand"}}}
	fmt.Println(affinity.Lint(pod))
	// Output: [on_demand is not well known; did you mean on-demand?]
}

// Kueue gives a workload the first flavor that suits it. Only the keys that the flavors set count:
// the pod's other rules are left to the scheduler.
func ExampleNodeRules_Restrict() {
	flavors := []struct {
		name   string
		labels map[string]string
	}{
		{"spot", map[string]string{"capacity": "spot"}},
		{"reserved", map[string]string{"capacity": "reserved"}},
	}
	spec := &corev1.PodSpec{NodeSelector: map[string]string{"capacity": "reserved", "disk": "ssd"}}

	rules := affinity.CompileNode(spec).Restrict(sets.New("capacity").Has)
	for _, flavor := range flavors {
		if rules.MatchesLabels(flavor.labels) {
			fmt.Println("use", flavor.name)
			break
		}
		fmt.Println("not", flavor.name, rules.ExplainLabels(flavor.labels))
	}
	// Output:
	// not spot [needs capacity=reserved, but found capacity=spot]
	// use reserved
}

func ExampleCompileNodeSelector() {
	rules := affinity.CompileNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{
		{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "zone", Operator: "In", Values: []string{"a"}}}},
		{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "regional", Operator: "Exists"}}},
	}}, nil)
	fmt.Println(rules, rules.MatchesLabels(map[string]string{"zone": "a"}))
	// Output: zone in (a) or regional true
}

func ExampleNodeRules_Equal() {
	inZones := func(zones ...string) affinity.NodeRules {
		entry := corev1.NodeSelectorRequirement{Key: "zone", Operator: corev1.NodeSelectorOpIn, Values: zones}
		term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{entry}}
		return affinity.CompileNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}, nil)
	}
	fmt.Println(inZones("a", "b").Equal(inZones("b", "a", "b")), inZones("a", "b").Equal(inZones("a")))
	// Output: true false
}

func ExampleNodeRules_Overlaps() {
	on := func(key, value string) affinity.NodeRules {
		return affinity.CompileNode(&corev1.PodSpec{NodeSelector: map[string]string{key: value}})
	}
	fmt.Println(on("zone", "a").Overlaps(on("disk", "ssd")), on("zone", "a").Overlaps(on("zone", "b")))
	// Output: true false
}

func ExampleCompileDaemon() {
	daemon := affinity.CompileDaemon(&corev1.PodSpec{})
	for _, key := range []string{corev1.TaintNodeUnschedulable, "reserved"} {
		node := &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}}}}
		fmt.Println(key, "starts:", daemon.ShouldRun(node), "stays:", daemon.ShouldContinueRunning(node))
	}
	// Output:
	// node.kubernetes.io/unschedulable starts: true stays: true
	// reserved starts: false stays: true
}

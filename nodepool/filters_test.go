package nodepool_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/instancetype"
	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/volume"
)

// filterCases are for one of the filters that a new node passes. Place and Pack must agree on each.
type filterCases map[string]struct {
	config nodepool.Config
	pod    *corev1.Pod
	// want has the verdict, then the types, or else each reason and the last step of the funnel.
	want string
}

func (cases filterCases) run(t *testing.T) {
	t.Helper()
	for name, c := range cases {
		if c.config.Pools == nil {
			c.config.Pools = []*nodepool.NodePool{pt.Pool("a")}
		}
		planner := pt.Planner(t, c.config)
		placement, err := planner.Place(c.pod)
		got, verdict := strings.Join(placement.Candidates.Names(), " "), placement.Verdict()
		if refusal := new(*nodepool.Refusal); errors.As(err, refusal) {
			got, verdict = refusalSummary(*refusal), (*refusal).Verdict()
		}
		assert.Equal(t, c.want, verdict.String()+" "+got, name)

		plan := orPanic(planner.Pack(t.Context(), []*corev1.Pod{c.pod}, nodepool.PackOptions{}))
		if err != nil {
			require.Len(t, plan.Refusals, 1, name)
			assert.Equal(t, got, refusalSummary(plan.Refusals[0]), name)
		} else if assert.Len(t, plan.Claims, 1, name) {
			assert.Contains(t, placement.Candidates.Names(), plan.Claims[0].InstanceType, name)
		}
		if len(c.pod.Spec.TopologySpreadConstraints) == 0 && c.pod.Spec.Affinity == nil { // which only Pack checks
			assert.Equal(t, verdict, plan.Verdict(), name)
		}
	}
}

func refusalSummary(refusal *nodepool.Refusal) string {
	var parts []string
	for _, r := range refusal.Reasons() {
		parts = append(parts, strings.Join(strings.Fields(fmt.Sprint(r.Code, " ", r.Subject, " ", r.Found)), " "))
	}
	for _, p := range refusal.Pools() {
		if len(p.Funnel) > 0 {
			parts = append(parts, "at "+p.Funnel[len(p.Funnel)-1].Rule)
		}
	}
	return strings.Join(parts, "; ")
}

func withPool(pool *nodepool.NodePool, daemons ...*corev1.Pod) nodepool.Config {
	return nodepool.Config{Pools: []*nodepool.NodePool{pool}, Daemons: daemons}
}

// small has the types c2, m2 and r2.
func small(more ...string) *nodepool.NodePool { return pt.Pool("a", append(more, "cores In 2")...) }

func web(rules ...pt.Rule) *corev1.Pod { return pt.Pod("web", "", rules...) }

func TestFilterByTaints(t *testing.T) {
	starting := small()
	starting.Spec.Template.Spec.StartupTaints = []corev1.Taint{{Key: "starting", Effect: corev1.TaintEffectNoSchedule}}
	tainted := func(effect corev1.TaintEffect) nodepool.Config {
		return withPool(taintedPool("a", effect, "cores In 2"))
	}
	filterCases{
		"NoSchedule":              {tainted("NoSchedule"), web(), "no TaintNotTolerated dedicated:NoSchedule"},
		"NoExecute":               {tainted("NoExecute"), web(), "no TaintNotTolerated dedicated:NoExecute"},
		"tolerated":               {tainted("NoSchedule"), web(pt.Tolerates("dedicated")), "yes c2 m2 r2"},
		"a preference gives way":  {tainted("PreferNoSchedule"), web(), "yes c2 m2 r2"},
		"a startup taint goes":    {withPool(starting), web(), "yes c2 m2 r2"},
		"another cause shows too": {tainted("NoSchedule"), web(pt.Selects("family", "x")), "no TaintNotTolerated dedicated:NoSchedule; NoTypeMatches family c, m, r; at family=x"},
	}.run(t)
}

func TestFilterByThePoolsOwnLabels(t *testing.T) {
	filterCases{
		"a value that the pool allows":   {withPool(small("team In a b")), web(pt.Selects("team", "b")), "yes c2 m2 r2"},
		"one that it does not":           {withPool(small("team In a")), web(pt.Selects("team", "b")), "no Contradiction team team in (a)"},
		"a label that it lacks":          {withPool(small()), web(pt.Selects("team", "b")), "no LabelNotInPool team"},
		"which may be absent":            {withPool(small()), web(pt.Requires("team NotIn b")), "yes c2 m2 r2"},
		"absent and present":             {withPool(small()), web(pt.Requires("team NotIn b", "team Exists")), "no LabelNotInPool team"},
		"the pool's name":                {withPool(small()), web(pt.Selects(nodepool.PoolLabel, "a")), "yes c2 m2 r2"},
		"a named host":                   {withPool(small()), web(pt.Selects(pt.Hostname, "old")), "no NodeNameMismatch kubernetes.io/hostname a new one"},
		"any other host":                 {withPool(small()), web(pt.Requires(pt.Hostname + " NotIn old")), "yes c2 m2 r2"},
		"a hostname that is a number":    {withPool(small()), web(pt.Requires(pt.Hostname + " Gt 1")), "no NodeNameMismatch kubernetes.io/hostname a new one"},
		"a label that the catalog lacks": {withPool(small()), web(pt.Selects(corev1.LabelArchStable, "arm64")), "unknown c2 m2 r2"},
		"which the pool settles":         {withPool(small("kubernetes.io/arch In arm64")), web(pt.Selects(corev1.LabelArchStable, "arm64")), "yes c2 m2 r2"},
		"and every node has":             {withPool(small()), web(pt.Requires("kubernetes.io/os DoesNotExist")), "no Contradiction kubernetes.io/os kubernetes.io/os"},
		"whatever the pool says":         {withPool(small("kubernetes.io/os DoesNotExist")), web(), "no Contradiction kubernetes.io/os kubernetes.io/os"},
		"a deprecated key":               {withPool(small("beta.kubernetes.io/os In linux")), web(pt.Selects(corev1.LabelOSStable, "linux")), "yes c2 m2 r2"},
	}.run(t)
}

func TestFilterByTheLabelsOfTypesAndOfferings(t *testing.T) {
	types := pt.Types()[:4] // c2, c4, c16 and m2
	types[0].Offerings = types[0].Offerings[:1]
	types[1].Offerings = types[1].Offerings[3:4]
	types[3].Offerings[0].Available, types[3].Offerings = false, types[3].Offerings[:1]
	sparse := nodepool.Config{Catalog: pt.Catalog(t, slices.Delete(types, 2, 3))}
	filterCases{
		"pool and pod together":           {withPool(small()), web(pt.Selects("family", "m")), "yes m2"},
		"bounds":                          {withPool(pt.Pool("a", "family In c")), web(pt.Requires("cores Gt 2", "cores Lt 16")), "yes c4"},
		"a value of no type":              {withPool(small()), web(pt.Selects("family", "x")), "no NoTypeMatches family c, m, r; at family=x"},
		"a zone":                          {sparse, web(pt.Selects(pt.Zone, "z2")), "yes c4"},
		"zone and capacity type together": {sparse, web(pt.Selects(pt.Zone, "z2"), pt.Selects(pt.CapacityType, "on-demand")), "no NoTypeMatches topology.kubernetes.io/zone z1; at topology.kubernetes.io/zone=z2"},
		"the term that came nearest":      {withPool(small()), pt.Pod("web", "cpu=9", pt.Requires("family In x"), pt.Requires("family In c"), pt.Requires("family In y")), "no NoTypeLargeEnough cpu c2, with 1900m allocatable of 2; at cpu 9"},
		"an invalid field":                {withPool(small()), fromFlow[corev1.Pod]("spec: {containers: [{name: c}], %s}", strings.Replace(needsTerms("{key: metadata.name, operator: Exists}"), "matchExpressions", "matchFields", 1)), "no InvalidTerm"},
		"sold out":                        {sparse, web(pt.Selects("family", "m")), "no SoldOut m2; at available"},
	}.run(t)
}

func TestFilterByHostPorts(t *testing.T) {
	daemon := func(rules ...pt.Rule) nodepool.Config { return withPool(small(), pt.Pod("agent", "", rules...)) }
	onHostNetwork := func(pod *corev1.Pod) {
		pod.Spec.HostNetwork, pod.Spec.Containers[0].Ports = true, []corev1.ContainerPort{{ContainerPort: 80}}
	}
	const taken = "no HostPortTaken 80/TCP; at host port 80/TCP"
	filterCases{
		"the same port":      {daemon(pt.Binds("", 80)), web(pt.Binds("", 81), pt.Binds("", 80)), taken},
		"another port":       {daemon(pt.Binds("", 80)), web(pt.Binds("", 81)), "yes c2 m2 r2"},
		"another address":    {daemon(pt.Binds("192.0.2.1", 80)), web(pt.Binds("192.0.2.2", 80)), "yes c2 m2 r2"},
		"on some types":      {daemon(pt.Binds("", 80), pt.Selects("family", "c")), web(pt.Binds("", 80)), "yes m2 r2"},
		"the host's network": {daemon(onHostNetwork), web(onHostNetwork), taken},
	}.run(t)
}

func inNamespacesWith(key, value string) pt.Rule {
	return func(pod *corev1.Pod) {
		term := &pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0]
		term.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{key: value}}
	}
}

func defaultNamespace(labels string) []runtime.Object {
	return []runtime.Object{fromFlow[corev1.Namespace]("metadata: {name: default, labels: {%s}}", labels)}
}

func TestFilterByAntiAffinityWithDaemons(t *testing.T) {
	daemon := func(rules ...pt.Rule) nodepool.Config { return withPool(small(), pt.Pod("agent", "", rules...)) }
	byNamespace := func(objects []runtime.Object) nodepool.Config {
		config := daemon(pt.Avoids("web", pt.Hostname), inNamespacesWith("team", "a"))
		config.Objects = objects
		return config
	}
	const step = "; at anti-affinity with Pod/default/agent"
	const repelled = "no RepelledByPod Pod/default/agent avoids app=web on its node" + step
	filterCases{
		"the daemon avoids the pod":      {daemon(pt.Avoids("web", pt.Hostname)), web(), repelled},
		"or another":                     {daemon(pt.Avoids("db", pt.Hostname)), web(), "yes c2 m2 r2"},
		"on some types":                  {daemon(pt.Avoids("web", pt.Hostname), pt.Selects("family", "c")), web(), "yes m2 r2"},
		"in some zones":                  {daemon(pt.Avoids("web", pt.Hostname), pt.Selects(pt.Zone, "z1")), web(), "unknown c2 m2 r2"},
		"in some zones, by its affinity": {daemon(pt.Avoids("web", pt.Hostname), pt.Requires(pt.Zone+" In z1")), web(), "unknown c2 m2 r2"},
		"by zone":                        {daemon(pt.Avoids("web", pt.Zone)), web(), "unknown c2 m2 r2"},
		"only if it can":                 {daemon(pt.Preferably(1, pt.Avoids("web", pt.Hostname))), web(), "yes c2 m2 r2"},
		"the pod avoids the daemon":      {daemon(), web(pt.Avoids("agent", pt.Hostname)), "no PodAntiAffinityConflict kubernetes.io/hostname each new node" + step},
		"or would rather":                {daemon(), web(pt.Preferably(1, pt.Avoids("agent", pt.Hostname))), "yes c2 m2 r2"},
		"a namespace with the label":     {byNamespace(defaultNamespace("team: a")), web(), repelled},
		"one without":                    {byNamespace(defaultNamespace("")), web(), "yes c2 m2 r2"},
		"one that was not given":         {byNamespace(nil), web(), "unknown c2 m2 r2"},
		"and cannot matter":              {byNamespace(nil), pt.Pod("db", ""), "yes c2 m2 r2"},
	}.run(t)

	plan := checkedPlan(t, daemon(pt.Avoids("web", pt.Hostname)), nodepool.PackOptions{}, replicas(1, "db", ""), replicas(1, "web", ""))
	assert.Equal(t, []string{"a c2 z1 spot: 1 db", "unplaced: 1 web"}, planSummary(plan), "pods that differ only in the label")
}

func TestFilterBySize(t *testing.T) {
	limited := pt.Pod("web", "")
	limited.Spec.Containers[0].Resources = corev1.ResourceRequirements{Limits: pt.Amounts("memory=5Gi")}
	types := pt.Types()
	for i := range types[1:] {
		types[i+1].Offerings = types[i+1].Offerings[:4]
	}
	onlyC2InZ3 := withPool(small(), pt.Pod("agent", "cpu=1", pt.Selects(pt.Zone, "z3")))
	onlyC2InZ3.Catalog = pt.Catalog(t, types)
	crowd := slices.Repeat([]*corev1.Pod{pt.Pod("agent", "")}, 21)
	filterCases{
		"all that is allocatable":       {withPool(small()), pt.Pod("web", "cpu=1900m"), "yes c2 m2 r2"},
		"a little more":                 {withPool(small()), pt.Pod("web", "cpu=1901m"), "no NoTypeLargeEnough cpu c2, with 1900m allocatable of 2; at cpu 1901m"},
		"a limit stands for a request":  {withPool(small()), limited, "yes m2 r2"},
		"on a daemon too":               {withPool(small(), limited), limited, "yes r2"},
		"beside a daemon":               {withPool(small(), pt.Pod("agent", "cpu=1")), pt.Pod("web", "cpu=900m"), "yes c2 m2 r2"},
		"which is named":                {withPool(small(), pt.Pod("agent", "cpu=1")), pt.Pod("web", "cpu=1"), "no NoTypeLargeEnough cpu c2, with 1900m allocatable of 2, less 1 for daemons; at cpu 1"},
		"a daemon of another zone":      {withPool(small(pt.Zone+" In z1"), pt.Pod("agent", "cpu=1", pt.Selects(pt.Zone, "z2"))), pt.Pod("web", "cpu=1"), "yes c2 m2 r2"},
		"of a zone that one type lacks": {onlyC2InZ3, pt.Pod("web", "cpu=1"), "yes m2 r2"},
		"the worse of two shortfalls":   {withPool(small("family In c")), pt.Pod("web", "cpu=2 memory=40Gi"), "no NoTypeLargeEnough memory c2, with 3584Mi allocatable of 4Gi; at cpu 2"},
		"whichever comes first":         {withPool(small("family In c")), pt.Pod("web", "cpu=40 memory=4Gi"), "no NoTypeLargeEnough cpu c2, with 1900m allocatable of 2; at cpu 40"},
		"a daemon alone is too large":   {withPool(small(), pt.Pod("agent", "memory=5Gi")), web(), "yes m2 r2"},
		"daemons take every slot":       {withPool(small(), crowd...), pt.Pod("web", "cpu=1"), "no NoTypeLargeEnough pods c2, with 20 allocatable, less 21 for daemons; at pods 1"},
		"the nearest type":              {withPool(small()), pt.Pod("web", "memory=20Gi"), "no NoTypeLargeEnough memory r2, with 15872Mi allocatable of 16Gi; at memory 20Gi"},
		"a device of no type":           {withPool(small()), pt.Pod("web", "example.com/gpu=1"), "no NoTypeLargeEnough example.com/gpu c2, with 0 allocatable; at example.com/gpu 1"},
	}.run(t)
}

func TestFilterByLimits(t *testing.T) {
	limit := func(limits, status string) nodepool.Config {
		return withPool(poolWith(t, fmt.Sprintf(`{"spec": {"limits": {%s}}, "status": {%s}}`, limits, status), "family In c"))
	}
	filterCases{
		"up to the limit":              {limit(`"cpu": 4`, ""), web(), "yes c2 c4"},
		"less what is used":            {limit(`"cpu": 4`, `"resources": {"cpu": 1}`), web(), "yes c2"},
		"capacity counts":              {limit(`"cpu": "1900m"`, ""), web(), "no OverPoolLimit cpu 1900m; at cpu limit 1900m"},
		"overdrawn":                    {limit(`"cpu": 4`, `"resources": {"cpu": 9}`), web(), "no OverPoolLimit cpu 0; at cpu limit 4"},
		"one more node":                {limit(`"nodes": 2`, `"nodes": 1`), web(), "yes c16 c2 c4"},
		"no more nodes":                {limit(`"nodes": 2`, `"nodes": 2`), web(), "no OverPoolLimit nodes 0; at nodes limit 2"},
		"none of what no type has":     {limit(`"example.com/gpu": 0`, ""), web(), "yes c16 c2 c4"},
		"less than none of it":         {limit(`"example.com/gpu": -1`, ""), web(), "no OverPoolLimit example.com/gpu 0; at example.com/gpu limit -1"},
		"the second of the two limits": {limit(`"cpu": 4, "memory": "1Gi"`, ""), web(), "no OverPoolLimit memory 1Gi; at memory limit 1Gi"},
	}.run(t)
}

func TestFilterByMinValues(t *testing.T) {
	needs := func(key string, n int, bestEffort bool) nodepool.Config {
		pool := small(key + " Exists")
		pool.Spec.Template.Spec.Requirements[0].MinValues = &n
		config := withPool(pool)
		config.BestEffortMinValues = bestEffort
		return config
	}
	filterCases{
		"just enough":          {needs("family", 3, false), web(), "yes c2 m2 r2"},
		"one too few":          {needs("family", 3, false), pt.Pod("web", "memory=5Gi"), "no TooFewValues family 2; at 3 values of family"},
		"unless it is lowered": {needs("family", 3, true), pt.Pod("web", "memory=5Gi"), "yes m2 r2"},
		"of zones":             {needs(pt.Zone, 2, false), web(pt.Requires(pt.Zone + " NotIn z1")), "yes c2 m2 r2"},
		"of which one is left": {needs(pt.Zone, 2, false), web(pt.Selects(pt.Zone, "z1")), "no TooFewValues topology.kubernetes.io/zone 1; at 2 values of topology.kubernetes.io/zone"},
	}.run(t)
}

func TestFilterByClaims(t *testing.T) {
	given := func(objects []runtime.Object, edit func(*corev1.PersistentVolumeClaim)) nodepool.Config {
		edit(objects[0].(*corev1.PersistentVolumeClaim))
		config := withPool(small())
		config.Objects = objects
		return config
	}
	asIs, now := func(*corev1.PersistentVolumeClaim) {}, metav1.NewTime(mondayNoon)
	deleted := disk("a")
	deleted[1].(*corev1.PersistentVolume).DeletionTimestamp = &now
	tracked := fromFlow[storagev1.CSIDriver]("metadata: {name: disk.example.com}, spec: {storageCapacity: true}")
	static := waitingClaim("a", waits)
	static[1].(*storagev1.StorageClass).Provisioner = "kubernetes.io/no-provisioner"
	ephemeral := fromFlow[corev1.Pod]("metadata: {name: web, namespace: default, uid: u}, spec: {containers: [{name: c}], volumes: [{name: a, ephemeral: {volumeClaimTemplate: {}}}]}")
	pod := web(pt.Mounts("a"))
	filterCases{
		"a volume that is being deleted": {given(deleted, asIs), pod, "no ClaimUnusable a has the volume pv-a, which is being deleted"},
		"a claim that is":                {given(disk("a"), func(c *corev1.PersistentVolumeClaim) { c.DeletionTimestamp = &now }), pod, "no ClaimUnusable a is being deleted"},
		"a claim of another pod":         {given(disk("web-a"), asIs), ephemeral, "no ClaimUnusable web-a was not made for this pod"},
		"a claim that has its node": {
			given(waitingClaim("a", waits), func(c *corev1.PersistentVolumeClaim) { c.Annotations = map[string]string{volume.SelectedNode: "old"} }), pod, "no ClaimOnOtherNode a old",
		},
		"a driver that tracks capacity": {given(append(waitingClaim("a", waits), tracked), asIs), pod, "unknown c2 m2 r2"},
		"a volume that needs no claim":  {withPool(small()), fromFlow[corev1.Pod]("spec: {containers: [{name: c}], volumes: [{name: a, emptyDir: {}}]}"), "yes c2 m2 r2"},
		"a disk without a claim":        {withPool(small()), fromFlow[corev1.Pod]("spec: {containers: [{name: c}], volumes: [{name: a, awsElasticBlockStore: {volumeID: v}}]}"), "unknown c2 m2 r2"},
	}.run(t)

	placement := orPanic(pt.Planner(t, given(static, asIs)).Place(pod))
	assert.Equal(t, "whether a new node reaches a free volume for the claim a", placement.NotChecked[0].Subject)
}

func TestMinValuesAmongManyTypes(t *testing.T) {
	// Each of 700 types is dearer than the one before, and has two offerings. The type at special is the only one of its family.
	place := func(special int, key string, rules ...pt.Rule) error {
		types := make([]instancetype.Type, 700)
		for i := range types {
			types[i] = instancetype.Type{Name: fmt.Sprint("t", i), Labels: map[string]string{"family": "common"}, Capacity: pt.Amounts("pods=1")}
			types[i].Offerings = []instancetype.Offering{{Zone: "z1", Price: float64(1 + i), Available: true}, {Zone: "z2", Price: float64(1000 - i), Available: true}}
		}
		types[special].Labels["family"] = "special"
		pool, two := pt.Pool("a", key+" Exists"), 2
		pool.Spec.Template.Spec.Requirements[0].MinValues = &two
		_, err := pt.Planner(t, nodepool.Config{Catalog: pt.Catalog(t, types), Pools: []*nodepool.NodePool{pool}}).Place(web(rules...))
		return err
	}
	require.NoError(t, place(599, "family", pt.Selects(pt.Zone, "z1")))
	require.Error(t, place(600, "family", pt.Selects(pt.Zone, "z1")))
	require.Error(t, place(99, "family", pt.Selects(pt.Zone, "z2")))
	assert.NoError(t, place(0, pt.Zone))
}

func TestBoundsInANodeClaim(t *testing.T) {
	for rules, want := range map[string]string{
		"size Lt 5": "Lte 4", "size Gt 2": "Gte 3", "size Gte 0": "Gte 0", "size Gt 2,size Lt 5": "Gte 3 Lte 4", "size Exists": "Exists",
	} {
		var got []string
		for _, r := range orPanic(pt.Planner(t, withPool(pt.Pool("a", strings.Split(rules, ",")...))).Place(web())).Requirements {
			if r.Key == "size" {
				got = append(append(got, string(r.Operator)), r.Values...)
			}
		}
		assert.Equal(t, want, strings.Join(got, " "), rules)
	}
}

func TestARefusalInWords(t *testing.T) {
	planner := pt.Planner(t, withPool(pt.Pool("a", "team In a", "team NotIn c")))
	_, err := planner.Place(pt.Pod("web", "cpu=99"))
	require.ErrorContains(t, err, "(types: 9 → 0)")
	_, err = planner.Place(web(pt.Requires("team In b", "team Exists")))
	assert.NotContains(t, err.Error(), "types:")
	assert.True(t, strings.HasSuffix(reason.Of(err)[0].Field, "matchExpressions[0]"), "%+v", reason.Of(err))

	warnings := nodepool.Lint(pt.Pool("a", "family In c m", "cores In 2", "family In c"), pt.Catalog(t, pt.Types()))
	assert.Equal(t, "cores in (2)", warnings[0].Want, "the rule that removed the most")
}

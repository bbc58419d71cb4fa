package nodepool_test

import (
	"encoding/json"
	"fmt"
	"log"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubematch/kubematch/instancetype"
	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
)

const awsLabel = "karpenter.k8s.aws/instance-"

// awsCatalog is in format 1.
const awsCatalog = `{"instanceTypes": [
	{"name": "m5.large", "labels": {"karpenter.k8s.aws/instance-category": "m"},
	 "capacity": {"cpu": 2, "memory": "7577Mi", "pods": 29, "ephemeral-storage": "20Gi"}, "allocatable": {"cpu": "1930m", "memory": "6903Mi", "pods": 29, "ephemeral-storage": "17Gi"},
	 "offerings": [{"zone": "a", "capacityType": "on-demand", "price": 1}, {"zone": "b", "capacityType": "on-demand", "price": 1.5}]},
	{"name": "r5.large", "labels": {"karpenter.k8s.aws/instance-category": "r"},
	 "capacity": {"cpu": 2, "memory": "15155Mi", "pods": 29, "ephemeral-storage": "20Gi"}, "allocatable": {"cpu": "1930m", "memory": "14481Mi", "pods": 29, "ephemeral-storage": "17Gi"},
	 "offerings": [{"zone": "a", "capacityType": "on-demand", "price": 2}, {"zone": "b", "capacityType": "on-demand", "available": false}]}]}`

var (
	ec2Class      = nodepool.NodeClassRef{Group: "karpenter.k8s.aws", Kind: "EC2NodeClass", Name: "default"}
	autoModeClass = nodepool.NodeClassRef{Group: "eks.amazonaws.com", Kind: "NodeClass", Name: "default"}
	aksClass      = nodepool.NodeClassRef{Group: "karpenter.azure.com", Kind: "AKSNodeClass", Name: "default"}
)

func poolOfClass(class nodepool.NodeClassRef, requirements ...string) *nodepool.NodePool {
	pool := pt.Pool("general", requirements...)
	pool.Spec.Template.Spec.NodeClassRef = &class
	return pool
}

// unstructuredOf takes the fields of an object in YAML's flow style.
func unstructuredOf(apiVersion, kind, name, fields string) *unstructured.Unstructured {
	object := new(unstructured.Unstructured)
	if err := yaml.Unmarshal([]byte("{"+fields+"}"), &object.Object); err != nil {
		log.Fatal(err)
	}
	object.SetAPIVersion(apiVersion)
	object.SetKind(kind)
	object.SetName(name)
	return object
}

func ec2NodeClass(fields string) runtime.Object {
	return unstructuredOf("karpenter.k8s.aws/v1", "EC2NodeClass", "default", fields)
}

func nodeOverlay(name, spec string) runtime.Object {
	return unstructuredOf("karpenter.sh/v1alpha1", "NodeOverlay", name, "spec: {"+spec+"}")
}

func awsPlanner(t *testing.T, pool *nodepool.NodePool, objects ...runtime.Object) *nodepool.Planner {
	t.Helper()
	catalog, err := instancetype.Read(strings.NewReader(awsCatalog))
	require.NoError(t, err)
	return pt.Planner(t, nodepool.Config{Catalog: catalog, Pools: []*nodepool.NodePool{pool}, Objects: objects})
}

// launchOf gives the verdict, and the cheapest machine if one is named.
func launchOf(t *testing.T, planner *nodepool.Planner, pod *corev1.Pod) string {
	t.Helper()
	placement, err := planner.Place(pod)
	if err != nil {
		var refusal *nodepool.Refusal
		require.ErrorAs(t, err, &refusal)
		return strings.ToLower(refusal.Verdict().String()) + " refused"
	}
	name, offering, ok := placement.Candidates.Cheapest()
	if !ok {
		return strings.ToLower(placement.Verdict().String())
	}
	return fmt.Sprint(strings.ToLower(placement.Verdict().String()), " ", name, " ", offering.Zone, " ", offering.Price)
}

func TestProvidersLabels(t *testing.T) {
	const zoneID = "topology.k8s.aws/zone-id"
	inZoneB := unstructuredOf("v1", "Node", "n", "metadata: {labels: {"+pt.Zone+": b, "+zoneID+": az2}}")
	subnets := ec2NodeClass("status: {subnets: [{zone: a, zoneID: az6}, {zone: b, zoneID: az2}]}")
	for name, c := range map[string]struct {
		pool       *nodepool.NodePool
		expression string
		object     runtime.Object
		want       string
	}{
		"the alias of the zone":         {poolOfClass(ec2Class), "topology.ebs.csi.aws.com/zone In b", nil, "yes m5.large b 1.5"},
		"a zone ID from a node":         {poolOfClass(ec2Class), zoneID + " In az2", inZoneB, "yes m5.large b 1.5"},
		"a zone ID that no node shows":  {poolOfClass(ec2Class), zoneID + " In az6", inZoneB, "unknown refused"},
		"all but such a zone ID":        {poolOfClass(ec2Class), zoneID + " NotIn az6", inZoneB, "unknown m5.large a 1"},
		"a zone ID from the class":      {poolOfClass(ec2Class), zoneID + " In az6", subnets, "yes m5.large a 1"},
		"a zone ID of no zone":          {poolOfClass(ec2Class), zoneID + " In az9", subnets, "no refused"},
		"tenancy":                       {poolOfClass(ec2Class), awsLabel + "tenancy In dedicated", nil, "yes m5.large a 1"},
		"tenancy that the pool forbids": {poolOfClass(ec2Class, awsLabel+"tenancy In default"), awsLabel + "tenancy In dedicated", nil, "no refused"},
		"a value that no type has":      {poolOfClass(ec2Class), awsLabel + "category In c", nil, "no refused"},
		"a label that the pod needs":    {poolOfClass(ec2Class), awsLabel + "gpu-name In a10g", nil, "unknown refused"},
		"a label that the pool needs":   {poolOfClass(ec2Class, awsLabel+"gpu-name In a10g"), pt.Zone + " Exists", nil, "unknown refused"},
		"a label that must be absent":   {poolOfClass(ec2Class, awsLabel+"gpu-name DoesNotExist"), pt.Zone + " Exists", nil, "unknown m5.large a 1"},
		"Auto Mode":                     {poolOfClass(autoModeClass, "eks.amazonaws.com/instance-category In r"), "eks.amazonaws.com/compute-type In auto", nil, "yes r5.large a 2"},
		"Karpenter's key in Auto Mode":  {poolOfClass(autoModeClass), awsLabel + "category In r", nil, "no refused"},
		"a catalog of another cloud":    {poolOfClass(aksClass), "karpenter.azure.com/sku-family In D", nil, "unknown"},
	} {
		var objects []runtime.Object
		if c.object != nil {
			objects = append(objects, c.object)
		}
		planner, pod := awsPlanner(t, c.pool, objects...), pt.Pod("web", "cpu=1", pt.Requires(c.expression))
		assert.Equal(t, c.want, launchOf(t, planner, pod), name)

		plan, err := planner.Pack(t.Context(), []*corev1.Pod{pod}, nodepool.PackOptions{})
		require.NoError(t, err)
		assert.Equal(t, strings.Contains(c.want, "large"), len(plan.Claims) == 1 && plan.Claims[0].InstanceType != "", name)
	}
}

func TestAClassShapesItsOwnPools(t *testing.T) {
	build := pt.Pod("build", "ephemeral-storage=50Gi")
	assert.Equal(t, "unknown refused", launchOf(t, awsPlanner(t, poolOfClass(ec2Class)), build))
	assert.Equal(t, "no refused", launchOf(t, awsPlanner(t, poolOfClass(ec2Class), ec2NodeClass("")), build))
	assert.Equal(t, "yes m5.large a 1", launchOf(t, awsPlanner(t, poolOfClass(autoModeClass)), build))

	roomy := ec2NodeClass("spec: {blockDeviceMappings: [{rootVolume: true, ebs: {volumeSize: 200Gi}}]}, status: {subnets: [{zone: b}]}")
	planner := awsPlanner(t, poolOfClass(ec2Class), roomy)
	assert.Equal(t, "yes m5.large b 1.5", launchOf(t, planner, build))
	_, err := planner.Place(pt.Pod("web", "", pt.Selects(pt.Zone, "a")))
	require.ErrorContains(t, err, "(or ruled out by the EC2NodeClass default)")

	other := ec2Class
	other.Name = "other"
	assert.Equal(t, "unknown refused", launchOf(t, awsPlanner(t, poolOfClass(other), roomy), build))

	_, err = nodepool.New(nodepool.Config{Catalog: new(instancetype.Catalog), Pools: []*nodepool.NodePool{poolOfClass(ec2Class)}, Objects: []runtime.Object{ec2NodeClass("spec: {amiFamily: x}")}})
	require.ErrorContains(t, err, `EC2NodeClass "default": spec.amiFamily`)
}

func TestRealMemoryReplacesTheEstimate(t *testing.T) {
	objects := []runtime.Object{ec2NodeClass("status: {amis: [{id: new}]}")}
	for name, machine := range map[string]string{"a": "new 7700Mi", "b": "new 7677Mi", "c": "old 7000Mi", "d": "new 0", "e": "new 9000Mi"} {
		image, memory, _ := strings.Cut(machine, " ")
		objects = append(objects,
			unstructuredOf("v1", "Node", name, "metadata: {labels: {node.kubernetes.io/instance-type: m5.large}}, status: {capacity: {memory: "+memory+"}}"),
			unstructuredOf("karpenter.sh/v1", "NodeClaim", name, "status: {nodeName: "+name+", imageID: "+image+"}"))
	}
	objects = append(objects,
		unstructuredOf("v1", "Node", "x", "metadata: {labels: {node.kubernetes.io/instance-type: a1.unlisted}}, status: {capacity: {memory: 1Gi}}"),
		unstructuredOf("karpenter.sh/v1", "NodeClaim", "x", "status: {nodeName: x, imageID: new}"))
	m5, _ := awsPlanner(t, poolOfClass(ec2Class), objects...).Catalog("general").Type("m5.large")
	assert.Equal(t, "7677Mi 7003Mi", fmt.Sprint(m5.Capacity.Memory(), m5.Allocatable.Memory()))
}

func TestOverlays(t *testing.T) {
	const m5 = "requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [m5.large]}], "
	const r5 = "requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [r5.large]}], "
	const zoneB = "requirements: [{key: " + pt.Zone + ", operator: In, values: [b]}], "
	const yes = "yes m5.large a 1"
	invalid, conflict := []reason.Code{reason.OverlayInvalid}, []reason.Code{reason.OverlayConflict}
	const otherPool = "requirements: [{key: karpenter.sh/nodepool, operator: In, values: [other]}], "
	for name, c := range map[string]struct {
		specs          []string
		requests, want string
		ignored        []reason.Code
	}{
		"a price":                          {[]string{m5 + `price: "3"`}, "", "yes r5.large a 2", nil},
		"a change in one zone":             {[]string{zoneB + `priceAdjustment: "-50%"`}, "", "yes m5.large b 0.75", nil},
		"no price is below zero":           {[]string{m5 + `priceAdjustment: "-9"`}, "", "yes m5.large a 0", nil},
		"another pool":                     {[]string{otherPool + `price: "9"`}, "", "yes m5.large a 1", nil},
		"the heavier wins alone":           {[]string{m5 + `priceAdjustment: "+0.5", weight: 2`, m5 + `priceAdjustment: "-0.5", weight: 1`}, "", "yes m5.large a 1.5", nil},
		"the later name wins":              {[]string{m5 + `price: "0.1"`, zoneB + `price: "0.2"`}, "", "yes m5.large b 0.2", []reason.Code{reason.OverlayConflict}},
		"a device on the whole type":       {[]string{zoneB + `capacity: {example.com/fuse: 2}`}, "example.com/fuse=2", "yes m5.large a 1", nil},
		"cpu":                              {[]string{m5 + `capacity: {cpu: 64}, price: "9"`}, "", "yes m5.large a 1", []reason.Code{reason.OverlayInvalid}},
		"a price with a sign":              {[]string{m5 + `price: "-5"`}, "", yes, invalid},
		"an unknown operator":              {[]string{"requirements: [{key: a, operator: Near}], " + `price: "9"`}, "", yes, invalid},
		"NotIn nothing":                    {[]string{"requirements: [{key: a, operator: NotIn}], " + `price: "9"`}, "", yes, invalid},
		"NotIn something":                  {[]string{"requirements: [{key: a, operator: NotIn, values: [b]}], " + `price: "9"`}, "", "yes m5.large a 9", nil},
		"a label that must be absent":      {[]string{"requirements: [{key: a, operator: DoesNotExist}], " + `price: "9"`}, "", "yes m5.large a 9", nil},
		"a label that nothing has":         {[]string{"requirements: [{key: a, operator: Exists}], " + `price: "9"`}, "", yes, nil},
		"a label that is given on request": {[]string{"requirements: [{key: " + awsLabel + "tenancy, operator: In, values: [dedicated]}], " + `price: "9"`}, "", "yes m5.large a 9", nil},
		"a weight of zero":                 {[]string{m5 + `price: "9", weight: 0`}, "", yes, invalid},
		"a weight too high":                {[]string{m5 + `price: "9", weight: 10001`}, "", yes, invalid},
		"a negative capacity":              {[]string{m5 + `capacity: {example.com/fuse: -1}`}, "", yes, invalid},
		"no quantity":                      {[]string{m5 + `capacity: {example.com/fuse: many}`}, "", yes, invalid},
		"no resource's name":               {[]string{m5 + `capacity: {"a b": 1}`}, "", yes, invalid},
		"one device, twice":                {[]string{m5 + `capacity: {example.com/fuse: 1}`, m5 + `capacity: {example.com/fuse: 2}`}, "example.com/fuse=2", yes, conflict},
		"with a price between":             {[]string{m5 + `capacity: {example.com/fuse: 1}`, m5 + `price: "1"`, m5 + `capacity: {example.com/fuse: 2}`}, "example.com/fuse=2", yes, conflict},
		"at two weights":                   {[]string{m5 + `capacity: {example.com/fuse: 1}, weight: 2`, m5 + `capacity: {example.com/fuse: 2}`}, "example.com/fuse=2", "no refused", nil},
		"a change without a sign":          {[]string{m5 + `priceAdjustment: "5"`}, "", "yes m5.large a 1", []reason.Code{reason.OverlayInvalid}},
	} {
		var objects []runtime.Object
		for i, spec := range c.specs {
			objects = append(objects, nodeOverlay(fmt.Sprint("overlay", i), spec))
		}
		planner := awsPlanner(t, poolOfClass(ec2Class), objects...)
		assert.Equal(t, c.want, launchOf(t, planner, pt.Pod("web", c.requests)), name)
		var ignored []reason.Code
		for _, why := range planner.IgnoredOverlays() {
			ignored = append(ignored, why.Code)
		}
		assert.Equal(t, c.ignored, ignored, name)
	}

	unpriced := pt.Pod("web", "memory=10Gi", pt.Selects(pt.Zone, "b"))
	assert.Equal(t, "no refused", launchOf(t, awsPlanner(t, poolOfClass(ec2Class), nodeOverlay("a", zoneB+`price: "4"`)), unpriced))
	assert.Equal(t, "yes r5.large b 4", launchOf(t, awsPlanner(t, poolOfClass(ec2Class), nodeOverlay("a", r5+`price: "4"`)), unpriced))
	for _, spec := range []string{
		r5 + `priceAdjustment: "+4"`,
		`requirements: [{key: ` + awsLabel + `category, operator: In, values: [r5.large]}], price: "4"`,
		`requirements: [{key: node.kubernetes.io/instance-type, operator: NotIn, values: [r5.large]}], price: "4"`,
		strings.Replace(r5, "}]", "}, {key: a, operator: DoesNotExist}]", 1) + `price: "4"`,
	} {
		assert.Equal(t, "no refused", launchOf(t, awsPlanner(t, poolOfClass(ec2Class), nodeOverlay("a", spec)), unpriced), spec)
	}

	free, _ := awsPlanner(t, poolOfClass(ec2Class), nodeOverlay("a", zoneB+`priceAdjustment: "-9"`), nodeOverlay("b", r5+`priceAdjustment: "+1", weight: 2`)).Catalog("general").Type("m5.large")
	assert.Equal(t, []bool{false, true}, []bool{free.Offerings[0].Free, free.Offerings[1].Free})
	for _, o := range awsPlanner(t, poolOfClass(ec2Class), nodeOverlay("a", `priceAdjustment: "+1"`)).Catalog("general").Types()[1].Offerings {
		assert.False(t, o.Free, "neither a price nor the lack of one")
	}
}

func TestAPoolIsReadyOnlyIfItsClassIs(t *testing.T) {
	for name, c := range map[string]struct{ class, want string }{
		"as people write it": {"", ""},
		"ready":              {"status: {conditions: [{type: Ready, status: 'True'}, {type: Other, status: 'False'}]}", ""},
		"a failing condition says why": {
			"status: {conditions: [{type: Ready, status: 'False', message: SubnetsReady=False}, {type: AMIsReady, status: 'True'}, {type: SubnetsReady, status: 'False', message: no subnet}]}",
			"is not ready: no subnet",
		},
		"only Ready fails":  {"status: {conditions: [{type: Ready, status: 'False', reason: Broken}]}", "is not ready: Broken"},
		"not yet decided":   {"status: {conditions: [{type: Ready, status: Unknown}]}", "is not ready: Ready is Unknown"},
		"Ready is left out": {"status: {conditions: [{type: AMIsReady, status: 'True'}]}", "is not ready"},
		"being deleted":     {"metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}", "is being deleted"},
	} {
		_, err := awsPlanner(t, poolOfClass(ec2Class), ec2NodeClass(c.class)).Place(pt.Pod("web", ""))
		if c.want == "" {
			assert.NoError(t, err, name)
		} else if assert.Error(t, err, name) {
			assert.Equal(t, "the pool is not ready: the EC2NodeClass default "+c.want, reason.Of(err)[0].String(), name)
		}
	}
}

// awsTypes has a plain type, and a GPU and a metal one that are cheaper.
func awsTypes(edit func([]instancetype.Type)) (types []instancetype.Type) {
	for _, t := range []struct {
		name, amounts string
		price         float64
	}{{"g.xlarge", "cpu=4 nvidia.com/gpu=1", 1}, {"m.metal", "cpu=64", 2}, {"m.xlarge", "cpu=4", 3}} {
		_, size, _ := strings.Cut(t.name, ".")
		types = append(types, instancetype.Type{
			Name: t.name, Labels: map[string]string{awsLabel + "size": size}, Capacity: pt.Amounts("pods=100 " + t.amounts),
			Offerings: []instancetype.Offering{{Zone: "a", CapacityType: instancetype.OnDemand, Price: t.price, Available: true}},
		})
	}
	if edit != nil {
		edit(types)
	}
	return types
}

func TestAWSLaunchesAnOrdinaryTypeWhileOneWouldDo(t *testing.T) {
	one := 1
	diverse := poolOfClass(ec2Class, awsLabel+"size Exists")
	diverse.Spec.Template.Spec.Requirements[0].MinValues = &one
	for name, c := range map[string]struct {
		pool     *nodepool.NodePool
		edit     func([]instancetype.Type)
		requests []string
		want     string
	}{
		"a plain pod":             {poolOfClass(ec2Class), nil, []string{"cpu=1"}, "m.xlarge"},
		"many of them":            {poolOfClass(ec2Class), nil, []string{"cpu=3", "cpu=3"}, "m.xlarge m.xlarge"},
		"a pod with a GPU":        {poolOfClass(ec2Class), nil, []string{"nvidia.com/gpu=1"}, "g.xlarge"},
		"takes others along":      {poolOfClass(ec2Class), nil, []string{"nvidia.com/gpu=1", "cpu=1"}, "g.xlarge"},
		"a pod that needs metal":  {poolOfClass(ec2Class), nil, []string{"cpu=5"}, "m.metal"},
		"the plain type is gone":  {poolOfClass(ec2Class), func(t []instancetype.Type) { t[2].Offerings = nil }, []string{"cpu=1"}, "g.xlarge"},
		"a pool with minValues":   {diverse, nil, []string{"cpu=1"}, "g.xlarge"},
		"another provider's pool": {pt.Pool("general"), nil, []string{"cpu=1"}, "g.xlarge"},
		"a reservation": {poolOfClass(ec2Class), func(t []instancetype.Type) {
			t[1].Offerings[0] = instancetype.Offering{Zone: "a", CapacityType: instancetype.Reserved, Available: true, ReservationID: "r", ReservationCapacity: 1}
		}, []string{"cpu=1"}, "m.metal"},
	} {
		config := withPool(c.pool)
		config.Catalog = pt.Catalog(t, awsTypes(c.edit))
		var pods []*corev1.Pod
		for _, requests := range c.requests {
			pods = append(pods, pt.Pod("web", requests))
		}
		var bought []string
		for _, claim := range checkedPlan(t, config, nodepool.PackOptions{}, pods).Claims {
			bought = append(bought, claim.InstanceType)
		}
		assert.Equal(t, c.want, strings.Join(bought, " "), name)
		config.Objects = []runtime.Object{ec2NodeClass("status: {capacityReservations: [{id: r}]}")}
		cheapest, _, _ := orPanic(pt.Planner(t, config).Place(pods[0])).Candidates.Cheapest()
		assert.Equal(t, bought[0], cheapest, name)
	}
	config := withPool(poolOfClass(ec2Class))
	config.Catalog = pt.Catalog(t, awsTypes(nil))
	assert.Equal(t, "general: g.xlarge m.metal m.xlarge", placementSummary(t, config, web()), "the NodeClaim lists them all")
}

func TestWhatAClassLeavesOpen(t *testing.T) {
	kubelet := func(version string) runtime.Object {
		return unstructuredOf("v1", "Node", version, "status: {nodeInfo: {kubeletVersion: "+version+"}}")
	}
	alias := func(name, status string) runtime.Object {
		return ec2NodeClass("spec: {amiSelectorTerms: [{alias: " + name + "@latest}]}, " + status)
	}
	const yes, unknown = "yes m5.large a 1", "unknown m5.large a 1"
	for name, c := range map[string]struct {
		objects []runtime.Object
		pod     *corev1.Pod
		want    string
	}{
		"fields that change nothing":        {[]runtime.Object{ec2NodeClass("spec: {role: r, tags: {a: b}, kubelet: {clusterDNS: [x]}, later: null}")}, web(), yes},
		"a field of a later release":        {[]runtime.Object{ec2NodeClass("spec: {hibernation: true}")}, web(), unknown},
		"one of the kubelet":                {[]runtime.Object{ec2NodeClass("spec: {kubelet: {reservedSystemCPUs: '0'}}")}, web(), unknown},
		"the alias al2":                     {[]runtime.Object{alias("al2", "")}, web(), "no refused"},
		"on a class that is ready":          {[]runtime.Object{alias("al2", "status: {conditions: [{type: Ready, status: 'True'}]}")}, web(), yes},
		"its successor":                     {[]runtime.Object{alias("al2023", "")}, web(), yes},
		"Windows 2025, of no known release": {[]runtime.Object{alias("windows2025", ""), kubelet("v1.34.1")}, web(), unknown},
		"and with a later kubelet":          {[]runtime.Object{alias("windows2025", ""), kubelet("v1.34.1"), kubelet("v1.35.0")}, web(), yes},
		"whichever node comes first":        {[]runtime.Object{alias("windows2025", ""), kubelet("v1.35.0"), kubelet("v1.34.1")}, web(), yes},
		"security groups for a pod":         {nil, pt.Pod("web", "vpc.amazonaws.com/pod-eni=1"), "unknown refused"},
		"another resource of no type":       {nil, pt.Pod("web", "example.com/eni=1"), "no refused"},
		"a later label of AWS":              {nil, web(pt.Selects("karpenter.k8s.aws/nitro-sandbox", "true")), "unknown refused"},
		"the label of the class":            {nil, web(pt.Selects("karpenter.k8s.aws/ec2nodeclass", "default")), yes},
	} {
		assert.Equal(t, c.want, launchOf(t, awsPlanner(t, poolOfClass(ec2Class), c.objects...), c.pod), name)
	}

	for _, c := range [][3]string{{"al2", "1.32", yes}, {"al2", "1.33", "no refused"}, {"windows2025", "1.34", "no refused"}, {"windows2025", "1.35", yes}} {
		config := withPool(poolOfClass(ec2Class))
		config.Catalog, config.Objects = orPanic(instancetype.Read(strings.NewReader(awsCatalog))), []runtime.Object{alias(c[0], "")}
		config.Scheduler.Release = orPanic(release.Parse(c[1], nil))
		assert.Equal(t, c[2], launchOf(t, pt.Planner(t, config), web()), c)
	}

	for class, want := range map[string]string{"spec: {kubelet: {maxPods: 0}}": "the EC2NodeClass default sets maxPods", "spec: {kubelet: {podsPerCore: 1}}": ""} {
		config := withPool(poolOfClass(ec2Class), pt.Pod("a", ""), pt.Pod("b", ""))
		config.Catalog, config.Objects = orPanic(instancetype.Read(strings.NewReader(awsCatalog))), []runtime.Object{ec2NodeClass(class)}
		_, err := pt.Planner(t, config).Place(web())
		assert.Equal(t, want, reason.Of(err)[0].Source)
	}
}

func TestARefusalKeepsWhatWasNotCheckedApart(t *testing.T) {
	planner, pod := awsPlanner(t, poolOfClass(ec2Class)), pt.Pod("build", "ephemeral-storage=50Gi")
	plan := orPanic(planner.Pack(t.Context(), []*corev1.Pod{pod}, nodepool.PackOptions{}))
	decoded := new(nodepool.Refusal)
	require.NoError(t, json.Unmarshal(orPanic(json.Marshal(plan.Refusals[0])), decoded))
	for _, refusal := range []*nodepool.Refusal{plan.Refusals[0], decoded} {
		assert.Equal(t, []reason.Code{reason.NoTypeLargeEnough}, codesOf(refusal.Reasons()))
		assert.Equal(t, []reason.Code{reason.NotChecked}, codesOf(refusal.NotChecked()))
		assert.Equal(t, "NodePool/general", refusal.NotChecked()[0].Object)
		require.ErrorContains(t, refusal, "the size of the nodes' disks")
	}
	assert.Equal(t, reason.Unknown, plan.Verdict())
}

func TestAProviderMayAddCapacityTypes(t *testing.T) {
	pool := pt.Pool("a", pt.CapacityType+" In on-demand-alt")
	assert.NotEmpty(t, nodepool.Validate(pool))
	_, err := nodepool.New(nodepool.Config{Catalog: pt.Catalog(t, pt.Types()), Pools: []*nodepool.NodePool{pool}})
	require.ErrorContains(t, err, "on-demand-alt")

	config := withPool(pool)
	config.Catalog = pt.Catalog(t, awsTypes(func(t []instancetype.Type) { t[2].Offerings[0].CapacityType = "on-demand-alt" }))
	assert.Equal(t, "a: m.xlarge", placementSummary(t, config, web()))

	pool.Spec.Template.Spec.NodeClassRef.Group = "karpenter.kwok.sh"
	assert.Empty(t, nodepool.Validate(pool))
	pool.Name = strings.Repeat("a", 64)
	assert.ErrorContains(t, nodepool.Validate(pool).ToAggregate(), "metadata.name", "the name becomes a label")
}

func TestAClassSpeaksOnlyForItsOwnPools(t *testing.T) {
	broken := ec2NodeClass("status: {conditions: [{type: Ready, status: 'False', message: broken}]}")
	why := func(fields string) string {
		pool := poolOfClass(ec2Class)
		require.NoError(t, json.Unmarshal([]byte(fields), pool))
		_, err := awsPlanner(t, pool, broken).Place(web())
		return reason.Of(err)[0].String()
	}
	assert.Contains(t, why(`{"status": {"conditions": [{"type": "Ready", "status": "False", "message": "NodeClassReady=False"}]}}`), "broken")
	assert.Contains(t, why(`{"spec": {"replicas": 1}}`), "static")
	assert.Equal(t, "yes m5.large a 1", launchOf(t, awsPlanner(t, poolOfClass(autoModeClass), broken), web()), "one of another kind has the same name")
}

func TestReservationsAreInDoubtWithoutTheClass(t *testing.T) {
	reserved := awsTypes(func(t []instancetype.Type) {
		t[2].Offerings = append(t[2].Offerings, instancetype.Offering{Zone: "a", CapacityType: instancetype.Reserved, Available: true, ReservationID: "r", ReservationCapacity: 1})
	})
	for requirement, want := range map[string]reason.Verdict{
		pt.CapacityType + " In on-demand": reason.Yes, pt.CapacityType + " In reserved on-demand": reason.Unknown, pt.Zone + " In a": reason.Unknown,
	} {
		config := withPool(poolOfClass(ec2Class, requirement))
		config.Catalog = pt.Catalog(t, reserved)
		assert.Equal(t, want, orPanic(pt.Planner(t, config).Place(web())).Verdict(), requirement)
	}
}

func TestOnlyWhatARefusalSaysOfTypesIsInDoubt(t *testing.T) {
	later, tainted := ec2NodeClass("spec: {later: true}"), poolOfClass(ec2Class)
	tainted.Spec.Template.Spec.Taints = []corev1.Taint{{Key: "a", Effect: corev1.TaintEffectNoSchedule}}
	planner := awsPlanner(t, poolOfClass(ec2Class, "team In a"), later)
	assert.Equal(t, "unknown refused", launchOf(t, planner, pt.Pod("web", "cpu=99")))
	assert.Equal(t, "no refused", launchOf(t, planner, web(pt.Selects("team", "b"))))
	assert.Equal(t, "no refused", launchOf(t, planner, web(pt.Selects(pt.Hostname, "old"))))
	assert.Equal(t, "no refused", launchOf(t, awsPlanner(t, tainted, later), web()))

	foreign := awsPlanner(t, poolOfClass(aksClass))
	assert.Equal(t, "no refused", launchOf(t, foreign, web(pt.Selects("team", "b"))), "no type would help")
	assert.Nil(t, foreign.Catalog("general"))
	assert.Nil(t, foreign.Catalog("missing"))
	assert.Equal(t, "unknown", launchOf(t, awsPlanner(t, poolOfClass(aksClass), nodeOverlay("a", `price: "1"`)), web()))
}

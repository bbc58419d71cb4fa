package nodepool_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubematch/kubematch/instancetype"
	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
)

// mondayNoon is the time of every consolidation here.
var mondayNoon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

// shopNode is an on-demand node of the pool p.
func shopNode(name, machine, zone string) *corev1.Node {
	types := shopTypes()
	t := types[slices.IndexFunc(types, func(t instancetype.Type) bool { return t.Name == machine })]
	maps.Copy(t.Labels, map[string]string{
		nodepool.PoolLabel: "p", "karpenter.sh/initialized": "true", corev1.LabelHostname: name,
		corev1.LabelInstanceTypeStable: machine, instancetype.ZoneLabel: zone, instancetype.CapacityTypeLabel: instancetype.OnDemand,
	})
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: t.Labels}, Status: corev1.NodeStatus{Allocatable: t.Capacity}}
}

// estate is the input of one consolidation. Its nodes are called n1, n2 and so on, and its pods p1, p2.
type estate struct {
	nodepool.Snapshot
	Config  nodepool.Config
	Options nodepool.ConsolidateOptions
}

// newEstate has an on-demand pool without a budget. Each node is its type, then the cpu of its pods.
func newEstate(nodes ...string) *estate {
	e := &estate{Config: nodepool.Config{Catalog: shopCatalog(), Pools: []*nodepool.NodePool{shopPool("disruption: {consolidateAfter: 0s, budgets: []}", shopOnDemand)}}}
	for i, text := range nodes {
		words := strings.Fields(text)
		e.Nodes = append(e.Nodes, shopNode(fmt.Sprint("n", i+1), words[0], "a"))
		for _, cpu := range words[1:] {
			pod := shopPod("cpu: "+cpu, "")
			pod.Name, pod.Labels, pod.Spec.NodeName = fmt.Sprint("p", len(e.Pods)+1), map[string]string{"app": "web"}, e.Nodes[i].Name
			e.Pods = append(e.Pods, pod)
		}
	}
	return e
}

func (e *estate) String() string {
	return snapshotJSON(e.Snapshot, e.Config.Pools, e.Config.Daemons, e.Options)
}

func (e *estate) consolidate(ctx context.Context) (nodepool.Consolidation, error) {
	return orPanic(nodepool.New(e.Config)).Consolidate(ctx, e.Snapshot, mondayNoon, e.Options)
}

// These merge YAML into an object.
func (e *estate) pool(spec string) *estate          { return mergeInto(e, &e.Config.Pools[0].Spec, spec) }
func (e *estate) node(i int, fields string) *estate { return mergeInto(e, e.Nodes[i-1], fields) }
func (e *estate) pod(i int, fields string) *estate  { return mergeInto(e, e.Pods[i-1], fields) }

func mergeInto[T any](e *estate, object *T, fields string) *estate {
	return orPanic(e, yaml.UnmarshalStrict([]byte("{"+fields+"}"), object))
}

func (e *estate) with(change func(*estate)) *estate { change(e); return e }

func (e *estate) budget(fields string) *estate {
	b := fromFlow[policyv1.PodDisruptionBudget]("metadata: {name: b%d}, spec: {selector: {matchLabels: {app: web}}}", len(e.PodDisruptionBudgets))
	mergeInto(e, b, fields)
	e.PodDisruptionBudgets = append(e.PodDisruptionBudgets, *b)
	return e
}

func (e *estate) claim(fields string) *estate {
	e.Config.Objects = append(e.Config.Objects, unstructuredOf("karpenter.sh/v1", "NodeClaim", "claim", fields))
	return e
}

func (e *estate) allowingSpot() *estate { return e.pool("template: {spec: {requirements: []}}") }

// outline has the actions, as "nodes>replacement moves saving", and the other nodes with their codes.
func outline(c nodepool.Consolidation) string {
	var parts []string
	for _, a := range c.Actions {
		text := strings.Join(a.Nodes, "+") + ">"
		if r := a.Replacement; r != nil {
			text += r.InstanceType + "/" + r.Offering.Zone + "/" + r.Offering.CapacityType
		}
		for _, m := range a.Moves {
			text += " " + m.Pod.Name + ":" + strings.Replace(m.To, "replacement-", "r", 1)
		}
		text += fmt.Sprintf(" $%g", a.Savings)
		if a.PriceUnknown {
			text += "?"
		}
		parts = append(parts, text)
	}
	for _, kept := range c.Kept {
		text := kept.Node
		for _, r := range kept.Reasons {
			text += " " + string(r.Code)
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, "; ")
}

type consolidationCases map[string]struct {
	estate *estate
	want   string
}

func (cases consolidationCases) run(t *testing.T) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			got, err := c.estate.consolidate(t.Context())
			require.NoError(t, err)
			assert.Equal(t, c.want, outline(got))
			checkConsolidation(t, c.estate, got)
		})
	}
}

const (
	daemonOwner   = "metadata: {ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: d, uid: d}]}"
	terminating   = "metadata: {deletionTimestamp: '2026-03-02T11:59:30Z', deletionGracePeriodSeconds: 30}"
	unmanaged     = "metadata: {labels: {karpenter.sh/nodepool: other}}"
	spotNode      = "metadata: {labels: {karpenter.sh/capacity-type: spot}}"
	notReady      = "status: {conditions: [{type: Ready, status: 'False'}]}"
	protectedTrue = "metadata: {annotations: {karpenter.sh/do-not-disrupt: 'true'}}"
	hostPort80    = "spec: {containers: [{name: app, ports: [{hostPort: 80}]}]}"
	// downsized is the fate of a large node with one small pod.
	downsized = "n1>m.small/a/on-demand p1:r1 $6"
)

func TestConsolidateMoves(t *testing.T) {
	const deletionCost = corev1.PodDeletionCost
	costs := func(key, cost string) string { return "metadata: {annotations: {" + key + ": '" + cost + "'}}" }
	const avoidsWeb = "spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {matchLabels: {app: web}}, topologyKey: %s}]}}}"
	const follower = "metadata: {labels: {app: x}}, spec: {affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {matchLabels: {app: web}}, topologyKey: kubernetes.io/hostname}]}}}"
	consolidationCases{
		"empty":                                  {newEstate("m.large"), "n1> $8"},
		"a daemon leaves a node empty":           {newEstate("m.large 1").pod(1, daemonOwner), "n1> $8"},
		"so does a mirror pod":                   {newEstate("m.large 1").pod(1, "metadata: {ownerReferences: [{apiVersion: v1, kind: Node, name: n1, uid: u}]}"), "n1> $8"},
		"and a finished pod":                     {newEstate("m.large 1").pod(1, "status: {phase: Succeeded}"), "n1> $8"},
		"and a terminating one":                  {newEstate("m.large 1").pod(1, terminating), "n1> $8"},
		"unless a StatefulSet owns it":           {newEstate("m.large 1").pod(1, terminating).pod(1, strings.Replace(daemonOwner, "DaemonSet", "StatefulSet", 1)), downsized},
		"a pod that costs nothing still moves":   {newEstate("m.large 1").pod(1, "spec: {priority: -33554432}"), downsized},
		"the cheaper to disrupt goes":            {newEstate("m.large 1", "m.large 1").pod(1, costs(deletionCost, "1")), "n2> p2:n1 $8; n1 NodeReceivesPods"},
		"Karpenter's own cost comes first":       {newEstate("m.large 1", "m.large 1").pod(1, costs(deletionCost, "1")).pod(1, costs("karpenter.sh/disruption-cost", "-1")), "n1> p1:n2 $8; n2 NodeReceivesPods"},
		"a cost is an int32":                     {newEstate("m.large 1", "m.large 1").pod(1, costs(deletionCost, "2147483648")), "n1> p1:n2 $8; n2 NodeReceivesPods"},
		"a pod with a resource claim stays":      {newEstate("m.large 1", "m.large").node(2, unmanaged).pod(1, "spec: {resourceClaims: [{name: gpu}]}"), "n1 PodCannotMove; n2 NodeUnmanaged"},
		"the dearer node goes":                   {newEstate("m.small 1", "m.large 1"), "n2> p2:n1 $8; n1 NodeReceivesPods"},
		"a node that stays anyway fills first":   {newEstate("m.large 1", "m.small 1", "m.large").node(3, unmanaged), "n1> p1:n3 $8; n2> p2:n3 $2; n3 NodeUnmanaged"},
		"room is not given twice":                {newEstate("m.small 2", "m.small 2", "m.small").node(3, unmanaged), "n1> p1:n3 $2; n2 NoCheaperNode; n3 NodeUnmanaged"},
		"only the rest needs a new node":         {newEstate("m.large 1 2", "m.small").node(2, unmanaged), "n1>m.small/a/on-demand p2:n2 p1:r1 $6; n2 NodeUnmanaged"},
		"the same price is no saving":            {newEstate("m.small 2"), "n1 NoCheaperNode"},
		"three become one":                       {newEstate("m.medium 2500m", "m.medium 2500m", "m.medium 2500m"), "n1+n2+n3>m.large/a/on-demand p1:r1 p2:r1 p3:r1 $4"},
		"unless the budget is two":               {newEstate("m.medium 2500m", "m.medium 2500m", "m.medium 2500m").pool("disruption: {budgets: [{nodes: '2'}]}"), "n1 NoCheaperNode; n2 NoCheaperNode; n3 NoCheaperNode"},
		"a merge that saves no more is not made": {newEstate("g.small 2", "g.small 2"), "n1>m.small/a/on-demand p1:r1 $0.5; n2>m.small/a/on-demand p2:r2 $0.5"},
		"nor one that buys a type again":         {newEstate("m.large 5", "m.medium 3").node(1, "spec: {unschedulable: true}"), "n1 NoCheaperNode; n2 NoCheaperNode"},
		"a pod that no pool takes":               {newEstate("m.large 1").pod(1, "spec: {nodeSelector: {team: ml}}"), "n1 PodCannotMove"},
		"a taint of the pool":                    {newEstate("m.large 1").pool("template: {spec: {taints: [{key: a, effect: NoSchedule}]}}"), "n1 PodCannotMove"},
		"a label of the pool":                    {newEstate("m.large 1").pod(1, "spec: {nodeSelector: {team: ml}}").pool("template: {spec: {requirements: [" + shopOnDemand + ", {key: team, operator: Exists}]}}"), downsized},
		"pods that need two nodes":               {newEstate("m.large 1 1").pod(1, "spec: {nodeSelector: {shop/family: m}}").pod(2, "spec: {nodeSelector: {shop/family: g}}"), "n1 PodCannotMove"},
		"pods that avoid each other":             {newEstate("m.large 1 1").pod(1, fmt.Sprintf(avoidsWeb, corev1.LabelHostname)), "n1 PodCannotMove"},
		"another zone":                           {newEstate("m.large 1", "m.small 2").node(2, unmanaged).pod(1, fmt.Sprintf(avoidsWeb, corev1.LabelTopologyZone)), "n1>m.small/b/on-demand p1:r1 $6; n2 NodeUnmanaged"},
		"a pod waits for the one it follows":     {newEstate("m.large 2 1", "m.large").node(2, unmanaged).pod(1, follower), "n1> p2:n2 p1:n2 $8; n2 NodeUnmanaged"},
		"daemons take room":                      {newEstate("m.large 2").with(func(e *estate) { e.Config.Daemons = []*corev1.Pod{shopPod("cpu: 100m", "")} }), "n1>m.medium/a/on-demand p1:r1 $4"},
		"a limit counts the node as gone":        {newEstate("m.large 1").pool("limits: {cpu: 2}"), downsized},
		"but not the other nodes":                {newEstate("m.large 1", "m.small 2").node(2, protectedTrue).pool("limits: {cpu: 3}"), "n1 PodCannotMove; n2 DoNotDisrupt"},
		"a replacement uses the limit": {newEstate("g.small 2", "g.small 2").pool("limits: {cpu: 6}").pod(1, "spec: {nodeSelector: {shop/size: medium}}").pod(2, "spec: {nodeSelector: {shop/size: medium}}").with(func(e *estate) {
			e.Config.Catalog = orPanic(e.Config.Catalog.WithOfferings(map[string][]instancetype.Offering{"m.medium": {{Zone: "a", CapacityType: "on-demand", Price: 1, Available: true}}}))
			e.pod(1, hostPort80).pod(2, hostPort80)
		}), "n1>m.medium/a/on-demand p1:r1 $1.5; n2 PodCannotMove"},
		"minValues counts cheaper types":        {newEstate("m.medium 1").pool("template: {spec: {requirements: [" + shopOnDemand + ", {key: shop/size, operator: Exists, minValues: 2}]}}"), "n1 TooFewValues"},
		"a node that is not ready takes no pod": {newEstate("m.small 1", "m.large").node(2, unmanaged).node(2, notReady), "n1 NoCheaperNode; n2 NodeUnmanaged"},
		"nor one that is not initialized":       {newEstate("m.small 1", "m.large").node(2, "metadata: {labels: {karpenter.sh/initialized: ''}}"), "n1 NoCheaperNode; n2 NodeNotInitialized"},
		"a pending pod comes first":             {newEstate("m.small 1", "m.small 2").node(2, unmanaged).with(func(e *estate) { e.Pods[1].Spec.NodeName = "" }), "n1 NoCheaperNode; n2 NodeUnmanaged"},
		"and keeps an empty node":               {newEstate("m.small 1").with(func(e *estate) { e.Pods[0].Spec.NodeName = "" }), "n1 NodeAwaited"},
		"as does a nominated one":               {newEstate("m.small 1", "m.small").pod(1, "spec: {nodeName: ''}, status: {nominatedNodeName: n1}"), "n2> $2; n1 NodeAwaited"},
		"and one on a leaving node":             {newEstate("m.small 1", "m.small").node(1, "spec: {taints: [{key: karpenter.sh/disrupted, effect: NoSchedule}]}"), "n1 NodeLeaving; n2 NodeAwaited"},
	}.run(t)
}

func TestConsolidateKeepsPodsApart(t *testing.T) {
	const web = "labelSelector: {matchLabels: {app: web}}"
	const shy = "spec: {affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: {" + web + ", topologyKey: %s}}]}}}"
	const spread = "spec: {topologySpreadConstraints: [{" + web + ", topologyKey: " + corev1.LabelTopologyZone + ", maxSkew: 1, whenUnsatisfiable: %s}]}"
	pair := func(rule string) *estate { return newEstate("m.small 1", "m.small 1").pod(1, rule).pod(2, rule) }
	const inZoneB, apart, together = "metadata: {labels: {topology.kubernetes.io/zone: b}}", "n1 NoCheaperNode; n2 NoCheaperNode", "n1> p1:n2 $2; n2 NodeReceivesPods"
	consolidationCases{
		"preferred anti-affinity":    {pair(fmt.Sprintf(shy, corev1.LabelHostname)), apart},
		"unless it is ignored":       {pair(fmt.Sprintf(shy, corev1.LabelHostname)).with(func(e *estate) { e.Config.IgnorePreferences = true }), together},
		"or does not hold as it is":  {pair(fmt.Sprintf(shy, corev1.LabelTopologyZone)), together},
		"preferred spread":           {pair(fmt.Sprintf(spread, "ScheduleAnyway")).node(2, inZoneB), apart},
		"a zone outlasts its nodes":  {pair(fmt.Sprintf(spread, "DoNotSchedule")).node(2, inZoneB), apart},
		"one zone is spread already": {pair(fmt.Sprintf(spread, "ScheduleAnyway")), together},
	}.run(t)
}

func TestConsolidatePrices(t *testing.T) {
	offer := func(zone, capacityType string, price float64) instancetype.Offering {
		return instancetype.Offering{Zone: zone, CapacityType: capacityType, Price: price, Available: true, PriceUnknown: price == 0}
	}
	smallCosts := func(offerings ...instancetype.Offering) func(*estate) {
		return func(e *estate) {
			e.Config.Catalog = orPanic(e.Config.Catalog.WithOfferings(map[string][]instancetype.Offering{"m.small": offerings, "g.small": nil}))
		}
	}
	spotToSpot := func(cheaper int) func(*estate) {
		return func(e *estate) {
			types := shopTypes()[2:3]
			for i := range cheaper {
				types = append(types, shopTypes()[0])
				types[i+1].Name = fmt.Sprint("s", i)
			}
			e.Config.Catalog, e.Options.SpotToSpot = orPanic(instancetype.NewCatalog(types)), true
		}
	}
	const unknownType = "metadata: {labels: {node.kubernetes.io/instance-type: x}}"
	consolidationCases{
		"on-demand gives way to spot": {newEstate("m.small 2").allowingSpot(), "n1>m.small/a/spot p1:r1 $1"},
		"and to spot alone":           {newEstate("m.large 1").allowingSpot().with(smallCosts(offer("a", "on-demand", 1))), "n1>m.medium/a/spot p1:r1 $6"},
		"or to a reservation":         {newEstate("m.large 1").allowingSpot().with(smallCosts(offer("a", "on-demand", 9), offer("a", "reserved", 1))), "n1>m.small/a/reserved p1:r1 $7"},
		"while it has room": {newEstate("m.medium 2", "m.medium 2").allowingSpot().pod(1, hostPort80).pod(2, hostPort80).with(
			smallCosts(instancetype.Offering{Zone: "a", CapacityType: "reserved", Price: 1, Available: true, ReservationID: "r", ReservationCapacity: 1})),
			"n1>m.small/a/reserved p1:r1 $3; n2>m.medium/a/spot p2:r2 $2"},
		"without a catalog, nodes are only deleted": {newEstate("m.large 1", "m.large 1", "m.large 8").with(func(e *estate) { e.Config.Catalog, e.Config.CatalogOptional = nil, true }),
			"n1> p1:n2 $0?; n2 NodeReceivesPods; n3 OfferingUnknown"},
		"spot to spot is off":              {newEstate("m.large 1").allowingSpot().node(1, spotNode), "n1 SpotToSpot"},
		"and needs 15 types":               {newEstate("m.large 1").allowingSpot().node(1, spotNode).with(spotToSpot(14)), "n1 SpotToSpot"},
		"which it has":                     {newEstate("m.large 1").allowingSpot().node(1, spotNode).with(spotToSpot(15)), "n1>s0/a/spot p1:r1 $3"},
		"spot may give way to on-demand":   {newEstate("m.large 1").node(1, spotNode), "n1>m.small/a/on-demand p1:r1 $2"},
		"the dearest zone must be cheaper": {newEstate("m.medium 1").with(smallCosts(offer("a", "on-demand", 1), offer("b", "on-demand", 4))), "n1 NoCheaperNode"},
		"an unknown price is not cheaper":  {newEstate("m.medium 1").with(smallCosts(offer("a", "on-demand", 0))), "n1 NoCheaperNode"},
		"an unknown type may go empty":     {newEstate("m.large").node(1, unknownType), "n1> $0?"},
		"but not with pods":                {newEstate("m.large 1", "m.large").node(1, unknownType).node(2, unmanaged), "n1 OfferingUnknown; n2 NodeUnmanaged"},
		"an unknown zone has no price":     {newEstate("m.large 1").node(1, "metadata: {labels: {topology.kubernetes.io/zone: z}}"), "n1 OfferingUnknown"},
	}.run(t)
}

func TestConsolidateProtections(t *testing.T) {
	large := func() *estate { return newEstate("m.large 1") }
	protectedFor := func(period string) string {
		return "metadata: {annotations: {karpenter.sh/do-not-disrupt: '" + period + "'}}, status: {startTime: '2026-03-02T11:00:00Z'}"
	}
	const alwaysAllow, unhealthy = "spec: {unhealthyPodEvictionPolicy: AlwaysAllow}", notReady
	consolidationCases{
		"a node":                    {newEstate("m.large").node(1, protectedTrue), "n1 DoNotDisrupt"},
		"a node takes no duration":  {newEstate("m.large").node(1, "metadata: {annotations: {karpenter.sh/do-not-disrupt: 1h}}"), "n1> $8"},
		"a pod":                     {large().pod(1, protectedTrue), "n1 DoNotDisrupt"},
		"a daemon":                  {large().pod(1, protectedTrue).pod(1, daemonOwner), "n1 DoNotDisrupt"},
		"a finished pod":            {large().pod(1, protectedTrue).pod(1, "status: {phase: Failed}"), "n1> $8"},
		"a period that runs":        {large().pod(1, protectedFor("61m")), "n1 DoNotDisrupt"},
		"a period that is over":     {large().pod(1, protectedFor("1h")), downsized},
		"a period not begun":        {large().pod(1, "metadata: {annotations: {karpenter.sh/do-not-disrupt: 1s}}"), "n1 DoNotDisrupt"},
		"another value":             {large().pod(1, protectedFor("True")), downsized},
		"a budget that allows none": {large().budget(""), "n1 EvictionBlocked"},
		"one allowed is enough":     {newEstate("m.large 1 1").budget("status: {disruptionsAllowed: 1}"), "n1>m.small/a/on-demand p1:r1 p2:r1 $6"},
		"two budgets":               {large().budget("status: {disruptionsAllowed: 1}").budget("status: {disruptionsAllowed: 1}"), "n1 SeveralDisruptionBudgets"},
		"another namespace":         {large().budget("metadata: {namespace: other}"), downsized},
		"an empty selector":         {large().budget("spec: {selector: {matchLabels: null}}"), "n1 EvictionBlocked"},
		"a nil selector":            {large().budget("spec: {selector: null}"), downsized},
		"an unhealthy pod":          {large().budget("").pod(1, unhealthy), "n1 EvictionBlocked"},
		"which may always go":       {large().budget(alwaysAllow).pod(1, unhealthy), downsized},
		"unlike a healthy one":      {large().budget(alwaysAllow), "n1 EvictionBlocked"},
		"a pod that is not evicted": {large().budget("").pod(1, "spec: {tolerations: [{operator: Exists}]}"), downsized},
	}.run(t)
}

func TestConsolidatePolicies(t *testing.T) {
	empties := func(n int, budgets string) *estate {
		return newEstate(slices.Repeat([]string{"m.small"}, n)...).pool("disruption: {budgets: " + budgets + "}")
	}
	waiting := func() *estate { return newEstate("m.large 1").pool("disruption: {consolidateAfter: 10m}") }
	const balanced = "disruption: {consolidationPolicy: Balanced}"
	consolidationCases{
		"WhenEmpty":                         {newEstate("m.large 1", "m.large").pool("disruption: {consolidationPolicy: WhenEmpty}"), "n2> $8; n1 NodeNotEmpty"},
		"Never":                             {newEstate("m.large").pool("disruption: {consolidateAfter: Never}"), "n1 ConsolidationOff"},
		"static":                            {newEstate("m.large").pool("replicas: 1"), "n1 PoolStatic"},
		"bad policy":                        {newEstate("m.large").pool("disruption: {consolidationPolicy: WhenUnderutilized}"), "n1 InvalidDisruption"},
		"bad wait":                          {newEstate("m.large").pool("disruption: {consolidateAfter: 1d}"), "n1 InvalidDisruption"},
		"Balanced, at half":                 {newEstate("m.large 4").pool(balanced), "n1>m.medium/a/on-demand p1:r1 $4"},
		"Balanced, under half":              {newEstate("g.large 8").pool(balanced), "n1 NotWorthDisruption"},
		"which others take":                 {newEstate("g.large 8"), "n1>m.large/a/on-demand p1:r1 $2"},
		"Balanced spares a busy cheap node": {newEstate("m.small 1m 1m", "m.large").node(2, protectedTrue).pool(balanced), "n1 NotWorthDisruption; n2 DoNotDisrupt"},

		"a new node":               {waiting().node(1, "metadata: {creationTimestamp: '2026-03-02T11:50:01Z'}"), "n1 TooRecent"},
		"the wait is over":         {waiting().node(1, "metadata: {creationTimestamp: '2026-03-02T11:50:00Z'}"), downsized},
		"a pod was bound":          {waiting().pod(1, "status: {conditions: [{type: PodScheduled, status: 'True', lastTransitionTime: '2026-03-02T11:55:00Z'}]}"), "n1 TooRecent"},
		"a pod was deleted":        {waiting().pod(1, terminating), "n1 TooRecent"},
		"with a long grace":        {waiting().pod(1, terminating).pod(1, "metadata: {deletionGracePeriodSeconds: 3600}"), "n1> $8"},
		"a pod finished":           {waiting().pod(1, "status: {phase: Failed, containerStatuses: [{state: {terminated: {finishedAt: '2026-03-02T11:55:00Z'}}}]}"), "n1 TooRecent"},
		"a daemon is no event":     {waiting().pod(1, terminating).pod(1, daemonOwner), "n1> $8"},
		"the NodeClaim knows best": {waiting().pod(1, terminating).with(func(e *estate) { e.LastPodEvent = map[string]time.Time{"n1": mondayNoon.Add(-time.Hour)} }), "n1> $8"},
		"a static pool does not wait": {newEstate("m.large 1", "m.large").node(2, unmanaged).node(2, "metadata: {creationTimestamp: '2026-03-02T11:55:00Z'}").with(func(e *estate) {
			static := shopPool("replicas: 1, disruption: {consolidateAfter: 10m}", "")
			static.Name, e.Config.Pools = "other", append(e.Config.Pools, static)
		}), "n1> p1:n2 $8; n2 PoolStatic"},
		"a NodeClaim's last event": {waiting().claim("status: {nodeName: n1, lastPodEventTime: '2026-03-02T11:55:00Z'}"), "n1 TooRecent"},
		"a new node takes no pod":  {newEstate("m.small 1", "m.large").pool("disruption: {consolidateAfter: 10m}").node(2, "metadata: {creationTimestamp: '2026-03-02T11:55:00Z'}"), "n1 NoCheaperNode; n2 TooRecent"},

		"10% by default, rounded up": {empties(2, "null"), "n1> $2; n2 PoolBudgetSpent"},
		"no settings at all":         {empties(2, "[]").pool("disruption: null"), "n1> $2; n2 PoolBudgetSpent"},
		"a percentage":               {empties(3, "[{nodes: 34%}]"), "n1> $2; n2> $2; n3 PoolBudgetSpent"},
		"the tightest":               {empties(2, "[{nodes: '5'}, {nodes: '1'}, {nodes: 100%}]"), "n1> $2; n2 PoolBudgetSpent"},
		"for another cause":          {empties(1, "[{nodes: '0', reasons: [Drifted, Underutilized]}]"), "n1> $2"},
		"for this cause":             {newEstate("m.small", "g.large 8").pool("disruption: {budgets: [{nodes: '0', reasons: [Empty]}]}"), "n2>m.large/a/on-demand p1:r1 $2; n1 PoolBudgetSpent"},
		"causes share the count":     {newEstate("m.small", "m.large 1").pool("disruption: {budgets: [{nodes: '1', reasons: [Underutilized]}]}"), "n1> $2; n2 PoolBudgetSpent"},
		"in office hours":            {empties(1, "[{nodes: '0', schedule: 0 9 * * mon-fri, duration: 8h}]"), "n1 PoolBudgetSpent"},
		"at weekends":                {empties(1, "[{nodes: '0', schedule: 0 9 * * sat, duration: 48h}]"), "n1> $2"},
		"a bad schedule stops all":   {empties(1, "[{nodes: '9', reasons: [Drifted], schedule: 0 9 * * 7, duration: 1h}]"), "n1 InvalidDisruption"},
		"so does half of one":        {empties(1, "[{nodes: '9', schedule: '@daily'}]"), "n1 InvalidDisruption"},
		"a leaving node uses it":     {empties(2, "[{nodes: '1'}]").node(2, terminating), "n1 PoolBudgetSpent; n2 NodeLeaving"},
		"as does one that is down":   {empties(2, "[{nodes: '1'}]").node(2, notReady), "n1 PoolBudgetSpent; n2 PoolBudgetSpent"},
		"and one that reboots":       {empties(2, "[{nodes: '1'}]").claim("status: {nodeName: n2, conditions: [{type: Rebooting, status: 'True'}]}"), "n1 PoolBudgetSpent; n2 NodeRebooting"},
		"or has its taint":           {empties(2, "[{nodes: '1'}]").node(2, "spec: {taints: [{key: karpenter.sh/rebooting, effect: NoSchedule}]}"), "n1 PoolBudgetSpent; n2 NodeRebooting"},
		"Unhealthy is another cause": {empties(1, "[{nodes: '0', reasons: [Unhealthy]}]"), "n1> $2"},
		"but not one that is coming": {empties(2, "[{nodes: '1'}]").node(2, notReady+", metadata: {labels: {karpenter.sh/initialized: ''}}"), "n1> $2; n2 NodeNotInitialized"},
	}.run(t)
}

func TestConsolidateSaysWhatItDidNotCheck(t *testing.T) {
	e := newEstate("m.large 1 1").pod(2, daemonOwner).pod(1, `spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: c}}],
		affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: a, operator: Exists}]}}]}}}`)
	got, err := e.consolidate(t.Context())
	require.NoError(t, err)
	require.Len(t, got.Actions, 1)
	assert.Equal(t, []string{
		": not checked: room for the node's DaemonSets, as the planner was given none",
		"spec.volumes: not checked: the zones, binding and attach limits of volumes",
		"metadata.ownerReferences: not checked: whether anything makes the pod again, as it has no controller",
		"spec.affinity.nodeAffinity: not checked: preferred node affinity, for which Karpenter may keep the node",
	}, reasonTexts(got.Actions[0].NotChecked))
}

func TestAMissingPriceIsNotBlamedOnTheZone(t *testing.T) {
	types := shopTypes()
	for _, machine := range types {
		for i := range machine.Offerings {
			machine.Offerings[i].Price, machine.Offerings[i].PriceUnknown = 0, true
		}
	}
	e := newEstate("m.large 1")
	e.Config.Catalog = orPanic(instancetype.NewCatalog(types))
	got, err := e.consolidate(t.Context())
	require.NoError(t, err)
	require.Len(t, got.Kept, 1)
	assert.Equal(t, []string{"metadata.labels: the catalog has no price for the node's node.kubernetes.io/instance-type, which is m.large"}, reasonTexts(got.Kept[0].Reasons))
}

func TestConsolidateRefusals(t *testing.T) {
	for want, e := range map[string]*estate{
		"nodes[1]: Required value: the node is nil":            newEstate("m.small").with(func(e *estate) { e.Nodes = append(e.Nodes, nil) }),
		"nodes[0].metadata.name: Required value":               newEstate("m.small").node(1, "metadata: {name: ''}"),
		`nodes[1].metadata.name: Duplicate value: "n1"`:        newEstate("m.small", "m.small").node(2, "metadata: {name: n1}"),
		"pods[0]: Required value: the pod is nil":              newEstate().with(func(e *estate) { e.Pods = append(e.Pods, nil) }),
		`pods[1].metadata.name: Duplicate value: "default/p1"`: newEstate("m.small 1 1").pod(2, "metadata: {name: p1, namespace: default}"),
		`PodDisruptionBudget "default/b0": spec.selector: `:    newEstate().budget("spec: {selector: {matchExpressions: [{key: a, operator: Near}]}}"),
	} {
		_, err := e.consolidate(t.Context())
		require.ErrorContains(t, err, want)
	}
	got, err := (*nodepool.Planner)(nil).Consolidate(t.Context(), newEstate("m.small 1").Snapshot, time.Time{}, nodepool.ConsolidateOptions{})
	require.NoError(t, err)
	assert.Equal(t, "n1 NodeUnmanaged", outline(got))
}

// fuse is a context that is cancelled after a number of looks.
type fuse struct {
	context.Context
	looks int
}

func (f *fuse) Err() error {
	f.looks--
	if f.looks < 0 {
		return context.Canceled
	}
	return nil
}

func TestConsolidateIsCancelledAtAnyPoint(t *testing.T) {
	e := newEstate("m.large 7", "m.large 3", "m.large 3 1", "g.medium 4", "g.medium 4", "m.small")
	whole := &fuse{t.Context(), 1 << 20}
	_, err := e.consolidate(whole)
	require.NoError(t, err)
	for looks := range 1<<20 - whole.looks {
		got, err := e.consolidate(&fuse{t.Context(), looks})
		require.ErrorIs(t, err, context.Canceled)
		require.Zero(t, got)
	}
}

func TestTheCheapestToDisruptGoesFirst(t *testing.T) {
	pair := func() *estate { return newEstate("m.large 1", "m.large 1") }
	const first, second = "n1> p1:n2 $8; n2 NodeReceivesPods", "n2> p2:n1 $8; n1 NodeReceivesPods"
	const old, young = "metadata: {creationTimestamp: '2026-02-10T12:00:00Z'}", "metadata: {creationTimestamp: '2026-03-01T12:00:00Z'}"
	consolidationCases{
		"the lower priority":            {pair().pod(1, "spec: {priority: 1000}"), second},
		"the lower of two below zero":   {pair().pod(1, "spec: {priority: -100000000}").pod(2, "spec: {priority: -200000000}"), second},
		"fewer pods, whatever it saves": {newEstate("m.large 100m 100m", "m.small 100m"), "n2> p3:n1 $2; n1 NodeReceivesPods"},
		"daemons count":                 {newEstate("m.large 1 1", "m.large 1").pod(1, daemonOwner), "n2> p3:n1 $8; n1 NodeReceivesPods"},
		"the nearer to its end":         {pair().node(1, young).node(2, old), second},
		"unless none expires":           {pair().node(1, young).node(2, old).pool("template: {spec: {expireAfter: Never}}"), first},
		"or both have":                  {pair().node(1, young).node(2, old).pool("template: {spec: {expireAfter: 1h}}"), first},
		"a NodeClaim has its own":       {pair().node(1, old).claim(young + ", spec: {expireAfter: 25h}, status: {nodeName: n2}"), second},
		"an unknown age counts as new":  {pair().node(2, young), second},
	}.run(t)
}

func TestConsolidateAfterAReboot(t *testing.T) {
	const uninitialized = "metadata: {labels: {karpenter.sh/initialized: ''}}"
	rebooted := func(why string) *estate {
		return newEstate("m.small", "m.small").pool("disruption: {budgets: [{nodes: '1'}]}").claim("status: {nodeName: n2, conditions: [{type: Rebooting, status: 'False', reason: " + why + "}]}")
	}
	consolidationCases{
		"it uses the budget until it is initialized": {rebooted("RebootSucceeded").node(2, uninitialized), "n1 PoolBudgetSpent; n2 NodeRebooting"},
		"and no longer":    {rebooted("RebootSucceeded"), "n1> $2; n2 PoolBudgetSpent"},
		"nor if it failed": {rebooted("RebootFailed").node(2, uninitialized), "n1> $2; n2 NodeNotInitialized"},
		"it takes no pod":  {newEstate("m.small 1", "m.large").claim("status: {nodeName: n2, conditions: [{type: Rebooting, status: 'True'}]}"), "n1 NoCheaperNode; n2 NodeRebooting"},
	}.run(t)
}

func TestAReplacementIsSpotOnlyIfACheaperTypeIs(t *testing.T) {
	noCheapSpot := func(e *estate) {
		types := shopTypes()[:3]
		types[0].Offerings = slices.DeleteFunc(types[0].Offerings, func(o instancetype.Offering) bool { return o.CapacityType == instancetype.Spot })
		for i := range types[1].Offerings {
			types[1].Offerings[i].Available = false
		}
		e.Config.Catalog = orPanic(instancetype.NewCatalog(types))
	}
	consolidationCases{"on demand": {newEstate("m.medium 1").allowingSpot().with(noCheapSpot), "n1>m.small/a/on-demand p1:r1 $2"}}.run(t)
}

func TestWhichPodsCountForConsolidation(t *testing.T) {
	pending := func(fields string) *estate {
		return newEstate("m.small 1").pod(1, "spec: {nodeName: ''}").pod(1, fields)
	}
	const alwaysAllow = "spec: {unhealthyPodEvictionPolicy: AlwaysAllow}"
	consolidationCases{
		"a pending pod that has failed":   {pending("status: {phase: Failed}"), "n1> $2"},
		"a pending daemon":                {pending(daemonOwner), "n1> $2"},
		"a gated pod":                     {pending("spec: {schedulingGates: [{name: g}]}"), "n1> $2"},
		"a pod of a node that is gone":    {pending("spec: {nodeName: gone}"), "n1> $2"},
		"an owner of another API":         {newEstate("m.large 1").pod(1, "metadata: {ownerReferences: [{apiVersion: example.com/v1, kind: Node, name: n1, uid: u}]}"), downsized},
		"another condition that is false": {newEstate("m.large 1").budget(alwaysAllow).pod(1, "status: {conditions: [{type: Initialized, status: 'False'}]}"), "n1 EvictionBlocked"},
		"a pod that is ready":             {newEstate("m.large 1").budget(alwaysAllow).pod(1, "status: {conditions: [{type: Ready, status: 'True'}]}"), "n1 EvictionBlocked"},
		"a period of zero":                {newEstate("m.large 1").pod(1, "metadata: {annotations: {karpenter.sh/do-not-disrupt: 0s}}"), downsized},
		"a container that ended is no event": {
			newEstate("m.large 1").pool("disruption: {consolidateAfter: 10m}").pod(1, "status: {containerStatuses: [{state: {terminated: {finishedAt: '2026-03-02T11:55:00Z'}}}]}"), downsized,
		},
		"a node that says that it is ready": {newEstate("m.small 1", "m.large").node(2, unmanaged).node(2, "status: {conditions: [{type: Ready, status: 'True'}]}"), "n1> p1:n2 $2; n2 NodeUnmanaged"},
		"an unpriced zone may still go":     {newEstate("m.large 1", "m.large").node(2, unmanaged).node(1, "metadata: {labels: {topology.kubernetes.io/zone: z}}"), "n1> p1:n2 $0?; n2 NodeUnmanaged"},
		"but not a node without one":        {newEstate("m.large 1", "m.large").node(2, unmanaged).node(1, "metadata: {labels: {topology.kubernetes.io/zone: ''}}"), "n1 OfferingUnknown; n2 NodeUnmanaged"},
		"a pool that is not ready replaces nothing": {
			newEstate("m.large 1").with(func(e *estate) { mergeInto(e, e.Config.Pools[0], notReady) }), "n1 PodCannotMove",
		},
		"a merge leaves out a node that takes pods": {
			newEstate("m.medium 2500m", "m.medium 2500m", "m.medium 2500m", "m.small 500m"), "n4> p4:n3 $2; n1 NoCheaperNode; n2 NoCheaperNode; n3 NodeReceivesPods",
		},
		"merges come in turn": {
			newEstate("g.small 2", "g.small 2", "g.small 2").with(func(e *estate) {
				e.Config.Catalog = orPanic(e.Config.Catalog.WithOfferings(map[string][]instancetype.Offering{"m.small": nil, "m.large": nil}))
			}), "n1+n2>m.medium/a/on-demand p1:r1 p2:r1 $1; n3 NoCheaperNode",
		},
	}.run(t)
}

func TestWhyANodeStaysInWords(t *testing.T) {
	first := func(e *estate) reason.Reason { return orPanic(e.consolidate(t.Context())).Kept[0].Reasons[0] }
	for status, explained := range map[string]bool{"": true, "status: {observedGeneration: 1}": false, "status: {expectedPods: 1}": false} {
		assert.Equal(t, explained, first(newEstate("m.large 1").budget(status)).Source != "", status)
	}
	assert.Equal(t, "m.small, from 2", first(newEstate("m.small 2")).Found)
	unpriced := newEstate("m.large 8").with(func(e *estate) {
		types := shopTypes()[2:3]
		types[0].Offerings[0].Available, types[0].Offerings[2].PriceUnknown = false, true
		e.Config.Catalog = orPanic(instancetype.NewCatalog(types))
	})
	assert.Equal(t, reason.Reason{Code: reason.NoCheaperNode, Object: "NodePool/p", Want: "8"}, first(unpriced))
}

func TestAnActionDoubtsOnlyWhatBearsOnIt(t *testing.T) {
	const owned = "metadata: {ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: r, uid: r, controller: true}]}"
	const prefers = "spec: {affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: a, operator: Exists}]}}]}}}"
	daemon := func(rules ...pt.Rule) func(*estate) {
		return func(e *estate) { e.Config.Daemons = []*corev1.Pod{pt.Pod("agent", "", rules...)} }
	}
	for name, c := range map[string]struct {
		*estate
		want int
	}{
		"a plain replacement":           {newEstate("m.large 1"), 0},
		"the daemons are known":         {newEstate("m.large 1 1").pod(2, daemonOwner).with(daemon()), 0},
		"a deletion needs none":         {newEstate("m.large 1 1", "m.large").pod(2, daemonOwner).node(2, unmanaged), 0},
		"a preference that is ignored":  {newEstate("m.large 1").pod(1, prefers).with(func(e *estate) { e.Config.IgnorePreferences = true }), 0},
		"a daemon that avoids its zone": {newEstate("m.large 1").with(daemon(pt.Avoids("web", pt.Zone))), 1},
	} {
		assert.Len(t, orPanic(c.pod(1, owned).consolidate(t.Context())).Actions[0].NotChecked, c.want, name)
	}
}

func TestWhenNodesMerge(t *testing.T) {
	const onlyLarge = "limits: {cpu: 8}, template: {spec: {requirements: [" + shopOnDemand + ", {key: shop/size, operator: In, values: [large]}]}}"
	// One large node for the three saves a third of each pool's price, and disrupts all of its pods.
	twoPools := func(policy string) *estate {
		e := newEstate("m.medium 2500m", "m.medium 2500m", "m.medium 2500m").pool("disruption: {consolidationPolicy: " + policy + "}")
		other := e.Config.Pools[0].DeepCopy()
		other.Name, e.Config.Pools = "other", append(e.Config.Pools, other)
		return e.node(3, "metadata: {labels: {karpenter.sh/nodepool: other}}")
	}
	consolidationCases{
		"a limit that has room only once both are gone": {newEstate("g.medium 2500m", "g.medium 2500m").pool(onlyLarge), "n1+n2>m.large/a/on-demand p1:r1 p2:r1 $2"},
		"across pools": {twoPools("WhenEmptyOrUnderutilized"), "n1+n2+n3>m.large/a/on-demand p1:r1 p2:r1 p3:r1 $4"},
		"each Balanced pool counts only its share of the saving": {twoPools("Balanced"), "n1 NoCheaperNode; n2 NoCheaperNode; n3 NoCheaperNode"},
	}.run(t)
}

func TestAMovedPodWaitsUntilItsSpreadAllowsIt(t *testing.T) {
	const spread = "spec: {topologySpreadConstraints: [{labelSelector: {matchLabels: {app: web}}, topologyKey: " + pt.Zone + ", maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]}"
	// Zone a has p3 already. p1 is too large for zone b, and may join p3 only once p2 is in b.
	e := newEstate("m.large 3 1", "m.large 1", "m.small").pod(1, spread).pod(2, spread).
		node(2, unmanaged).node(3, unmanaged).node(3, "metadata: {labels: {topology.kubernetes.io/zone: b}}")
	consolidationCases{"the smaller pod goes first": {e, "n1> p2:n3 p1:n2 $8; n2 NodeUnmanaged; n3 NodeUnmanaged"}}.run(t)
}

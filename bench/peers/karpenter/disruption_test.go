package karpenter_test

import (
	"context"
	"fmt"
	"math"
	"math/rand"
	"slices"
	"testing"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpenter "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	claimdisruption "sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

	"github.com/kubematch/kubematch/instancetype"
	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
)

// fleet is a running cluster. Each node has the claim of the same position.
type fleet struct {
	nodepool.Snapshot
	Pools  []*nodepool.NodePool
	Claims []*karpenter.NodeClaim
}

func ago(r *rand.Rand) metav1.Time {
	return metav1.NewTime(now.Add(-proptest.Pick(r, time.Minute, 10*time.Minute, time.Hour, 61*time.Minute, 48*time.Hour)))
}

func drawHash(r *rand.Rand) map[string]string {
	annotations := map[string]string{
		karpenter.NodePoolHashAnnotationKey:        proptest.Pick(r, "1", "1", "1", "2"),
		karpenter.NodePoolHashVersionAnnotationKey: proptest.Pick(r, "v3", "v3", "v3", "v2"),
	}
	delete(annotations, proptest.Pick(r, karpenter.NodePoolHashAnnotationKey, karpenter.NodePoolHashVersionAnnotationKey, "", "", "", "", "", ""))
	return annotations
}

func drawBudget(r *rand.Rand) nodepool.Budget {
	b := nodepool.Budget{Nodes: proptest.Pick(r, "0", "1", "3", "10%", "34%", "100%"), Reasons: proptest.Pick(r, nil, nil, []string{"Empty"}, []string{"Drifted", "Unhealthy"})}
	if proptest.Chance(r, 0.6) {
		schedule := proptest.Pick(r, "@daily", "@hourly", "0 9 * * mon-fri", "0 9 * * sat", "*/20 11 2 * *", "59 11 15 * 1", "0 0 30 2 *", "1 12 * * *")
		duration := proptest.Pick(r, "1m", "20m", "3h", "3h1m", "12h", "51h", "72h")
		b.Schedule, b.Duration = &schedule, &duration
	}
	return b
}

func drawFleet(r *rand.Rand) *fleet {
	f := new(fleet)
	for _, name := range []string{"a", "b"} {
		pool := pt.Pool(name, proptest.Some(r, 0, 2, "family In c m", "cores Gte 4", pt.Zone+" NotIn z1", proptest.Pick(r, "team Exists", "team NotIn db", "team DoesNotExist"))...)
		pool.Annotations, pool.Spec.Template.Spec.NodeClassRef = drawHash(r), &classRef
		pool.Spec.Disruption = &nodepool.Disruption{
			ConsolidationPolicy: proptest.Pick(r, nodepool.WhenEmpty, nodepool.WhenEmptyOrUnderutilized, nodepool.WhenEmptyOrUnderutilized, nodepool.Balanced),
			ConsolidateAfter:    proptest.Pick(r, "0s", "0s", "0s", "10m", "1h", "Never"),
			Budgets:             proptest.List(r, 1, 3, drawBudget),
		}
		if proptest.Chance(r, 0.1) {
			pool.Spec.Replicas = new(int64)
		}
		f.Pools = append(f.Pools, pool)
	}
	for _, app := range proptest.Some(r, 0, 3, "web", "web", "db") {
		budget := policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("budget", len(f.PodDisruptionBudgets)), Namespace: "default"}}
		budget.Spec.Selector, budget.Status.DisruptionsAllowed = &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}, r.Int31n(2)
		budget.Spec.UnhealthyPodEvictionPolicy = proptest.Pick(r, nil, new(policyv1.AlwaysAllow))
		f.PodDisruptionBudgets = append(f.PodDisruptionBudgets, budget)
	}
	for i := range 1 + r.Intn(12) {
		f.addMachine(r, fmt.Sprint("node", i))
	}
	return f
}

func (f *fleet) addMachine(r *rand.Rand, name string) {
	machine := proptest.Pick(r, pt.Types()...)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: machine.Labels}, Spec: corev1.NodeSpec{ProviderID: name}}
	node.Labels[corev1.LabelInstanceTypeStable] = proptest.Pick(r, "retired", machine.Name, machine.Name, machine.Name, machine.Name, machine.Name, machine.Name)
	node.Labels[pt.Zone] = proptest.Pick(r, "z1", "z2", "z2", "z3", "z3", "z9")
	node.Labels[pt.CapacityType] = proptest.Pick(r, instancetype.OnDemand, instancetype.Spot, instancetype.Reserved)
	node.Labels[nodepool.PoolLabel], node.Labels[karpenter.NodeRegisteredLabelKey] = proptest.Pick(r, "a", "a", "b"), "true"
	if proptest.Chance(r, 0.5) {
		node.Labels["team"] = proptest.Pick(r, "web", "db")
	}
	node.Status.Allocatable = machine.Allocatable
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}

	claim := &karpenter.NodeClaim{TypeMeta: metav1.TypeMeta{APIVersion: "karpenter.sh/v1", Kind: "NodeClaim"}, ObjectMeta: *node.ObjectMeta.DeepCopy()}
	claim.UID, claim.Annotations, claim.CreationTimestamp = types.UID(name), drawHash(r), ago(r)
	claim.Spec.NodeClassRef = &karpenter.NodeClassReference{Group: classRef.Group, Kind: classRef.Kind, Name: classRef.Name}
	claim.Spec.ExpireAfter = karpenter.MustParseNillableDuration(proptest.Pick(r, "Never", "3h", "720h"))
	claim.Status = karpenter.NodeClaimStatus{NodeName: name, ProviderID: name, LastPodEventTime: proptest.Pick(r, metav1.Time{}, ago(r), ago(r))}
	holds := func(condition string) {
		claim.Status.Conditions = append(claim.Status.Conditions, status.Condition{Type: condition, Status: metav1.ConditionTrue, Reason: condition, LastTransitionTime: ago(r)})
	}
	holds(karpenter.ConditionTypeLaunched)
	holds(karpenter.ConditionTypeRegistered)
	if proptest.Chance(r, 0.9) {
		node.Labels[karpenter.NodeInitializedLabelKey] = "true"
		holds(karpenter.ConditionTypeInitialized)
	}
	switch r.Intn(25) {
	case 0:
		holds(karpenter.ConditionTypeRebooting)
	case 1:
		holds(karpenter.ConditionTypeInstanceTerminating)
	case 2:
		claim.DeletionTimestamp, claim.Finalizers = new(ago(r)), []string{karpenter.TerminationFinalizer}
	case 3:
		node.Status.Conditions[0].Status = corev1.ConditionUnknown
	case 6, 7:
		delete(node.Labels, karpenter.NodeInitializedLabelKey)
		claim.Status.Conditions = append(claim.Status.Conditions, status.Condition{
			Type: karpenter.ConditionTypeRebooting, Status: metav1.ConditionFalse, Reason: proptest.Pick(r, karpenter.RebootReasonSucceeded, "Other"), LastTransitionTime: ago(r),
		})
	case 4, 5:
		node.Annotations = map[string]string{karpenter.DoNotDisruptAnnotationKey: proptest.Pick(r, "true", "1h")}
	}
	f.Nodes, f.Claims = append(f.Nodes, node), append(f.Claims, claim)
	for i := range proptest.Pick(r, 0, 0, 1, 1, 2) {
		f.Pods = append(f.Pods, drawRunningPod(r, fmt.Sprint(name, "-", i), name))
	}
}

func drawRunningPod(r *rand.Rand, name, node string) *corev1.Pod {
	pod := pt.Pod(proptest.Pick(r, "web", "db", "batch", "batch"), "cpu=100m")
	pod.Name, pod.Spec.NodeName, pod.Status.StartTime = name, node, proptest.Pick(r, nil, new(ago(r)), new(ago(r)))
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: proptest.Pick(r, "ReplicaSet", "ReplicaSet", "StatefulSet", "DaemonSet", "Node"), Name: "owner"}
	if owner.Kind == "Node" {
		owner.APIVersion = "v1"
	}
	pod.OwnerReferences = []metav1.OwnerReference{owner}
	for _, trait := range proptest.Some(r, 0, 2, 0, 1, 2, 3, 4, 5) {
		switch trait {
		case 0:
			pod.Status.Phase = corev1.PodSucceeded
		case 1:
			pod.DeletionTimestamp, pod.Finalizers = new(ago(r)), []string{"example.com/keep"}
		case 2:
			pod.Annotations = map[string]string{karpenter.DoNotDisruptAnnotationKey: proptest.Pick(r, "true", "True", "10m", "2h", "0s")}
		case 3:
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse}}
		case 4:
			pt.Tolerates(karpenter.DisruptedTaintKey)(pod)
		case 5:
			pod.Spec.Priority = new(int32(-1 << 30))
		}
	}
	return pod
}

// planner is given Karpenter's own NodeClaims.
func (f *fleet) planner(t require.TestingT) *nodepool.Planner {
	config := nodepool.Config{Pools: f.Pools}
	for _, claim := range f.Claims {
		config.Objects = append(config.Objects, claim)
	}
	return pt.Planner(t, config)
}

// peerFleet is Karpenter's view of a fleet, once its controller has set the claims' conditions.
type peerFleet struct {
	ctx    context.Context
	clock  *clocktesting.FakeClock
	cloud  cloud
	client client.Client
	claims []*karpenter.NodeClaim
}

func (f *fleet) reconcile(t require.TestingT) *peerFleet {
	var objects []client.Object
	for _, pool := range f.Pools {
		objects = append(objects, peerPoolOf(t, pool))
	}
	for i := range f.Nodes {
		objects = append(objects, f.Nodes[i], f.Claims[i])
	}
	for _, pod := range f.Pods {
		objects = append(objects, pod)
	}
	for i := range f.PodDisruptionBudgets {
		objects = append(objects, &f.PodDisruptionBudgets[i])
	}
	p := &peerFleet{ctx: peerContext(), clock: clocktesting.NewFakeClock(now), cloud: cloud{types: peerTypes(pt.Catalog(t, pt.Types()))}, client: newClient(objects...)}
	controller := claimdisruption.NewController(p.clock, p.client, p.cloud)
	for _, given := range f.Claims {
		claim := new(karpenter.NodeClaim)
		require.NoError(t, p.client.Get(p.ctx, client.ObjectKeyFromObject(given), claim))
		_, err := controller.Reconcile(p.ctx, claim)
		require.NoError(t, err)
		p.claims = append(p.claims, claim)
	}
	return p
}

func TestDriftAgreesWithKarpenter(t *testing.T) {
	causes := map[string]int{}
	proptest.ForAll(t, 200, drawFleet, func(t require.TestingT, f *fleet) {
		want, got := map[string]string{}, map[string]string{}
		for _, claim := range f.reconcile(t).claims {
			if drifted := claim.StatusConditions().Get(karpenter.ConditionTypeDrifted); drifted != nil {
				want[claim.Name] = drifted.Reason
				causes[drifted.Reason]++
			}
		}
		for _, drifted := range f.planner(t).DriftAt(f.Nodes, now) {
			got[drifted.Node] = map[reason.Code]string{
				reason.TemplateChanged: "NodePoolDrifted", reason.LabelMismatch: "RequirementsDrifted", reason.LabelMissing: "RequirementsDrifted", reason.NoLongerOffered: "InstanceTypeNotFound",
			}[drifted.Reasons[0].Code]
		}
		require.Equal(t, want, got)
	})
	t.Log(causes)
	assert.Len(t, causes, 3)
}

// afterCandidacy are the reasons to keep a node that Karpenter would still consider.
var afterCandidacy = []reason.Code{
	reason.PoolBudgetSpent, reason.NodeAwaited, reason.NodeReceivesPods, reason.PodCannotMove, reason.NoCheaperNode, reason.SpotToSpot, reason.NotWorthDisruption,
}

// candidatesIn returns the nodes that a plan removes or at least considers.
func (f *fleet) candidatesIn(plan nodepool.Consolidation) (names []string) {
	for _, action := range plan.Actions {
		names = append(names, action.Nodes...)
	}
	for _, kept := range plan.Kept {
		bars := func(r reason.Reason) bool {
			// A node of a known type without a price is considered, though nothing can be cheaper.
			return !slices.Contains(afterCandidacy, r.Code) && (r.Code != reason.OfferingUnknown || r.Found == "retired")
		}
		if !slices.ContainsFunc(kept.Reasons, bars) {
			names = append(names, kept.Node)
		}
	}
	return names
}

func TestCandidatesAndBudgetsAgreeWithKarpenter(t *testing.T) {
	var candidates, held int
	proptest.ForAll(t, 300, drawFleet, func(t require.TestingT, f *fleet) {
		p := f.reconcile(t)
		cluster := state.NewCluster(p.clock, p.client, p.cloud)
		for i, claim := range p.claims {
			cluster.UpdateNodeClaim(claim)
			require.NoError(t, cluster.UpdateNode(p.ctx, f.Nodes[i].DeepCopy()))
		}
		queue := disruption.NewQueue(p.client, recorder, cluster, p.clock, nil, nil)
		base := disruption.MakeConsolidation(p.clock, cluster, p.client, nil, p.cloud, recorder, queue)
		emptiness, single := disruption.NewEmptiness(base), disruption.NewSingleNodeConsolidation(base)
		considers := func(ctx context.Context, c *disruption.Candidate) bool {
			return emptiness.ShouldDisrupt(ctx, c) || single.ShouldDisrupt(ctx, c)
		}
		want, err := disruption.GetCandidates(p.ctx, cluster, p.client, recorder, p.clock, p.cloud, considers, disruption.GracefulDisruptionClass, queue)
		require.NoError(t, err)
		allowed, err := disruption.BuildDisruptionBudgetMapping(p.ctx, cluster, p.clock, p.client, p.cloud, recorder, karpenter.DisruptionReasonEmpty)
		require.NoError(t, err)

		plan, err := f.planner(t).Consolidate(p.ctx, f.Snapshot, now, nodepool.ConsolidateOptions{})
		require.NoError(t, err)
		var names []string
		for _, c := range want {
			names = append(names, c.Name())
		}
		require.ElementsMatch(t, names, f.candidatesIn(plan))
		candidates += len(names)
		checkOrder(t, want, plan)
		held += checkEmptyBudgets(t, want, allowed, plan)
	})
	t.Logf("%d candidates, of which a budget held back %d empty ones", candidates, held)
	assert.Greater(t, held, 20)
}

// checkEmptyBudgets requires that empty nodes go for exactly as long as Karpenter's budgets allow.
func checkEmptyBudgets(t require.TestingT, candidates []*disruption.Candidate, allowed map[string]int, plan nodepool.Consolidation) (held int) {
	fates := map[string]reason.Code{}
	for _, kept := range plan.Kept {
		fates[kept.Node] = kept.Reasons[0].Code
	}
	wanted, gone := map[string]int{}, map[string]int{}
	for _, c := range candidates {
		if fate, kept := fates[c.Name()]; c.IsEmpty() && fate != reason.NodeAwaited {
			wanted[c.NodePool.Name]++
			if !kept {
				gone[c.NodePool.Name]++
			}
		}
	}
	for pool := range wanted {
		require.Equal(t, min(wanted[pool], allowed[pool]), gone[pool], pool)
		held += wanted[pool] - gone[pool]
	}
	return held
}

// checkOrder requires that empty nodes go in the order of Karpenter's disruption cost.
func checkOrder(t require.TestingT, candidates []*disruption.Candidate, plan nodepool.Consolidation) {
	last := math.Inf(-1) // a pod's deletion cost may be negative
	for _, action := range plan.Actions {
		if action.Empty {
			cost := candidates[slices.IndexFunc(candidates, func(c *disruption.Candidate) bool { return c.Name() == action.Nodes[0] })].DisruptionCost
			require.GreaterOrEqual(t, cost+1e-9, last)
			last = cost
		}
	}
}

package pooltest

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
)

// CheckPlan turns the claims into nodes, runs the daemons on them, binds the pods one by one, and
// requires that package fit accepts each. It also checks that the plan accounts for every pod, and
// keeps the pools' requirements and limits.
func CheckPlan(t require.TestingT, config nodepool.Config, pods []*corev1.Pod, options nodepool.PackOptions, plan nodepool.Plan) {
	s := &stage{TestingT: t, config: config, planner: Planner(t, config), cluster: options.Cluster.Clone()}
	if options.Cluster == nil {
		s.cluster = Cluster(t, config.Scheduler, config.Objects...)
	}
	for _, node := range s.planner.InFlight() {
		s.cluster.SetNode(node)
	}
	for i, claim := range options.InFlight {
		if claim.Name == "" {
			claim.Name = fmt.Sprintf("in-flight-%d", i)
		}
		s.launch(claim)
		for _, pod := range claim.Pods {
			s.bind(pod, claim.Name)
		}
	}
	if slices.ContainsFunc(plan.NotChecked, func(r reason.Reason) bool { return r.Field == "daemons" }) {
		s.config.Daemons = nil
	}
	price, podsOn := 0.0, map[string][]*corev1.Pod{}
	for _, claim := range plan.Claims {
		require.Nil(t, s.cluster.Node(claim.Name), "the name %s is taken", claim.Name)
		s.checkClaim(claim, s.launch(claim))
		price += claim.Offering.Price
	}
	assert.InDelta(t, price, plan.Price, 1e-9)

	accounted := slices.Clone(plan.Unplaced)
	for i, b := range plan.Bindings {
		if !s.fits(b.Pod, b.Node) {
			require.Failf(t, "a binding is refused", "%d: %s on %s: %v", i, b.Pod.Name, b.Node, s.cluster.Explain(b.Pod).Nodes)
		}
		s.bind(b.Pod, b.Node)
		accounted = append(accounted, b.Pod)
		if b.New {
			podsOn[b.Node] = append(podsOn[b.Node], b.Pod)
		}
	}
	assert.True(t, maps.Equal(count(pods), count(accounted)), "each pod is bound or unplaced, once")
	assert.Len(t, podsOn, len(plan.Claims))
	for _, claim := range plan.Claims {
		assert.True(t, slices.Equal(podsOn[claim.Name], claim.Pods), "the pods of %s are those bound to it", claim.Name)
	}
	require.Len(t, plan.Refusals, len(plan.Unplaced))
	for _, refusal := range slices.Compact(slices.Clone(plan.Refusals)) {
		assert.NotEmpty(t, refusal.Reasons())
		for _, pool := range refusal.Pools() {
			assert.NotEmpty(t, pool.Reasons, "%v", refusal)
		}
		assert.NotContains(t, refusal.Error(), "?", "a made-up name shows")
	}
	s.checkLimits(plan.Claims, options.InFlight)
	s.checkReservations(slices.Concat(plan.Claims, options.InFlight))
}

func count(pods []*corev1.Pod) map[*corev1.Pod]int {
	counts := map[*corev1.Pod]int{}
	for _, pod := range pods {
		counts[pod]++
	}
	return counts
}

type stage struct {
	require.TestingT
	config  nodepool.Config
	planner *nodepool.Planner
	cluster *fit.Cluster
	bound   int
}

func (s *stage) fits(pod *corev1.Pod, node string) bool {
	return slices.Contains(s.cluster.Check(pod).Feasible(), node)
}

func (s *stage) bind(pod *corev1.Pod, node string) {
	s.bound++
	bound := &corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
	bound.Name = fmt.Sprintf("bound-%d", s.bound)
	s.cluster.Bind(bound, node)
}

func (s *stage) launch(claim nodepool.Claim) *corev1.Node {
	node, err := s.planner.Node(claim)
	require.NoError(s, err)
	s.cluster.SetNode(node)
	for _, daemon := range s.config.Daemons {
		if RunsOn(daemon, node) {
			s.bind(daemon, node.Name)
		}
	}
	return node
}

// RunsOn reports whether a DaemonSet puts its pod on the node, whatever room there is.
func RunsOn(daemon *corev1.Pod, node *corev1.Node) bool {
	return affinity.CompileNode(&daemon.Spec).Matches(node) && !Repels(node.Spec.Taints, daemon, true)
}

// Repels reports whether a taint keeps out a pod whose tolerations are all by key. If lenient,
// PreferNoSchedule does not.
func Repels(taints []corev1.Taint, pod *corev1.Pod, lenient bool) bool {
	return slices.ContainsFunc(taints, func(taint corev1.Taint) bool {
		tolerated := slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == taint.Key || t.Key == "" })
		return !tolerated && (!lenient || taint.Effect != corev1.TaintEffectPreferNoSchedule)
	})
}

// Meets reports whether the node meets the requirements. It shares no code with the planner.
func Meets(node *corev1.Node, requirements []nodepool.Requirement) bool {
	return !slices.ContainsFunc(requirements, func(r nodepool.Requirement) bool { return !meets(node.Labels, r) })
}

func meets(labels map[string]string, r nodepool.Requirement) bool {
	value, present := labels[r.Key]
	switch r.Operator {
	case corev1.NodeSelectorOpIn:
		return present && slices.Contains(r.Values, value)
	case corev1.NodeSelectorOpNotIn:
		return !present || !slices.Contains(r.Values, value)
	case corev1.NodeSelectorOpExists:
		return present
	case corev1.NodeSelectorOpDoesNotExist:
		return !present
	}
	n, err := strconv.ParseInt(value, 10, 64)
	bound, _ := strconv.ParseInt(r.Values[0], 10, 64)
	holds := map[corev1.NodeSelectorOperator]bool{
		corev1.NodeSelectorOpGt: n > bound, corev1.NodeSelectorOpLt: n < bound, nodepool.OpGte: n >= bound, nodepool.OpLte: n <= bound,
	}
	return err == nil && holds[r.Operator]
}

func (s *stage) checkClaim(claim nodepool.Claim, node *corev1.Node) {
	pool := s.config.Pools[slices.IndexFunc(s.config.Pools, func(p *nodepool.NodePool) bool { return p.Name == claim.Pool })]
	assert.NotEmpty(s, claim.Pods)
	assert.True(s, claim.Offering.Available)
	assert.True(s, claim.Candidates.Contains(claim.InstanceType))
	assert.True(s, Meets(node, pool.Spec.Template.Spec.Requirements), "%s meets its pool's requirements", claim.Name)
	assert.True(s, Meets(node, claim.Requirements), "%s meets its own requirements", claim.Name)
	for name, q := range claim.Requests {
		assert.LessOrEqual(s, q.Cmp(node.Status.Allocatable[name]), 0, "the requests of %s for %s", claim.Name, name)
	}
	cpu := int64(0)
	for _, pod := range claim.Pods {
		requests := limits.PodRequests(pod)
		cpu += requests.Cpu().MilliValue()
	}
	assert.GreaterOrEqual(s, claim.Requests.Cpu().MilliValue(), cpu)

	values := map[string][]string{}
	for name, offering := range claim.Candidates.ByPrice() {
		claim.InstanceType, claim.Offering = name, offering
		fallback, err := s.planner.Node(claim)
		require.NoError(s, err)
		assert.GreaterOrEqual(s, fallback.Status.Allocatable.Cpu().MilliValue(), cpu, "the fallback %s holds the pods", name)
		for _, r := range pool.Spec.Template.Spec.Requirements {
			if value := fallback.Labels[r.Key]; r.MinValues != nil && !slices.Contains(values[r.Key], value) {
				values[r.Key] = append(values[r.Key], value)
			}
		}
	}
	for _, r := range claim.Requirements {
		if r.MinValues != nil && r.Key != Zone && r.Key != CapacityType {
			assert.GreaterOrEqual(s, len(values[r.Key]), *r.MinValues, "minValues of %s on %s", r.Key, claim.Name)
		}
	}
}

func (s *stage) checkLimits(claims, inFlight []nodepool.Claim) {
	for _, pool := range s.config.Pools {
		if !slices.ContainsFunc(claims, func(c nodepool.Claim) bool { return c.Pool == pool.Name }) {
			continue
		}
		for name, limit := range pool.Spec.Limits {
			used := pool.Status.Resources[name].DeepCopy()
			for _, claim := range slices.Concat(claims, inFlight) {
				if node, _ := s.planner.Node(claim); claim.Pool == pool.Name {
					maps.Copy(node.Status.Capacity, Amounts("nodes=1"))
					used.Add(node.Status.Capacity[name])
				}
			}
			assert.LessOrEqual(s, used.Cmp(limit), 0, "%s uses %s of its limit of %s %s", pool.Name, &used, &limit, name)
		}
	}
}

func (s *stage) checkReservations(claims []nodepool.Claim) {
	taken := map[string]int{}
	for _, claim := range claims {
		if o := claim.Offering; o.ReservationID != "" {
			taken[o.ReservationID]++
			assert.LessOrEqual(s, taken[o.ReservationID], o.ReservationCapacity, "the slots of %s", o.ReservationID)
		}
	}
}

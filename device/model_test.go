package device_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/device"
	"github.com/kubematch/kubematch/internal/api/newer"
	"github.com/kubematch/kubematch/internal/testing/devicetest"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
)

// model allocates as 1.37 does, slowly: it tries every choice in order, checks each partial
// allocation from scratch, and remembers nothing between nodes. Amounts are in thousandths.
type model struct {
	devicetest.Scene
	node     *corev1.Node
	devices  []modelDevice
	unusable bool // some pool is
}

type modelDevice struct {
	*resourcev1.Device
	slice *resourcev1.ResourceSlice
	pool  []*resourcev1.ResourceSlice
}

func (d modelDevice) id() string {
	return d.slice.Spec.Driver + "/" + d.slice.Spec.Pool.Name + "/" + d.Name
}

type modelRequest struct {
	resourcev1.ExactDeviceRequest
	claim *resourcev1.ResourceClaim
	name  string
}

type modelPick struct {
	modelRequest
	device modelDevice
}

var errModel = errors.New("the scheduler fails")

func (m *model) selects(name *string, all *bool, selector *corev1.NodeSelector) bool {
	return name != nil && *name == m.node.Name || all != nil ||
		selector != nil && selector.NodeSelectorTerms[0].MatchExpressions[0].Values[0] == m.node.Labels[corev1.LabelTopologyZone]
}

func (m *model) reaches(s *resourcev1.ResourceSlice) bool {
	return m.selects(s.Spec.NodeName, s.Spec.AllNodes, s.Spec.NodeSelector) ||
		slices.ContainsFunc(s.Spec.Devices, func(d resourcev1.Device) bool { return m.selects(d.NodeName, d.AllNodes, d.NodeSelector) })
}

func where[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(x T) bool { return !keep(x) })
}

func newModel(scene devicetest.Scene, node *corev1.Node) *model {
	m := &model{Scene: scene, node: node}
	pools := map[string][]*resourcev1.ResourceSlice{}
	for _, s := range slices.SortedFunc(slices.Values(scene.Slices), func(a, b *resourcev1.ResourceSlice) int { return strings.Compare(a.Name, b.Name) }) {
		pools[s.Spec.Driver+" "+s.Spec.Pool.Name] = append(pools[s.Spec.Driver+" "+s.Spec.Pool.Name], s)
	}
	var late []modelDevice
	for _, name := range slices.Sorted(maps.Keys(pools)) {
		devices := m.devicesOf(pools[name])
		if slices.ContainsFunc(devices, func(d modelDevice) bool { return d.BindingConditions != nil }) {
			late = append(late, devices...)
		} else {
			m.devices = append(m.devices, devices...)
		}
	}
	m.devices = append(m.devices, late...)
	return m
}

func (m *model) devicesOf(pool []*resourcev1.ResourceSlice) (devices []modelDevice) {
	var newest int64
	for _, s := range pool {
		newest = max(newest, s.Spec.Pool.Generation)
	}
	pool = where(pool, func(s *resourcev1.ResourceSlice) bool { return s.Spec.Pool.Generation == newest })
	names, usable := map[string]bool{}, true
	for _, s := range where(pool, m.reaches) {
		usable = usable && len(pool) == int(s.Spec.Pool.ResourceSliceCount)
		for i, d := range s.Spec.Devices {
			usable = usable && !names[d.Name] && (d.ConsumesCounters == nil || countersOf(pool)[d.ConsumesCounters[0].CounterSet] > 0)
			names[d.Name] = true
			devices = append(devices, modelDevice{&s.Spec.Devices[i], s, pool})
		}
	}
	if !usable {
		m.unusable = true
		return nil
	}
	return devices
}

func engines[Q resource.Quantity | *resource.Quantity](field Q) int64 {
	value, _ := newer.CounterValue(field)
	return value.Value()
}

func countersOf(pool []*resourcev1.ResourceSlice) map[string]int64 {
	counters := map[string]int64{}
	for _, s := range pool {
		for _, set := range s.Spec.SharedCounters {
			counters[set.Name] = engines(set.Counters["engines"].Value)
		}
	}
	return counters
}

var compiled = map[string]device.Selector{}

func (m *model) matches(r modelRequest, d modelDevice) (bool, error) {
	class := where(m.Classes, func(c *resourcev1.DeviceClass) bool { return c.Name == r.DeviceClassName })[0]
	for _, s := range slices.Concat(class.Spec.Selectors, r.Selectors) {
		if _, ok := compiled[s.CEL.Expression]; !ok {
			compiled[s.CEL.Expression], _ = device.Compile(s.CEL.Expression)
		}
		if ok, err := compiled[s.CEL.Expression].Matches(d.slice.Spec.Driver, d.Device); !ok {
			return false, err
		}
	}
	here := d.slice.Spec.PerDeviceNodeSelection == nil || m.selects(d.NodeName, d.AllNodes, d.NodeSelector)
	amount, total := shareOf(r, d)
	return here && amount <= total, nil
}

// shareOf returns what the request consumes of the device's one capacity, and its size.
func shareOf(r modelRequest, d modelDevice) (amount, total int64) {
	const refused = 1 << 60
	if len(d.Capacity) == 0 && r.Capacity != nil {
		return refused, 0
	}
	for _, capacity := range d.Capacity {
		total = capacity.Value.MilliValue()
		policy := capacity.RequestPolicy
		switch {
		case r.Capacity == nil && policy == nil:
			return total, total
		case r.Capacity == nil:
			return policy.Default.MilliValue(), total
		}
		amount = devicetest.Ptr(r.Capacity.Requests["bandwidth"]).MilliValue()
		for policy != nil && !allowed(policy, amount) {
			if amount += 50; amount > total {
				return refused, total
			}
		}
	}
	return amount, total
}

func allowed(policy *resourcev1.CapacityRequestPolicy, amount int64) bool {
	if r := policy.ValidRange; r != nil {
		above := amount - r.Min.MilliValue()
		return above >= 0 && (r.Max == nil || amount <= r.Max.MilliValue()) && (r.Step == nil || above%r.Step.MilliValue() == 0)
	}
	return amount == policy.ValidValues[0].MilliValue() || amount == policy.ValidValues[1].MilliValue()
}

func (m *model) holders(d modelDevice) (results []resourcev1.DeviceRequestAllocationResult) {
	for _, claim := range m.Allocated {
		results = append(results, where(claim.Status.Allocation.Devices.Results, func(r resourcev1.DeviceRequestAllocationResult) bool {
			return r.Driver+"/"+r.Pool+"/"+r.Device == d.id() && r.AdminAccess == nil
		})...)
	}
	return results
}

func (m *model) inUse(picks []modelPick, r modelRequest, d modelDevice) bool {
	held := slices.ContainsFunc(m.holders(d), func(r resourcev1.DeviceRequestAllocationResult) bool { return r.ShareID == nil })
	return held && r.AdminAccess == nil || d.AllowMultipleAllocations == nil &&
		slices.ContainsFunc(picks, func(p modelPick) bool {
			return p.device.Device == d.Device && (r.AdminAccess == nil || p.claim == r.claim)
		})
}

func tolerated(r modelRequest, d modelDevice) bool {
	return !slices.ContainsFunc(d.Taints, func(taint resourcev1.DeviceTaint) bool {
		return taint.Effect != "None" && !slices.ContainsFunc(r.Tolerations, func(t resourcev1.DeviceToleration) bool {
			return (t.Effect == "" || t.Effect == taint.Effect) && (t.Operator == "Exists" || t.Value == taint.Value)
		})
	})
}

// withinCounters checks the pool of the last pick.
func (m *model) withinCounters(picks []modelPick) bool {
	last := picks[len(picks)-1].device
	left := countersOf(last.pool)
	for _, d := range where(m.devices, func(d modelDevice) bool { return d.slice == last.slice && d.ConsumesCounters != nil }) {
		uses := len(where(picks, func(p modelPick) bool { return p.device.Device == d.Device })) + min(len(m.holders(d)), 1)
		if d.AllowMultipleAllocations != nil && uses > 1 {
			shared := slices.ContainsFunc(m.holders(d), func(r resourcev1.DeviceRequestAllocationResult) bool { return r.ShareID != nil })
			uses = 1
			if !shared && len(m.holders(d)) > 0 {
				uses = 2
			}
		}
		left[d.ConsumesCounters[0].CounterSet] -= int64(uses) * engines(d.ConsumesCounters[0].Counters["engines"].Value)
	}
	return last.ConsumesCounters == nil || slices.Min(slices.Collect(maps.Values(left))) >= 0
}

func (m *model) withinCapacity(picks []modelPick) bool {
	d := picks[len(picks)-1].device
	var used, total int64
	for _, p := range where(picks, func(p modelPick) bool { return p.device.Device == d.Device }) {
		amount, size := shareOf(p.modelRequest, d)
		used, total = used+amount, size
	}
	for _, holder := range m.holders(d) {
		for _, q := range holder.ConsumedCapacity {
			used += q.MilliValue()
		}
	}
	return d.AllowMultipleAllocations == nil || used <= total
}

func meetsConstraints(picks []modelPick) bool {
	claim := picks[len(picks)-1].claim
	for _, c := range claim.Spec.Devices.Constraints {
		name := c.MatchAttribute
		if name == nil {
			name = c.DistinctAttribute
		}
		var values []resourcev1.DeviceAttribute
		for _, p := range picks {
			parent, _, _ := strings.Cut(p.name, "/")
			if p.claim != claim || len(c.Requests) > 0 && c.Requests[0] != p.name && c.Requests[0] != parent {
				continue
			}
			value, ok := p.device.Attributes[resourcev1.QualifiedName(strings.TrimPrefix(string(*name), p.device.slice.Spec.Driver+"/"))]
			equal := len(where(values, func(v resourcev1.DeviceAttribute) bool { return reflect.DeepEqual(v, value) }))
			if !ok || c.MatchAttribute != nil && equal < len(values) || c.MatchAttribute == nil && equal > 0 {
				return false
			}
			values = append(values, value)
		}
	}
	return true
}

// want is an alternative with the devices that it needs.
type want struct {
	modelRequest
	count int
	all   []modelDevice
}

func (m *model) wantOf(r modelRequest) (w want, err error) {
	w = want{modelRequest: r, count: int(r.Count)}
	if r.AllocationMode != resourcev1.DeviceAllocationModeAll {
		return w, nil
	}
	if m.unusable {
		return w, errModel
	}
	for _, d := range m.devices {
		ok, err := m.matches(r, d)
		if err != nil {
			return w, err
		}
		if ok {
			w.all, w.count = append(w.all, d), w.count+1
		}
	}
	return w, nil
}

func alternativesOf(claim *resourcev1.ResourceClaim, r resourcev1.DeviceRequest) (alternatives []modelRequest) {
	if r.Exactly != nil {
		return []modelRequest{{*r.Exactly, claim, r.Name}}
	}
	for _, s := range r.FirstAvailable {
		alternatives = append(alternatives, modelRequest{resourcev1.ExactDeviceRequest{
			DeviceClassName: s.DeviceClassName, Selectors: s.Selectors, AllocationMode: s.AllocationMode, Count: s.Count, Tolerations: s.Tolerations, Capacity: s.Capacity,
		}, claim, r.Name + "/" + s.Name})
	}
	return alternatives
}

func (m *model) allocate() ([]modelPick, error) {
	var requests [][]want
	for _, claim := range m.Pending {
		least := 0
		for _, r := range claim.Spec.Devices.Requests {
			var wants []want
			for _, alternative := range alternativesOf(claim, r) {
				w, err := m.wantOf(alternative)
				if err != nil {
					return nil, err
				}
				wants = append(wants, w)
			}
			requests, least = append(requests, wants), least+slices.MinFunc(wants, func(a, b want) int { return a.count - b.count }).count
		}
		if least > 32 {
			return nil, errModel
		}
	}
	return m.meet(nil, requests)
}

func (m *model) meet(picks []modelPick, requests [][]want) ([]modelPick, error) {
	if len(requests) == 0 {
		return picks, nil
	}
	for _, w := range requests[0] {
		if w.count == 0 || w.count+len(where(picks, func(p modelPick) bool { return p.claim == w.claim })) > 32 {
			continue
		}
		devices := m.devices
		if w.all != nil {
			devices = w.all
		}
		if found, err := m.choose(picks, w, devices, requests[1:]); found != nil || err != nil {
			return found, err
		}
	}
	return nil, nil
}

func (m *model) choose(picks []modelPick, w want, devices []modelDevice, rest [][]want) ([]modelPick, error) {
	if w.count == 0 {
		return m.meet(picks, rest)
	}
	w.count--
	for i, d := range devices {
		if w.all != nil && i > 0 {
			break
		}
		if m.inUse(picks, w.modelRequest, d) {
			continue
		}
		ok, err := m.matches(w.modelRequest, d)
		if err != nil {
			return nil, err
		}
		next := append(slices.Clone(picks), modelPick{w.modelRequest, d})
		ok = ok && tolerated(w.modelRequest, d) && m.withinCounters(next)
		if ok && w.all != nil && !meetsConstraints(next) {
			return nil, errModel
		}
		if ok && meetsConstraints(next) && m.withinCapacity(next) {
			if found, err := m.choose(next, w, devices[i+1:], rest); found != nil || err != nil {
				return found, err
			}
		}
	}
	return nil, nil
}

func allocatorFor(scene devicetest.Scene) (*device.Allocator, []*device.Pool) {
	var classes []device.Class
	for _, class := range scene.Classes {
		classes = append(classes, device.CompileClass(class))
	}
	var claims []device.Claim
	for _, claim := range scene.Pending {
		claims = append(claims, device.CompileClaim(claim))
	}
	pools := device.CompilePools(release.Newest(), scene.Slices...)
	for i := range pools {
		for _, claim := range scene.Allocated {
			pools[i] = pools[i].Using(claim.Status.Allocation.Devices.Results...)
		}
	}
	return device.NewAllocator(release.Newest(), classes, claims...), pools
}

func agreesWithModel(t require.TestingT, scene devicetest.Scene, seen map[string]int) {
	allocator, pools := allocatorFor(scene)
	for _, node := range scene.Nodes {
		picks, err := newModel(scene, node).allocate()
		result := allocator.Allocate(node, pools...)
		require.Equal(t, err != nil, result.Err() != nil, "%s: %v", node.Name, result)
		var want, got []string
		for _, p := range picks {
			want = append(want, p.name+" "+p.device.id())
		}
		for _, allocation := range result.Allocations() {
			for _, r := range allocation.Devices.Results {
				got = append(got, r.Request+" "+r.Driver+"/"+r.Pool+"/"+r.Device)
			}
		}
		require.Equal(t, want, got, "%s: %v", node.Name, result)
		require.NotEqual(t, reason.Unknown, result.Verdict())
		require.Equal(t, picks == nil, len(result.Reasons()) > 0)
		seen[fmt.Sprint(result.Verdict(), err != nil)]++
	}
}

func TestAllocationsAreTheModels(t *testing.T) {
	seen := map[string]int{}
	proptest.ForAll(t, 400, devicetest.DrawScene, func(t require.TestingT, scene devicetest.Scene) { agreesWithModel(t, scene, seen) })
	assert.Len(t, seen, 3, seen)
}

// These searches backtrack long enough to look for twins.
func TestCrowdedNodesAreAllocatedAsByTheModel(t *testing.T) {
	seen := map[string]int{}
	proptest.ForAll(t, 60, func(r *rand.Rand) devicetest.Scene {
		slice, claim := devicetest.Cards("n", 6, "h100", "80Gi"), devicetest.Claim("c")
		for i := range 4 {
			below := fmt.Sprintf("%s.index < %d", devicetest.Attributes, proptest.Pick(r, 6-i, 6, 6, 2))
			claim.Spec.Devices.Requests = append(claim.Spec.Devices.Requests, devicetest.Request(fmt.Sprint("r", i), "gpu", proptest.Pick[int64](r, 1, 1, 2), below))
		}
		claim.Spec.Devices.Constraints = proptest.Some(r, 0, 1,
			resourcev1.DeviceConstraint{Requests: []string{"r3"}, MatchAttribute: devicetest.Ptr[resourcev1.FullyQualifiedName](devicetest.PCIeRoot)},
			resourcev1.DeviceConstraint{Requests: []string{"r2"}, DistinctAttribute: devicetest.Ptr[resourcev1.FullyQualifiedName](devicetest.PCIeRoot)})
		return devicetest.Scene{
			Nodes: []*corev1.Node{devicetest.Node("n")}, Classes: []*resourcev1.DeviceClass{devicetest.Class("gpu", devicetest.GPU)},
			Slices: []*resourcev1.ResourceSlice{slice}, Pending: []*resourcev1.ResourceClaim{claim},
			Allocated: proptest.Some(r, 0, 1, devicetest.Holding("held", slice, fmt.Sprint("gpu-", r.Intn(6)))),
		}
	}, func(t require.TestingT, scene devicetest.Scene) { agreesWithModel(t, scene, seen) })
	assert.Len(t, seen, 2, seen)
}

func TestAnswersKeepNoReferenceAndDependOnNoOtherNode(t *testing.T) {
	type answer struct {
		Allocations []resourcev1.AllocationResult
		Reasons     []reason.Reason
		Funnels     []device.Funnel
	}
	answerOf := func(r device.Result) answer { return answer{r.Allocations(), r.Reasons(), r.Funnels()} }
	proptest.ForAll(t, 60, (*rand.Rand).Int63, func(t require.TestingT, seed int64) {
		scene, source := devicetest.DrawScene(rand.New(rand.NewSource(seed))), devicetest.DrawScene(rand.New(rand.NewSource(seed)))
		allocator, pools := allocatorFor(source)
		require.Equal(t, scene, source)
		proptest.Scramble(&source)
		inventory := device.Inventory{Release: release.Newest(), Classes: scene.Classes, Slices: scene.Slices, Claims: scene.Allocated}
		for _, node := range scene.Nodes {
			result := allocator.Allocate(node, pools...)
			proptest.Scramble(devicetest.Ptr(answerOf(result)))
			require.Equal(t, answerOf(device.Allocate(inventory, node, scene.Pending...)), answerOf(result))
		}
	})
}

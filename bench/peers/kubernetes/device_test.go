package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"math/rand"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/diff"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"

	"github.com/kubematch/kubematch/device"
	"github.com/kubematch/kubematch/internal/testing/devicetest"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
)

var celFeatures = cel.Features{EnableConsumableCapacity: true}

func TestDeviceSelectorsAgree(t *testing.T) {
	type input struct {
		Expression string
		Devices    []resourcev1.Device
	}
	seen := map[string]int{}
	proptest.ForAll(t, 2000, func(r *rand.Rand) input {
		return input{devicetest.DrawExpression(r), proptest.List(r, 4, 4, devicetest.DrawDevice)}
	}, func(t require.TestingT, in input) {
		theirs := cel.GetCompiler(celFeatures).CompileCELExpression(in.Expression, cel.Options{DisableCostEstimation: true})
		ours, err := device.Compile(in.Expression)
		if theirs.Error != nil {
			require.Error(t, err, theirs.Error.Detail)
			seen["invalid"]++
			return
		}
		require.NoError(t, err)
		for _, d := range in.Devices {
			got, err := ours.Matches(devicetest.GPU, &d)
			want, _, wantErr := theirs.DeviceMatches(context.Background(), cel.Device{
				Driver: devicetest.GPU, AllowMultipleAllocations: d.AllowMultipleAllocations, Attributes: d.Attributes, Capacity: d.Capacity,
			})
			require.Equal(t, wantErr != nil, err != nil, "theirs: %v; ours: %v", wantErr, err)
			require.Equal(t, want, got)
			seen[fmt.Sprint(got, " ", err != nil)]++
		}
	})
	t.Log(seen)
	assert.Len(t, seen, 4)
}

// deviceClasses lists classes for upstream's allocator.
type deviceClasses []*resourcev1.DeviceClass

func (c deviceClasses) List() ([]*resourcev1.DeviceClass, error) { return c, nil }

func (c deviceClasses) Get(name string) (*resourcev1.DeviceClass, error) {
	i := slices.IndexFunc(c, func(class *resourcev1.DeviceClass) bool { return class.Name == name })
	if i < 0 {
		return nil, errors.New("no such class")
	}
	return c[i], nil
}

// allocatedState is what the scheduler gathers from the allocated claims.
func allocatedState(claims []*resourcev1.ResourceClaim, r release.Release) structured.AllocatedState {
	state := structured.AllocatedState{
		AllocatedDevices:         sets.New[structured.DeviceID](),
		AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
		AggregatedCapacity:       structured.NewConsumedCapacityCollection(),
	}
	for _, claim := range claims {
		for _, result := range claim.Status.Allocation.Devices.Results {
			id := structured.MakeDeviceID(result.Driver, result.Pool, result.Device)
			switch {
			case result.AdminAccess != nil:
			case result.ShareID != nil && r.Enabled(release.DRAConsumableCapacity):
				state.AllocatedSharedDeviceIDs.Insert(structured.MakeSharedDeviceID(id, result.ShareID))
				state.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(id, result.ConsumedCapacity))
			default:
				state.AllocatedDevices.Insert(id)
			}
		}
	}
	return state
}

func allocatorFeatures(r release.Release) structured.Features {
	return structured.Features{
		AdminAccess:             r.Enabled(release.DRAAdminAccess),
		PrioritizedList:         r.Enabled(release.DRAPrioritizedList),
		PartitionableDevices:    r.Enabled(release.DRAPartitionableDevices),
		DeviceTaints:            r.Enabled(release.DRADeviceTaints),
		DeviceBindingAndStatus:  r.Enabled(release.DRADeviceBindingConditions),
		ConsumableCapacity:      r.Enabled(release.DRAConsumableCapacity),
		FractionalCapacityRange: r.Enabled(release.DRAFractionalCapacityRange),
	}
}

func TestAllocationsAgree(t *testing.T) {
	type input struct {
		devicetest.Scene
		Gates map[string]bool
	}
	seen, selectors := map[string]int{}, cel.NewCache(100, celFeatures)
	proptest.ForAll(t, 1000, func(r *rand.Rand) input {
		in := input{devicetest.DrawScene(r), map[string]bool{}}
		if proptest.Chance(r, 0.3) {
			in.Gates[proptest.Pick(r, "DRAPartitionableDevices", "DRADeviceTaints", "DRADeviceBindingConditions", "DRAConsumableCapacity", "DRAFractionalCapacityRange")] = false
		}
		return in
	}, func(t require.TestingT, in input) {
		version, err := release.Parse("1.37", in.Gates)
		require.NoError(t, err)
		theirs, err := structured.NewAllocator(context.Background(), allocatorFeatures(version), allocatedState(in.Allocated, version), deviceClasses(in.Classes), in.Slices, selectors)
		require.NoError(t, err)
		ours, pools := compileScene(version, in.Scene)
		for _, node := range in.Nodes {
			got := ours.Allocate(node, pools...)
			want, err := theirs.Allocate(context.Background(), node, in.Pending)
			switch {
			case errors.Is(err, structured.ErrFailedAllocationOnNode):
				require.Equal(t, err.Error(), got.Message(), node.Name)
				seen["invalid pool"]++
			case err != nil:
				require.Error(t, got.Err(), "%s: theirs: %v; ours: %v", node.Name, err, got)
				seen["error"]++
			case want == nil:
				require.Equal(t, "cannot allocate all claims", got.Message(), "%s: %v", node.Name, got)
				seen["refused"]++
			default:
				require.Equal(t, reason.Yes, got.Verdict(), "%s: %v", node.Name, got)
				allocations := withoutShareIDs(got.Allocations())
				require.True(t, equality.Semantic.DeepEqual(withoutShareIDs(want), allocations), "%s: %s", node.Name, diff.Diff(want, allocations))
				seen["allocated"]++
			}
		}
	})
	t.Log(seen)
	assert.Len(t, seen, 4)
}

func compileScene(version release.Release, scene devicetest.Scene) (*device.Allocator, []*device.Pool) {
	var classes []device.Class
	for _, class := range scene.Classes {
		classes = append(classes, device.CompileClass(class))
	}
	var claims []device.Claim
	for _, claim := range scene.Pending {
		claims = append(claims, device.CompileClaim(claim))
	}
	pools := device.CompilePools(version, scene.Slices...)
	for i := range pools {
		for _, claim := range scene.Allocated {
			pools[i] = pools[i].Using(claim.Status.Allocation.Devices.Results...)
		}
	}
	return device.NewAllocator(version, classes, claims...), pools
}

// withoutShareIDs keeps only whether a result has one: upstream's are random.
func withoutShareIDs(allocations []resourcev1.AllocationResult) []resourcev1.AllocationResult {
	for _, allocation := range allocations {
		for _, result := range allocation.Devices.Results {
			if result.ShareID != nil {
				*result.ShareID = "shared"
			}
		}
	}
	return allocations
}

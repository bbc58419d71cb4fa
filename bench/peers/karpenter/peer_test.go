package karpenter_test

import (
	"context"
	"slices"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpenter "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	nodepoolutils "sigs.k8s.io/karpenter/pkg/utils/nodepool"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/nodepool"
)

// peerTypes converts a catalog as a cloud provider would, and declares its labels well known.
func peerTypes(catalog *instancetype.Catalog) (converted []*cloudprovider.InstanceType) {
	types, keys := catalog.Types(), map[string]bool{}
	for _, t := range types {
		for key := range t.Labels {
			keys[key] = true
			karpenter.WellKnownLabels.Insert(key)
		}
	}
	for _, t := range types {
		it := &cloudprovider.InstanceType{
			Name: t.Name, Requirements: scheduling.NewLabelRequirements(t.Labels), Capacity: t.Capacity,
			Overhead: &cloudprovider.InstanceTypeOverhead{KubeReserved: resources.Subtract(t.Capacity, t.Allocatable)},
		}
		for key := range keys {
			if !it.Requirements.Has(key) {
				it.Requirements.Add(scheduling.NewRequirement(key, corev1.NodeSelectorOpDoesNotExist))
			}
		}
		var zones, capacityTypes []string
		for _, o := range t.Offerings {
			labels := map[string]string{instancetype.ZoneLabel: o.Zone, instancetype.CapacityTypeLabel: o.CapacityType}
			it.Offerings = append(it.Offerings, &cloudprovider.Offering{Requirements: scheduling.NewLabelRequirements(labels), Price: o.Price, Available: o.Available, Compatible: true})
			if o.Available {
				zones, capacityTypes = append(zones, o.Zone), append(capacityTypes, o.CapacityType)
			}
		}
		it.Requirements.Add(
			scheduling.NewRequirement(instancetype.ZoneLabel, corev1.NodeSelectorOpIn, zones...),
			scheduling.NewRequirement(instancetype.CapacityTypeLabel, corev1.NodeSelectorOpIn, capacityTypes...))
		it.Allocatable() // computed once, on first use
		converted = append(converted, it)
	}
	return converted
}

// peerServes asks what Karpenter's private filter asks of a type. It stops at the first no, where
// Karpenter goes on for the sake of its error message.
func peerServes(it *cloudprovider.InstanceType, requirements scheduling.Requirements, requests corev1.ResourceList) bool {
	return it.Requirements.Intersects(requirements) == nil && resources.Fits(requests, it.Allocatable()) &&
		slices.ContainsFunc(it.Offerings, func(o *cloudprovider.Offering) bool {
			return o.Available && requirements.IsCompatible(o.Requirements, scheduling.AllowUndefinedWellKnownLabels)
		})
}

func peerFilter(types []*cloudprovider.InstanceType, requirements scheduling.Requirements, requests corev1.ResourceList) (kept []*cloudprovider.InstanceType) {
	for _, it := range types {
		if peerServes(it, requirements, requests) {
			kept = append(kept, it)
		}
	}
	return kept
}

func namesOf(types []*cloudprovider.InstanceType) (names []string) {
	for _, it := range types {
		names = append(names, it.Name)
	}
	slices.Sort(names)
	return names
}

var recorder = events.NewRecorder(&record.FakeRecorder{})

// peerContext has Karpenter's default options, and no log.
func peerContext() context.Context {
	return options.ToContext(logr.NewContext(context.Background(), logr.Discard()), &options.Options{})
}

// peer is Karpenter's scheduler on an empty cluster.
type peer struct {
	ctx      context.Context
	client   client.Client
	pools    []*karpenter.NodePool // heaviest first
	types    map[string][]*cloudprovider.InstanceType
	daemons  []*corev1.Pod
	policies []scheduler.Options
}

func newPeer(t require.TestingT, config nodepool.Config, types []*cloudprovider.InstanceType) *peer {
	p := &peer{ctx: peerContext(), client: newClient(), types: map[string][]*cloudprovider.InstanceType{}, daemons: config.Daemons}
	for _, pool := range config.Pools {
		p.pools, p.types[pool.Name] = append(p.pools, peerPoolOf(t, pool)), types
	}
	nodepoolutils.OrderByWeight(p.pools)
	if config.IgnorePreferences {
		p.policies = append(p.policies, scheduler.IgnorePreferences)
	}
	if config.BestEffortMinValues {
		p.policies = append(p.policies, scheduler.MinValuesPolicy(options.MinValuesPolicyBestEffort))
	}
	return p
}

// prepare does all that comes before Solve. Karpenter edits pods, so it gets copies.
func (p *peer) prepare(t require.TestingT, pods []*corev1.Pod) (solve func() scheduler.Results) {
	pods = slices.Clone(pods)
	for i := range pods {
		pods[i] = pods[i].DeepCopy()
	}
	cluster := state.NewCluster(clock.RealClock{}, p.client, nil)
	topology, err := scheduler.NewTopology(p.ctx, p.client, cluster, nil, p.pools, p.types, pods, p.policies...)
	require.NoError(t, err)
	s := scheduler.NewScheduler(p.ctx, p.client, p.pools, cluster, nil, topology, p.types, p.daemons, recorder, clock.RealClock{}, nil, nil, nil, nil, p.policies...)
	return func() scheduler.Results {
		results, err := s.Solve(p.ctx, pods)
		require.NoError(t, err)
		return results
	}
}

func priceOf(results scheduler.Results) (price float64) {
	for _, claim := range results.NewNodeClaims {
		var offerings cloudprovider.Offerings
		for _, it := range claim.InstanceTypeOptions {
			offerings = append(offerings, it.Offerings.Available().Compatible(claim.Requirements)...)
		}
		price += offerings.Cheapest().Price
	}
	return price
}

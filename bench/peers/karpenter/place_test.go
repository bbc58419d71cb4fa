package karpenter_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/bench/internal/shopping"
	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/internal/testing/race"
)

func BenchmarkKarpenterFilter(b *testing.B) {
	catalog := shopping.Catalog(b)
	expressions, requests := shopping.Query()
	s, err := affinity.FromRequirements(expressions)
	require.NoError(b, err)
	types, requirements := peerTypes(catalog), scheduling.NewNodeSelectorRequirements(expressions...)
	race.Run(b, "names", 1,
		func(int) []string { return namesOf(peerFilter(types, requirements, requests)) },
		func(int) []string { return catalog.Filter(s, requests).Names() })
}

// peerPool has all worked out that does not depend on the pod, as Karpenter's scheduler has.
type peerPool struct {
	*scheduler.NodeClaimTemplate
	groups []peerGroup
}

// peerGroup is allowed types that run the same daemons.
type peerGroup struct {
	daemons []*corev1.Pod
	usage   corev1.ResourceList
	types   []*cloudprovider.InstanceType
}

func (p *peer) compilePools() (pools []peerPool) {
	for _, object := range p.pools {
		pool := peerPool{NodeClaimTemplate: scheduler.NewNodeClaimTemplate(object)}
		for _, it := range peerFilter(p.types[object.Name], pool.Requirements, nil) {
			daemons := slices.DeleteFunc(slices.Clone(p.daemons), func(d *corev1.Pod) bool {
				return scheduling.Taints(pool.Spec.Taints).ToleratesPod(d) != nil || it.Requirements.Intersects(scheduling.NewStrictPodRequirements(d)) != nil
			})
			i := slices.IndexFunc(pool.groups, func(g peerGroup) bool { return slices.Equal(g.daemons, daemons) })
			if i < 0 {
				i, pool.groups = len(pool.groups), append(pool.groups, peerGroup{daemons: daemons, usage: resources.RequestsForPods(daemons...)})
			}
			pool.groups[i].types = append(pool.groups[i].types, it)
		}
		pools = append(pools, pool)
	}
	return pools
}

func peerPlace(pools []peerPool, pod *corev1.Pod) (name string, types []*cloudprovider.InstanceType) {
	wanted, requests := scheduling.NewPodRequirements(pod), resources.RequestsForPods(pod)
	for _, pool := range pools {
		if scheduling.Taints(pool.Spec.Taints).ToleratesPod(pod) != nil || !pool.Requirements.IsCompatible(wanted, scheduling.AllowUndefinedWellKnownLabels) {
			continue
		}
		requirements := scheduling.NewRequirements(pool.Requirements.Values()...)
		requirements.Add(wanted.Values()...)
		for _, g := range pool.groups {
			types = append(types, peerFilter(g.types, requirements, resources.Merge(requests, g.usage))...)
		}
		if types != nil {
			return pool.NodePoolName, types
		}
	}
	return "", nil
}

func BenchmarkKarpenterPlace(b *testing.B) {
	config, pod := shopping.Config(shopping.Catalog(b)), shopping.Pod()
	planner, p := pt.Planner(b, config), newPeer(b, config, peerTypes(config.Catalog))
	placement, err := planner.Place(pod)
	require.NoError(b, err)
	pools := p.compilePools()
	pool, types := peerPlace(pools, pod)
	claim := p.prepare(b, []*corev1.Pod{pod})().NewNodeClaims[0]
	require.Equal(b, []string{pool, pool}, []string{claim.NodePoolName, placement.Pool})
	require.Equal(b, namesOf(claim.InstanceTypeOptions), namesOf(types))
	race.Run(b, "names", 1,
		func(int) []string { _, types := peerPlace(pools, pod); return namesOf(types) },
		func(int) []string { placement, _ := planner.Place(pod); return placement.Candidates.Names() })
}

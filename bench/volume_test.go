package bench_test

import (
	"math/rand"
	"testing"

	"github.com/kubematch/kubematch/internal/testing/sample"
	"github.com/kubematch/kubematch/volume"
)

func BenchmarkVolume(b *testing.B) {
	r := rand.New(rand.NewSource(1))
	s := sample.Storage(r)
	for len(s.Volumes) < 1000 {
		s.Volumes = append(s.Volumes, sample.Storage(r).Volumes...)
	}
	claim, node := s.Claims[0], s.Nodes[0]
	claim.Name = "unreserved"
	timeCall(b, "Match/1000", func() { volume.Match(claim, s.Volumes[:1000], node) })
	timeCall(b, "Explain", func() { volume.Explain(claim, s.Volumes[0], node) })
	timeCall(b, "NodeRules", func() { volume.NodeRules(s.Volumes[0]) })
	p := volume.Provisioner{Class: s.Classes[1]}
	timeCall(b, "CanProvision", func() { volume.CanProvision(claim, p, node) })
}

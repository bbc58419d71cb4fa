package framework

import (
	"strconv"

	"github.com/kubematch/kubematch/internal/api/newer"
	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/release"
)

// NoRelease reports whether the caller gave none. A rule then follows each field that 1.34 would drop.
func (c *Config) NoRelease() bool { return c.GivenRelease == release.Release{} }

// changeKubelet keeps Release at that of the newest kubelet, since the control plane is at least as new.
func (s *State) changeKubelet(n *NodeInfo, minor int32) {
	if !s.NoRelease() || n.kubelet == minor {
		return
	}
	cow.Count(&s.kubelets, n.kubelet, false)
	cow.Count(&s.kubelets, minor, true)
	n.kubelet = minor
	newest := 0
	for version := range s.kubelets.All() {
		newest = max(newest, int(version))
	}
	switch shown, _ := release.Parse("1."+strconv.Itoa(newest), nil); {
	case !shown.Known():
		s.Release = release.Newest()
	case shown.AtLeast(35):
		s.Release = shown
	default: // an old kubelet shows nothing, as it may lag behind
		s.Release = s.GivenRelease
	}
}

// releaseOf returns the release by which a bound pod is totalled.
func (c *Config) releaseOf(level newer.PodLevelStatus) release.Release {
	if c.NoRelease() && (level.Resources != nil || level.AllocatedResources != nil) {
		return release.Newest()
	}
	return c.GivenRelease
}

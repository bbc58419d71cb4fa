package fit

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/fit/internal/plugins"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/taint"
)

// Config says which scheduler a [Cluster] answers for. The zero value is the default scheduler.
type Config struct {
	// Release may be left out. The rules are then those of the newest kubelet, and at least those of 1.34.
	// A field that 1.34 would drop, such as a device's taint, is followed all the same.
	Release release.Release
	// Complete lists the kinds of which the caller sets every object, so that a missing one does not
	// exist. Whatever depends on a missing object of another kind is not checked.
	Complete []schema.GroupKind
	// Profiles come from [ReadProfiles]. None means the default scheduler.
	Profiles []Profile
	// Extensions add rules from other packages, such as that of package dra.
	Extensions []Extension
	// Taints applies wherever tolerations are matched, beside what the release's gates turn on.
	Taints taint.Option
}

// Extension is a rule that another package provides. The zero value is not valid.
type Extension struct{ extension }

type extension = framework.Extension

// New returns an empty cluster.
func New(config Config) (*Cluster, error) {
	own := &framework.Config{
		GivenRelease: config.Release, Taints: config.Taints | taint.OptionFor(config.Release),
		CompleteKinds: slices.Clone(config.Complete), Registry: plugins.Registry(config.Release),
	}
	for _, p := range config.Profiles {
		own.Profiles = append(own.Profiles, p.spec)
	}
	for i, e := range config.Extensions {
		registration := framework.Unwrap(e.extension)
		if registration == nil {
			return nil, fmt.Errorf("config.Extensions[%d] is empty: get one from the package that provides it, such as dra.Extension()", i)
		}
		own.Extensions = append(own.Extensions, *registration)
	}
	state, err := framework.NewState(own)
	if err != nil {
		return nil, err
	}
	return &Cluster{framework.NewHandle(state)}, nil
}

// NewCluster returns an empty cluster with the zero [Config]. The options apply wherever it matches
// tolerations.
func NewCluster(options ...taint.Option) *Cluster {
	var config Config
	for _, option := range options {
		config.Taints |= option
	}
	c, _ := New(config) // only a profile or an extension can be wrong
	return c
}

// Config returns the configuration that would make another cluster like this one.
func (c *Cluster) Config() (config Config) {
	c.read(func(s *framework.State) {
		config = Config{Release: s.GivenRelease, Complete: slices.Clone(s.CompleteKinds), Taints: s.Taints}
		for _, spec := range s.Profiles {
			config.Profiles = append(config.Profiles, Profile{spec})
		}
		for _, registration := range s.Extensions {
			config.Extensions = append(config.Extensions, framework.Wrap[Extension](registration))
		}
	})
	return config
}

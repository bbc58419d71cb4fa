package framework

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/internal/pod/unchecked"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
)

// The extension points that bear on an answer, as a configuration names them.
const (
	MultiPoint = "multiPoint"
	PreEnqueue = "preEnqueue"
	PreFilter  = "preFilter"
	FilterAt   = "filter"
	PostFilter = "postFilter"
	ScoreAt    = "score"
)

// ProfileSpec is a profile as it was written. The zero value is the default scheduler.
type ProfileSpec struct {
	SchedulerName string
	Plugins       map[string]PluginSet // by extension point
	Args          []PluginArgs
	// Extenders counts those of the scheduler, which serve all its profiles.
	Extenders int
	// Path is where the profile is in its file.
	Path *field.Path
}

// PluginSet changes the plugins of one extension point. The name "*" disables all.
type PluginSet struct {
	Enabled  []PluginRef `json:"enabled"`
	Disabled []PluginRef `json:"disabled"`
}

// PluginRef names a plugin.
type PluginRef struct {
	Name   string `json:"name"`
	Weight int32  `json:"weight"`
}

// PluginArgs is an entry of a profile's pluginConfig. It is an alias, as a decoder's errors would show its name.
type PluginArgs = struct {
	Name string          `json:"name"`
	Args json.RawMessage `json:"args"`
}

// Profile is the plugins that run for a pod, by their positions in the registry.
type Profile struct {
	filters       []int
	preFilterOnly []int // these can still refuse the pod as a whole
	scorers       []weighted
	postFilters   []PluginRef
	args          []any
	unchecked     []reason.Reason
	kubelet       bool
	// NewNodes says that the question is about a node that would be bought.
	NewNodes bool
	// These have the filters that are asked about such a node, and those that reserve.
	newNodes, reservers *Profile
}

type weighted struct {
	plugin int
	weight int64
}

type profiles struct {
	byName  map[string]*Profile
	usual   *Profile // that of the default scheduler's name, which spares most pods the lookup
	foreign *Profile // for the pods of any other scheduler
	kubelet *Profile
	audit   *Profile // each [Auditor]
}

// Args returns what a [Configurable] plugin read in the profile, by its type, or the zero T.
func Args[T any](p *Profile) T { return firstOf[T](p.args) }

// HasPostFilter reports whether the profile runs a plugin for a pod that fits nowhere.
func (p *Profile) HasPostFilter(name string) bool { return indexOf(p.postFilters, name) >= 0 }

// Unchecked returns what every answer under the profile leaves out.
func (p *Profile) Unchecked() []reason.Reason { return slices.Clone(p.unchecked) }

// only returns the profile with some of its filters.
func (p *Profile) only(keep func(plugin int) bool) *Profile {
	return &Profile{args: p.args, kubelet: p.kubelet, filters: slices.DeleteFunc(slices.Clone(p.filters), func(i int) bool { return !keep(i) })}
}

// ProfileOf returns the cycle's profile with only the filters at these positions.
func (c *Cycle) ProfileOf(positions []int) *Profile {
	return c.Profile.only(func(plugin int) bool { return slices.Contains(positions, slices.Index(c.owners, plugin)) })
}

// ProfileFor returns the profile that a pod's schedulerName picks.
func (c *Config) ProfileFor(pod *corev1.Pod) *Profile {
	if name := pod.Spec.SchedulerName; name != "" && name != corev1.DefaultSchedulerName {
		return cmp.Or(c.profiles.byName[name], c.profiles.foreign)
	}
	return c.profiles.usual
}

// ProfileOrKubelet is [Config.ProfileFor], but returns the kubelet's checks for a pod that names its node.
func (c *Config) ProfileOrKubelet(pod *corev1.Pod) *Profile {
	if pod.Spec.NodeName != "" {
		return c.profiles.kubelet
	}
	return c.ProfileFor(pod)
}

func (s *State) resolveProfiles() error {
	all := profiles{byName: map[string]*Profile{}, kubelet: &Profile{kubelet: true, unchecked: unchecked.Release(s.Release, release.Scheduling)}, audit: &Profile{}}
	for i, r := range s.Registry {
		if _, audits := s.plugins[i].(Auditor); audits {
			all.audit.filters = append(all.audit.filters, i)
		}
		if r.Kubelet {
			all.kubelet.filters = append(all.kubelet.filters, i)
		}
	}
	specs := s.Profiles
	if len(specs) == 0 {
		specs = []ProfileSpec{{}}
	}
	for _, spec := range specs {
		name := cmp.Or(spec.SchedulerName, corev1.DefaultSchedulerName)
		if all.byName[name] != nil {
			return field.Duplicate(spec.Path.Child("schedulerName"), name)
		}
		profile := s.resolve(spec)
		if err := s.readArgs(spec, profile); err != nil {
			return err
		}
		all.byName[name] = s.withParts(profile)
	}
	all.foreign = s.withParts(s.resolve(ProfileSpec{}))
	all.foreign.doubt("spec.schedulerName", "the rules of a scheduler whose profile is not known")
	all.usual = cmp.Or(all.byName[corev1.DefaultSchedulerName], all.foreign)
	s.profiles = all
	return nil
}

func (s *State) withParts(p *Profile) *Profile {
	p.newNodes = p.only(func(i int) bool { return !s.Registry[i].InProvision })
	p.newNodes.NewNodes = true
	p.reservers = p.only(func(i int) bool {
		_, reserves := s.plugins[i].(Reserver)
		return reserves
	})
	return p
}

func (p *Profile) doubt(path, subject string) {
	p.unchecked = distinct.Append(p.unchecked, reason.Reason{Code: reason.NotChecked, Field: path, Subject: subject})
}

func (s *State) position(name string) int {
	return slices.IndexFunc(s.Registry, func(r Registration) bool { return r.Name == name })
}

func (s *State) resolve(spec ProfileSpec) *Profile {
	defaults := make([]PluginRef, len(s.Registry))
	for i, r := range s.Registry {
		defaults[i] = PluginRef{r.Name, int32(r.Weight)}
	}
	multi := mergeDefaults(defaults, spec.Plugins[MultiPoint])
	at := func(point string) []PluginRef { return expand(multi, spec.Plugins[point]) }
	p := &Profile{postFilters: at(PostFilter), unchecked: unchecked.Release(s.Release, release.Scheduling)}
	p.filters = s.positions(at(PreEnqueue), func(r Registration) bool { return r.PreEnqueue })
	filters := s.positions(at(FilterAt), hasFilter)
	preFilters := s.positions(at(PreFilter), hasFilter)
	p.filters = append(p.filters, filters...)
	p.preFilterOnly = slices.DeleteFunc(slices.Clone(preFilters), func(i int) bool { return slices.Contains(filters, i) })
	for _, i := range filters {
		if s.Registry[i].NeedsPreFilter && !slices.Contains(preFilters, i) {
			p.doubt("", fmt.Sprintf("the filter of %s without its preFilter, on which the scheduler fails", s.Registry[i].Name))
		}
	}
	for _, ref := range at(ScoreAt) {
		i := s.position(ref.Name)
		if i < 0 {
			continue
		}
		switch s.plugins[i].(type) {
		case Scorer, NodeScorer:
			p.scorers = append(p.scorers, weighted{i, int64(cmp.Or(ref.Weight, 1))})
		}
	}
	s.noteUnknown(spec, p)
	return p
}

func hasFilter(r Registration) bool { return !r.PreEnqueue && !r.NoFilter }

func (s *State) positions(refs []PluginRef, keep func(Registration) bool) (positions []int) {
	for _, ref := range refs {
		if i := s.position(ref.Name); i >= 0 && keep(s.Registry[i]) {
			positions = append(positions, i)
		}
	}
	return positions
}

func (s *State) noteUnknown(spec ProfileSpec, p *Profile) {
	var unknown []string
	for _, set := range spec.Plugins {
		for _, ref := range set.Enabled {
			if s.position(ref.Name) < 0 {
				unknown = append(unknown, ref.Name)
			}
		}
	}
	slices.Sort(unknown)
	for _, name := range unknown {
		p.doubt("", "the scheduler plugin "+name)
	}
	for i := range spec.Extenders {
		// Its address may hold credentials, and answers are shown to tenants.
		p.doubt("", fmt.Sprintf("the scheduler extender extenders[%d]", i))
	}
}

func (s *State) readArgs(spec ProfileSpec, p *Profile) error {
	for at, given := range spec.Args {
		i := s.position(given.Name)
		if i < 0 {
			continue
		}
		if plugin, ok := s.plugins[i].(Configurable); ok && len(given.Args) > 0 {
			args, err := plugin.ReadArgs(given.Args, spec.Path.Child("pluginConfig").Index(at).Child("args"))
			if err != nil {
				return err
			}
			p.args = append(p.args, args)
		}
	}
	return nil
}

func indexOf(refs []PluginRef, name string) int {
	return slices.IndexFunc(refs, func(ref PluginRef) bool { return ref.Name == name })
}

func (set PluginSet) disables(name string) bool {
	return indexOf(set.Disabled, "*") >= 0 || indexOf(set.Disabled, name) >= 0
}

// mergeDefaults applies multiPoint. A default that is named again keeps its place, but not its weight.
func mergeDefaults(defaults []PluginRef, set PluginSet) (merged []PluginRef) {
	for _, ref := range defaults {
		if at := indexOf(set.Enabled, ref.Name); at >= 0 {
			ref = set.Enabled[at]
		}
		if !set.disables(ref.Name) {
			merged = append(merged, ref)
		}
	}
	return appendMissing(merged, set.Enabled)
}

// expand returns the plugins of one extension point: those that both it and multiPoint name, then the
// rest of multiPoint's, then the rest of its own.
func expand(multi []PluginRef, set PluginSet) []PluginRef {
	multi = slices.DeleteFunc(slices.Clone(multi), func(ref PluginRef) bool { return set.disables(ref.Name) })
	both := slices.DeleteFunc(slices.Clone(set.Enabled), func(ref PluginRef) bool { return indexOf(multi, ref.Name) < 0 })
	return appendMissing(appendMissing(both, multi), set.Enabled)
}

func appendMissing(refs, more []PluginRef) []PluginRef {
	for _, ref := range more {
		if indexOf(refs, ref.Name) < 0 {
			refs = append(refs, ref)
		}
	}
	return refs
}

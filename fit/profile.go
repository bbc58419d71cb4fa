package fit

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/release"
)

// Profile is one profile of a scheduler: its plugins, their weights and their arguments. It judges the
// pods whose schedulerName is its own. The zero value is the default scheduler's.
type Profile struct{ spec framework.ProfileSpec }

// SchedulerName returns the name by which pods ask for the profile.
func (p Profile) SchedulerName() string {
	return cmp.Or(p.spec.SchedulerName, corev1.DefaultSchedulerName)
}

// String returns the scheduler's name.
func (p Profile) String() string { return p.SchedulerName() }

const (
	configurationVersion = "kubescheduler.config.k8s.io/v1"
	configurationKind    = "KubeSchedulerConfiguration"
	maxConfigurationSize = 1 << 20
)

type schedulerConfiguration struct {
	object.Document
	Profiles  []profileConfiguration `json:"profiles"`
	Extenders []noBearing            `json:"extenders"`

	Parallelism               noBearing `json:"parallelism"`
	LeaderElection            noBearing `json:"leaderElection"`
	ClientConnection          noBearing `json:"clientConnection"`
	EnableProfiling           noBearing `json:"enableProfiling"`
	EnableContentionProfiling noBearing `json:"enableContentionProfiling"`
	PercentageOfNodesToScore  noBearing `json:"percentageOfNodesToScore"`
	PodInitialBackoffSeconds  noBearing `json:"podInitialBackoffSeconds"`
	PodMaxBackoffSeconds      noBearing `json:"podMaxBackoffSeconds"`
	DelayCacheUntilActive     noBearing `json:"delayCacheUntilActive"`
}

// noBearing is a field that the scheduler knows, and that is not read here.
type noBearing = json.RawMessage

type profileConfiguration struct {
	SchedulerName            string                         `json:"schedulerName"`
	Plugins                  map[string]framework.PluginSet `json:"plugins"`
	PluginConfig             []framework.PluginArgs         `json:"pluginConfig"`
	PercentageOfNodesToScore noBearing                      `json:"percentageOfNodesToScore"`
}

// ReadProfiles reads a KubeSchedulerConfiguration of at most 1 MiB, as YAML or JSON. A field that is
// unknown or not valid is an error that names it. An extender, or a plugin that is not Kubernetes' own,
// is no error: answers list it as not checked.
func ReadProfiles(r io.Reader) ([]Profile, error) {
	file, err := readConfiguration(r)
	if err != nil {
		return nil, err
	}
	if len(file.Profiles) == 0 {
		file.Profiles = make([]profileConfiguration, 1)
	}
	var errs field.ErrorList
	profiles := make([]Profile, len(file.Profiles))
	for i, p := range file.Profiles {
		path := field.NewPath("profiles").Index(i)
		errs = append(errs, p.validate(path, len(profiles) > 1)...)
		profiles[i].spec = framework.ProfileSpec{
			SchedulerName: p.SchedulerName, Plugins: p.Plugins, Args: p.PluginConfig, Extenders: len(file.Extenders), Path: path,
		}
	}
	if len(errs) > 0 {
		return nil, object.JoinErrors(errs)
	}
	// The plugins check their own arguments.
	if _, err := New(Config{Release: release.Newest(), Profiles: profiles}); err != nil {
		return nil, err
	}
	return profiles, nil
}

func readConfiguration(r io.Reader) (*schedulerConfiguration, error) {
	if r == nil {
		return nil, errors.New("no scheduler configuration was given")
	}
	text, err := io.ReadAll(io.LimitReader(r, maxConfigurationSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxConfigurationSize {
		return nil, errors.New("a scheduler configuration may have at most 1 MiB")
	}
	if countDocuments(text) > 1 {
		return nil, errors.New("a scheduler configuration must be one document")
	}
	file := &schedulerConfiguration{}
	err = object.DecodeStrict(text, file)
	switch {
	case file.Kind != configurationKind && (err == nil || file.Kind != ""):
		return nil, field.NotSupported(field.NewPath("kind"), file.Kind, []string{configurationKind})
	case file.APIVersion != configurationVersion && (err == nil || file.APIVersion != ""):
		return nil, field.NotSupported(field.NewPath("apiVersion"), file.APIVersion, []string{configurationVersion})
	case err != nil:
		return nil, fmt.Errorf("reading the scheduler configuration: %w", err)
	}
	return file, nil
}

// countDocuments counts up to the first fault, and leaves out the empty ones.
func countDocuments(text []byte) (count int) {
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(text)); ; {
		var document json.RawMessage
		if decoder.Decode(&document) != nil {
			return count
		}
		if len(document) > 0 && string(document) != "null" {
			count++
		}
	}
}

func (p *profileConfiguration) validate(path *field.Path, oneOfSeveral bool) (errs field.ErrorList) {
	if oneOfSeveral && p.SchedulerName == "" {
		errs = append(errs, field.Required(path.Child("schedulerName"), "each of several profiles needs a name"))
	}
	points := []string{
		"multiPoint", "preEnqueue", "queueSort", "preFilter", "filter", "postFilter", "preScore", "score", "reserve", "permit",
		"preBind", "bind", "postBind", "placementGenerate", "placementScore", "podGroupPostFilter",
	}
	for _, point := range slices.Sorted(maps.Keys(p.Plugins)) {
		if !slices.Contains(points, point) {
			errs = append(errs, field.NotSupported(path.Child("plugins"), point, points))
		}
		enabled := map[string]bool{}
		for i, ref := range p.Plugins[point].Enabled {
			switch at := path.Child("plugins", point, "enabled").Index(i); {
			case ref.Name == "":
				errs = append(errs, field.Required(at.Child("name"), ""))
			case enabled[ref.Name]:
				errs = append(errs, field.Duplicate(at.Child("name"), ref.Name))
			}
			enabled[ref.Name] = true
		}
	}
	configured := map[string]bool{}
	for i, entry := range p.PluginConfig {
		if configured[entry.Name] {
			errs = append(errs, field.Duplicate(path.Child("pluginConfig").Index(i).Child("name"), entry.Name))
		}
		configured[entry.Name] = true
	}
	return errs
}

package azure

import (
	"regexp"
	"slices"
	"strings"
)

// size is what Azure's naming convention tells of a machine, such as Standard_NC24ads_A100_v4.
type size struct {
	family, subfamily, features string
	accelerator, version        string
	constrained                 bool
}

var (
	sizeName        = regexp.MustCompile(`^Standard_([A-Z])([A-Z]*)\d+(-\d+)?([a-zA-Z]*)((?:_\w+)?)$`)
	acceleratorName = regexp.MustCompile(`^[A-Z]+\d+[A-Z]*$`)
	versionName     = regexp.MustCompile(`^[vV]\d$`)
)

func parseSize(name string) (s size, wellFormed bool) {
	parts := sizeName.FindStringSubmatch(name)
	if parts == nil {
		return size{}, false
	}
	s = size{family: parts[1], subfamily: parts[2], constrained: parts[3] != "", features: parts[4]}
	for word := range strings.SplitSeq(parts[5], "_") {
		switch {
		case versionName.MatchString(word):
			s.version = word[1:]
		case acceleratorName.MatchString(word):
			s.accelerator = word
		}
	}
	return s, true
}

func (s size) series() string {
	series := s.family + s.subfamily + s.features
	if s.version != "" {
		series += "_v" + s.version
	}
	return series
}

func (s size) confidential() bool {
	return (s.family == "D" || s.family == "E") && strings.HasPrefix(s.subfamily, "C")
}

// The GPUs that Karpenter knows, by the accelerator in a size's name, or else by its series.
var (
	nvidiaGPUs = []string{
		"T4", "A10", "A100", "H100", "H200", "GB200", "GB300", "RTXPRO6000BSE",
		"NC", "NCr", "NCs_v2", "NCrs_v2", "NCs_v3", "NCrs_v3", "NDs", "NDrs", "NDrs_v2", "NDs_v3", "NDasr_v4", "NDams_v4", "NV", "NVr", "NVs_v3",
	}
	amdGPUs = []string{"V710", "MI300X"}
)

// gpuMaker is empty for a size without a GPU that Karpenter knows.
func (s size) gpuMaker() string {
	switch {
	case s.subfamily == "CC": // a confidential GPU
		return ""
	case slices.Contains(nvidiaGPUs, s.accelerator) || slices.Contains(nvidiaGPUs, s.series()):
		return "nvidia"
	case slices.Contains(amdGPUs, s.accelerator):
		return "amd"
	}
	return ""
}

// gpuRunsOnAzureLinux reports whether that image has a driver for the size's GPU.
func (s size) gpuRunsOnAzureLinux() bool {
	return slices.Contains([]string{"T4", "A10", "A100", "H100", "H200"}, s.accelerator) ||
		slices.Contains([]string{"NCs_v3", "NCrs_v3", "NDrs_v2", "NDs_v3", "NDasr_v4", "NDams_v4"}, s.series())
}

package release

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func mustParse(t *testing.T, version string, gates map[string]bool) Release {
	t.Helper()
	r, err := Parse(version, gates)
	require.NoError(t, err)
	return r
}

func TestParseReadsVersionsAsServersGiveThem(t *testing.T) {
	for text, want := range map[string]string{
		"v1.32.3": "1.32", "1.33": "1.33", "1.34": "1.34", "v1.35.0-rc.1": "1.35", "v1.36.2-eks-1a2b3c": "1.36", "v1.37.2+k3s1": "1.37",
		"1.35.1-gke.1200": "1.35", "1.36+": "1.36",
	} {
		r := mustParse(t, text, nil)
		assert.Equal(t, want, r.String(), text)
		assert.True(t, r.Known(), text)
	}
	assert.Equal(t, "1.34", Release{}.String())
	assert.NotEqual(t, Release{}, mustParse(t, "1.34", nil), "a release that was given differs from none")
	assert.Equal(t, mustParse(t, "1.34", nil), mustParse(t, "v1.34.3", map[string]bool{"PodLevelResources": true, "WatchList": false}))
	assert.Equal(t, Newest(), mustParse(t, "1.37", nil))
	assert.Equal(t, Newest(), mustParse(t, " 1.37 ", nil))
}

func TestANewerVersionHasTheNewestRules(t *testing.T) {
	r := mustParse(t, "1.40", nil)
	assert.Equal(t, "1.40", r.String())
	assert.False(t, r.Known())
	assert.True(t, r.AtLeast(newest))
	for g := range Gate(len(modelled)) {
		assert.Equal(t, Newest().Enabled(g), r.Enabled(g), g)
	}
}

func TestANewerVersionMayHaveGatesThatTheTableLacks(t *testing.T) {
	r := mustParse(t, "1.38", map[string]bool{"NetworkIsolatedPods": true, "GangScheduling": true, "VolumeLimitScaling": false})
	assert.Equal(t, mustParse(t, "1.38", map[string]bool{"VolumeLimitScaling": false}), r)
	assert.False(t, r.Enabled(VolumeLimitScaling))
}

func TestTheZeroReleaseIsNotTheOldest(t *testing.T) {
	for g := range Gate(len(modelled)) {
		assert.Equal(t, mustParse(t, "1.34", nil).Enabled(g), Release{}.Enabled(g), g)
	}
	assert.True(t, Release{}.AtLeast(34))
	assert.False(t, mustParse(t, "1.33", nil).AtLeast(34))
	assert.Error(t, (*Release)(nil).UnmarshalText([]byte("1.34")))
}

func TestParseNamesWhatIsWrong(t *testing.T) {
	for text, want := range map[string]string{
		"":                              `"" is no Kubernetes version`,
		"latest":                        `"latest" is no Kubernetes version`,
		"1.31.9":                        "version 1.31.9 of Kubernetes is not supported",
		"2.40":                          "version 2.40 of Kubernetes is not supported",
		"1.37,Nonsense=true":            `unknown feature gate "Nonsense"`,
		"1.37,#=true":                   `unknown feature gate "#"`,
		"1.37,=true":                    `unknown feature gate ""`,
		"1.37,WatchList":                "must end in =true or =false",
		"1.34,GenericWorkload=true":     "Kubernetes 1.34 does not have it",
		"1.37,NodeDeclaredFeatures=0":   "NodeDeclaredFeatures is locked to true in Kubernetes 1.37",
		"1.37,GitRepoVolumeDriver=true": "GitRepoVolumeDriver is locked to false",
	} {
		assert.ErrorContains(t, new(Release).UnmarshalText([]byte(text)), want, text)
	}
}

func TestGatesOverrideTheDefaults(t *testing.T) {
	r := mustParse(t, "1.36", map[string]bool{
		"TaintTolerationComparisonOperators": true, "DRADeviceTaints": false,
		"GangScheduling": true, "MatchLabelKeysInPodTopologySpread": false, "DRAListTypeAttributes": true, "MemoryQoS": true,
	})
	assert.True(t, r.Enabled(TaintTolerationComparisonOperators))
	assert.False(t, r.Enabled(DRADeviceTaints))
	assert.True(t, r.Enabled(DRAExtendedResource))
	assert.False(t, r.Enabled(StorageCapacityScoring))
	assert.False(t, r.Enabled(Gate(200)))
	assert.Equal(t, []string{"GangScheduling", "MatchLabelKeysInPodTopologySpread"}, r.Unmodelled(Scheduling))
	assert.Equal(t, []string{"DRAListTypeAttributes"}, r.Unmodelled(Devices))
	assert.Empty(t, r.Unmodelled(Volumes))

	text, err := r.MarshalText()
	require.NoError(t, err)
	var back Release
	require.NoError(t, back.UnmarshalText(text))
	assert.Equal(t, r, back, string(text))
}

func TestModelledGatesAgreeWithTheTable(t *testing.T) {
	require.LessOrEqual(t, len(modelled), 64, "Release.flipped has a bit for each")
	for g := range Gate(len(modelled)) {
		spec, found := lookup(g.String())
		require.True(t, found, g)
		assert.Empty(t, spec.areas, g)
		for minor := oldest; minor <= newest; minor++ {
			_, on, _ := spec.in(minor)
			assert.Equal(t, on, Release{version: uint32(minor)}.Enabled(g), "%s in 1.%d", g, minor)
		}
	}
}

func TestTheTableIsWellFormed(t *testing.T) {
	for line := range strings.Lines(table) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		spec, _ := lookup(strings.Fields(line)[0])
		assert.Len(t, spec.states, newest-oldest+1, line)
		assert.Empty(t, strings.Trim(spec.states, "01XL-"), line)
		for _, area := range spec.areas {
			assert.Contains(t, []Area{Admission, Scheduling, Volumes, Devices, Workloads}, Area(area), line)
		}
	}
}

func FuzzUnmarshalText(f *testing.F) {
	f.Add("v1.36.2-eks-1a2b3c,GenericWorkload=true, DRADeviceTaints=false")
	f.Fuzz(func(t *testing.T, text string) {
		var r, back Release
		if r.UnmarshalText([]byte(text)) != nil {
			return
		}
		written, err := r.MarshalText()
		require.NoError(t, err)
		require.NoError(t, back.UnmarshalText(written))
		assert.Equal(t, r, back)
	})
}

package conformance_test

import (
	"encoding/json"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/conformance/internal/cases"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/release"
)

// recordedCluster keeps nodes as JSON, so that patches meet them as the server wrote them.
type recordedCluster struct {
	Name       string
	Namespaces []*corev1.Namespace
	Nodes      []json.RawMessage
	Running    []*corev1.Pod
	Probes     []recordedProbe
}

type recordedProbe struct {
	Name       string
	Pod        json.RawMessage
	Feasible   []string
	Message    string
	Scores     map[string]map[string]int64
	ScoreError string
	Quirk      string
}

func decoded[T any](t *testing.T, document json.RawMessage) *T {
	t.Helper()
	object := new(T)
	require.NoError(t, json.Unmarshal(document, object))
	return object
}

func (c recordedCluster) build(t *testing.T) *fit.Cluster {
	t.Helper()
	return c.buildFor(t, release.Release{})
}

func (c recordedCluster) buildFor(t *testing.T, r release.Release) *fit.Cluster {
	t.Helper()
	cluster, err := fit.New(fit.Config{Release: r})
	require.NoError(t, err)
	for _, namespace := range c.Namespaces {
		cluster.SetNamespace(namespace)
	}
	for _, node := range c.Nodes {
		cluster.SetNode(decoded[corev1.Node](t, node))
	}
	for _, pod := range c.Running {
		cluster.SetPod(pod)
	}
	return cluster
}

// postFilterText is what the plugins that run after the filters append to the message.
var postFilterText = regexp.MustCompile(`( no new claims to deallocate| preemption:| not found).*`)

func TestRecordedScheduling(t *testing.T) {
	cases.EachRelease(t, "scheduling", func(t *testing.T, r release.Release, clusters []recordedCluster) {
		t.Helper()
		compareScheduling(t, r, clusters)
	})
}

func TestRecordedResourceScores(t *testing.T) {
	compareScheduling(t, release.Release{}, cases.Bundled[recordedCluster](t, "scoring"), "NodeResourcesFit", "NodeResourcesBalancedAllocation")
}

func compareScheduling(t *testing.T, r release.Release, clusters []recordedCluster, morePlugins ...string) {
	t.Helper()
	plugins := append([]string{"NodeAffinity", "TaintToleration", "InterPodAffinity", "PodTopologySpread"}, morePlugins...)
	for _, c := range clusters {
		cluster := c.buildFor(t, r)
		for _, probe := range c.Probes {
			if probe.Quirk != "" && !r.AtLeast(35) {
				continue // 1.34's namespaceSelector bug, which we do not share
			}
			t.Run(probe.Name, func(t *testing.T) {
				pod := decoded[corev1.Pod](t, probe.Pod)
				result := cluster.Check(pod)
				require.ElementsMatch(t, probe.Feasible, result.Feasible())
				if len(probe.Feasible) == 0 {
					assert.Equal(t, postFilterText.ReplaceAllString(probe.Message, ""), result.Message())
				}
				scores, err := cluster.Rank(pod)
				require.Equal(t, probe.ScoreError != "", err != nil, "the scheduler: %s; ours: %v", probe.ScoreError, err)
				if len(probe.Scores) > 0 {
					requireScores(t, plugins, probe.Scores, scores)
				}
			})
		}
	}
}

// requireScores expects 0 from a plugin that the scheduler skipped.
func requireScores(t *testing.T, plugins []string, recorded map[string]map[string]int64, scores []fit.NodeScore) {
	t.Helper()
	for _, s := range scores {
		ours := map[string]int64{
			"NodeAffinity": s.NodeAffinity, "TaintToleration": s.TaintToleration,
			"InterPodAffinity": s.InterPodAffinity, "PodTopologySpread": s.PodTopologySpread,
			"NodeResourcesFit": s.NodeResourcesFit, "NodeResourcesBalancedAllocation": s.BalancedAllocation,
		}
		for _, plugin := range plugins {
			assert.Equal(t, recorded[plugin][s.Node], ours[plugin], "%s on %s", plugin, s.Node)
		}
	}
}

func TestRecordedPreemption(t *testing.T) {
	type preemption struct {
		recordedCluster
		Pod       *corev1.Pod
		Nominated string
		Victims   []string
	}
	cases.EachRelease(t, "preemption", func(t *testing.T, r release.Release, all []preemption) {
		t.Helper()
		for _, c := range all {
			t.Run(c.Name, func(t *testing.T) {
				p, ok := c.buildFor(t, r).Preempt(c.Pod)
				var victims []string
				for _, victim := range p.Victims {
					victims = append(victims, victim.Name)
				}
				assert.Equal(t, c.Nominated != "", ok)
				assert.Equal(t, c.Nominated, p.Node)
				assert.ElementsMatch(t, c.Victims, victims)
			})
		}
	})
}

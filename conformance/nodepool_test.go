package conformance_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/conformance/internal/cases"
	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/nodepool"
)

func ec2Catalog(t *testing.T) *instancetype.Catalog {
	t.Helper()
	file, err := os.Open(cases.DataPath(t, "ec2-catalog.json"))
	require.NoError(t, err)
	defer func() { require.NoError(t, file.Close()) }()
	catalog, err := instancetype.Read(file)
	require.NoError(t, err)
	return catalog
}

// poolSetting is the input that all of Karpenter's scheduling cases have.
type poolSetting struct {
	Name          string
	NodePools     []*nodepool.NodePool
	DaemonSetPods []*corev1.Pod
}

func (s poolSetting) planner(t *testing.T, catalog *instancetype.Catalog) *nodepool.Planner {
	t.Helper()
	planner, err := nodepool.New(nodepool.Config{Catalog: catalog, Pools: s.NodePools, Daemons: s.DaemonSetPods})
	require.NoError(t, err, s.Name)
	return planner
}

type placementCase struct {
	poolSetting
	Pod *corev1.Pod
	placementAnswer
	Quirk string
}

type placementAnswer struct {
	Scheduled     bool
	NodePool      string
	Count         int
	SHA256        string
	CheapestPrice float64
}

func answerOf(placement nodepool.Placement) placementAnswer {
	_, offering, _ := placement.Candidates.Cheapest()
	digest := sha256.Sum256([]byte(strings.Join(placement.Candidates.Names(), "\n")))
	return placementAnswer{true, placement.Pool, placement.Candidates.Len(), fmt.Sprintf("%x", digest), offering.Price}
}

func TestPlaceGivesKarpentersAnswer(t *testing.T) {
	catalog, differences := ec2Catalog(t), map[string]int{}
	for _, c := range cases.Karpenter[placementCase](t, "nodepool") {
		var got placementAnswer
		placement, err := c.planner(t, catalog).Place(c.Pod)
		if err == nil {
			got = answerOf(placement)
		}
		if !c.Scheduled {
			c.placementAnswer = placementAnswer{}
		}
		switch c.Quirk {
		case "":
			assert.Equal(t, c.placementAnswer, got, "%s: %v", c.Name, err)
		case "or-term-lost", "pod-ignored": // Kubernetes would run these pods
			require.NoError(t, err, c.Name)
		}
		if got != c.placementAnswer {
			differences[c.Quirk]++
		}
	}
	t.Log("differences from Karpenter, by quirk:", differences)
}

func TestEveryPoolGivesAReason(t *testing.T) {
	catalog := ec2Catalog(t)
	for _, c := range cases.Karpenter[placementCase](t, "nodepool") {
		if _, err := c.planner(t, catalog).Place(c.Pod); err != nil {
			var refusal *nodepool.Refusal
			require.ErrorAs(t, err, &refusal, c.Name)
			assert.NotEmpty(t, refusal.Reasons(), c.Name)
			for _, pool := range refusal.Pools() {
				assert.NotEmpty(t, pool.Reasons, "%s: %s", c.Name, pool.Pool)
			}
		}
	}
}

func TestValidatePoolGivesKarpentersVerdict(t *testing.T) {
	type validationCase struct {
		Name, Why, Quirk string
		NodePool         json.RawMessage
		Valid            bool
	}
	for _, c := range cases.Karpenter[validationCase](t, "nodepool-validation") {
		pool, err := nodepool.From(c.NodePool)
		if err == nil {
			err = nodepool.Validate(pool).ToAggregate()
		}
		// The cases are of Karpenter 1.14.1, and 1.15 no longer requires consolidateAfter.
		validSince := strings.Contains(c.Why, "consolidateAfter: Required value")
		assert.Equal(t, c.Valid || validSince || c.Quirk == "aws-label-domain", err == nil, "%s: ours: %v; Karpenter's: %s", c.Name, err, c.Why)
	}
}

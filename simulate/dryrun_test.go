package simulate_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate"
)

// server stands in for an API server. It notes each request, and lets reply answer those for pods, or else those of onKind.
type server struct {
	onKind   string
	reply    func(o *unstructured.Unstructured) error
	requests []string
}

func (s *server) dryRun(_ context.Context, verb simulate.Verb, o *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	s.requests = append(s.requests, fmt.Sprint(verb, " ", o.GetKind(), " ", o.GetName(), o.GetGenerateName()))
	if s.reply == nil || o.GetKind() != cmp.Or(s.onKind, "Pod") {
		return o, nil
	}
	return o, s.reply(o)
}

func (s *server) world(t *testing.T, lines ...string) *simulate.World {
	t.Helper()
	const onAll = "*MutatingWebhookConfiguration all webhooks: [{name: all.example.com, rules: [{operations: ['*'], apiGroups: ['*'], apiVersions: ['*'], resources: ['*']}]}]"
	return worldOf(t, simulate.Config{Complete: allKinds(), DryRun: s.dryRun}, append(slices.Clip(lines), onAll)...)
}

func refusing(code int32, message string) func(*unstructured.Unstructured) error {
	return func(*unstructured.Unstructured) error {
		return &apierrors.StatusError{ErrStatus: metav1.Status{Code: code, Message: message}}
	}
}

func injecting(o *unstructured.Unstructured) error {
	containers, _, _ := unstructured.NestedSlice(o.Object, "spec", "containers")
	sidecar := map[string]any{"name": "proxy", "image": "proxy", "resources": map[string]any{"requests": map[string]any{"cpu": "500m"}}}
	return unstructured.SetNestedSlice(o.Object, append(containers, sidecar), "spec", "containers")
}

func TestTheServersWordCounts(t *testing.T) {
	const full = `pods "web-" is forbidden: exceeded quota: team`
	node, web := hosts(1, "4"), all(deployment(3, v1))
	running := all(node, "*"+deployment(1, v1), replica("a", "n0", v1, ready), "*ResourceQuota team spec: {hard: {pods: 1}}")
	noSurge := all(controller("Deployment", "web", "strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}", v2))
	const restricted = "*Namespace default metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}"
	needsAccount := func(o *unstructured.Unstructured) error {
		if name, _, _ := unstructured.NestedString(o.Object, "spec", "serviceAccountName"); name != "" {
			return refusing(403, "no such account")(o)
		}
		return nil
	}
	for name, c := range map[string]struct {
		server
		applyCase
	}{
		"it settles the webhooks":         {server{}, applyCase{all(node), web, ending{completes: yes}}},
		"its sidecar takes room":          {server{reply: injecting}, applyCase{all(node), web, ending{no, `"running":2`, "add one more node like n0"}}},
		"for each pod of a StatefulSet":   {server{reply: injecting}, applyCase{all(node), all(controller("StatefulSet", "web", "replicas: 3", v1)), ending{no, `"running":2`, ""}}},
		"and quota":                       {server{reply: injecting}, applyCase{all(node, "*ResourceQuota q spec: {hard: {requests.cpu: 2}}"), all(deployment(2, v1)), ending{no, `"running":1`, `in ResourceQuota "q", raise requests.cpu from 2 to 3`}}},
		"it refuses a pod":                {server{reply: refusing(400, "the image was recalled")}, applyCase{all(node), web, ending{no, "the image was recalled", "none"}}},
		"it refuses a manifest":           {server{"Deployment", refusing(422, "name a team"), nil}, applyCase{all(node), web, ending{no, "name a team", ""}}},
		"it refuses a ReplicaSet":         {server{"ReplicaSet", refusing(403, "too many"), nil}, applyCase{all(node), web, ending{no, "too many", ""}}},
		"it exempts a pod":                {server{}, applyCase{all(node, restricted), web, ending{completes: yes}}},
		"our reasons explain its refusal": {server{reply: refusing(403, "violates PodSecurity")}, applyCase{all(node, restricted), web, ending{no, "PodSecurityViolated", ""}}},
		"it knows a kind":                 {server{}, applyCase{nil, all("Scaler s apiVersion: example.com/v1"), ending{completes: yes}}},
		"it does not serve one":           {server{"Scaler", func(*unstructured.Unstructured) error { return &meta.NoKindMatchError{} }, nil}, applyCase{nil, all("Scaler s apiVersion: example.com/v1"), ending{no, "no matches for kind", ""}}},
		"it takes a field that we lack":   {server{}, applyCase{all(node), all(deployment(1, v1+", novelty: true")), ending{unknown, "novelty", ""}}},
		"each alone is within the quota":  {server{}, applyCase{all("*ResourceQuota q spec: {hard: {configmaps: 1}}"), all("ConfigMap a", "ConfigMap b"), ending{no, `"name":"b"`, ""}}},

		"the quota is full, for good":   {server{reply: refusing(403, full)}, applyCase{running, all(deployment(1, v2)), ending{no, "QuotaExceeded", "set maxUnavailable: 1, so that an old pod goes first, if it may be down for a moment"}}},
		"or until an old pod goes":      {server{reply: refusing(403, full)}, applyCase{running, noSurge, ending{completes: yes}}},
		"that hides no other refusal":   {server{reply: refusing(400, "recalled")}, applyCase{running, noSurge, ending{no, "recalled", ""}}},
		"a quota that we find roomy":    {server{reply: refusing(403, full)}, applyCase{running[:3], all(deployment(1, v2)), ending{no, "ServerRefused", ""}}},
		"may have room later":           {server{reply: refusing(403, full)}, applyCase{running[:3], noSurge, ending{unknown, "still refuses", ""}}},
		"the chart raises the quota":    {server{reply: refusing(403, full)}, applyCase{running, all("ResourceQuota team spec: {hard: {pods: 2}}", deployment(1, v2)), ending{completes: yes}}},
		"also for a manifest":           {server{"ConfigMap", refusing(403, full), nil}, applyCase{running, all("ResourceQuota team spec: {hard: {pods: 2}}", "ConfigMap c"), ending{completes: unknown}}},
		"the chart brings the account":  {server{reply: needsAccount}, applyCase{all(node), all("ServiceAccount web", deployment(1, v1+", serviceAccountName: web")), ending{completes: yes}}},
		"or the class":                  {server{reply: refusing(403, "no class")}, applyCase{all(node), all("PriorityClass high value: 1", deployment(1, v1+", priorityClassName: high")), ending{completes: unknown}}},
		"or the namespace":              {server{"Deployment", refusing(404, "no namespace"), nil}, applyCase{all(node), all("Namespace shop", controller("Deployment", "shop/web", "", v1)), ending{unknown, "all.example.com", ""}}},
		"or a policy":                   {server{reply: refusing(403, "too large")}, applyCase{all(node), all("LimitRange r spec: {limits: []}", web[0]), ending{completes: unknown}}},
		"the asker lacks the right":     {server{reply: refusing(403, `User "u" cannot create resource "pods"`)}, applyCase{all(node), web, ending{unknown, "the dry run got no answer", ""}}},
		"a webhook is down":             {server{reply: refusing(500, "failed calling webhook")}, applyCase{all(node), web, ending{completes: unknown}}},
		"the name is taken just now":    {server{"Deployment", refusing(409, "conflict"), nil}, applyCase{all(node), web, ending{unknown, "conflict", ""}}},
		"no answer comes":               {server{reply: func(*unstructured.Unstructured) error { return context.DeadlineExceeded }}, applyCase{all(node), web, ending{unknown, "deadline", ""}}},
		"our own No stands without one": {server{reply: refusing(500, "down")}, applyCase{all(node), all(deployment(1, huge)), ending{completes: no}}},
	} {
		t.Run(name, func(t *testing.T) {
			c.check(t, applyText(t, c.world(t, c.cluster...), c.manifests...))
			assert.Equal(t, c.completes, review(t, c.world(t, slices.Concat(c.cluster, c.manifests)...)).Result)
		})
	}
}

func TestTheServerIsAskedOnceAboutWhatTheQuestionTouches(t *testing.T) {
	cluster := all(hosts(2, "4"), "*"+deployment(2, v1)+", metadata: {annotations: {meta.helm.sh/release-name: web}}", replica("a", "n0", v1, ready), replica("b", "n0", v1, ready),
		"*"+controller("Deployment", "theirs", "", huge))
	s := &server{}
	review(t, s.world(t, cluster...))
	assert.Empty(t, s.requests, "without a question")

	assert.Equal(t, yes, drain(t, s.world(t, cluster...), "n0").Result)
	assert.Equal(t, all("create Pod web-"), s.requests)

	s.requests = nil
	review(t, s.world(t, append(cluster, deployment(2, v2), "ConfigMap c", "Pod p spec: {"+v1+"}")...))
	require.Len(t, s.requests, 5)
	assert.Equal(t, all("apply ConfigMap c", "update Deployment web", "create Pod p"), s.requests[:3])
}

func TestNoDataOfASecretIsPassedOn(t *testing.T) {
	quoting := &apierrors.StatusError{ErrStatus: metav1.Status{
		Code: 422, Reason: metav1.StatusReasonInvalid, Message: "hunter2 is too short", Details: &metav1.StatusDetails{Causes: []metav1.StatusCause{{Field: "data[password]"}}},
	}}
	for says, failure := range map[string]error{"Invalid, data[password]": quoting, "the request for a Secret failed": errors.New("could not send hunter2")} {
		s := &server{"Secret", func(*unstructured.Unstructured) error { return failure }, nil}
		text, err := json.Marshal(applyText(t, s.world(t), "Secret s stringData: {password: hunter2}"))
		require.NoError(t, err)
		assert.Contains(t, string(text), says)
		assert.NotContains(t, string(text), "hunter2")
	}
}

func TestThePodThatIsTriedMustBeOneThatTheServerCanTake(t *testing.T) {
	node := hosts(1, "4")
	for name, c := range map[string]struct {
		manifests []string
		last      string
	}{
		"a bare pod keeps its name":         {all("Pod solo spec: {" + v1 + "}"), "create Pod solo"},
		"its PriorityClass must exist":      {all("PriorityClass high value: 9", deployment(1, v1+", priorityClassName: high")), "create ReplicaSet"},
		"and so must its RuntimeClass":      {all("RuntimeClass vm handler: vm", deployment(1, v1+", runtimeClassName: vm")), "create ReplicaSet"},
		"a class that it does not name not": {all("RuntimeClass vm handler: vm", deployment(1, v1)), "create Pod web-"},
	} {
		s := &server{}
		applyText(t, s.world(t, node), c.manifests...)
		assert.Contains(t, s.requests[len(s.requests)-1], c.last, name)
	}
}

func TestTheServerIsAskedAgainAtEachCall(t *testing.T) {
	s := &server{reply: refusing(400, "recalled")}
	w := s.world(t, hosts(1, "1"), deployment(1, v1))
	next := controller("Deployment", "next", "", v1)
	assert.Equal(t, no, review(t, w).Result)
	assert.Equal(t, no, applyText(t, w, next).Completes)
	s.reply = nil
	ending{no, "Insufficient cpu", ""}.check(t, applyText(t, w, next))
}

func TestOnlyAMissingRoleMayComeWithTheChart(t *testing.T) {
	const binding = "RoleBinding a apiVersion: rbac.authorization.k8s.io/v1, roleRef: {kind: Role, name: a}"
	for name, c := range map[string]struct {
		server
		manifest string
		want     reason.Verdict
	}{
		"a role is not found":  {server{"RoleBinding", refusing(404, "not found"), nil}, binding, unknown},
		"a binding is invalid": {server{"RoleBinding", refusing(422, "invalid"), nil}, binding, no},
		"some other thing":     {server{"ConfigMap", refusing(404, "not found"), nil}, "ConfigMap a", no},
	} {
		assert.Equal(t, c.want, applyText(t, c.world(t, "*Namespace default"), c.manifest).Completes, name)
	}
}

func TestWhatTheServerStoresIsWhatRuns(t *testing.T) {
	s := &server{onKind: "Deployment", reply: func(o *unstructured.Unstructured) error {
		return unstructured.SetNestedField(o.Object, int64(3), "spec", "replicas")
	}}
	assert.Equal(t, [3]int{3, 3, 3}, counts(t, applyText(t, s.world(t, hosts(1, "4")), deployment(1, v1))))

	s = &server{onKind: "ConfigMap", reply: func(o *unstructured.Unstructured) error { o.SetResourceVersion("7"); return nil }}
	assert.Equal(t, yes, applyText(t, s.world(t, "*ResourceQuota q spec: {hard: {configmaps: 0}}"), "ConfigMap a").Completes, "one that exists is counted already")
}

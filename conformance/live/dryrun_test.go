package live

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/conformance/internal/plane"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate"
)

const (
	// The gate has the rights that docs/explain.md gives it. The reader may only list.
	gate, reader = "system:serviceaccount:ci:explain", "reader"

	// The node has room for three pods of web, or for two with their sidecars.
	meshCluster = `
{apiVersion: v1, kind: Namespace, metadata: {name: ci}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: Node, metadata: {name: only}, status: {allocatable: {cpu: 3, memory: 8Gi, pods: 10}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: shop}, stringData: {password: stored-hunter2}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: reader}, roleRef: {kind: ClusterRole, name: explain-list}, subjects: [{kind: User, name: reader}]}
`
	webManifest = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: %d
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: app, image: %s, resources: {requests: {cpu: 1}}}]}
`
	sidecarPatch = `[{"op": "add", "path": "/spec/containers/-", "value": {"name": "proxy", "image": "proxy", "resources": {"requests": {"cpu": "500m"}}}}]`
)

// TestDryRun runs explain against a server with a webhook, with the rights that the manual asks for.
func TestDryRun(t *testing.T) {
	servers := plane.Start(t)
	sh := newShell(t, servers.Kubeconfig(t, gate, reader))
	sh.must(t, meshCluster+"---\n"+rightsInTheManual(t), "kubectl", "apply", "-f", "-")
	writes := startMesh(t, servers)
	// The server learns of roles and policies through caches, each at its own pace.
	sh.await(t, "yes", "kubectl", "--context", reader, "auth", "can-i", "list", "pods", "--all-namespaces")
	sh.await(t, "yes", "kubectl", "--context", gate, "auth", "can-i", "list", "pods", "--all-namespaces")
	sh.await(t, "may only make dry runs", "kubectl", "--context", gate, "-n", "shop", "create", "configmap", "probe")
	stored := func() string {
		return sh.must(t, "", "kubectl", "get", "deployments,replicasets,pods,secrets", "--all-namespaces", "-o", "json")
	}
	before := stored()

	type answer struct {
		Result    reason.Verdict
		Why       string
		Workloads []simulate.Assessment
		Refused   []simulate.Stall
		Input     struct {
			DryRuns   int
			NotListed []string
		}
	}
	ask := func(t *testing.T, user, manifests string, flags ...string) (a answer, printed string, exitCode int) {
		stdout, stderr, exitCode := sh.run(t, manifests, append([]string{sh.explain, "-cluster", "-context", user, "-n", "shop", "-strict", "-o", "json", "-"}, flags...)...)
		require.NoError(t, json.Unmarshal([]byte(stdout), &a), stderr)
		assert.Empty(t, a.Input.NotListed)
		return a, stdout + stderr, exitCode
	}

	t.Run("the pod is placed with its sidecar", func(t *testing.T) {
		a, printed, exitCode := ask(t, gate, fmt.Sprintf(webManifest, 2, "app"))
		require.Equal(t, reason.Yes, a.Result, printed)
		assert.Zero(t, exitCode)
		assert.Positive(t, a.Input.DryRuns)
		assert.Equal(t, "1500m", a.Workloads[0].Admission.Requests.Cpu().String())

		a, printed, exitCode = ask(t, gate, fmt.Sprintf(webManifest, 3, "app"))
		require.Equal(t, reason.No, a.Result, printed)
		assert.Equal(t, 1, exitCode)
		assert.Equal(t, 1, a.Workloads[0].Unplaced.Replicas)
	})
	t.Run("a refusal is the answer", func(t *testing.T) {
		a, printed, _ := ask(t, gate, fmt.Sprintf(webManifest, 1, "recalled"))
		require.Equal(t, reason.No, a.Result, printed)
		assert.Equal(t, `admission webhook "mesh.example.com" denied the request: the image was recalled`, a.Workloads[0].Admission.Refusal)
	})
	t.Run("without a dry run the answer is unknown", func(t *testing.T) {
		for user, flags := range map[string][]string{reader: nil, gate: {"-list-only"}} {
			a, printed, exitCode := ask(t, user, fmt.Sprintf(webManifest, 1, "recalled"), flags...)
			assert.Equal(t, reason.Unknown, a.Result, printed)
			assert.Equal(t, 3, exitCode)
			assert.Contains(t, printed, "mesh.example.com")
			assert.Equal(t, user == gate, a.Input.DryRuns == 0)
		}
	})
	t.Run("no data of a Secret is printed", func(t *testing.T) {
		const secret = "{apiVersion: v1, kind: Secret, metadata: {name: %s}, %sstringData: {password: %s}}\n---\n"
		manifests := fmt.Sprintf(secret, "login", "type: example.com/other, ", "written-hunter2") + fmt.Sprintf(secret, "quoted", "", "weak-hunter2") +
			fmt.Sprintf(secret, "sound", "", "written-hunter2")
		a, printed, _ := ask(t, gate, manifests)
		require.Len(t, a.Refused, 2, printed)
		assert.Equal(t, []string{"login", "quoted"}, []string{a.Refused[0].Name, a.Refused[1].Name})
		assert.NotContains(t, printed, "hunter2")
		assert.NotRegexp(t, "aHVudGVy|h1bnRlcj|odW50ZXI", printed, "hunter2 in base64, at each offset")
	})
	t.Run("nothing is written", func(t *testing.T) {
		assert.Zero(t, writes.Load())
		assert.JSONEq(t, before, stored())
	})
}

// rightsInTheManual returns the objects in the YAML blocks of the manual's section on rights.
func rightsInTheManual(t *testing.T) string {
	manual, err := os.ReadFile("../../docs/explain.md")
	require.NoError(t, err)
	var blocks []string
	for _, block := range regexp.MustCompile("(?s)```yaml\n(apiVersion: .*?)```").FindAllSubmatch(manual, -1) {
		blocks = append(blocks, string(block[1]))
	}
	require.NotEmpty(t, blocks)
	return strings.Join(blocks, "---\n")
}

// startMesh returns once the server calls the webhook. It counts the requests that are no dry runs.
func startMesh(t *testing.T, servers *plane.Plane) (writes *atomic.Int32) {
	writes = &atomic.Int32{}
	webhook := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if !assert.NoError(t, json.NewDecoder(r.Body).Decode(&review)) {
			return
		}
		if dryRun := review.Request.DryRun; dryRun == nil || !*dryRun {
			writes.Add(1)
		}
		review.Request, review.Response = nil, meshResponse(review.Request)
		assert.NoError(t, json.NewEncoder(w).Encode(review))
	}))
	t.Cleanup(webhook.Close)
	sideEffects, longestTimeout := registrationv1.SideEffectClassNone, int32(30)
	_, err := servers.AdmissionregistrationV1().MutatingWebhookConfigurations().Create(t.Context(), &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "mesh"},
		Webhooks: []registrationv1.MutatingWebhook{{
			Name: "mesh.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: &sideEffects, TimeoutSeconds: &longestTimeout,
			ClientConfig: registrationv1.WebhookClientConfig{
				URL: &webhook.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhook.Certificate().Raw}),
			},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.OperationAll},
				Rule:       registrationv1.Rule{APIGroups: []string{"", "apps"}, APIVersions: []string{"v1"}, Resources: []string{"pods", "secrets", "deployments", "replicasets"}},
			}},
		}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	probe := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}}}
	require.Eventually(t, func() bool {
		pod, err := servers.CoreV1().Pods("shop").Create(t.Context(), probe, plane.DryRun())
		return err == nil && len(pod.Spec.Containers) == 2
	}, plane.Patience, 50*time.Millisecond)
	return writes
}

// meshResponse adds a sidecar to a pod. It refuses a recalled image, and a weak password, which it quotes.
func meshResponse(request *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
	response := &admissionv1.AdmissionResponse{UID: request.UID, Allowed: true}
	var object struct {
		Spec corev1.PodSpec
		Data map[string][]byte
	}
	_ = json.Unmarshal(request.Object.Raw, &object) // Only pods and Secrets have these fields.
	switch password, isPod := string(object.Data["password"]), request.Kind.Kind == "Pod"; {
	case strings.HasPrefix(password, "weak"):
		response.Allowed, response.Result = false, &metav1.Status{Message: password + " is too weak"}
	case isPod && object.Spec.Containers[0].Image == "recalled":
		response.Allowed, response.Result = false, &metav1.Status{Message: "the image was recalled"}
	case isPod:
		patchType := admissionv1.PatchTypeJSONPatch
		response.Patch, response.PatchType = []byte(sidecarPatch), &patchType
	}
	return response
}

// shell runs kubectl, and a fresh build of explain, against one cluster.
type shell struct{ explain string }

// newShell prefers the kubectl that lies beside the servers.
func newShell(t *testing.T, kubeconfig string) shell {
	folder := t.TempDir()
	t.Setenv("PATH", os.Getenv("KUBEBUILDER_ASSETS")+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Setenv("KUBECONFIG", kubeconfig)
	t.Setenv("KUBECACHEDIR", folder)
	if _, err := exec.LookPath("kubectl"); err != nil {
		t.Skip("needs kubectl")
	}
	sh := shell{filepath.Join(folder, "explain")}
	sh.must(t, "", "go", "build", "-C", "../..", "-o", sh.explain, "./examples/explain")
	return sh
}

func (shell) run(t *testing.T, stdin string, words ...string) (stdout, stderr string, exitCode int) {
	var out, said strings.Builder
	cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &out, &said
	require.NoError(t, cmd.Start())
	_ = cmd.Wait() // The exit code tells.
	return out.String(), said.String(), cmd.ProcessState.ExitCode()
}

func (sh shell) must(t *testing.T, stdin string, words ...string) (stdout string) {
	stdout, stderr, exitCode := sh.run(t, stdin, words...)
	require.Zero(t, exitCode, stderr)
	return stdout
}

// await repeats a command until it prints some text.
func (sh shell) await(t *testing.T, text string, words ...string) {
	for deadline := time.Now().Add(plane.Patience); ; time.Sleep(200 * time.Millisecond) {
		stdout, stderr, _ := sh.run(t, "", words...)
		if strings.Contains(stdout+stderr, text) {
			return
		}
		require.True(t, time.Now().Before(deadline), "%v never printed %q: %s", words, text, stdout+stderr)
	}
}

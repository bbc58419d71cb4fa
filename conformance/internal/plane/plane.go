// Package plane runs a real Kubernetes control plane on the loopback interface, for tests.
package plane

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/kubematch/kubematch/release"
)

// Patience is how long a test waits for a server, which may share a small machine.
const Patience = 2 * time.Minute

// Plane is etcd and kube-apiserver, with a client that may do anything.
type Plane struct {
	kubernetes.Interface
	// Release is the server's own, with default gates.
	Release release.Release

	assets     string
	kubeconfig string
	namespaces int
}

// Start runs a plane until the test ends. The test skips unless KUBEBUILDER_ASSETS names the folder
// with etcd, kube-apiserver and kube-scheduler.
func Start(t *testing.T) *Plane {
	t.Helper()
	assets := os.Getenv("KUBEBUILDER_ASSETS")
	if assets == "" {
		t.Skip("set KUBEBUILDER_ASSETS to a folder with etcd, kube-apiserver and kube-scheduler")
	}
	env := &envtest.Environment{UseExistingCluster: new(bool), ControlPlaneStartTimeout: Patience, ControlPlaneStopTimeout: Patience}
	env.ControlPlane.GetAPIServer().Configure().
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none").
		Set("enable-priority-and-fairness", "false").
		// Every list is then read from etcd, so a new scheduler starts up to date.
		Set("watch-cache", "false").
		// No controller is there to make service accounts, or to lift a new node's not-ready taint.
		Set("disable-admission-plugins", "ServiceAccount,TaintNodesByCondition")
	config, err := env.Start()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, env.Stop()) })

	// JSON is what kubectl sends, and what the recorded cases used.
	config.QPS, config.ContentType, config.WarningHandler = -1, "application/json", rest.NoWarnings{}
	client, err := kubernetes.NewForConfig(config)
	require.NoError(t, err)
	version, err := client.ServerVersion()
	require.NoError(t, err)
	served, err := release.Parse(version.GitVersion, nil)
	require.NoError(t, err)
	p := &Plane{Interface: client, Release: served, assets: assets, kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	require.NoError(t, os.WriteFile(p.kubeconfig, env.KubeConfig, 0o600))
	p.storeFixtures(t)
	return p
}

// NewNamespace creates an empty namespace and returns its name.
func (p *Plane) NewNamespace(t *testing.T) string {
	t.Helper()
	p.namespaces++
	return p.storeNamespace(t, fmt.Sprintf("case-%d", p.namespaces))
}

func (p *Plane) storeNamespace(t *testing.T, name string) string {
	t.Helper()
	_, err := p.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	require.NoError(t, err)
	return name
}

// DryRun takes a creation through admission and validation without storing anything.
func DryRun() metav1.CreateOptions {
	return metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
}

package plane

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

const schedulerConfig = `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: %q, qps: 5000, burst: 5000}
leaderElection: {leaderElect: false}
percentageOfNodesToScore: 100
podInitialBackoffSeconds: %d
podMaxBackoffSeconds: %[2]d
extenders: [{urlPrefix: %q, filterVerb: filter, bindVerb: %q, nodeCacheCapable: true, httpTimeout: 60s}]
`

// refusedBinding is in the message of a pod that found a node under a scheduler that only observes.
const refusedBinding = "observing only"

// narrowing gets the nodes that passed all of the scheduler's filters, and returns those to keep.
type narrowing func(pod *corev1.Pod, feasible []string) []string

// runScheduler runs kube-scheduler until the test ends, and returns the path of its log. One that
// does not bind tries each pod once.
func (p *Plane) runScheduler(t *testing.T, binds bool, narrow narrowing) string {
	t.Helper()
	extender := httptest.NewServer(extenderFor(narrow))
	t.Cleanup(extender.Close)

	backoffSeconds, bindVerb := 3600, "bind"
	if binds {
		backoffSeconds, bindVerb = 1, ""
	}
	folder := t.TempDir()
	config := filepath.Join(folder, "scheduler.yaml")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, schedulerConfig, p.kubeconfig, backoffSeconds, extender.URL, bindVerb), 0o600))
	log, err := os.Create(filepath.Join(folder, "scheduler.log"))
	require.NoError(t, err)

	// Synchronous preemption deletes the victims before it reports on the pod. An idle scheduler would
	// cut a backoff short, and try the pod again.
	command := exec.Command(filepath.Join(p.assets, "kube-scheduler"), "--config="+config, "--secure-port=0",
		"--vmodule=schedule_one=10,preemption=2", "--feature-gates=SchedulerAsyncPreemption=false,SchedulerPopFromBackoffQ=false")
	command.Stdout, command.Stderr = log, log
	require.NoError(t, command.Start())
	t.Cleanup(func() {
		require.NoError(t, command.Process.Kill())
		_ = command.Wait() // It reports the kill.
		require.NoError(t, log.Close())
	})
	return log.Name()
}

func extenderFor(narrow narrowing) http.Handler {
	type message struct {
		Pod       *corev1.Pod `json:",omitempty"`
		NodeNames []string
		Error     string
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request message
		reply := message{Error: refusedBinding}
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			reply.Error = err.Error()
		} else if r.URL.Path == "/filter" {
			reply = message{NodeNames: append([]string{}, narrow(request.Pod, request.NodeNames)...)}
		}
		_ = json.NewEncoder(w).Encode(reply) // It fails only once the scheduler is gone.
	})
}

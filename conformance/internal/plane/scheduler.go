package plane

import (
	"context"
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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const schedulerConfig = `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: %q, qps: 5000, burst: 5000}
leaderElection: {leaderElect: false}
percentageOfNodesToScore: 100
podInitialBackoffSeconds: 3600
podMaxBackoffSeconds: 3600
# No PV controller runs, so a claim must not be waited for.
profiles: [{schedulerName: default-scheduler, plugins: {reserve: {disabled: [{name: VolumeBinding}]}, preBind: {disabled: [{name: VolumeBinding}]}}}]
extenders: [{urlPrefix: %q, filterVerb: filter, bindVerb: %q, nodeCacheCapable: true, httpTimeout: 60s}]
`

// refusedBinding is in the message of a pod that found a node under a scheduler that only observes.
const refusedBinding = "observing only"

// narrowing gets the nodes that passed all of the scheduler's filters, and returns those to keep.
type narrowing func(pod *corev1.Pod, feasible []string) []string

// runScheduler runs kube-scheduler until the test ends, and returns the path of its log. It tries
// each pod once.
func (p *Plane) runScheduler(t *testing.T, binds bool, narrow narrowing) string {
	t.Helper()
	extender := httptest.NewServer(extenderFor(narrow))
	t.Cleanup(extender.Close)

	bindVerb := "bind" // the extender binds, and so refuses to
	if binds {
		bindVerb = ""
	}
	folder := t.TempDir()
	config := filepath.Join(folder, "scheduler.yaml")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, schedulerConfig, p.kubeconfig, extender.URL, bindVerb), 0o600))
	log, err := os.Create(filepath.Join(folder, "scheduler.log"))
	require.NoError(t, err)

	// Synchronous preemption deletes the victims before it reports on the pod. An idle scheduler would
	// cut a backoff short, and try the pod again.
	command := exec.Command(filepath.Join(p.assets, "kube-scheduler"), "--config="+config, "--secure-port=0",
		"--vmodule=schedule_one=10,preemption=2,executor=2", "--feature-gates=SchedulerAsyncPreemption=false,SchedulerPopFromBackoffQ=false")
	command.Stdout, command.Stderr = log, log
	require.NoError(t, command.Start())
	t.Cleanup(func() {
		require.NoError(t, command.Process.Kill())
		_ = command.Wait() // It reports the kill.
		require.NoError(t, log.Close())
	})
	return log.Name()
}

// awaitAttempt returns the PodScheduled condition that the scheduler gives a pod.
func (p *Plane) awaitAttempt(t *testing.T, pod *corev1.Pod) corev1.PodCondition {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	events, err := p.CoreV1().Pods(pod.Namespace).Watch(ctx, metav1.SingleObject(pod.ObjectMeta))
	require.NoError(t, err)
	defer events.Stop()
	for event := range events.ResultChan() {
		if now, ok := event.Object.(*corev1.Pod); ok && len(now.Status.Conditions) > 0 {
			return now.Status.Conditions[0]
		}
	}
	require.FailNow(t, "the scheduler made no attempt", pod.Name)
	return corev1.PodCondition{}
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

package plane

import (
	"context"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

var (
	scoreLine = regexp.MustCompile(`"Plugin scored node for pod".* pod="([^"]+)" plugin="(\w+)" node="([^"]+)" score=(\d+)`)
	// postFilter is what the plugins that run after a failure append to the message.
	postFilter = regexp.MustCompile(`( no new claims to deallocate| preemption:| not found).*`)
)

// Observer is a scheduler that decides about one pod at a time and binds none.
type Observer struct {
	plane *Plane
	log   io.Reader
	// feasible maps a pod's UID to the nodes that passed the filters.
	feasible sync.Map
}

// Decision is what the scheduler made of a pod.
type Decision struct {
	// Pod is as stored.
	Pod *corev1.Pod
	// Feasible is sorted.
	Feasible []string
	// Message says why no node is feasible.
	Message string
	// Nominated is the node on which the scheduler preempted.
	Nominated string
	// Scores holds the weighted scores by node, then plugin, if several nodes are feasible.
	Scores map[string]map[string]int64
	// ScoreError says why scoring failed.
	ScoreError string
}

// Observe starts a scheduler for the rest of the test. Store the cluster first: a new scheduler's
// cache cannot lag behind it.
func (p *Plane) Observe(t *testing.T) *Observer {
	t.Helper()
	o := &Observer{plane: p}
	log, err := os.Open(p.runScheduler(t, false, func(pod *corev1.Pod, feasible []string) []string {
		o.feasible.LoadOrStore(pod.UID, slices.Sorted(slices.Values(feasible)))
		return feasible
	}))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, log.Close()) })
	o.log = log
	return o
}

// Decide creates a pod, waits for the scheduler's attempt at it, and deletes it.
func (o *Observer) Decide(t *testing.T, submitted *corev1.Pod) Decision {
	t.Helper()
	d := Decision{Pod: o.plane.storePod(t, submitted)}
	status := o.awaitAttempt(t, d.Pod)
	require.NoError(t, o.plane.CoreV1().Pods(d.Pod.Namespace).Delete(t.Context(), d.Pod.Name, *metav1.NewDeleteOptions(0)))

	condition := status.Conditions[0]
	feasible, found := o.feasible.Load(d.Pod.UID)
	switch d.Feasible, _ = feasible.([]string); {
	case !found:
		require.Equal(t, corev1.PodReasonUnschedulable, condition.Reason, condition.Message)
		d.Message, d.Nominated = postFilter.ReplaceAllString(condition.Message, ""), status.NominatedNodeName
	case strings.Contains(condition.Message, refusedBinding):
		d.Scores = o.readScores(t, d.Pod)
	default:
		d.ScoreError = condition.Message
	}
	return d
}

func (o *Observer) awaitAttempt(t *testing.T, pod *corev1.Pod) corev1.PodStatus {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	events, err := o.plane.CoreV1().Pods(pod.Namespace).Watch(ctx, metav1.SingleObject(pod.ObjectMeta))
	require.NoError(t, err)
	defer events.Stop()
	for event := range events.ResultChan() {
		if now, ok := event.Object.(*corev1.Pod); ok && event.Type == watch.Modified && len(now.Status.Conditions) > 0 {
			return now.Status
		}
	}
	require.FailNow(t, "the scheduler made no attempt", pod.Name)
	return corev1.PodStatus{}
}

// readScores reads on in the log. The scheduler writes scores before it reports on the pod.
func (o *Observer) readScores(t *testing.T, pod *corev1.Pod) map[string]map[string]int64 {
	t.Helper()
	text, err := io.ReadAll(o.log)
	require.NoError(t, err)
	scores := map[string]map[string]int64{}
	for _, match := range scoreLine.FindAllStringSubmatch(string(text), -1) {
		if plugin, node := match[2], match[3]; match[1] == pod.Namespace+"/"+pod.Name {
			if scores[node] == nil {
				scores[node] = map[string]int64{}
			}
			scores[node][plugin], err = strconv.ParseInt(match[4], 10, 64)
			require.NoError(t, err)
		}
	}
	return scores
}

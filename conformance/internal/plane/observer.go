package plane

import (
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
	"k8s.io/apimachinery/pkg/types"
)

var (
	scoreLine = regexp.MustCompile(`"Plugin scored node for pod".* pod="([^"]+)" plugin="(\w+)" node="([^"]+)" score=(\d+)`)
	// From 1.35 a victim that terminates already has a line of its own, with the fields in another order.
	victimLine  = regexp.MustCompile(`(?:preempted victim Pod|Victim Pod is already being deleted[^"]*)".* preemptor="([^"]+)".*`)
	victimField = regexp.MustCompile(` victim="([^/"]+)/([^"]+)"`)
	nodeField   = regexp.MustCompile(` node="([^"]+)"`)
	// postFilter is what the plugins that run after a failure append to the message.
	postFilter = regexp.MustCompile(`\.( no new claims to deallocate| preemption:| not found).*`)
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
	Victims   []types.NamespacedName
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

// Decide creates a pod, waits for the scheduler's attempt at it, and deletes it. Its victims, if any,
// stay as terminating pods.
func (o *Observer) Decide(t *testing.T, submitted *corev1.Pod) Decision {
	t.Helper()
	d := Decision{Pod: o.submit(t, submitted)}
	condition := o.plane.awaitAttempt(t, d.Pod)
	require.NoError(t, o.plane.CoreV1().Pods(d.Pod.Namespace).Delete(t.Context(), d.Pod.Name, *metav1.NewDeleteOptions(0)))
	// The scheduler logs scores and victims before it reports on the pod.
	log, err := io.ReadAll(o.log)
	require.NoError(t, err)

	feasible, found := o.feasible.Load(d.Pod.UID)
	switch d.Feasible, _ = feasible.([]string); {
	case !found:
		require.Equal(t, corev1.PodReasonUnschedulable, condition.Reason, condition.Message)
		d.Message = postFilter.ReplaceAllString(condition.Message, ".")
		d.readVictims(string(log))
	case strings.Contains(condition.Message, refusedBinding):
		d.readScores(t, string(log))
	default:
		d.ScoreError = condition.Message
	}
	return d
}

// submit holds a nominated pod behind a gate until its status is stored.
func (o *Observer) submit(t *testing.T, pod *corev1.Pod) *corev1.Pod {
	t.Helper()
	if pod.Status.NominatedNodeName == "" {
		return o.plane.storePod(t, pod)
	}
	pod = pod.DeepCopy()
	pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "nomination"}}
	pod = o.plane.storePod(t, pod)
	pod.Spec.SchedulingGates = nil
	pod, err := o.plane.CoreV1().Pods(pod.Namespace).Update(t.Context(), pod, metav1.UpdateOptions{})
	require.NoError(t, err)
	return pod
}

func (d *Decision) linesIn(log string, line *regexp.Regexp) [][]string {
	return slices.DeleteFunc(line.FindAllStringSubmatch(log, -1), func(match []string) bool {
		return match[1] != d.Pod.Namespace+"/"+d.Pod.Name
	})
}

func (d *Decision) readScores(t *testing.T, log string) {
	t.Helper()
	d.Scores = map[string]map[string]int64{}
	for _, match := range d.linesIn(log, scoreLine) {
		plugin, node := match[2], match[3]
		score, err := strconv.ParseInt(match[4], 10, 64)
		require.NoError(t, err)
		if d.Scores[node] == nil {
			d.Scores[node] = map[string]int64{}
		}
		d.Scores[node][plugin] = score
	}
}

func (d *Decision) readVictims(log string) {
	for _, match := range d.linesIn(log, victimLine) {
		victim := victimField.FindStringSubmatch(match[0])
		d.Nominated = nodeField.FindStringSubmatch(match[0])[1]
		d.Victims = append(d.Victims, types.NamespacedName{Namespace: victim[1], Name: victim[2]})
	}
}

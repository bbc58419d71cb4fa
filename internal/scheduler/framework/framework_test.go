package framework_test

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/api/newer"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/reason"
)

// tickets gives each pod with the label "ticket" one when it is bound, and counts those that are out.
type tickets struct {
	out    int
	cycles *int
}

type ticket struct{}

var (
	_ framework.Reserver  = (*tickets)(nil)
	_ framework.Selective = (*tickets)(nil)
)

func (p *tickets) Fork() framework.Plugin                          { return &tickets{p.out, p.cycles} }
func (*tickets) AppendKey(key []byte, _ *corev1.Pod) []byte        { return key }
func (*tickets) Concerns(pod *corev1.Pod) bool                     { return pod.Labels["ticket"] != "" }
func (*tickets) Reserve(*framework.Cycle, *framework.NodeInfo) any { return &ticket{} }
func (p *tickets) PreFilter(*framework.Cycle) framework.Filter     { *p.cycles++; return p }

func (*tickets) Reasons(*framework.Cycle, *framework.NodeInfo, framework.Failure) []reason.Reason {
	return nil
}

func (*tickets) FilterNode(c *framework.Cycle, n *framework.NodeInfo) {
	c.NotChecked(reason.Reason{Code: reason.NotChecked, Subject: n.Name})
}

func (p *tickets) IndexPod(pod *framework.PodInfo, _ *framework.NodeInfo, present bool) {
	switch {
	case framework.Reserved[*ticket](pod) == nil:
	case present:
		p.out++
	default:
		p.out--
	}
}

// newState has the nodes b and a, in that order. cycles counts the calls of PreFilter.
func newState(t *testing.T, inProvision bool) (s *framework.State, cycles *int) {
	t.Helper()
	cycles = new(int)
	s, err := framework.NewState(&framework.Config{Registry: []framework.Registration{
		{Name: "Tickets", InProvision: inProvision, New: func(*framework.Config) framework.Plugin { return &tickets{cycles: cycles} }},
	}})
	require.NoError(t, err)
	for _, name := range []string{"b", "a"} {
		s.SupposeNode(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	return s, cycles
}

func podOn(node, ticket string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "p", Labels: map[string]string{"ticket": ticket}}, Spec: corev1.PodSpec{NodeName: node}}
}

func TestWhatWasReservedStaysWithThePodOnItsNode(t *testing.T) {
	set := func(pod *corev1.Pod) func(*framework.State) {
		return func(s *framework.State) { s.SetPod(pod, newer.PodLevelStatus{}) }
	}
	for name, c := range map[string]struct {
		change func(*framework.State)
		want   int
	}{
		"an update":                 {set(podOn("a", "")), 1},
		"the same binding":          {func(s *framework.State) { s.Bind(podOn("", "yes"), "a") }, 1},
		"its node goes":             {func(s *framework.State) { s.DeleteNode("a") }, 1},
		"a binding that needs none": {func(s *framework.State) { s.Bind(podOn("", ""), "a") }, 0},
		"a node that is not set":    {func(s *framework.State) { s.Bind(podOn("", "yes"), "c") }, 0},
		"another node":              {set(podOn("b", "yes")), 0},
		"no node":                   {set(podOn("", "yes")), 0},
		"a deletion":                {func(s *framework.State) { s.DeletePod("default", "p") }, 0},
	} {
		s, _ := newState(t, false)
		s.Bind(podOn("", "yes"), "a")
		fork := s.Fork()
		c.change(fork)
		assert.Equal(t, c.want, framework.PluginOf[*tickets](fork).out, name)
		assert.Equal(t, 1, framework.PluginOf[*tickets](s).out, "%s changed the original", name)
	}
}

func TestAPodThatConcernsNoRuleCostsNoCycle(t *testing.T) {
	s, cycles := newState(t, false)
	s.Bind(podOn("", ""), "a")
	filter, _ := s.NewNodeFilter(podOn("", ""))
	assert.Nil(t, filter)
	assert.Zero(t, *cycles)
	assert.Len(t, s.PodsOn("a"), 1)
}

func TestANewNodeMeetsEveryRuleThatProvisionLacks(t *testing.T) {
	for _, inProvision := range []bool{false, true} {
		s, _ := newState(t, inProvision)
		filter, _ := s.NewNodeFilter(podOn("", "yes"))
		assert.Equal(t, inProvision, filter == nil)
	}
}

func TestWhatIsNotedFromNodeToNodeIsSorted(t *testing.T) {
	s, _ := newState(t, false)
	c := s.Schedule(podOn("", "yes"))
	defer c.Done()
	c.Run()
	assert.Equal(t, []reason.Reason{{Code: reason.NotChecked, Subject: "a"}, {Code: reason.NotChecked, Subject: "b"}}, c.SortedUnchecked())
}

func TestAPluginCannotWriteToTheCluster(t *testing.T) {
	cycle, view, state := reflect.TypeFor[*framework.Cycle](), reflect.TypeFor[*framework.View](), reflect.TypeFor[*framework.State]()
	var writers []string
	for i := range state.NumMethod() {
		name := state.Method(i).Name
		if _, reads := view.MethodByName(name); !reads {
			_, offered := cycle.MethodByName(name)
			assert.False(t, offered, name)
			writers = append(writers, name)
		}
	}
	assert.Subset(t, writers, []string{"Bind", "DeleteNode", "DeletePod", "Lift", "SetNode", "SetObject", "SetPod", "SupposeNode"})
}

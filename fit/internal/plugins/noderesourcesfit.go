package plugins

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/fix/podedit"
	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/pod/demand"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
)

var (
	_ framework.Configurable = (*nodeResourcesFit)(nil)
	_ framework.NodeIndexer  = (*nodeResourcesFit)(nil)
	_ framework.PodIndexer   = (*nodeResourcesFit)(nil)
	_ framework.NodeScorer   = (*nodeResourcesFit)(nil)
	_ framework.SetFilter    = (*resourcesFilter)(nil)
	_ framework.Limiter      = (*resourcesFilter)(nil)
	_ framework.Fixer        = (*resourcesFilter)(nil)
)

var (
	statusTooManyPods = &framework.Status{Code: reason.TooManyPods, Text: "Too many pods", Order: -1, Cumulative: true}
	statusStandard    = [demand.StandardCount]*framework.Status{
		insufficient(corev1.ResourceCPU, demand.CPU), insufficient(corev1.ResourceMemory, demand.Memory),
		insufficient(corev1.ResourceEphemeralStorage, demand.Storage),
	}
)

func insufficient(name corev1.ResourceName, order int) *framework.Status {
	return &framework.Status{Code: reason.InsufficientResource, Resource: name, Text: "Insufficient " + string(name), Order: order, Cumulative: true}
}

// nodeResourcesFit keeps a pod off the nodes without room for it. Its score is in
// noderesourcesscore.go. For each resource it has the nodes' free amounts, and a ladder of them.
type nodeResourcesFit struct {
	full     postings.Set
	free     cow.Vector[[columns]int64]
	standard [columns]postings.Ladder
	scalars  cow.Map[corev1.ResourceName, scalarIndex]
}

// The node's [idleScore] is indexed as one more standard resource.
const (
	idleColumn = demand.StandardCount
	columns    = idleColumn + 1
)

type scalarIndex struct {
	status *framework.Status
	free   cow.Map[int, int64]
	ladder postings.Ladder
}

func (x *scalarIndex) Fork() scalarIndex {
	return scalarIndex{x.status, x.free.Fork(), x.ladder.Fork()}
}

func (p *nodeResourcesFit) Fork() framework.Plugin {
	fork := &nodeResourcesFit{full: p.full.Fork(), free: p.free.Fork(), scalars: p.scalars.Fork()}
	for i := range p.standard {
		fork.standard[i] = p.standard[i].Fork()
	}
	return fork
}

func (*nodeResourcesFit) AppendKey(key []byte, pod *corev1.Pod) []byte {
	d := demand.Pending(pod, release.Release{})
	key = framework.AppendMessage(key, pod.Spec.Resources) // whose defaults differ by release
	scored := scoredRequests(pod, &d)
	for _, units := range [...]int64{d.Standard[0], d.Standard[1], d.Standard[2], d.Scored[0], d.Scored[1], scored.Scored[0], scored.Scored[1]} {
		key = binary.AppendVarint(key, units)
	}
	for _, s := range d.Scalars {
		key = binary.AppendVarint(framework.AppendText(key, string(s.Name)), s.Amount)
	}
	return key
}

func (p *nodeResourcesFit) IndexNode(n *framework.NodeInfo, present bool) {
	if !present {
		empty := framework.NodeInfo{Slot: n.Slot, MaxPods: 1}
		p.indexStandard(&empty)
		for _, s := range n.Scalars {
			p.indexScalar(s.Name, n.Slot, 0)
		}
		return
	}
	if n.Slot == p.free.Len() {
		p.free.Append([columns]int64{})
	}
	p.indexStandard(n)
	for _, s := range n.Scalars {
		p.indexScalar(s.Name, n.Slot, s.Free())
	}
}

func (p *nodeResourcesFit) IndexPod(pod *framework.PodInfo, n *framework.NodeInfo, _ bool) {
	if n.Slot == framework.NoSlot {
		return
	}
	p.indexStandard(n)
	for _, s := range pod.Demand.Scalars {
		p.indexScalar(s.Name, n.Slot, n.Scalar(s.Name).Free())
	}
}

func (p *nodeResourcesFit) indexStandard(n *framework.NodeInfo) {
	p.full.Put(n.Slot, isFull(n))
	free := [columns]int64{idleColumn: idleScore(n)}
	for i := range n.Standard {
		free[i] = n.Standard[i].Free()
	}
	if indexed := p.free.At(n.Slot); indexed != free {
		for i := range free {
			p.standard[i].Move(n.Slot, indexed[i], free[i])
		}
		*p.free.Edit(n.Slot) = free
	}
}

func (p *nodeResourcesFit) indexScalar(name corev1.ResourceName, slot int, free int64) {
	if free == 0 && p.scalars.Ref(name) == nil { // as for the huge pages that every node lists
		return
	}
	x := p.scalars.Edit(name)
	if x.status == nil {
		x.status = insufficient(name, demand.StandardCount)
	}
	x.ladder.Move(slot, x.free.Get(slot), free)
	if free > 0 {
		x.free.Set(slot, free)
	} else {
		x.free.Delete(slot)
	}
	if x.free.Len() == 0 {
		p.scalars.Delete(name)
	}
}

func isFull(n *framework.NodeInfo) bool { return int64(len(n.Pods)) >= n.MaxPods }

// resourcesFilter numbers the resources as the pod's demand does.
type resourcesFilter struct {
	*nodeResourcesFit
	scalars []scalarRequest
	room    [2]scalarRequest // for scalars, which are seldom more
	// uneven is true if some resource is not counted on every node.
	uneven bool
	fields map[corev1.ResourceName]string
}

type scalarRequest struct {
	status *framework.Status
	// ignored by the profile, or provided by another plugin to the nodes that have none
	ignored, provided bool
	// ofCluster is an extended resource before a kubelet, which takes one that it does not list to be the cluster's.
	ofCluster bool
}

func (p *nodeResourcesFit) PreFilter(c *framework.Cycle) framework.Filter {
	f := framework.NewCycleState[resourcesFilter](c)
	f.nodeResourcesFit, f.scalars = p, f.room[:0]
	for _, s := range c.Demand.Scalars {
		r := scalarRequest{
			ignored:   framework.Args[fitArgs](c.Profile).ignores(s.Name) && resources.IsExtended(s.Name),
			provided:  c.ProviderOf(s.Name) != nil,
			ofCluster: c.Kubelet && resources.IsExtended(s.Name),
		}
		if x := p.scalars.Ref(s.Name); x != nil {
			r.status = x.status
		} else {
			r.status = insufficient(s.Name, demand.StandardCount)
		}
		f.scalars, f.uneven = append(f.scalars, r), f.uneven || r.ignored || r.provided || c.Kubelet
	}
	return f
}

func (a fitArgs) ignores(name corev1.ResourceName) bool {
	group, _, _ := strings.Cut(string(name), "/")
	return slices.Contains(a.IgnoredResources, string(name)) || slices.Contains(a.IgnoredResourceGroups, group)
}

func (f *resourcesFilter) status(i int) *framework.Status {
	if i < demand.StandardCount {
		return statusStandard[i]
	}
	return f.scalars[i-demand.StandardCount].status
}

// request returns how much of a resource the pod needs on a node, and the node's state.
func (f *resourcesFilter) request(c *framework.Cycle, n *framework.NodeInfo, i int) (int64, framework.Resource) {
	if i < demand.StandardCount {
		return c.Demand.Standard[i], n.Standard[i]
	}
	name, want := c.Demand.At(i)
	r, has := f.scalars[i-demand.StandardCount], n.Scalar(name)
	if r.ignored || r.provided && has.Allocatable == 0 || r.ofCluster && !has.Listed {
		want = 0
	}
	return want, has.Resource
}

// FilterNodes counts a node under every resource that it lacks, so each is tested on all the nodes
// that came this far.
func (f *resourcesFilter) FilterNodes(c *framework.Cycle, nodes postings.Bits) {
	if f.uneven {
		c.FilterEach(nodes)
		return
	}
	entered, before := c.CloneBits(nodes), c.Count
	if f.full.Len() > 0 {
		f.full.RemoveFrom(nodes)
		c.Tally(statusTooManyPods)
	}
	for i := range c.Demand.Len() {
		switch name, want := c.Demand.At(i); {
		case want == 0:
		case c.Count == before: // no node has left yet, which spares the copy
			f.keepEnough(nodes, i, name, want)
			c.Tally(f.status(i))
		default:
			enough := c.CloneBits(entered)
			f.keepEnough(enough, i, name, want)
			if lacking := before - enough.Count(); lacking > 0 {
				c.CountNodes(f.status(i), lacking)
				nodes.And(enough)
				c.Count = nodes.Count()
			}
		}
	}
}

func (p *nodeResourcesFit) keepEnough(nodes postings.Bits, i int, name corev1.ResourceName, want int64) {
	if i < demand.StandardCount {
		p.keepAtLeast(nodes, i, want)
	} else if x := p.scalars.Ref(name); x != nil {
		x.ladder.Keep(nodes, want, x.free.Get)
	} else {
		clear(nodes)
	}
}

func (p *nodeResourcesFit) keepAtLeast(nodes postings.Bits, column int, want int64) {
	p.standard[column].Keep(nodes, want, func(slot int) int64 { return p.free.Ref(slot)[column] })
}

func (f *resourcesFilter) FilterNode(c *framework.Cycle, n *framework.NodeInfo) {
	if isFull(n) {
		c.Fail(framework.Failure{Status: statusTooManyPods, Resolvable: true})
	}
	for i := range c.Demand.Len() {
		if want, has := f.request(c, n, i); want > 0 && want > has.Free() {
			c.Fail(framework.Failure{Status: f.status(i), Want: want, Free: has.Free(), Resolvable: want <= has.Allocatable})
		}
	}
}

func (f *resourcesFilter) Room(c *framework.Cycle, n *framework.NodeInfo) int {
	room := min(n.MaxPods-int64(len(n.Pods)), framework.Unlimited)
	for i := range c.Demand.Len() {
		if want, has := f.request(c, n, i); want > 0 {
			room = min(room, has.Free()/want)
		}
	}
	return int(max(room, 0))
}

func (f *resourcesFilter) Reasons(c *framework.Cycle, n *framework.NodeInfo, failure framework.Failure) []reason.Reason {
	if failure.Status == statusTooManyPods {
		return []reason.Reason{{Code: failure.Code, Subject: string(corev1.ResourcePods), Found: strconv.FormatInt(n.MaxPods, 10)}}
	}
	if f.fields == nil {
		f.fields = requestFields(&resources.Defaulted(c.Pod, c.Release).Spec)
	}
	name := failure.Resource
	reasons := []reason.Reason{{
		Code: failure.Code, Field: cmp.Or(f.fields[name], allContainers), Subject: string(name),
		Want: amount.Quantity(name, failure.Want).String(), Found: amount.Quantity(name, failure.Free).String(),
	}}
	if others := offeredInstead(n, name); others != nil && n.Scalar(name).Allocatable == 0 {
		reasons = append(reasons, reason.Reason{Code: reason.ResourceNotOffered, Field: reasons[0].Field, Subject: string(name), Found: strings.Join(others, ", ")})
	}
	return reasons
}

// offeredInstead returns the node's resources from the vendor of another, such as the slices of a GPU.
func offeredInstead(n *framework.NodeInfo, name corev1.ResourceName) (others []string) {
	vendor, _, _ := strings.Cut(string(name), "/")
	for _, s := range n.Scalars {
		if s.Allocatable > 0 && strings.HasPrefix(string(s.Name), vendor+"/") {
			others = append(others, string(s.Name))
		}
	}
	return others
}

const allContainers = "spec.containers"

// requestFields returns the path of each request, or of the list of containers if several add up.
func requestFields(spec *corev1.PodSpec) map[corev1.ResourceName]string {
	fields := map[corev1.ResourceName]string{}
	note := func(owner string, requests corev1.ResourceList) {
		for name := range requests {
			if fields[name] != "" && owner != "spec" {
				fields[name] = allContainers
			} else {
				fields[name] = owner + ".resources.requests[" + string(name) + "]"
			}
		}
	}
	for i := range spec.Containers {
		note("spec.containers["+strconv.Itoa(i)+"]", spec.Containers[i].Resources.Requests)
	}
	for i := range spec.InitContainers {
		note("spec.initContainers["+strconv.Itoa(i)+"]", spec.InitContainers[i].Resources.Requests)
	}
	if spec.Resources != nil {
		note("spec", spec.Resources.Requests)
	}
	return fields
}

func (*resourcesFilter) Fix(c *framework.Cycle, _ *framework.NodeInfo, failures []framework.Failure, d *framework.FixDraft) {
	if failures[0].Status == statusTooManyPods {
		return
	}
	for _, f := range failures {
		d.EditPod(podedit.LowerRequest(&d.Pod.Spec, f.Resource, f.Free)...)
		lowered := demand.Pending(d.Pod, c.Release)
		d.Cut = max(d.Cut, 1-float64(lowered.Of(f.Resource))/float64(f.Want))
	}
}

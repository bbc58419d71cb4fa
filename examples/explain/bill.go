package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
)

// bill is the answer for all workloads together: where the replicas go that have no node yet.
type bill struct {
	OnExistingNodes int        `json:"onExistingNodes"`
	OnNewNodes      int        `json:"onNewNodes"`
	Machines        []machines `json:"machines"`
	// Price is per hour. It leaves out the machines whose price is unknown, which set PriceUnknown.
	Price        float64         `json:"price"`
	PriceUnknown bool            `json:"priceUnknown,omitempty"`
	Unplaced     []*shortfall    `json:"unplaced,omitempty"`
	NotChecked   []reason.Reason `json:"notChecked,omitempty"`
}

// machines is Count machines of one type, place and load. The other fields describe one of them.
type machines struct {
	Count        int                   `json:"count"`
	Pool         string                `json:"pool"`
	InstanceType string                `json:"instanceType"`
	Offering     instancetype.Offering `json:"offering"`
	// Requests includes those of the daemons.
	Requests    corev1.ResourceList `json:"requests"`
	Allocatable corev1.ResourceList `json:"allocatable"`
	// Pods counts them by workload, as namespace/name.
	Pods map[string]int `json:"pods"`
}

// shortfall is the replicas of one workload that get no place, and why the first does not.
type shortfall struct {
	objectRef
	Replicas int             `json:"replicas"`
	Message  string          `json:"message"`
	Reasons  []reason.Reason `json:"reasons,omitempty"`
}

// biller works out a bill, without changing the world.
type biller struct {
	*world
	bill
	ledger     ledger
	newcomers  []*corev1.Pod
	workloadOf map[*corev1.Pod]objectRef
	shortfalls map[objectRef]*shortfall
}

func (w *world) bill() (bill, error) {
	b := &biller{
		world: w, bill: bill{Machines: []machines{}}, ledger: w.newLedger(),
		workloadOf: map[*corev1.Pod]objectRef{}, shortfalls: map[objectRef]*shortfall{},
	}
	cluster := b.withNewDaemons()
	for _, s := range w.subjects {
		b.enlist(s)
	}
	if len(b.newcomers) == 0 {
		return b.bill, nil
	}
	plan, err := w.planner.Pack(context.Background(), b.newcomers, nodepool.PackOptions{Cluster: cluster})
	if err != nil {
		return bill{}, err
	}
	b.addPlan(&plan)
	slices.SortStableFunc(b.Unplaced, func(x, y *shortfall) int {
		return cmp.Or(cmp.Compare(x.Namespace, y.Namespace), cmp.Compare(x.Name, y.Name))
	})
	return b.bill, nil
}

// enlist adds the subject's missing replicas to the newcomers, for as long as its quotas last.
func (b *biller) enlist(s *subject) {
	left := s.missing()
	if left == 0 {
		return
	}
	pod, err := b.admit(s, s.written)
	for ; err == nil && left > 0; left-- {
		if !isStored(pod) {
			if err = b.ledger.admit(pod); err != nil {
				break
			}
		}
		b.newcomers, b.workloadOf[pod] = append(b.newcomers, pod), s.workload()
	}
	if err != nil {
		b.leaveOut(s.workload(), left, err)
	}
}

// workload names what a subject counts towards: the owner of a pod, or else the subject itself.
func (s *subject) workload() objectRef {
	if s.owner != nil {
		return s.owner.ref()
	}
	if owner := metav1.GetControllerOfNoCopy(s.written); owner != nil {
		return objectRef{owner.Kind, s.GetNamespace(), owner.Name}
	}
	return s.ref()
}

func (b *biller) leaveOut(workload objectRef, replicas int, why error) {
	if b.shortfalls[workload] == nil {
		b.shortfalls[workload] = &shortfall{objectRef: workload, Message: why.Error(), Reasons: reasonsOf(why)}
		b.Unplaced = append(b.Unplaced, b.shortfalls[workload])
	}
	b.shortfalls[workload].Replicas += replicas
}

func (b *biller) addPlan(plan *nodepool.Plan) {
	b.Price, b.PriceUnknown, b.NotChecked = plan.Price, plan.PriceUnknown, plan.NotChecked
	for i, pod := range plan.Unplaced {
		b.leaveOut(b.workloadOf[pod], 1, plan.Refusals[i])
	}
	positions := map[string]int{}
	for _, claim := range plan.Claims {
		b.OnNewNodes += len(claim.Pods)
		m := machines{Pool: claim.Pool, InstanceType: claim.InstanceType, Offering: claim.Offering, Requests: claim.Requests, Pods: map[string]int{}}
		for _, pod := range claim.Pods {
			m.Pods[pod.Namespace+"/"+b.workloadOf[pod].Name]++
		}
		key := fmt.Sprint(m.Pool, " ", m.InstanceType, m.Offering, amounts(m.Requests), m.Pods)
		if _, seen := positions[key]; !seen {
			t, _ := b.catalog.Type(m.InstanceType)
			m.Allocatable = t.Allocatable
			positions[key], b.Machines = len(b.Machines), append(b.Machines, m)
		}
		b.Machines[positions[key]].Count++
	}
	b.OnExistingNodes += len(plan.Bindings) - b.OnNewNodes
}

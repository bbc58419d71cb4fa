package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/examples/internal/cli"
	"github.com/kubematch/kubematch/reason"
)

func (p *page) bill(r *report) {
	b := &r.Bill
	bought, leftOut := 0, 0
	for _, m := range b.Machines {
		bought += m.Count
	}
	for _, s := range b.Unplaced {
		leftOut += s.Replicas
	}
	if b.OnExistingNodes+b.OnNewNodes+leftOut == 0 {
		return
	}
	remark := "nothing to buy"
	if bought > 0 {
		remark = "buy " + cli.Count(bought, "machine") + " for " + total(b.Price, b.PriceUnknown)
	}
	p.heading("All replicas together", remark)
	p.line()
	p.row("new pods", plain.of("%d on existing nodes, %d on new ones, %d left out", b.OnExistingNodes, b.OnNewNodes, leftOut))
	p.shortfalls(r)
	for _, unchecked := range b.NotChecked {
		p.row("not checked", plain.of("%s", unchecked.Subject))
	}
	if bought > 0 {
		p.line()
		p.machines(b.Machines)
	}
}

func (p *page) shortfalls(r *report) {
	explained := map[objectRef]verdict{}
	for _, e := range r.Workloads {
		if !e.Verdict.runs() {
			explained[e.workload] = e.Verdict
		}
	}
	for _, s := range r.Bill.Unplaced[:min(len(r.Bill.Unplaced), rowsShown)] {
		why := s.Message
		if v, ok := explained[s.objectRef]; ok {
			why = string(v) + ", as above"
		} else if len(s.Reasons) == 1 && s.Reasons[0].Code == reason.NoPools {
			why = "the nodes have no more room for it, and there is no pool"
		}
		p.row("left out", yellow.of("%d", s.Replicas), plain.of(" of %s: %s", s.objectRef, why))
	}
	p.more(len(r.Bill.Unplaced)-rowsShown, "workload")
}

func (p *page) machines(all []machines) {
	rows := [][]string{{"BUY", "POOL", "OFFERING", "EACH", "CPU", "MEMORY", "PODS ON EACH"}}
	for _, m := range all[:min(len(all), rowsShown)] {
		rows = append(rows, []string{
			fmt.Sprintf("%d × %s", m.Count, m.InstanceType), m.Pool, where(m.Offering), cli.Price(m.Offering.Price, m.Offering.PriceUnknown),
			m.use(corev1.ResourceCPU), m.use(corev1.ResourceMemory), m.load(),
		})
	}
	p.table(rows)
	p.more(len(all)-rowsShown, "row")
}

func (m *machines) use(name corev1.ResourceName) string {
	used, room := m.Requests[name], m.Allocatable[name]
	if room.IsZero() {
		return "-"
	}
	return fmt.Sprintf("%.0f%%", 100*used.AsApproximateFloat64()/room.AsApproximateFloat64())
}

// load names the workloads with the most pods on the machine.
func (m *machines) load() string {
	const few = 3
	workloads := slices.SortedFunc(maps.Keys(m.Pods), func(a, b string) int { return cmp.Or(m.Pods[b]-m.Pods[a], cmp.Compare(a, b)) })
	for i, workload := range workloads {
		_, name, _ := strings.Cut(workload, "/")
		workloads[i] = strconv.Itoa(m.Pods[workload]) + " " + name
	}
	return some(workloads, few, len(workloads))
}

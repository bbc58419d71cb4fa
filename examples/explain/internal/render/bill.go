package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/examples/explain/internal/report"
	"github.com/kubematch/kubematch/examples/internal/cli"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate"
)

func (p *page) bill(r *report.Report) {
	b := &r.Bill
	if b.OnExistingNodes+b.OnNewNodes+len(b.Unplaced) == 0 {
		return
	}
	explained := map[simulate.Ref]bool{}
	for i := range r.Workloads {
		if w := &r.Workloads[i]; w.Unplaced != nil {
			explained[w.Unplaced.Ref] = true
		}
	}
	p.heading("All replicas together", purchase(b))
	p.line()
	p.placements("new pods", b, explained)
	p.machines(b)
}

func purchase(b *simulate.Bill) string {
	bought := 0
	for _, m := range b.Machines {
		bought += m.Count
	}
	switch {
	case bought > 0:
		return "buy " + cli.Count(bought, "machine") + " for " + total(b.Price, b.PriceUnknown)
	case b.OnNewNodes > 0:
		return "new nodes are needed; -catalog would say which"
	}
	return "nothing to buy"
}

// placements counts where pods go. It names those that are not placed, unless they were explained.
func (p *page) placements(label string, b *simulate.Bill, explained map[simulate.Ref]bool) {
	leftOut := 0
	for _, s := range b.Unplaced {
		leftOut += s.Replicas
	}
	p.row(label, plain.of("%d on existing nodes, %d on new ones, %d not placed", b.OnExistingNodes, b.OnNewNodes, leftOut))
	rest := slices.DeleteFunc(slices.Clone(b.Unplaced), func(s simulate.Shortfall) bool { return explained[s.Ref] })
	for _, s := range rest[:min(len(rest), rowsShown)] {
		p.row("not placed", yellow.of("%d", s.Replicas), plain.of(" of %s: %s", s.Ref, cause(&s)))
	}
	p.more(len(rest)-rowsShown, "workload")
}

// cause is a pool's limit, or else the first sentence of why.
func cause(s *simulate.Shortfall) string {
	if len(s.Reasons) == 1 && s.Reasons[0].Code == reason.NoPools {
		return "the nodes have no more room for it, and there is no NodePool"
	}
	if i := slices.IndexFunc(s.Reasons, func(r reason.Reason) bool { return r.Code == reason.OverPoolLimit }); i >= 0 {
		return s.Reasons[i].String()
	}
	first, _, _ := strings.Cut(s.Message, ". ")
	return first
}

func (p *page) machines(b *simulate.Bill) {
	if len(b.Machines) == 0 {
		return
	}
	rows := [][]string{{"BUY", "POOL", "OFFERING", "EACH", "CPU", "MEMORY", "PODS ON EACH"}}
	for _, m := range b.Machines[:min(len(b.Machines), rowsShown)] {
		rows = append(rows, []string{
			fmt.Sprintf("%d × %s", m.Count, m.InstanceType), m.Pool, where(m.Offering), cli.Price(m.Offering.Price, m.Offering.PriceUnknown),
			use(m, corev1.ResourceCPU), use(m, corev1.ResourceMemory), load(m),
		})
	}
	p.line()
	p.table(rows)
	p.more(len(b.Machines)-rowsShown, "row")
}

func use(m simulate.Machines, name corev1.ResourceName) string {
	used, room := m.Requests[name], m.Allocatable[name]
	if room.IsZero() {
		return "-"
	}
	return fmt.Sprintf("%.0f%%", 100*used.AsApproximateFloat64()/room.AsApproximateFloat64())
}

// load names the workloads with the most pods on the machine.
func load(m simulate.Machines) string {
	const few = 3
	workloads := slices.SortedFunc(maps.Keys(m.Pods), func(a, b string) int { return cmp.Or(m.Pods[b]-m.Pods[a], cmp.Compare(a, b)) })
	for i, workload := range workloads {
		_, name, _ := strings.Cut(workload, "/")
		workloads[i] = strconv.Itoa(m.Pods[workload]) + " " + name
	}
	return some(workloads, few, len(workloads))
}

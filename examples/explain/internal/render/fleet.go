package render

import (
	"fmt"
	"slices"

	"github.com/kubematch/kubematch/examples/internal/cli"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
)

// rowsShown is the length of a list of machines or actions. The JSON has them all.
const rowsShown = 20

func (p *page) consolidation(c *nodepool.Consolidation) {
	if c == nil {
		return
	}
	remark := "nothing to save"
	if len(c.Actions) > 0 {
		remark = "would save " + total(c.Savings, slices.ContainsFunc(c.Actions, func(a nodepool.Action) bool { return a.PriceUnknown }))
	}
	p.heading("Consolidation", remark)
	p.line()
	for _, action := range c.Actions[:min(len(c.Actions), rowsShown)] {
		p.action(action)
	}
	p.more(len(c.Actions)-rowsShown, "action")
	p.nodeGroups("stays", c.Kept, func(r reason.Reason) reason.Reason { return reason.Reason{Code: r.Code} })
}

func (p *page) action(a nodepool.Action) {
	label, text := "remove", ""
	if r := a.Replacement; r != nil {
		label, text = "replace", fmt.Sprintf(" with %s, %s", r.InstanceType, where(r.Offering))
	}
	if len(a.Moves) > 0 {
		text += ", moving " + cli.Count(len(a.Moves), "pod")
	}
	p.row(label, bold.of("%s", some(a.Nodes, namesShown, len(a.Nodes))), plain.of("%s: saves %s", text, total(a.Savings, a.PriceUnknown)))
	p.unchecked(label, a.NotChecked)
}

func (p *page) drift(nodes []fit.NodeReasons) {
	if len(nodes) > 0 {
		p.heading("Drift", "Karpenter would replace "+cli.Count(len(nodes), "node"))
		p.line()
		p.nodeGroups("drifted", nodes, func(r reason.Reason) reason.Reason { return r })
	}
}

// nodeGroups prints one row for the nodes whose reasons have the same kind, in the words of the first.
func (p *page) nodeGroups(label string, nodes []fit.NodeReasons, kindOf func(reason.Reason) reason.Reason) {
	var firsts []reason.Reason
	members := map[reason.Reason][]string{}
	for _, node := range nodes {
		for _, r := range node.Reasons {
			names := members[kindOf(r)]
			if len(names) == 0 {
				firsts = append(firsts, r)
			}
			if len(names) == 0 || names[len(names)-1] != node.Node {
				members[kindOf(r)] = append(names, node.Node)
			}
		}
	}
	for _, r := range firsts {
		names := members[kindOf(r)]
		spans := []span{bold.of("%s: ", names[0]), plain.of("%s", r)}
		if others := names[1:]; len(others) > 0 {
			spans = append(spans, faint.of("  (also %s)", some(others, namesShown/2, len(others))))
		}
		p.row(label, spans...)
	}
}

// total writes a sum of prices, from which those that are unknown were left out.
func total(price float64, partial bool) string {
	switch {
	case partial && price == 0:
		return "an unknown amount"
	case partial:
		return "at least " + cli.Price(price, false)
	}
	return cli.Price(price, false)
}

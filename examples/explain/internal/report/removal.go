package report

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kubematch/kubematch/internal/label/spelling"
	"github.com/kubematch/kubematch/selector"
	"github.com/kubematch/kubematch/simulate"
)

// change is World.Drain or World.Lose.
type change func(w *simulate.World, ctx context.Context, nodes ...string) (simulate.Outcome, error)

// remove returns nil if no nodes were chosen.
func remove(ctx context.Context, w *simulate.World, how change, choices []string) (*Removal, error) {
	if len(choices) == 0 {
		return nil, nil
	}
	var nodes []string
	for _, choice := range choices {
		chosen, err := choose(w, choice)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, chosen...)
	}
	slices.Sort(nodes)
	r := &Removal{Nodes: slices.Compact(nodes)}
	var err error
	r.Outcome, err = how(w, ctx, r.Nodes...)
	for _, stall := range r.Outcome.Stalls {
		r.Stalls = append(r.Stalls, Stall{stall, withSteps(stall.Fixes, stall.Namespace)})
	}
	return r, err
}

// choose reads a selector where the text has a character that no node's name has.
func choose(w *simulate.World, choice string) ([]string, error) {
	if strings.ContainsAny(choice, "=!<>(/") {
		s, err := selector.Parse(choice)
		if err != nil {
			return nil, err
		}
		nodes := w.Nodes(s)
		if len(nodes) == 0 {
			return nil, fmt.Errorf("no node matches %s", choice)
		}
		return nodes, nil
	}
	all, names := w.Nodes(selector.Everything()), strings.Split(choice, ",")
	for i := range names {
		names[i] = strings.TrimSpace(names[i])
		if slices.Contains(all, names[i]) {
			continue
		}
		if meant, ok := spelling.Nearest(names[i], all); ok {
			return nil, fmt.Errorf("there is no node %q; did you mean %s?", names[i], meant)
		}
		return nil, fmt.Errorf("there is no node %q", names[i])
	}
	return names, nil
}

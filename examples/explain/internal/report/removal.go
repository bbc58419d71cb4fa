package report

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kubematch/kubematch/internal/label/spelling"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
	"github.com/kubematch/kubematch/simulate"
)

// choice is the nodes that a flag names.
type choice struct {
	selectors []selector.Selector
	names     []string
	// all holds those that are named or selected, sorted.
	all []string
}

// addRemovals asks each question about nodes of the cluster as the manifests leave it.
func (r *Report) addRemovals(ctx context.Context, q Question, w *simulate.World) error {
	for _, question := range []struct {
		flag, name string
		given      []string
		answer     **Removal
		ask        func(choice) (simulate.Outcome, error)
	}{
		{"-drain", "drain", q.Drain, &r.Drain, func(c choice) (simulate.Outcome, error) { return w.Drain(ctx, c.all...) }},
		{"-lose", "loss", q.Lose, &r.Lose, func(c choice) (simulate.Outcome, error) { return w.LoseBy(ctx, c.selectors, c.names...) }},
		{"-upgrade", "upgrade", q.Upgrade, &r.Upgrade, func(c choice) (simulate.Outcome, error) { return w.Upgrade(ctx, q.Surge, c.all...) }},
	} {
		if len(question.given) == 0 {
			continue
		}
		var o simulate.Outcome
		c, err := choose(w, question.given)
		if err == nil {
			o, err = question.ask(c)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", question.flag, err)
		}
		// The loss of a pod without a controller is among the losses.
		o.Displaced = slices.DeleteFunc(o.Displaced, func(s simulate.Stall) bool { return s.Kind == reason.KindPod && s.Pod == "" && s.Message == "" })
		*question.answer = &Removal{question.name, c.all, o, r.withSteps(o.Stalls), r.withSteps(o.Displaced)}
		r.Removals = append(r.Removals, *question.answer)
	}
	return nil
}

// choose reads a selector where the text has a character that no node's name has.
func choose(w *simulate.World, given []string) (c choice, err error) {
	known := w.Nodes(selector.Everything())
	for _, text := range given {
		if !strings.ContainsAny(text, "=!<>(/") {
			for name := range strings.SplitSeq(text, ",") {
				c.names = append(c.names, strings.TrimSpace(name))
			}
			continue
		}
		s, err := selector.Parse(text)
		if err != nil {
			return c, err
		}
		nodes := w.Nodes(s)
		if len(nodes) == 0 {
			return c, fmt.Errorf("no node matches %s", text)
		}
		c.selectors, c.all = append(c.selectors, s), append(c.all, nodes...)
	}
	for _, name := range c.names {
		if _, exists := slices.BinarySearch(known, name); exists {
			continue
		}
		if meant, ok := spelling.Nearest(name, known); ok {
			return c, fmt.Errorf("there is no node %q; did you mean %s?", name, meant)
		}
		return c, fmt.Errorf("there is no node %q", name)
	}
	c.all = slices.Compact(slices.Sorted(slices.Values(append(c.all, c.names...))))
	return c, nil
}

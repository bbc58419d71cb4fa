package taint

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/label/labelcheck"
)

// Parse reads a valid taint from key[=value]:Effect, the form that [corev1.Taint.ToString] prints.
func Parse(text string) (corev1.Taint, error) {
	t, err := parse(text)
	if err == nil && t.Effect == "" {
		return corev1.Taint{}, fmt.Errorf("taint %q has no effect: write key[=value]:Effect", text)
	}
	return t, err
}

// parse also accepts a bare key, which a removal may have.
func parse(text string) (corev1.Taint, error) {
	t := corev1.Taint{Key: text}
	if pair, effect, ok := strings.Cut(text, ":"); ok {
		t.Key, t.Value, _ = strings.Cut(pair, "=")
		t.Effect = corev1.TaintEffect(effect)
		if !slices.Contains(effects(), t.Effect) {
			return corev1.Taint{}, fmt.Errorf("taint %q: the effect must be NoSchedule, PreferNoSchedule or NoExecute, not %q", text, effect)
		}
	} else if strings.Contains(text, "=") {
		return corev1.Taint{}, fmt.Errorf("taint %q has a value but no effect: write key=value:Effect", text)
	}
	if faults := labelcheck.Original.KeyFaults(t.Key); len(faults) > 0 {
		return corev1.Taint{}, fmt.Errorf("taint %q: invalid key: %s", text, strings.Join(faults, "; "))
	}
	if faults := labelcheck.Original.ValueFaults(t.Value); len(faults) > 0 {
		return corev1.Taint{}, fmt.Errorf("taint %q: invalid value: %s", text, strings.Join(faults, "; "))
	}
	return t, nil
}

// Edit is the change that one kubectl taint command makes. The zero value changes nothing.
type Edit struct {
	// Add holds the taints to add.
	Add []corev1.Taint
	// Remove holds the taints to remove. Values are ignored, and no effect means every effect.
	Remove []corev1.Taint
	// Overwrite lets an added taint replace one with the same key and effect.
	Overwrite bool
}

// ParseEdit reads the arguments of kubectl taint: key[=value]:Effect adds a taint, key:Effect-
// removes one, and key- removes all with that key.
func ParseEdit(args ...string) (Edit, error) {
	var e Edit
	for _, arg := range args {
		read, list := Parse, &e.Add
		text, removes := strings.CutSuffix(arg, "-")
		if removes {
			read, list = parse, &e.Remove
		}
		t, err := read(text)
		if err != nil {
			return Edit{}, err
		}
		*list = append(*list, t)
	}
	if err := e.check(); err != nil {
		return Edit{}, err
	}
	return e, nil
}

// Apply returns a copy of the taints as kubectl would leave them: the added ones first, then the
// others. Removing a taint that is not there is an error. So is adding one that is, even with the
// same value, unless Overwrite is set.
func (e Edit) Apply(taints []corev1.Taint) ([]corev1.Taint, error) {
	if err := e.check(); err != nil {
		return nil, err
	}
	var result []corev1.Taint
	for _, added := range e.Add {
		result = append(result, *added.DeepCopy())
	}
	for _, old := range taints {
		if !slices.ContainsFunc(e.Add, sameAs(old)) {
			result = append(result, *old.DeepCopy())
		} else if !e.Overwrite {
			return nil, fmt.Errorf("taint %q already exists, and overwrite is off", old.ToString())
		}
	}
	for _, removal := range e.Remove {
		if !slices.ContainsFunc(result, removedBy(removal)) {
			removal.Value = ""
			return nil, fmt.Errorf("taint %q not found", removal.ToString())
		}
		result = slices.DeleteFunc(result, removedBy(removal))
	}
	return result, nil
}

// check refuses an edit that is wrong whatever it is applied to.
func (e Edit) check() error {
	if errs := Validate(e.Add, nil); len(errs) > 0 {
		return fmt.Errorf("taints to add: %w", errs.ToAggregate())
	}
	for _, removal := range e.Remove {
		if i := slices.IndexFunc(e.Add, removedBy(removal)); i >= 0 {
			return fmt.Errorf("taint %q is both added and removed", e.Add[i].ToString())
		}
	}
	return nil
}

func sameAs(t corev1.Taint) func(corev1.Taint) bool {
	return func(other corev1.Taint) bool { return t.MatchTaint(&other) }
}

func removedBy(removal corev1.Taint) func(corev1.Taint) bool {
	return func(t corev1.Taint) bool {
		return t.Key == removal.Key && (removal.Effect == "" || t.Effect == removal.Effect)
	}
}

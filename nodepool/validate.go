package nodepool

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/internal/index/machines"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
)

// The bounds of Karpenter's CRD.
const (
	maxRequirements = 100
	maxLabels       = 100
	maxMinValues    = 50
	maxWeight       = 100
	maxBudgets      = 50
)

// Validate returns what Karpenter's CRD and its validation controller would hold against the pool.
// It leaves out the rules of cloud providers, such as AWS's hold on the domain karpenter.k8s.aws.
// Requirements that contradict each other are valid.
func Validate(pool *NodePool) field.ErrorList {
	if pool == nil {
		return field.ErrorList{field.Required(field.NewPath("spec"), "the pool is nil")}
	}
	path := field.NewPath("spec", "template", "spec")
	spec := &pool.Spec.Template.Spec
	errs := validateScheduling(pool, capacityTypesOf(pool.Spec.Template.Spec.NodeClassRef, nil))
	if spec.Requirements == nil {
		errs = append(errs, field.Required(path.Child("requirements"), "it may be an empty list"))
	}
	return slices.Concat(errs,
		validateClassRef(spec.NodeClassRef, path.Child("nodeClassRef")),
		durationOrNever.check(spec.ExpireAfter, path.Child("expireAfter")),
		duration.check(spec.TerminationGracePeriod, path.Child("terminationGracePeriod")),
		validateDisruption(pool.Spec.Disruption, field.NewPath("spec", "disruption")),
		validateStatic(&pool.Spec, field.NewPath("spec")),
	)
}

// validateScheduling checks the fields on which a placement depends.
func validateScheduling(pool *NodePool, capacityTypes []string) field.ErrorList {
	var errs field.ErrorList
	if name := field.NewPath("metadata", "name"); pool.Name == "" {
		errs = append(errs, field.Required(name, ""))
	} else {
		errs = invalid(name, pool.Name, append(validation.IsDNS1123Subdomain(pool.Name), validation.IsValidLabelValue(pool.Name)...))
	}
	if w := pool.Spec.Weight; w != nil {
		errs = append(errs, invalid(field.NewPath("spec", "weight"), *w, validation.IsInRange(int(*w), 1, maxWeight))...)
	}
	path, template := field.NewPath("spec", "template"), &pool.Spec.Template
	return slices.Concat(errs,
		validateLabels(template.Metadata.Labels, path.Child("metadata", "labels")),
		validateRequirements(template.Spec.Requirements, capacityTypes, path.Child("spec", "requirements")),
		validateTaints(&template.Spec, path.Child("spec")),
	)
}

// capacityTypesOf returns Karpenter's, and those that a provider adds: KWOK's, and any that a catalog sells.
func capacityTypesOf(class *NodeClassRef, catalog *instancetype.Catalog) []string {
	known := []string{instancetype.OnDemand, instancetype.Spot, instancetype.Reserved}
	if class != nil && class.Group == "karpenter.kwok.sh" {
		known = append(known, "on-demand-alt")
	}
	return distinct.Append(known, machines.IndexOf(catalog).Listed(instancetype.CapacityTypeLabel)...)
}

func invalid[T string | int | int32](path *field.Path, value T, faults []string) field.ErrorList {
	if len(faults) == 0 {
		return nil
	}
	return field.ErrorList{field.Invalid(path, value, strings.Join(faults, "; "))}
}

func validateKey(key string, path *field.Path) field.ErrorList {
	// The CRD tests the suffix without a dot, and on a key without a prefix too.
	domain, _, _ := strings.Cut(key, "/")
	if key == corev1.LabelHostname || strings.HasSuffix(domain, provision.Group) && key != instancetype.CapacityTypeLabel {
		return field.ErrorList{field.Invalid(path, key, "Karpenter reserves this label")}
	}
	return invalid(path, key, validation.IsQualifiedName(key))
}

func validateLabels(labels map[string]string, path *field.Path) (errs field.ErrorList) {
	if len(labels) > maxLabels {
		return field.ErrorList{field.TooMany(path, len(labels), maxLabels)}
	}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		errs = append(errs, validateKey(key, path)...)
		errs = append(errs, invalid(path.Key(key), labels[key], validation.IsValidLabelValue(labels[key]))...)
	}
	return errs
}

func validateRequirements(requirements []Requirement, capacityTypes []string, path *field.Path) (errs field.ErrorList) {
	if len(requirements) > maxRequirements {
		return field.ErrorList{field.TooMany(path, len(requirements), maxRequirements)}
	}
	for i, r := range requirements {
		path := path.Index(i)
		errs = append(errs, validateKey(r.Key, path.Child("key"))...)
		for j, value := range r.Values {
			errs = append(errs, invalid(path.Child("values").Index(j), value, validation.IsValidLabelValue(value))...)
		}
		if r.MinValues != nil {
			errs = append(errs, invalid(path.Child("minValues"), *r.MinValues, validation.IsInRange(*r.MinValues, 1, maxMinValues))...)
		}
		if err := validateOperator(r, capacityTypes, path); err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}

func validateOperator(r Requirement, capacityTypes []string, path *field.Path) *field.Error {
	switch r.Operator {
	case corev1.NodeSelectorOpIn:
		return validateChoices(r, capacityTypes, path)
	case corev1.NodeSelectorOpNotIn, corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist:
		return nil
	case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt, OpGte, OpLte:
		if len(r.Values) == 1 {
			if bound, err := strconv.ParseInt(r.Values[0], 10, 64); err == nil && bound >= 0 {
				return nil
			}
		}
		return field.Invalid(path.Child("values"), slices.Clone(r.Values), fmt.Sprintf("%s needs one whole number, 0 or more", r.Operator))
	}
	return field.NotSupported(path.Child("operator"), string(r.Operator), []string{"In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Gte", "Lte"})
}

func validateChoices(r Requirement, capacityTypes []string, path *field.Path) *field.Error {
	if len(r.Values) == 0 {
		return field.Required(path.Child("values"), "In needs a value")
	}
	usable := len(r.Values)
	if r.Key == instancetype.CapacityTypeLabel {
		usable = len(slices.DeleteFunc(slices.Clone(r.Values), func(v string) bool { return !slices.Contains(capacityTypes, v) }))
		if usable == 0 {
			return field.NotSupported(path.Child("values").Index(0), r.Values[0], capacityTypes)
		}
	}
	if r.MinValues != nil && *r.MinValues > usable {
		return field.Invalid(path.Child("minValues"), *r.MinValues, fmt.Sprintf("must not exceed the number of usable values, %d", usable))
	}
	return nil
}

func validateTaints(spec *TemplateSpec, path *field.Path) (errs field.ErrorList) {
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	seen := map[corev1.Taint]bool{}
	check := func(taints []corev1.Taint, path *field.Path) {
		for i, t := range taints {
			path := path.Index(i)
			errs = append(errs, invalid(path.Child("key"), t.Key, validation.IsQualifiedName(t.Key))...)
			if t.Value != "" { // Karpenter checks the value by the rule for keys
				errs = append(errs, invalid(path.Child("value"), t.Value, validation.IsQualifiedName(t.Value))...)
			}
			if !slices.Contains(effects, t.Effect) {
				errs = append(errs, field.NotSupported(path.Child("effect"), string(t.Effect), effects))
			}
			identity := corev1.Taint{Key: t.Key, Effect: t.Effect}
			if seen[identity] {
				errs = append(errs, field.Duplicate(path, identity.ToString()))
			}
			seen[identity] = true
		}
	}
	check(spec.Taints, path.Child("taints"))
	check(spec.StartupTaints, path.Child("startupTaints"))
	return errs
}

func validateClassRef(ref *NodeClassRef, path *field.Path) (errs field.ErrorList) {
	if ref == nil {
		return field.ErrorList{field.Required(path, "")}
	}
	for _, part := range [][2]string{{"group", ref.Group}, {"kind", ref.Kind}, {"name", ref.Name}} {
		if part[1] == "" {
			errs = append(errs, field.Required(path.Child(part[0]), ""))
		}
	}
	if strings.Contains(ref.Group, "/") {
		errs = append(errs, field.Invalid(path.Child("group"), ref.Group, "must be a group without a version"))
	}
	return errs
}

func validateStatic(spec *Spec, path *field.Path) (errs field.ErrorList) {
	if spec.Replicas == nil {
		return nil
	}
	if *spec.Replicas < 0 {
		errs = append(errs, field.Invalid(path.Child("replicas"), *spec.Replicas, "must not be negative"))
	}
	if spec.Weight != nil {
		errs = append(errs, field.Forbidden(path.Child("weight"), "a pool with replicas has no weight"))
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Limits)) {
		if name != ResourceNodes {
			errs = append(errs, field.Forbidden(path.Child("limits").Key(string(name)), "a pool with replicas can limit only nodes"))
		}
	}
	return errs
}

func validateDisruption(d *Disruption, path *field.Path) (errs field.ErrorList) {
	if d == nil {
		return nil
	}
	if d.ConsolidateAfter != "" {
		errs = durationOrNever.check(&d.ConsolidateAfter, path.Child("consolidateAfter"))
	}
	return slices.Concat(errs, validatePolicy(d.ConsolidationPolicy, path), validateBudgets(d.Budgets, path))
}

func validatePolicy(policy ConsolidationPolicy, parent *field.Path) field.ErrorList {
	policies := []ConsolidationPolicy{WhenEmpty, WhenEmptyOrUnderutilized, Balanced}
	if policy == "" || slices.Contains(policies, policy) {
		return nil
	}
	return field.ErrorList{field.NotSupported(parent.Child("consolidationPolicy"), string(policy), policies)}
}

func validateBudgets(budgets []Budget, parent *field.Path) (errs field.ErrorList) {
	path := parent.Child("budgets")
	if len(budgets) > maxBudgets {
		return field.ErrorList{field.TooMany(path, len(budgets), maxBudgets)}
	}
	for i, b := range budgets {
		errs = append(errs, validateBudget(b, path.Index(i))...)
	}
	return errs
}

func validateBudget(b Budget, path *field.Path) field.ErrorList {
	errs := slices.Concat(
		budgetNodes.check(&b.Nodes, path.Child("nodes")),
		budgetSchedule.check(b.Schedule, path.Child("schedule")),
		budgetDuration.check(b.Duration, path.Child("duration")),
	)
	if (b.Schedule == nil) != (b.Duration == nil) {
		errs = append(errs, field.Required(path, "schedule and duration go together"))
	}
	known := []string{"Underutilized", "Empty", "Drifted", "Unhealthy"}
	for i, r := range b.Reasons {
		if !slices.Contains(known, r) {
			errs = append(errs, field.NotSupported(path.Child("reasons").Index(i), r, known))
		} else if slices.Index(b.Reasons, r) < i {
			errs = append(errs, field.Duplicate(path.Child("reasons").Index(i), r))
		}
	}
	return errs
}

// textForm is the shape that the CRD gives a text field.
type textForm struct {
	pattern *regexp.Regexp
	hint    string
}

var (
	duration        = textForm{regexp.MustCompile(`^(\d+[smh])+$`), "must be whole hours, minutes and seconds, such as 1h30m"}
	durationOrNever = textForm{regexp.MustCompile(`^((\d+[smh])+|Never)$`), duration.hint + ", or Never"}
	budgetDuration  = textForm{regexp.MustCompile(`^(\d+h\d+m|\d+[hm])(0s)?$`), "must be whole hours and minutes, such as 1h30m"}
	budgetNodes     = textForm{regexp.MustCompile(`^(\d*|\d\d?%|100%)$`), "must be a count, or a percentage up to 100%"}
	budgetSchedule  = textForm{
		regexp.MustCompile(`^@(hourly|daily|midnight|weekly|monthly|yearly|annually)|(.+\s){4}.+$`),
		"must be five cron fields, or a name such as @daily",
	}
)

func (f textForm) check(text *string, path *field.Path) field.ErrorList {
	if text == nil || f.pattern.MatchString(*text) {
		return nil
	}
	return field.ErrorList{field.Invalid(path, *text, f.hint)}
}

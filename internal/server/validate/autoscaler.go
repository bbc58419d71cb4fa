package validate

import (
	"fmt"
	"math"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	pathvalidation "k8s.io/apimachinery/pkg/api/validation/path"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/api/fieldpath"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/pod/resources"
)

// autoscalerV1 checks the older version as the newer, as the server does.
func (c *checker) autoscalerV1(spec *autoscalingv1.HorizontalPodAutoscalerSpec) {
	converted := &autoscalingv2.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: autoscalingv2.CrossVersionObjectReference(spec.ScaleTargetRef), MinReplicas: spec.MinReplicas, MaxReplicas: spec.MaxReplicas,
	}
	if share := spec.TargetCPUUtilizationPercentage; share != nil {
		target := autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: share}
		converted.Metrics = []autoscalingv2.MetricSpec{{Type: "Resource", Resource: &autoscalingv2.ResourceMetricSource{Name: corev1.ResourceCPU, Target: target}}}
	}
	c.autoscaler(converted)
}

func (c *checker) autoscaler(spec *autoscalingv2.HorizontalPodAutoscalerSpec) {
	at, least, floor := fieldpath.New("spec"), int32(1), int32(1)
	if spec.MinReplicas != nil {
		least = *spec.MinReplicas
	}
	if c.release.AtLeast(37) {
		floor = 0
		if least == 0 && !slices.ContainsFunc(spec.Metrics, func(m autoscalingv2.MetricSpec) bool { return m.Type == "Object" || m.Type == "External" }) {
			c.forbidden(at.Child("metrics"), "scaling to zero needs an Object or an External metric")
		}
	}
	inRange(c, at.Child("minReplicas"), &least, floor, math.MaxInt32)
	if spec.MaxReplicas < max(least, 1) {
		c.invalid(at.Child("maxReplicas"), spec.MaxReplicas, fmt.Sprintf("must be at least %d", max(least, 1)))
	}
	target, here := spec.ScaleTargetRef, at.Child("scaleTargetRef")
	version := c.objectReference(here, target)
	if version.Group == "" && target.Kind != kinds.ReplicationController.Kind && c.release.AtLeast(34) {
		c.invalid(here.Child("apiVersion"), target.APIVersion, "must name an API group, as in apps/v1")
		if _, known := kinds.Lookup(schema.GroupKind{Group: appsv1.GroupName, Kind: target.Kind}); known {
			c.correct(here.Child("apiVersion"), "apps/v1")
		}
	}
	for i := range spec.Metrics {
		c.metric(at.Child("metrics").Index(i), &spec.Metrics[i])
	}
	if b := spec.Behavior; b != nil {
		c.scalingRules(at.Child("behavior").Child("scaleUp"), b.ScaleUp)
		c.scalingRules(at.Child("behavior").Child("scaleDown"), b.ScaleDown)
	}
}

func (c *checker) objectReference(at *path, ref autoscalingv2.CrossVersionObjectReference) schema.GroupVersion {
	c.pathSegment(at.Child("kind"), ref.Kind)
	c.pathSegment(at.Child("name"), ref.Name)
	version, err := schema.ParseGroupVersion(ref.APIVersion)
	if err != nil && c.release.AtLeast(34) {
		c.invalid(at.Child("apiVersion"), ref.APIVersion, err.Error())
	}
	return version
}

func (c *checker) pathSegment(at *path, name string) {
	if c.given(at, name) {
		syntax(c, at, name, pathvalidation.IsValidPathSegmentName(name))
	}
}

func (c *checker) metric(at *path, m *autoscalingv2.MetricSpec) {
	oneOfRequired(c, at.Child("type"), m.Type, "ContainerResource", "External", "Object", "Pods", "Resource")
	sources := []choice{
		{"object", m.Object != nil}, {"external", m.External != nil}, {"pods", m.Pods != nil},
		{"resource", m.Resource != nil}, {"containerResource", m.ContainerResource != nil},
	}
	several := len(slices.DeleteFunc(slices.Clone(sources), func(source choice) bool { return !source.set })) > 1
	for _, source := range sources {
		switch named := strings.EqualFold(source.name, string(m.Type)); {
		case named && !source.set:
			c.required(at.Child(source.name), "as the metric has this type")
		case !named && source.set && several:
			c.forbidden(at.Child(source.name), "may not be set, as the metric has another type")
		}
	}
	switch {
	case m.Object != nil:
		here, target := at.Child("object"), &m.Object.Target
		c.objectReference(here.Child("describedObject"), m.Object.DescribedObject)
		c.pathSegment(here.Child("metric").Child("name"), m.Object.Metric.Name)
		c.metricTarget(here.Child("target"), target, "averageValue", target.Value != nil || target.AverageValue != nil)
	case m.External != nil:
		here, target := at.Child("external"), &m.External.Target
		c.pathSegment(here.Child("metric").Child("name"), m.External.Metric.Name)
		c.metricTarget(here.Child("target"), target, "averageValue", target.Value != nil || target.AverageValue != nil)
		if target.Value != nil && target.AverageValue != nil {
			c.forbidden(here.Child("target").Child("value"), "may not be given beside averageValue")
		}
	case m.Pods != nil:
		c.pathSegment(at.Child("pods").Child("metric").Child("name"), m.Pods.Metric.Name)
		c.metricTarget(at.Child("pods").Child("target"), &m.Pods.Target, "averageValue", m.Pods.Target.AverageValue != nil)
	case m.Resource != nil:
		c.resourceMetric(at.Child("resource"), m.Resource.Name, &m.Resource.Target)
	case m.ContainerResource != nil:
		here, source := at.Child("containerResource"), m.ContainerResource
		c.resourceMetric(here, source.Name, &source.Target)
		if name := source.Name; name != "" && !resources.IsBasic(name) && !resources.IsHugePages(name) && !resources.IsExtended(name) {
			c.invalid(here.Child("name"), name, "must be a resource of containers")
		}
		c.requiredLabel(here.Child("container"), source.Container)
	}
}

func (c *checker) resourceMetric(at *path, name corev1.ResourceName, target *autoscalingv2.MetricTarget) {
	c.given(at.Child("name"), string(name))
	c.metricTarget(at.Child("target"), target, "averageUtilization", target.AverageUtilization != nil || target.AverageValue != nil)
	if target.AverageUtilization != nil && target.AverageValue != nil {
		c.forbidden(at.Child("target").Child("averageValue"), "may not be given beside averageUtilization")
	}
}

// metricTarget takes whether the target has a value that suits its metric, and the field to blame if not.
func (c *checker) metricTarget(at *path, target *autoscalingv2.MetricTarget, valueField string, hasValue bool) {
	if !hasValue {
		c.required(at.Child(valueField), "the target needs a value")
	}
	if types := []string{"Utilization", "Value", "AverageValue"}; c.given(at.Child("type"), string(target.Type)) && !slices.Contains(types, string(target.Type)) {
		c.invalid(at.Child("type"), target.Type, "must be Utilization, Value or AverageValue")
		c.correctTypo(at.Child("type"), string(target.Type), types)
	}
	c.positive(at.Child("value"), target.Value)
	c.positive(at.Child("averageValue"), target.AverageValue)
	inRange(c, at.Child("averageUtilization"), target.AverageUtilization, 1, math.MaxInt32)
}

func (c *checker) positive(at *path, q *resource.Quantity) {
	if q != nil && q.Sign() <= 0 {
		c.invalid(at, amount.Text(amount.Tame(*q)), "must be more than 0")
	}
}

func (c *checker) scalingRules(at *path, rules *autoscalingv2.HPAScalingRules) {
	const longestWindow, longestPeriod = 3600, 1800
	if rules == nil {
		return
	}
	inRange(c, at.Child("stabilizationWindowSeconds"), rules.StabilizationWindowSeconds, 0, longestWindow)
	oneOfIfGiven(c, at.Child("selectPolicy"), rules.SelectPolicy, "Disabled", "Max", "Min")
	// A list that is left out gets a default, and an empty one does not.
	if rules.Policies != nil && len(rules.Policies) == 0 {
		c.required(at.Child("policies"), "")
	}
	for i, policy := range rules.Policies {
		here := at.Child("policies").Index(i)
		oneOf(c, here.Child("type"), policy.Type, autoscalingv2.PercentScalingPolicy, autoscalingv2.PodsScalingPolicy)
		inRange(c, here.Child("value"), &policy.Value, 1, math.MaxInt32)
		inRange(c, here.Child("periodSeconds"), &policy.PeriodSeconds, 1, longestPeriod)
	}
	if q := rules.Tolerance; q != nil && q.Sign() < 0 && c.release.AtLeast(35) {
		c.invalid(at.Child("tolerance"), amount.Text(amount.Tame(*q)), "must not be negative")
	}
}

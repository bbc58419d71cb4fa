package sample

import (
	"math/rand"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/testing/proptest"
)

// DoubtfulPod draws a pod without a namespace whose scheduling fields may be invalid. Nothing else
// in it is.
func DoubtfulPod(r *rand.Rand) *corev1.Pod {
	pod := Probe(r, "p")
	pod.Namespace = ""
	spec := &pod.Spec
	if proptest.Chance(r, 0.1) {
		spec.SchedulingGates = proptest.List(r, 1, 2, func(r *rand.Rand) corev1.PodSchedulingGate {
			return corev1.PodSchedulingGate{Name: proptest.Pick(r, "wait", "example.com/quota")}
		})
	}
	if proptest.Chance(r, 0.1) {
		spec.NodeName = proptest.Pick(r, "node-1", "Node_1")
	}
	var places []reflect.Value
	for _, field := range []any{&pod.Labels, &spec.NodeSelector, spec.Affinity, &spec.Tolerations, &spec.TopologySpreadConstraints, &spec.SchedulingGates} {
		places = appendPlaces(places, reflect.ValueOf(field).Elem())
	}
	for _, containers := range [][]corev1.Container{spec.Containers, spec.InitContainers} {
		for i := range containers {
			places = appendPlaces(places, reflect.ValueOf(&containers[i].Ports).Elem())
		}
	}
	for _, place := range proptest.Some(r, 1, 4, places...) {
		spoil(r, place)
	}
	return pod
}

// appendPlaces lists every value within v that can be edited.
func appendPlaces(places []reflect.Value, v reflect.Value) []reflect.Value {
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			// A port's name has no bearing on placement.
			if v.Type() != reflect.TypeFor[corev1.ContainerPort]() || v.Type().Field(i).Name != "Name" {
				places = appendPlaces(places, v.Field(i))
			}
		}
		return places
	case reflect.Pointer:
		if !v.IsNil() {
			places = appendPlaces(places, v.Elem())
		}
	case reflect.Slice:
		for i := range v.Len() {
			places = appendPlaces(places, v.Index(i))
		}
	}
	return append(places, v)
}

func spoil(r *rand.Rand, v reflect.Value) {
	word := func(r *rand.Rand) string {
		return proptest.Pick(r, "", "", "a b", "-1", "a/b/c", "Example.com/a", "A_b.c", "é", "app", "rev", "metadata.name", strings.Repeat("k", 64),
			"In", "Exists", "Gt", "Equal", "NoExecute", "ScheduleAnyway", "Honor", "UDP")
	}
	switch kind := v.Kind(); {
	case kind == reflect.String:
		v.SetString(word(r))
	case v.CanInt():
		v.SetInt(proptest.Pick[int64](r, -1, 0, 1, 100, 101, 8001, 65536))
	case kind == reflect.Map:
		v.Set(reflect.ValueOf(map[string]string{word(r): word(r)}))
	case v.Type() == reflect.TypeFor[[]string]():
		v.Set(reflect.ValueOf(proptest.List(r, 0, 2, word)))
	case kind == reflect.Slice && v.Len() > 0 && proptest.Chance(r, 0.6):
		v.Set(reflect.Append(v, v.Index(0)))
	case kind == reflect.Pointer && v.IsNil():
		v.Set(reflect.New(v.Type().Elem()))
	default:
		v.SetZero()
	}
}

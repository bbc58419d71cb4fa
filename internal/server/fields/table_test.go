package fields

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
)

// linkedMembers walks the Go types of the classed kinds, down through each field that is checked.
func linkedMembers() map[member]bool {
	linked, seen := map[member]bool{}, map[reflect.Type]bool{}
	var walk func(reflect.Type)
	walk = func(t reflect.Type) {
		for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
			t = t.Elem()
		}
		if t.Kind() != reflect.Struct || decodesItself(t) || seen[t] {
			return
		}
		seen[t] = true
		if all := (member{t.Name(), "*"}); infos()[all].class == inert {
			linked[all] = true
			return
		}
		for name, fieldType := range fieldsOf(t) {
			m := member{t.Name(), name}
			linked[m] = true
			if infos()[m].class == checked {
				walk(fieldType)
			}
		}
	}
	for _, root := range []reflect.Type{
		reflect.TypeFor[corev1.Pod](), reflect.TypeFor[corev1.ReplicationController](), reflect.TypeFor[corev1.Service](),
		reflect.TypeFor[corev1.PersistentVolumeClaim](), reflect.TypeFor[appsv1.Deployment](), reflect.TypeFor[appsv1.ReplicaSet](),
		reflect.TypeFor[appsv1.StatefulSet](), reflect.TypeFor[appsv1.DaemonSet](), reflect.TypeFor[batchv1.Job](),
		reflect.TypeFor[batchv1.CronJob](), reflect.TypeFor[policyv1.PodDisruptionBudget](),
		reflect.TypeFor[autoscalingv1.HorizontalPodAutoscaler](), reflect.TypeFor[autoscalingv2.HorizontalPodAutoscaler](),
	} {
		walk(root)
	}
	return linked
}

// It fails for a field that a newer k8s.io/api adds. Put the field in table, and its release in added.
func TestEveryFieldIsClassed(t *testing.T) {
	linked := linkedMembers()
	assert.Contains(t, linked, member{"KeyToPath", "mode"}, "the walk reaches deep fields")
	for m := range linked {
		assert.NotEqual(t, unclassed, infos()[m].class, "%s.%s is not in the table", m.of, m.name)
	}
}

// With the oldest k8s.io/api, it fails for a typo in the table, and for a later field that added lacks.
func TestEveryClassedFieldIsLinkedOrLater(t *testing.T) {
	const oldestLinked = 34
	linked, types := linkedMembers(), map[string]bool{}
	for m := range linked {
		types[m.of] = true
	}
	for m, i := range infos() {
		if types[m.of] && !linked[m] {
			assert.Greater(t, i.added, oldestLinked, "%s.%s is not in k8s.io/api", m.of, m.name)
		}
	}
}

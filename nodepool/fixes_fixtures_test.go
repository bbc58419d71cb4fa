package nodepool_test

import (
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
)

func orPanic[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fromFlow reads the inside of a YAML flow mapping, with its fields filled in as by Sprintf.
func fromFlow[T any](format string, args ...any) *T {
	object := new(T)
	return orPanic(object, yaml.UnmarshalStrict([]byte("{"+fmt.Sprintf(format, args...)+"}"), object))
}

func snapshotJSON(values ...any) string { return string(orPanic(json.Marshal(values))) }

// shopTypes has the families m (amd64) and g (arm64), in three sizes and two zones. A node of m costs
// 1 for each cpu, one of g 1.25, and spot costs half.
func shopTypes() (types []instancetype.Type) {
	for _, family := range []struct {
		name, arch string
		price      float64
	}{{"m", "amd64", 1}, {"g", "arm64", 1.25}} {
		for i, size := range []string{"small", "medium", "large"} {
			cpu := int64(2 << i)
			t := instancetype.Type{
				Name:   family.name + "." + size,
				Labels: map[string]string{"shop/family": family.name, "shop/size": size, "shop/cpu": fmt.Sprint(cpu), corev1.LabelArchStable: family.arch},
				Capacity: corev1.ResourceList{
					"cpu": *resource.NewQuantity(cpu, resource.DecimalSI), "memory": *resource.NewQuantity(cpu<<32, resource.BinarySI), "pods": resource.MustParse("110"),
				},
			}
			for _, zone := range []string{"a", "b"} {
				price := family.price * float64(cpu)
				t.Offerings = append(t.Offerings,
					instancetype.Offering{Zone: zone, CapacityType: instancetype.OnDemand, Price: price, Available: true},
					instancetype.Offering{Zone: zone, CapacityType: instancetype.Spot, Price: price / 2, Available: true})
			}
			types = append(types, t)
		}
	}
	return types
}

func shopCatalog() *instancetype.Catalog { return orPanic(instancetype.NewCatalog(shopTypes())) }

func shopPlanner(pools ...*nodepool.NodePool) *nodepool.Planner {
	return orPanic(nodepool.New(nodepool.Config{Catalog: shopCatalog(), Pools: pools}))
}

// shopPool is named p. It takes more fields of its spec, and its requirements.
func shopPool(spec, requirements string) *nodepool.NodePool {
	return fromFlow[nodepool.NodePool]("metadata: {name: p}, spec: {template: {spec: {requirements: [%s]}}, %s}", requirements, spec)
}

// shopPod takes its requests, and more fields of its spec.
func shopPod(requests, spec string) *corev1.Pod {
	return fromFlow[corev1.Pod]("metadata: {name: pod}, spec: {containers: [{name: app, resources: {requests: {%s}}}], %s}", requests, spec)
}

const shopOnDemand = "{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}"

func reasonTexts(reasons []reason.Reason) (texts []string) {
	for r := range slices.Values(reasons) {
		texts = append(texts, r.Field+": "+r.String())
	}
	return texts
}

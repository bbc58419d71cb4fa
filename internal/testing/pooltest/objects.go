// Package pooltest builds and draws catalogs, pools and workloads, and checks plans. Only tests
// import it.
package pooltest

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/nodepool"
)

// Short names for the labels that tests use most.
const (
	Zone         = instancetype.ZoneLabel
	CapacityType = instancetype.CapacityTypeLabel
	Hostname     = corev1.LabelHostname
)

// Amounts reads a list such as "cpu=2 memory=4Gi".
func Amounts(text string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for _, pair := range strings.Fields(text) {
		name, value, _ := strings.Cut(pair, "=")
		list[corev1.ResourceName(name)] = resource.MustParse(value)
	}
	return list
}

// Types returns nine types in the zones z1, z2 and z3: the families c, m and r, with 2, 4 and 8 GiB
// for each of 2, 4 or 16 cores, named as in m4. Allocatable is 100m and 512Mi less than that. Spot
// is half price, and larger types cost a little more for each core.
func Types() (types []instancetype.Type) {
	for f, family := range []string{"c", "m", "r"} {
		for _, cores := range []int{2, 4, 16} {
			mebibytes := cores * 2048 << f
			t := instancetype.Type{
				Name:        family + strconv.Itoa(cores),
				Labels:      map[string]string{"family": family, "cores": strconv.Itoa(cores)},
				Capacity:    Amounts(fmt.Sprintf("cpu=%d memory=%dMi pods=%d", cores, mebibytes, 10*cores)),
				Allocatable: Amounts(fmt.Sprintf("cpu=%dm memory=%dMi pods=%d", cores*1000-100, mebibytes-512, 10*cores)),
			}
			price := float64(cores*(400+100*f+cores)) / 10000
			for _, zone := range []string{"z1", "z2", "z3"} {
				t.Offerings = append(t.Offerings,
					instancetype.Offering{Zone: zone, CapacityType: instancetype.OnDemand, Price: price, Available: true},
					instancetype.Offering{Zone: zone, CapacityType: instancetype.Spot, Price: price / 2, Available: true})
			}
			types = append(types, t)
		}
	}
	return types
}

// Catalog indexes the types.
func Catalog(t require.TestingT, types []instancetype.Type) *instancetype.Catalog {
	catalog, err := instancetype.NewCatalog(types)
	require.NoError(t, err)
	return catalog
}

// Planner chooses among [Types], unless the config has a catalog.
func Planner(t require.TestingT, config nodepool.Config) *nodepool.Planner {
	if config.Catalog == nil {
		config.Catalog = Catalog(t, Types())
	}
	planner, err := nodepool.New(config)
	require.NoError(t, err)
	return planner
}

// Cluster returns one with those of the objects that a scheduler reads.
func Cluster(t require.TestingT, config fit.Config, objects ...runtime.Object) *fit.Cluster {
	cluster, err := fit.New(config)
	require.NoError(t, err)
	for _, object := range objects {
		if err := cluster.Set(object); !errors.Is(err, fit.ErrUnusedKind) {
			require.NoError(t, err)
		}
	}
	return cluster
}

// Expression reads a text such as "family In c m".
func Expression(text string) corev1.NodeSelectorRequirement {
	words := strings.Fields(text)
	return corev1.NodeSelectorRequirement{Key: words[0], Operator: corev1.NodeSelectorOperator(words[1]), Values: words[2:]}
}

// Pool returns a valid pool with requirements in the form of [Expression].
func Pool(name string, requirements ...string) *nodepool.NodePool {
	pool := &nodepool.NodePool{ObjectMeta: metav1.ObjectMeta{Name: name}}
	spec := &pool.Spec.Template.Spec
	spec.NodeClassRef, spec.Requirements = &nodepool.NodeClassRef{Group: "example.com", Kind: "Class", Name: "default"}, []nodepool.Requirement{}
	for _, text := range requirements {
		e := Expression(text)
		spec.Requirements = append(spec.Requirements, nodepool.Requirement{Key: e.Key, Operator: e.Operator, Values: e.Values})
	}
	return pool
}

// Rule adds something to a pod.
type Rule func(*corev1.Pod)

// Pod returns a pod with the label app, and requests in the form of [Amounts].
func Pod(app, requests string, rules ...Rule) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: app, Namespace: metav1.NamespaceDefault, Labels: map[string]string{"app": app}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "app", Resources: corev1.ResourceRequirements{Requests: Amounts(requests)}}}},
	}
	for _, rule := range rules {
		rule(pod)
	}
	return pod
}

// Replicas returns copies of the pod, each with its own name.
func Replicas(n int, pod *corev1.Pod) []*corev1.Pod {
	pods := make([]*corev1.Pod, n)
	for i := range pods {
		pods[i] = pod.DeepCopy()
		pods[i].Name = fmt.Sprintf("%s-%d", pod.Name, i)
	}
	return pods
}

// Selects adds to the nodeSelector.
func Selects(key, value string) Rule {
	return func(pod *corev1.Pod) {
		if pod.Spec.NodeSelector == nil {
			pod.Spec.NodeSelector = map[string]string{}
		}
		pod.Spec.NodeSelector[key] = value
	}
}

func made[T any](p **T) *T {
	if *p == nil {
		*p = new(T)
	}
	return *p
}

func nodeTerm(expressions []string) (term corev1.NodeSelectorTerm) {
	for _, text := range expressions {
		term.MatchExpressions = append(term.MatchExpressions, Expression(text))
	}
	return term
}

// Requires adds a required node affinity term.
func Requires(expressions ...string) Rule {
	return func(pod *corev1.Pod) {
		required := made(&made(&made(&pod.Spec.Affinity).NodeAffinity).RequiredDuringSchedulingIgnoredDuringExecution)
		required.NodeSelectorTerms = append(required.NodeSelectorTerms, nodeTerm(expressions))
	}
}

// Prefers adds a preferred node affinity term.
func Prefers(weight int32, expressions ...string) Rule {
	return func(pod *corev1.Pod) {
		preferred := &made(&made(&pod.Spec.Affinity).NodeAffinity).PreferredDuringSchedulingIgnoredDuringExecution
		*preferred = append(*preferred, corev1.PreferredSchedulingTerm{Weight: weight, Preference: nodeTerm(expressions)})
	}
}

// Tolerates adds a toleration of every taint with the key.
func Tolerates(key string) Rule {
	return func(pod *corev1.Pod) {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
	}
}

// Binds adds a host port. An empty address stands for all.
func Binds(address string, port int32) Rule {
	return func(pod *corev1.Pod) {
		c := &pod.Spec.Containers[0]
		c.Ports = append(c.Ports, corev1.ContainerPort{HostIP: address, HostPort: port, ContainerPort: port})
	}
}

func appSelector(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

// Follows adds required affinity to an app.
func Follows(app, key string) Rule {
	return func(pod *corev1.Pod) {
		terms := &made(&made(&pod.Spec.Affinity).PodAffinity).RequiredDuringSchedulingIgnoredDuringExecution
		*terms = append(*terms, corev1.PodAffinityTerm{TopologyKey: key, LabelSelector: appSelector(app)})
	}
}

// Avoids adds required anti-affinity to an app.
func Avoids(app, key string) Rule {
	return func(pod *corev1.Pod) {
		terms := &made(&made(&pod.Spec.Affinity).PodAntiAffinity).RequiredDuringSchedulingIgnoredDuringExecution
		*terms = append(*terms, corev1.PodAffinityTerm{TopologyKey: key, LabelSelector: appSelector(app)})
	}
}

// Spreads adds a required spread of the pod's own app.
func Spreads(key string, maxSkew int32) Rule {
	return func(pod *corev1.Pod) {
		pod.Spec.TopologySpreadConstraints = append(pod.Spec.TopologySpreadConstraints, corev1.TopologySpreadConstraint{
			TopologyKey: key, MaxSkew: maxSkew, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: appSelector(pod.Labels["app"]),
		})
	}
}

// Preferably turns the affinity, anti-affinity or spread that a rule adds into a preference.
func Preferably(weight int32, rule Rule) Rule {
	return func(pod *corev1.Pod) {
		added := &corev1.Pod{ObjectMeta: pod.ObjectMeta}
		rule(added)
		for _, c := range added.Spec.TopologySpreadConstraints {
			c.WhenUnsatisfiable = corev1.ScheduleAnyway
			pod.Spec.TopologySpreadConstraints = append(pod.Spec.TopologySpreadConstraints, c)
		}
		for _, term := range made(&made(&added.Spec.Affinity).PodAffinity).RequiredDuringSchedulingIgnoredDuringExecution {
			terms := &made(&made(&pod.Spec.Affinity).PodAffinity).PreferredDuringSchedulingIgnoredDuringExecution
			*terms = append(*terms, corev1.WeightedPodAffinityTerm{Weight: weight, PodAffinityTerm: term})
		}
		for _, term := range made(&added.Spec.Affinity.PodAntiAffinity).RequiredDuringSchedulingIgnoredDuringExecution {
			terms := &made(&made(&pod.Spec.Affinity).PodAntiAffinity).PreferredDuringSchedulingIgnoredDuringExecution
			*terms = append(*terms, corev1.WeightedPodAffinityTerm{Weight: weight, PodAffinityTerm: term})
		}
	}
}

// Mounts adds a volume for a claim.
func Mounts(claim string) Rule {
	return func(pod *corev1.Pod) {
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: claim, VolumeSource: source})
	}
}

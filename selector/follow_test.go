package selector_test

import (
	"fmt"
	"maps"
	"math/rand"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/selector"
)

// tombstone is client-go's DeletedFinalStateUnknown.
type tombstone struct {
	Key string
	Obj any
}

// afterEach calls itself for every event.
type afterEach func()

func (f afterEach) OnAdd(any, bool)   { f() }
func (f afterEach) OnUpdate(any, any) { f() }
func (f afterEach) OnDelete(any)      { f() }

func ExampleFollowIndex() {
	index := selector.NewIndex[types.NamespacedName]()
	wake := afterEach(func() {
		fmt.Println(index.AppendMatches(nil, "shop", selector.FromMap(map[string]string{"app": "web"})))
	})

	// Give this to the informer's AddEventHandler. Here the events are made by hand.
	handler := selector.FollowIndex(index, wake)
	handler.OnAdd(&metav1.ObjectMeta{Namespace: "shop", Name: "web-1", Labels: map[string]string{"app": "web"}}, false)
	handler.OnDelete(tombstone{Key: "shop/web-1"})
	// Output:
	// [shop/web-1]
	// []
}

func ExampleFollow() {
	join := selector.NewJoin[string, types.NamespacedName]()
	join.SetNamespace("shop", nil)
	join.SetSelector("allow-web", selector.Everything(), selector.FromMap(map[string]string{"app": "web"}))

	// A Join's changes say which selectors to reconcile, so there is no next handler.
	wake := func(changes selector.Changes[string, types.NamespacedName]) {
		fmt.Println(changes.Added, changes.Removed)
	}
	handler := selector.Follow(
		func(key types.NamespacedName, pod metav1.Object) {
			wake(join.SetObject(key, key.Namespace, pod.GetLabels()))
		},
		func(key types.NamespacedName) { wake(join.DeleteObject(key)) },
		nil)
	pod := &metav1.ObjectMeta{Namespace: "shop", Name: "web-1", Labels: map[string]string{"app": "web"}}
	handler.OnAdd(pod, false)
	handler.OnDelete(pod)
	// Output:
	// [{allow-web shop/web-1}] []
	// [] [{allow-web shop/web-1}]
}

func TestTheNextHandlerSeesAnIndexWithTheChange(t *testing.T) {
	type event struct {
		Kind                 int
		Namespace, Name, App string
	}
	draw := func(r *rand.Rand) []event {
		return proptest.List(r, 1, 30, func(r *rand.Rand) event {
			return event{r.Intn(4), proptest.Pick(r, "", "a", "b"), proptest.Pick(r, "x", "y"), proptest.Pick(r, "web", "db")}
		})
	}
	proptest.ForAll(t, 100, draw, func(t require.TestingT, events []event) {
		index, web, calls := selector.NewIndex[types.NamespacedName](), map[types.NamespacedName]bool{}, 0
		handler := selector.FollowIndex(index, afterEach(func() {
			calls++
			require.ElementsMatch(t, slices.Collect(maps.Keys(web)), index.AppendMatches(nil, "", selector.FromMap(map[string]string{"app": "web"})))
		}))
		for _, e := range events {
			key, object := types.NamespacedName{Namespace: e.Namespace, Name: e.Name}, &metav1.ObjectMeta{Namespace: e.Namespace, Name: e.Name, Labels: map[string]string{"app": e.App}}
			delete(web, key)
			if e.Kind < 2 && e.App == "web" {
				web[key] = true
			}
			switch e.Kind {
			case 0:
				handler.OnAdd(object, false)
			case 1:
				handler.OnUpdate(nil, object)
			case 2:
				handler.OnDelete(object)
			default:
				handler.OnDelete(tombstone{Key: strings.TrimPrefix(key.String(), "/")})
			}
		}
		require.Len(t, events, calls)
	})
}

func TestFollowPassesOnWhatIsNoObject(t *testing.T) {
	index, calls := selector.NewIndex[types.NamespacedName](), 0
	handler := selector.FollowIndex(index, afterEach(func() { calls++ }))
	for _, event := range []any{nil, 1, (*metav1.ObjectMeta)(nil), struct{ Key int }{}, tombstone{}} {
		handler.OnAdd(event, false)
		handler.OnDelete(event)
	}
	assert.Equal(t, 10, calls)
	assert.Zero(t, index.Len())
	idle := selector.Follow(nil, nil, nil)
	idle.OnUpdate(nil, &metav1.ObjectMeta{})
	idle.OnDelete(&metav1.ObjectMeta{})
}

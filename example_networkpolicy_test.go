package kubematch_test

import (
	"fmt"
	"log"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/selector"
)

func Example_networkPolicyController() {
	peers := selector.NewJoin[string, string]()
	updateFirewall := func(changes selector.Changes[string, string]) {
		for _, match := range changes.Added {
			fmt.Println(match.Selector, "allows", match.Object)
		}
		for _, match := range changes.Removed {
			fmt.Println(match.Selector, "no longer allows", match.Object)
		}
	}

	// The peers of a policy in the namespace db.
	for i, peer := range []networkingv1.NetworkPolicyPeer{
		{PodSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "backup"}}},
		{NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"env": "prod"}}},
		{IPBlock: &networkingv1.IPBlock{CIDR: "10.0.0.0/8"}},
	} {
		if peer.IPBlock != nil {
			continue // It selects addresses, not pods.
		}
		namespaces, err := selector.FromLabelSelectorOr(peer.NamespaceSelector, selector.InNamespace("db"))
		if err != nil {
			log.Fatal(err)
		}
		pods, err := selector.FromLabelSelectorOr(peer.PodSelector, selector.Everything())
		if err != nil {
			log.Fatal(err)
		}
		updateFirewall(peers.SetSelector(fmt.Sprint("peer ", i), namespaces, pods))
	}

	// The events of the informers for namespaces and pods.
	updateFirewall(peers.SetNamespace("db", nil))
	updateFirewall(peers.SetNamespace("shop", map[string]string{"env": "prod"}))
	updateFirewall(peers.SetObject("db/backup-1", "db", map[string]string{"app": "backup"}))
	updateFirewall(peers.SetObject("shop/web-1", "shop", map[string]string{"app": "web"}))
	updateFirewall(peers.SetNamespace("shop", map[string]string{"env": "dev"}))
	// Output:
	// peer 0 allows db/backup-1
	// peer 1 allows shop/web-1
	// peer 1 no longer allows shop/web-1
}

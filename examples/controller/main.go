// Controller is a small controller-runtime program that embeds kubematch. It writes an Event on
// each pod that no node can take, with the reason, and on each running pod whose required node
// affinity no longer holds. It logs the first fix, and changes nothing else.
//
// It finds its cluster as kubectl does, and needs the rights in rbac.yaml.
package main

import (
	"flag"
	"fmt"
	"os"
	"time"

	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

const name = "kubematch"

func main() {
	recheck := flag.Duration("recheck", 30*time.Second, "how often to look again at a pending pod")
	flag.Parse()
	ctrl.SetLogger(zap.New())
	if err := run(*recheck); err != nil {
		fmt.Fprintln(os.Stderr, "controller:", err)
		os.Exit(1)
	}
}

func run(recheck time.Duration) error {
	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	manager, err := newManager(config, recheck)
	if err != nil {
		return err
	}
	return manager.Start(ctrl.SetupSignalHandler())
}

func newManager(config *rest.Config, recheck time.Duration) (ctrl.Manager, error) {
	if recheck <= 0 {
		return nil, fmt.Errorf("-recheck must be positive, but is %s", recheck)
	}
	manager, err := ctrl.NewManager(config, ctrl.Options{
		Cache:   cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
		Metrics: server.Options{BindAddress: "0"},
	})
	if err != nil {
		return nil, err
	}
	cluster, err := newCluster(config)
	if err != nil {
		return nil, err
	}
	kinds, err := servedKinds(manager.GetRESTMapper())
	if err != nil {
		return nil, err
	}
	return manager, ctrl.NewControllerManagedBy(manager).
		Named(name).
		WatchesRawSource(&feed{informers: manager.GetCache(), kinds: kinds, cluster: cluster}).
		Complete(&reporter{
			cache:    manager.GetCache(),
			events:   manager.GetEventRecorderFor(name),
			cluster:  cluster,
			recheck:  recheck,
			reported: map[ctrl.Request]report{},
		})
}

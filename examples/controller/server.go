package main

import (
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/fit/dra"
	"github.com/kubematch/kubematch/release"
)

// newCluster returns an empty Cluster that follows the server's version. Every kind is complete,
// since the feed watches all that the server has.
func newCluster(config *rest.Config) (*fit.Cluster, error) {
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	version, err := server.ServerVersion()
	if err != nil {
		return nil, err
	}
	running, err := release.Parse(version.GitVersion, nil)
	if err != nil {
		return nil, err
	}
	return fit.New(fit.Config{Release: running, Complete: fit.Kinds(), Extensions: []fit.Extension{dra.Extension()}})
}

// servedKinds returns those of the scheduler's kinds that the server has, in its preferred versions.
func servedKinds(mapper meta.RESTMapper) (kinds []schema.GroupVersionKind, err error) {
	for _, kind := range fit.Kinds() {
		mapping, err := mapper.RESTMapping(kind)
		if meta.IsNoMatchError(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		kinds = append(kinds, mapping.GroupVersionKind)
	}
	return kinds, nil
}

package simulate

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/simulate/internal/dryrun"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// The limits of a simulation. Past the first three a call fails.
const (
	// MaxReplicas bounds the replicas of all workloads together. Kubernetes supports 150,000 pods.
	MaxReplicas = 200_000
	// MaxCreated bounds the pods that one change creates, those of DaemonSets included.
	MaxCreated = 500_000
	// MaxClaims bounds the claims that the controllers create for one change.
	MaxClaims = 100_000
	// MaxAdvised is for how many stalled workloads, the first by name, one call looks for fixes.
	MaxAdvised = 50
)

// Config describes the cluster beyond its objects. The zero value is Kubernetes 1.34 with its defaults.
type Config struct {
	Release release.Release
	// Complete lists the kinds of which every object is given, so that a missing one does not exist.
	// With Node among them, the pods of a missing node are collected and replaced.
	Complete []schema.GroupKind
	// Unlisted holds the kinds that the cluster may have and that could not be read, each with the namespaces
	// in which they could. Whatever depends on them is Unknown.
	Unlisted map[schema.GroupKind][]string
	// Trusted and Plugins are admission's, as in [admission.Config].
	Trusted []string
	Plugins []admission.Plugin
	// DryRun, if set, sends an object to the cluster's API server with dryRun=All and strict field validation,
	// and returns what the server would store, or its error. It must never write.
	//
	// It is called for each manifest, and for one pod of each template that a change applies or displaces. The
	// server's word then counts, and settles webhooks, policies and validation. A lack of rights, or no
	// answer, makes the verdict Unknown. The server is not asked in a namespace whose policies the change alters.
	DryRun func(ctx context.Context, verb Verb, o *unstructured.Unstructured) (*unstructured.Unstructured, error)
	// Profiles and Extensions are the scheduler's, as in [fit.Config].
	Profiles   []fit.Profile
	Extensions []fit.Extension
	// Catalog holds the machines that NodePools may buy. Without it, a pod that a pool's own rules
	// allow is taken to get a machine, none is named, and the ending is Unknown.
	Catalog *instancetype.Catalog
	// CustomKinds are read beside Argo's Rollout, JobSet and RayCluster, or in their place.
	CustomKinds []CustomKind
}

// Verb says how [Config.DryRun] is to send an object.
type Verb string

// The verbs.
const (
	// Create is for a new object, which may have only a generateName.
	Create Verb = "create"
	// Apply is for a manifest as it was written, to be merged into any object of its name.
	Apply Verb = "apply"
	// Update is for a whole object, to replace the one of its name.
	Update Verb = "update"
)

// CustomKind says where a custom resource keeps a pod template. A kind with several has an entry for
// each. Paths are field names with dots between, such as spec.template.
type CustomKind struct {
	Kind schema.GroupKind
	// List, if set, is the path of a list that has a template in each item. Template, Replicas,
	// MinReplicas and NameField then start at the item.
	List     string
	Template string
	// Replicas holds the paths of the counts whose product is the number of pods. One that is absent
	// counts as 1. MinReplicas is the path of a floor for the first.
	Replicas    []string
	MinReplicas string
	// The template's group is called Name, or by the text at NameField. Its pods have that name as the
	// label NameLabel. A kind with one template needs none of these.
	Name      string
	NameField string
	NameLabel string
	// Suspend is the path of a flag that stops all the object's pods.
	Suspend string
}

// Kinds returns all the kinds that a World reads, sorted, but for those of [Config.CustomKinds].
// An object of another kind only counts towards quotas.
func Kinds() []schema.GroupKind { return store.Kinds(workload.NewTable(nil)) }

func (c Config) compile() *store.Config {
	custom := make([]workload.CustomKind, len(c.CustomKinds))
	for i, k := range c.CustomKinds {
		custom[i] = workload.CustomKind(k)
		custom[i].Replicas = slices.Clone(k.Replicas)
	}
	unlisted := map[schema.GroupKind][]string{}
	for kind, namespaces := range c.Unlisted {
		unlisted[kind] = slices.Clone(namespaces)
	}
	complete := slices.Clone(c.Complete)
	return &store.Config{
		Release: c.Release, Catalog: c.Catalog, Table: workload.NewTable(custom), Unlisted: unlisted,
		Scheduler: fit.Config{Release: c.Release, Complete: complete, Profiles: slices.Clone(c.Profiles), Extensions: slices.Clone(c.Extensions)},
		Admission: admission.Config{Release: c.Release, Complete: complete, Trusted: slices.Clone(c.Trusted), Plugins: slices.Clone(c.Plugins)},
	}
}

func (c Config) dryRun() dryrun.Func {
	send := c.DryRun
	if send == nil {
		return nil
	}
	return func(ctx context.Context, verb dryrun.Verb, o *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		return send(ctx, Verb(verb), o)
	}
}

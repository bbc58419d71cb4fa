// Package report asks package simulate about what was read, and holds the whole answer.
package report

import (
	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/examples/internal/manifest"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/simulate"
)

// Report is the whole answer. The text and the JSON are two views of it.
type Report struct {
	// Result is for the question that was asked, or else for the whole input. Why says why in a few words.
	Result reason.Verdict `json:"result"`
	Why    string         `json:"why"`
	// NotChecked lists what Result depends on.
	NotChecked []reason.Reason `json:"notChecked,omitempty"`

	Workloads []Workload `json:"workloads"`
	// Refused holds the manifests that are no workloads, and that the server does not take.
	Refused       []Stall                 `json:"refused,omitempty"`
	Losses        []reason.Reason         `json:"losses,omitempty"`
	Bill          simulate.Bill           `json:"bill"`
	Drain         *Removal                `json:"drain,omitempty"`
	Lose          *Removal                `json:"lose,omitempty"`
	Upgrade       *Removal                `json:"upgrade,omitempty"`
	Consolidation *nodepool.Consolidation `json:"consolidation,omitempty"`
	Drift         []fit.NodeReasons       `json:"drift,omitempty"`
	Warnings      []manifest.Warning      `json:"warnings"`
	Input         Input                   `json:"input"`

	// Removals holds those of Drain, Lose and Upgrade that were asked about.
	Removals []*Removal `json:"-"`
	// HasQuestion says that Result is not for the whole input.
	HasQuestion bool `json:"-"`
	// AboutManifests says that they are part of the question.
	AboutManifests bool `json:"-"`
	// Unasked holds the warnings that are about neither the files nor the manifests.
	Unasked map[manifest.Warning]bool `json:"-"`
	// Descriptions holds what each namespace says of itself.
	Descriptions map[string]string `json:"-"`
}

// Workload is an assessment whose fixes say how to make them.
type Workload struct {
	simulate.Assessment
	Fixes []Fix `json:"fixes,omitempty"`
	// Asked says that the question is about it.
	Asked bool `json:"-"`
}

// ShownAs names the owner or the similar pod that has the details of this pod, if there is one.
func (w *Workload) ShownAs() string {
	if w.Owner != nil {
		return w.Owner.Name
	}
	return w.SameAs
}

// Removal is the outcome of draining, losing or upgrading some nodes.
type Removal struct {
	// Name is drain, loss or upgrade.
	Name  string   `json:"-"`
	Nodes []string `json:"nodes"`
	simulate.Outcome
	Stalls    []Stall `json:"stalls,omitempty"`
	Displaced []Stall `json:"displaced,omitempty"`
}

// Stall is one whose fixes say how to make them.
type Stall struct {
	simulate.Stall
	Fixes []Fix `json:"fixes,omitempty"`
}

// Input says what was read, and for which Kubernetes.
type Input struct {
	simulate.Input
	Sample        bool `json:"sample,omitempty"`
	InstanceTypes int  `json:"instanceTypes"`
	SampleCatalog bool `json:"sampleCatalog"`

	Kubernetes     release.Release `json:"kubernetes"`
	KubernetesFrom Source          `json:"kubernetesFrom"`
	// Provider is the managed service that the nodes show, if AdmissionPlugins were taken from that.
	Provider         string             `json:"provider,omitempty"`
	AdmissionPlugins []admission.Plugin `json:"admissionPlugins,omitempty"`
	Trusted          []string           `json:"trusted,omitempty"`

	// Context is the one of the kubeconfig that was read, and DryRuns counts those that its server was asked for.
	Context string `json:"context,omitempty"`
	DryRuns int    `json:"dryRuns,omitempty"`
	// NotListed holds the kinds that could not be listed in all namespaces.
	NotListed []string `json:"notListed,omitempty"`
}

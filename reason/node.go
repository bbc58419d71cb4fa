package reason

// Codes for selectors and placement rules. Want is the clause as a selector would print it.
const (
	// LabelMismatch: the label Subject is present, as Found, and the clause Want refuses its value.
	LabelMismatch Code = "LabelMismatch"
	// LabelMissing: the clause Want needs the label Subject, which is absent.
	LabelMissing Code = "LabelMissing"
	// MatchesNothing: the selector is nil, or the term is empty.
	MatchesNothing Code = "MatchesNothing"
	// InvalidTerm: the term at Field cannot be evaluated, so it matches nothing. Want says why.
	InvalidTerm Code = "InvalidTerm"
	// Contradiction: no label Subject meets the clause Want together with the clause Found. Found
	// is empty when Want is impossible alone.
	Contradiction Code = "Contradiction"
	// Misspelling: Found is not a well-known key or value, and Want is the nearest one that is.
	Misspelling Code = "Misspelling"
	// SelectorMissesTemplate: a workload's selector clause Want does not match its own template.
	SelectorMissesTemplate Code = "SelectorMissesTemplate"
	// SelectorOverlap: the selector Want and that of the workload Object both match the labels Found.
	SelectorOverlap Code = "SelectorOverlap"
)

// Codes for a pod against an existing node.
const (
	// NodeCordoned: the node is marked unschedulable.
	NodeCordoned Code = "NodeCordoned"
	// NodeNotFound: the cluster has no node named Subject.
	NodeNotFound Code = "NodeNotFound"
	// NodeNameMismatch: the clause Want asks for another node than Found.
	NodeNameMismatch Code = "NodeNameMismatch"
	// TaintNotTolerated: no toleration matches the taint Found.
	TaintNotTolerated Code = "TaintNotTolerated"
	// HostPortTaken: the host port Subject is in use, as Found, by the pod Object.
	HostPortTaken Code = "HostPortTaken"
	// InsufficientResource: the pod requests Want of the resource Subject, and Found is free.
	InsufficientResource Code = "InsufficientResource"
	// ResourceNotOffered: the node has none of the extended resource Subject, but has Found of the same vendor.
	ResourceNotOffered Code = "ResourceNotOffered"
	// TooManyPods: the node already runs as many pods as it may, which is Found.
	TooManyPods Code = "TooManyPods"
	// TopologyKeyMissing: the node lacks the label Subject, by which a rule groups nodes.
	TopologyKeyMissing Code = "TopologyKeyMissing"
	// SpreadSkew: the pod would raise the skew over Subject to Found, and maxSkew is Want.
	SpreadSkew Code = "SpreadSkew"
	// PodAffinityUnmet: no pod that matches Want runs in the node's Subject domain, which is Found.
	PodAffinityUnmet Code = "PodAffinityUnmet"
	// PodAntiAffinityConflict: a pod that matches Want runs in the node's Subject domain, Found.
	PodAntiAffinityConflict Code = "PodAntiAffinityConflict"
	// RepelledByPod: the anti-affinity Found of the running pod Object keeps this pod off the node.
	RepelledByPod Code = "RepelledByPod"
	// ReservedForNominee: the pod would fit, but for pods that are nominated to the node.
	ReservedForNominee Code = "ReservedForNominee"
	// NodeFeatureMissing: the pod needs the feature Subject, which the node does not declare.
	NodeFeatureMissing Code = "NodeFeatureMissing"
	// SchedulingGated: the scheduler does not try the pod while it has the gate Subject.
	SchedulingGated Code = "SchedulingGated"
	// SchedulerError: the scheduler fails on the pod. Found says why, and may name a node.
	SchedulerError Code = "SchedulerError"
	// PreemptionNotNeeded: the pod fits as things are.
	PreemptionNotNeeded Code = "PreemptionNotNeeded"
	// PreemptionNotAllowed: Field keeps the pod from preempting others. Want says how.
	PreemptionNotAllowed Code = "PreemptionNotAllowed"
	// PreemptionUnderWay: the pod's victims on its nominated node, Found, are still terminating.
	PreemptionUnderWay Code = "PreemptionUnderWay"
	// PreemptionNotHelpful: the pod would fit nowhere, even without all pods of lower priority.
	PreemptionNotHelpful Code = "PreemptionNotHelpful"
	// PriorityClassMissing: no PriorityClass has the name Subject.
	PriorityClassMissing Code = "PriorityClassMissing"
	// PriorityConflict: the pod sets Field to Found, where its PriorityClass gives Want.
	PriorityConflict Code = "PriorityConflict"
	// NotChecked: the answer leaves out Subject, which may also keep the pod from running.
	NotChecked Code = "NotChecked"
)

var nodePhrases = map[Code]phrase{
	LabelMismatch:          {claim: "needs {want}", finding: ", but found {found}", private: true, withoutWant: "needs another value of {subject}"},
	LabelMissing:           {claim: "needs {want}, but the label is absent", withoutWant: "needs the label {subject}, which is absent"},
	MatchesNothing:         {claim: "a nil selector or an empty term matches nothing"},
	InvalidTerm:            {claim: "the term is invalid and matches nothing: {want}"},
	Contradiction:          {claim: "nothing can satisfy {want}", finding: " together with {found}", withoutWant: "nothing can satisfy all the rules on {subject}"},
	Misspelling:            {claim: "{found} is not well known; did you mean {want}?"},
	SelectorMissesTemplate: {claim: "the selector needs {want}, which its own template does not meet"},
	SelectorOverlap:        {claim: "the selector {want} overlaps that of {object}", finding: ": both match {found}"},

	NodeCordoned:            {claim: "the node is cordoned"},
	NodeNotFound:            {claim: "there is no node {subject}"},
	NodeNameMismatch:        {claim: "needs {want}", finding: ", but the node is {found}", private: true, withoutWant: "needs another node"},
	TaintNotTolerated:       {claim: "does not tolerate a taint", finding: ": {found}", private: true},
	HostPortTaken:           {claim: "host port {subject} is taken", finding: " by {object}", private: true},
	InsufficientResource:    {claim: "not enough {subject}: needs {want}", finding: ", {found} free", private: true},
	ResourceNotOffered:      {claim: "the node offers no {subject}", finding: ", only {found}", private: true},
	TooManyPods:             {claim: "the node has no room for another pod", finding: ": it allows {found}", private: true},
	TopologyKeyMissing:      {claim: "the node lacks the topology label {subject}"},
	SpreadSkew:              {claim: "the skew over {subject} would exceed {want}", finding: ", at {found}", private: true},
	PodAffinityUnmet:        {claim: "needs a pod with {want} in the same {subject}", finding: ", and {found} has none", private: true},
	PodAntiAffinityConflict: {claim: "must avoid pods with {want} in the same {subject}", finding: ", and {found} has one", private: true},
	RepelledByPod:           {claim: "a running pod's anti-affinity keeps this pod away", finding: ": {found}", private: true},
	ReservedForNominee:      {claim: "the node is held for a nominated pod of equal or higher priority"},
	NodeFeatureMissing:      {claim: "the node does not declare the feature {subject}"},
	SchedulingGated:         {claim: "the pod is not tried while it has the scheduling gate {subject}"},
	SchedulerError:          {claim: "the scheduler fails on this pod", finding: ": {found}", private: true},
	PreemptionNotNeeded:     {claim: "the pod fits without preemption"},
	PreemptionNotAllowed:    {claim: "the pod may not preempt others: {want}"},
	PreemptionUnderWay:      {claim: "the pod waits for its victims to terminate", finding: " on {found}", private: true},
	PreemptionNotHelpful:    {claim: "removing pods of lower priority would not help on any node"},
	PriorityClassMissing:    {claim: "no PriorityClass is named {subject}"},
	PriorityConflict:        {claim: "the pod's PriorityClass gives {want}", finding: ", but the pod sets {found}"},
	NotChecked:              {claim: "not checked: {subject}"},
}

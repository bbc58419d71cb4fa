package store

import (
	"errors"
	"slices"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/manifest"
)

// webhook is one that fails closed, and that a Service of the cluster answers.
type webhook struct {
	configuration, service object.Key
	name                   string
	match                  admission.Match
}

// setWebhooks notes those of a configuration. A mutating one has the same fields for this.
func (o *Objects) setWebhooks(given object.Object) error {
	key := manifest.KeyOf(given)
	if key.Group != admissionregistrationv1.GroupName || !strings.HasSuffix(key.Kind, "WebhookConfiguration") {
		return nil
	}
	config, err := manifest.As[admissionregistrationv1.ValidatingWebhookConfiguration](given)
	if err != nil {
		return err
	}
	for i := 0; i < o.webhooks.Len() && o.Get(key) != nil; i++ {
		*o.webhooks.EditAt(i) = slices.DeleteFunc(slices.Clone(*o.webhooks.RefAt(i)), func(h webhook) bool { return h.configuration == key })
	}
	for i, hook := range config.Webhooks {
		service := hook.ClientConfig.Service
		match, err := admission.CompileWebhook(&config.Webhooks[i])
		if err != nil || service == nil || len(hook.MatchConditions) > 0 || hook.FailurePolicy != nil && *hook.FailurePolicy == admissionregistrationv1.Ignore {
			continue
		}
		answering := object.Key{GroupKind: kinds.Service, Namespace: service.Namespace, Name: service.Name}
		o.webhooks.Set(service.Namespace, append(slices.Clip(o.webhooks.Get(service.Namespace)), webhook{key, answering, hook.Name, match}))
	}
	return nil
}

// CheckOwnWebhook refuses a pod that would serve a webhook which must allow it first, while no other pod
// does. A configuration that only a manifest brings may be created after the pod.
func (s *Store) CheckOwnWebhook(pod *corev1.Pod, w *Workload) *Refusal {
	hooks := s.Objects.webhooks.Get(pod.Namespace)
	namespace := s.Objects.Get(object.Key{GroupKind: kinds.Namespace, Name: pod.Namespace})
	if len(hooks) == 0 || namespace == nil || w.Ready > 0 {
		return nil
	}
	request := admission.Request{
		Operation: admissionregistrationv1.Create, Resource: corev1.SchemeGroupVersion.WithResource("pods"),
		Namespace: pod.Namespace, Labels: pod.Labels, NamespaceLabels: namespace.GetLabels(),
	}
	for _, h := range hooks {
		service := Typed[corev1.Service](&s.Objects, h.service)
		trusted := slices.Contains(s.Admission.Trusted, h.name) || slices.Contains(s.Admission.Trusted, h.configuration.Name)
		if trusted || service == nil || len(service.Spec.Selector) == 0 || !s.Objects.Entry(h.configuration).Dumped || !h.match.Matches(request) {
			continue
		}
		if serves := labels.SelectorFromValidatedSet(service.Spec.Selector); serves.Matches(labels.Set(pod.Labels)) && !s.Pods.anyReady(pod.Namespace, serves) {
			why := reason.Reason{Code: reason.WebhookUnavailable, Object: h.configuration.String(), Subject: h.name, Want: service.Name}
			return &Refusal{Err: limits.NewRefusal(apierrors.NewInternalError(errors.New(why.String())), why)}
		}
	}
	return nil
}

func (ps *Pods) anyReady(namespace string, matching labels.Selector) bool {
	for _, p := range ps.all.All() {
		if p.Ready && p.Namespace == namespace && matching.Matches(labels.Set(p.Admitted.Labels)) {
			return true
		}
	}
	return false
}

// HooksFor names the webhooks and policies that get an object when it is created.
func (s *Store) HooksFor(o object.Object) []reason.Reason {
	for range s.Objects.where(func(kind schema.GroupKind) bool { return kind.Group == admissionregistrationv1.GroupName }) {
		return slices.DeleteFunc(s.Chain.NotChecked(o), func(r reason.Reason) bool { return r.Object == "" })
	}
	return nil
}

// MayMutate reports whether a webhook or a policy that changes objects is among what was not checked.
func MayMutate(notChecked []reason.Reason) bool {
	return slices.ContainsFunc(notChecked, func(r reason.Reason) bool { return strings.HasPrefix(r.Object, "Mutating") })
}

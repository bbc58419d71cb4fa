package validate

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

func (c *checker) probesAndHooks(at *path, container *corev1.Container, spec *corev1.PodSpec) {
	c.probe(at.Child("livenessProbe"), container.LivenessProbe, false)
	c.probe(at.Child("startupProbe"), container.StartupProbe, false)
	c.probe(at.Child("readinessProbe"), container.ReadinessProbe, true)
	if hooks := container.Lifecycle; hooks != nil {
		c.hook(at.Child("lifecycle").Child("postStart"), hooks.PostStart, spec)
		c.hook(at.Child("lifecycle").Child("preStop"), hooks.PreStop, spec)
	}
}

func (c *checker) probe(at *path, p *corev1.Probe, isReadiness bool) {
	if p == nil {
		return
	}
	c.handler(at, &p.ProbeHandler, choice{"grpc", p.GRPC != nil})
	notNegative(c, at.Child("initialDelaySeconds"), &p.InitialDelaySeconds)
	notNegative(c, at.Child("timeoutSeconds"), &p.TimeoutSeconds)
	notNegative(c, at.Child("periodSeconds"), &p.PeriodSeconds)
	notNegative(c, at.Child("successThreshold"), &p.SuccessThreshold)
	notNegative(c, at.Child("failureThreshold"), &p.FailureThreshold)
	switch grace, here := p.TerminationGracePeriodSeconds, at.Child("terminationGracePeriodSeconds"); {
	case grace != nil && isReadiness:
		c.invalid(here, *grace, "must not be set for a readiness probe")
		c.remove(here)
	case grace != nil && *grace < 1:
		c.invalid(here, *grace, "must be at least 1")
	}
	if p.SuccessThreshold > 1 && !isReadiness {
		c.invalid(at.Child("successThreshold"), p.SuccessThreshold, "must be 1")
		c.correct(at.Child("successThreshold"), 1)
	}
}

func (c *checker) hook(at *path, h *corev1.LifecycleHandler, spec *corev1.PodSpec) {
	if h == nil {
		return
	}
	c.handler(at, &corev1.ProbeHandler{Exec: h.Exec, HTTPGet: h.HTTPGet, TCPSocket: h.TCPSocket}, choice{"sleep", h.Sleep != nil})
	if h.Sleep == nil || h.Exec != nil || h.HTTPGet != nil || h.TCPSocket != nil {
		return
	}
	least, grace := int64(0), int64(corev1.DefaultTerminationGracePeriodSeconds)
	if !c.release.AtLeast(33) {
		least = 1
	}
	if spec.TerminationGracePeriodSeconds != nil {
		grace = *spec.TerminationGracePeriodSeconds
	}
	if h.Sleep.Seconds < least || h.Sleep.Seconds > grace {
		c.invalid(at.Child("sleep"), h.Sleep.Seconds, fmt.Sprintf("must be from %d to terminationGracePeriodSeconds, which is %d", least, grace))
	}
}

// handler checks the first action that is set. last is the one that only probes, or only hooks, have.
func (c *checker) handler(at *path, h *corev1.ProbeHandler, last choice) {
	c.exactlyOne(at, "handler", choice{"exec", h.Exec != nil}, choice{"httpGet", h.HTTPGet != nil}, choice{"tcpSocket", h.TCPSocket != nil}, last)
	switch {
	case h.Exec != nil:
		if len(h.Exec.Command) == 0 {
			c.required(at.Child("exec").Child("command"), "")
		}
	case h.HTTPGet != nil:
		here := at.Child("httpGet")
		c.portNumberOrName(here.Child("port"), h.HTTPGet.Port)
		oneOfIfSet(c, here.Child("scheme"), h.HTTPGet.Scheme, corev1.URISchemeHTTP, corev1.URISchemeHTTPS)
		for _, header := range h.HTTPGet.HTTPHeaders {
			syntax(c, here.Child("httpHeaders"), header.Name, validation.IsHTTPHeaderName(header.Name))
		}
	case h.TCPSocket != nil:
		c.portNumberOrName(at.Child("tcpSocket").Child("port"), h.TCPSocket.Port)
	case h.GRPC != nil:
		c.portNumber(at.Child("grpc").Child("port"), h.GRPC.Port)
	}
}

// Package dryrun asks an API server what it would make of an object, and reads its reply.
package dryrun

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/manifest"
)

// Verb is simulate.Verb, which documents it.
type Verb string

// The verbs.
const (
	Create Verb = "create"
	Apply  Verb = "apply"
	Update Verb = "update"
)

// Func is simulate.Config.DryRun.
type Func func(context.Context, Verb, *unstructured.Unstructured) (*unstructured.Unstructured, error)

// Server asks for the length of one call, and each question only once.
type Server struct {
	ask     Func
	replies map[string]Reply
}

// New returns nil if there is no function.
func New(ask Func) *Server {
	if ask == nil {
		return nil
	}
	return &Server{ask, map[string]Reply{}}
}

// Reply is what the server said. It has at most one of Stored, Refusal and NotChecked, and none if it was not asked.
type Reply struct {
	// Stored is what it would store. It must not be changed.
	Stored *unstructured.Unstructured
	// Refusal is why it would not. Recorded says that this is from a workload's conditions, and not from a dry run.
	Refusal  *apierrors.StatusError
	Recorded bool
	// NotChecked says why it gave no answer about the object.
	NotChecked []reason.Reason
}

// Ask returns the server's reply. A nil server gives none.
func (s *Server) Ask(ctx context.Context, verb Verb, o object.Object) Reply {
	if s == nil {
		return Reply{}
	}
	submitted, err := manifest.Unstructured(o)
	if err != nil {
		return unanswered(err.Error())
	}
	text, _ := json.Marshal(submitted) // It has just been JSON.
	question := string(verb) + string(text)
	reply, asked := s.replies[question]
	if !asked {
		reply = s.send(ctx, verb, submitted)
		s.replies[question] = reply
	}
	return reply
}

func (s *Server) send(ctx context.Context, verb Verb, submitted *unstructured.Unstructured) Reply {
	isSecret := submitted.GetKind() == "Secret"
	stored, err := s.ask(ctx, verb, submitted)
	var refusal *apierrors.StatusError
	switch {
	case err == nil && stored != nil:
		own, err := manifest.Unstructured(stored)
		if err != nil {
			return unanswered(err.Error())
		}
		return Reply{Stored: own}
	case err == nil:
		return unanswered("it returned no object")
	case meta.IsNoMatchError(err):
		return Reply{Refusal: &apierrors.StatusError{ErrStatus: metav1.Status{Code: http.StatusNotFound, Reason: metav1.StatusReasonNotFound, Message: err.Error()}}}
	case !errors.As(err, &refusal) || !isAboutTheObject(refusal):
		if isSecret {
			return unanswered("the request for a Secret failed")
		}
		return unanswered(err.Error())
	case isSecret:
		return Reply{Refusal: withoutData(refusal)}
	}
	return Reply{Refusal: refusal}
}

func unanswered(why string) Reply {
	return Reply{NotChecked: []reason.Reason{{Code: reason.NotChecked, Subject: "what the server would say, as the dry run got no answer: " + why}}}
}

// The server has no status of its own for a lack of rights or of quota. Only these words tell them from
// another Forbidden, and its own controllers go by such words too.
var lacksRights = regexp.MustCompile(`cannot \w+ resource "|attempting to grant RBAC permissions`)

// IsOverQuota reports whether the message of a refusal is that of a full quota. That is the server's last
// step, so all others have passed.
func IsOverQuota(message string) bool {
	return strings.Contains(message, "is forbidden: exceeded quota: ")
}

// isAboutTheObject is false for a reply that is about the asker, or about the moment.
func isAboutTheObject(reply *apierrors.StatusError) bool {
	switch code := reply.Status().Code; code {
	case http.StatusUnauthorized, http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests:
		return false
	default:
		return code < http.StatusInternalServerError && !lacksRights.MatchString(reply.Error())
	}
}

// withoutData keeps the names of the fields at fault, since a message may quote their values.
func withoutData(refusal *apierrors.StatusError) *apierrors.StatusError {
	status := refusal.Status()
	if IsOverQuota(status.Message) {
		return refusal
	}
	message := "the Secret is refused: " + string(cmp.Or(status.Reason, metav1.StatusReasonBadRequest))
	for _, cause := range cmp.Or(status.Details, &metav1.StatusDetails{}).Causes {
		message += ", " + cause.Field
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{Code: status.Code, Reason: status.Reason, Message: message}}
}

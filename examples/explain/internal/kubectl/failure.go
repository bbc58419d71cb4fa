package kubectl

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// failure is a run of kubectl that ended with an error. kubectl has one exit code for all of them and
// no form for programs, so this file, and no other, goes by its words.
type failure struct {
	command string
	exit    error
	// stderr has warnings and logs before the error. It may repeat the object, such as a Secret.
	stderr string
}

var (
	// A webhook may give any text as its reason.
	serverError = regexp.MustCompile(`(?m)^Error from server(?: \((\w+)\):)?`)
	invalid     = regexp.MustCompile(`(?m)^The (request|\S+ ".*?") is invalid(?:: |$)`)
	ownError    = regexp.MustCompile(`(?m)^(error:|Unable to connect|The connection to)`)
	unknownKind = regexp.MustCompile(`no matches for kind ".*" in version ".*"`)
	// kubectl repeats a patch ahead of the file's name, and the server inside its message.
	upToMessage = regexp.MustCompile(`(?s)^.*"STDIN": `)
	quotedPatch = regexp.MustCompile(`patch: Invalid value: "(?:[^"\\]|\\.)*": `)
)

// refusals holds the reasons with which the server says no, and not that it cannot tell.
var refusals = map[metav1.StatusReason]int32{
	metav1.StatusReasonBadRequest:            http.StatusBadRequest,
	metav1.StatusReasonForbidden:             http.StatusForbidden,
	metav1.StatusReasonNotFound:              http.StatusNotFound,
	metav1.StatusReasonMethodNotAllowed:      http.StatusMethodNotAllowed,
	metav1.StatusReasonAlreadyExists:         http.StatusConflict,
	metav1.StatusReasonConflict:              http.StatusConflict,
	metav1.StatusReasonRequestEntityTooLarge: http.StatusRequestEntityTooLarge,
	metav1.StatusReasonInvalid:               http.StatusUnprocessableEntity,
}

// Error has the last line, which is never the object's.
func (f *failure) Error() string {
	said := strings.TrimSpace(withoutObject(f.stderr))
	return "kubectl " + f.command + ": " + cmp.Or(said[strings.LastIndex(said, "\n")+1:], f.exit.Error())
}

func withoutObject(text string) string {
	return upToMessage.ReplaceAllString(quotedPatch.ReplaceAllString(text, ""), "")
}

func (f *failure) isFromServer() bool {
	return serverError.MatchString(f.stderr) && !ownError.MatchString(f.stderr)
}

func (f *failure) lacksKind() bool { return unknownKind.MatchString(f.stderr) }

func (f *failure) hasLongAnnotations() bool {
	return strings.Contains(f.stderr, "metadata.annotations: Too long")
}

// forbidden returns the kinds that the user may not list, and whether nothing else failed. f may be nil.
func (f *failure) forbidden(asked []schema.GroupKind) (refused []schema.GroupKind, nothingElse bool) {
	if f == nil {
		return nil, true
	}
	refused = slices.DeleteFunc(slices.Clone(asked), func(kind schema.GroupKind) bool {
		return !strings.Contains(f.stderr, "(Forbidden): "+resourceOf(kind)+" is forbidden")
	})
	// Each error has a line, and only the server's open in a known way.
	lines := strings.TrimSpace(f.stderr[serverError.FindStringIndex(f.stderr)[0]:])
	return refused, len(refused) == 1+strings.Count(lines, "\n")
}

// refusal returns the server's refusal of a dry run, or else f.
func (f *failure) refusal() error {
	var status metav1.Status
	fromServer, asInvalid := serverError.FindStringSubmatch(f.stderr), invalid.FindStringSubmatchIndex(f.stderr)
	switch {
	case fromServer != nil:
		_, rest, _ := strings.Cut(f.stderr, fromServer[0])
		status.Reason, status.Message = metav1.StatusReason(fromServer[1]), withoutObject(rest)
	case asInvalid != nil:
		status.Reason = metav1.StatusReasonInvalid
		status.Message = invalidMessage(f.stderr[asInvalid[2]:asInvalid[3]], withoutObject(f.stderr[asInvalid[1]:]))
	case f.lacksKind():
		status.Reason, status.Message = metav1.StatusReasonNotFound, unknownKind.FindString(f.stderr)
	}
	status.Status, status.Code, status.Message = metav1.StatusFailure, refusals[status.Reason], strings.TrimSpace(status.Message)
	if strings.Contains(status.Message, `" denied the request`) {
		status.Code = cmp.Or(status.Code, http.StatusBadRequest)
	}
	if status.Code == 0 || strings.HasSuffix(status.Message, "does not support dry run") {
		return f
	}
	return &apierrors.StatusError{ErrStatus: status}
}

// invalidMessage puts kubectl's list of causes back on one line, as the server has it.
func invalidMessage(subject, causes string) string {
	causes = strings.TrimPrefix(strings.TrimSpace(causes), ": ") // A policy's cause has no field.
	if list, isList := strings.CutPrefix(causes, "* "); isList {
		causes = "[" + strings.ReplaceAll(list, "\n* ", ", ") + "]"
	}
	if subject == "request" {
		return cmp.Or(causes, "the request is invalid")
	}
	return subject + " is invalid: " + causes
}

package validate

import (
	"errors"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // The API server embeds it too, so the answer does not depend on the machine.

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/api/cron"
	"github.com/kubematch/kubematch/internal/api/fieldpath"
)

func (c *checker) cronJob(job, old *batchv1.CronJob) {
	// The rest is for the time that the controller adds to the name of each Job.
	const longestName = 52
	at, spec := fieldpath.New("spec"), &job.Spec
	if len(job.Name) > longestName && old == nil {
		c.invalid(fieldpath.New("metadata").Child("name"), job.Name, validation.MaxLenError(longestName))
	}
	if c.given(at.Child("schedule"), spec.Schedule) && (old == nil || old.Spec.Schedule != spec.Schedule) {
		c.schedule(at.Child("schedule"), spec.Schedule)
	}
	if zone := spec.TimeZone; zone != nil && !isTimeZone(*zone) {
		c.invalid(at.Child("timeZone"), *zone, "must be a name from the IANA database, such as Europe/Berlin")
	}
	notNegative(c, at.Child("startingDeadlineSeconds"), spec.StartingDeadlineSeconds)
	notNegative(c, at.Child("successfulJobsHistoryLimit"), spec.SuccessfulJobsHistoryLimit)
	notNegative(c, at.Child("failedJobsHistoryLimit"), spec.FailedJobsHistoryLimit)
	oneOf(c, at.Child("concurrencyPolicy"), spec.ConcurrencyPolicy, batchv1.AllowConcurrent, batchv1.ForbidConcurrent, batchv1.ReplaceConcurrent)
	here, template := at.Child("jobTemplate").Child("spec"), &spec.JobTemplate.Spec
	c.jobSpec(here, template)
	if template.Selector != nil {
		c.invalidHere(here.Child("selector"), "is set by the server")
		c.remove(here.Child("selector"))
	}
	if is(template.ManualSelector, true) {
		c.add(field.NotSupported(here.Child("manualSelector").Field(), true, []string{"false"}))
	}
}

func (c *checker) schedule(at *path, text string) {
	_, err := cron.Parse(text)
	if interval, ok := strings.CutPrefix(text, "@every "); ok {
		_, err = time.ParseDuration(interval)
	} else if strings.Contains(text, "@") && strings.TrimSpace(text) != text {
		err = errors.New("must not start or end with white space")
	}
	if strings.Contains(text, "TZ") {
		err = errors.New("must name no time zone: use the field timeZone")
	}
	if err != nil {
		c.invalid(at, text, err.Error())
	}
}

var timeZoneName = regexp.MustCompile(`^[A-Za-z][\w+-]*(/[\w+][\w+-]*)*$`)

func isTimeZone(name string) bool {
	if !timeZoneName.MatchString(name) || strings.EqualFold(name, "Local") {
		return false
	}
	_, err := time.LoadLocation(name)
	return err == nil
}

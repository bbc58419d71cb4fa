package workload

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/server/validate"
)

func readJob(s *Spec, job *batchv1.Job) {
	s.job, s.Template = &job.Spec, &job.Spec.Template
	switch manager := or(job.Spec.ManagedBy, batchv1.JobControllerName); {
	case hasFinished(&job.Status):
	case manager != batchv1.JobControllerName:
		s.Replicas = int(job.Status.Active)
		s.Uncertain = append(s.Uncertain, s.Doubt("spec.managedBy", "what "+manager+" does, as the Job controller leaves the Job to it"))
	case or(job.Spec.Suspend, false):
		s.Deferred = true
		s.NotChecked = append(s.NotChecked, s.Doubt("spec.suspend", "whether and when the Job, which is suspended, is resumed"))
	case or(job.Spec.ActiveDeadlineSeconds, 1) == 0:
		s.NotChecked = append(s.NotChecked, s.Doubt("spec.activeDeadlineSeconds", "whether the pods that run finish before a deadline of 0 stops them"))
		fallthrough
	default:
		s.Replicas = wantActive(&job.Spec, &job.Status)
	}
}

// readCronJob takes a CronJob as one of its Jobs.
func readCronJob(s *Spec, cron *batchv1.CronJob) {
	job := &cron.Spec.JobTemplate.Spec
	s.job, s.Template, s.TemplatePath = job, &job.Template, "/spec/jobTemplate/spec/template"
	if !or(cron.Spec.Suspend, false) && !or(job.Suspend, false) {
		s.Replicas = wantActive(job, &batchv1.JobStatus{})
	}
}

func hasFinished(status *batchv1.JobStatus) bool {
	endings := []batchv1.JobConditionType{batchv1.JobComplete, batchv1.JobFailed, batchv1.JobFailureTarget, batchv1.JobSuccessCriteriaMet}
	return slices.ContainsFunc(status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Status == corev1.ConditionTrue && slices.Contains(endings, c.Type)
	})
}

// wantActive is how many pods a Job's controller keeps running.
func wantActive(spec *batchv1.JobSpec, status *batchv1.JobStatus) int {
	parallelism := count(spec.Parallelism, 1)
	switch {
	case spec.Completions != nil:
		return min(parallelism, max(0, int(*spec.Completions)-int(status.Succeeded)))
	case status.Succeeded > 0:
		// The queue is empty: those that run may finish, and no other starts.
		return min(parallelism, int(status.Active))
	}
	return parallelism
}

// noteQueue is for a workload that Kueue holds back until its queue has room, and then gives the
// placement rules of a flavor. One that the cluster has running is past that.
func (s *Spec) noteQueue() {
	const queueLabel = "kueue.x-k8s.io/queue-name"
	queue := s.Object.GetLabels()[queueLabel]
	if queue != "" && (s.Deferred || !object.Stored(s.Object)) {
		s.Uncertain = append(s.Uncertain, s.Doubt("metadata.labels["+queueLabel+"]", "whether Kueue admits it from the LocalQueue "+queue))
	}
}

// jobName is that of a Job, or of the one that a CronJob starts, which ends in a count of minutes.
func (s *Spec) jobName() string {
	if s.GroupKind == kinds.CronJob {
		return s.Name + "-30000000"
	}
	return s.Name
}

// addJobFields gives a pod what the server adds to a Job's template, and the controller to the first pod.
func (s *Spec) addJobFields(pod *corev1.Pod) {
	if !or(s.job.ManualSelector, false) {
		pod.Labels = validate.JobLabels(pod.Labels, s.jobName(), Hash(s.ID))
	}
	if or(s.job.CompletionMode, "") == batchv1.IndexedCompletion {
		pod.Spec.Hostname = s.jobName() + "-0"
	}
}

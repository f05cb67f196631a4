package workload

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

// +kubebuilder:rbac:groups=batch,resources=jobs,verbs=list;watch

var _ = register(Kind{
	Name:          "Job",
	Batch:         true,
	Resource:      batchv1.SchemeGroupVersion.WithResource("jobs"),
	ReplicasField: "parallelism",
	reader: reads(func(job *batchv1.Job, into *Object) *corev1.PodTemplateSpec {
		if at := slices.IndexFunc(job.Status.Conditions, endsJob); at >= 0 {
			into.Ended = &Ending{Failed: job.Status.Conditions[at].Type == batchv1.JobFailed, Reason: job.Status.Conditions[at].Reason}
			return nil // finished Jobs pile up, and must not fill the budget's status
		}
		if !ptr.Deref(job.Spec.Suspend, false) {
			into.Replicas, into.Deadline = podsOfOneRun(&job.Spec), ptr.Deref(job.Spec.ActiveDeadlineSeconds, 0)
		}
		return &job.Spec.Template
	}, func(job *batchv1.Job) field.ErrorList { return validateJob(job.Spec, specPath) }),
})

func endsJob(condition batchv1.JobCondition) bool {
	return condition.Status == corev1.ConditionTrue && (condition.Type == batchv1.JobComplete || condition.Type == batchv1.JobFailed)
}

func podsOfOneRun(spec *batchv1.JobSpec) int {
	parallelism := countOr(spec.Parallelism, 1)
	return min(parallelism, countOr(spec.Completions, parallelism))
}

func validateJob(spec batchv1.JobSpec, path *field.Path) field.ErrorList {
	return append(notNegative(spec.Parallelism, path.Child("parallelism")), notNegative(spec.Completions, path.Child("completions"))...)
}

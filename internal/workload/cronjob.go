package workload

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

// +kubebuilder:rbac:groups=batch,resources=cronjobs,verbs=list;watch
// +kubebuilder:webhook:name=cronjobs.poolbudget.io,path=/validate,mutating=false,failurePolicy=ignore,sideEffects=NoneOnDryRun,timeoutSeconds=5,groups=batch,versions=v1,resources=cronjobs,verbs=create;update,admissionReviewVersions=v1,serviceName=poolbudget-webhook,serviceNamespace=poolbudget-system,patch=`{"matchConditions":[{"name":"labelled","expression":"object.spec.jobTemplate.spec.template.?metadata.?labels[?'poolbudget.io/budget'].hasValue() || oldObject != null && oldObject.spec.jobTemplate.spec.template.?metadata.?labels[?'poolbudget.io/budget'].hasValue()"}],"clientConfig":{"service":{"path":null}}}`

var _ = register(Kind{
	Name:          "CronJob",
	Batch:         true,
	Resource:      batchv1.SchemeGroupVersion.WithResource("cronjobs"),
	Runs:          "Job",
	ReplicasField: "parallelism",
	TemplateField: "spec.jobTemplate.spec.template",
	reader: reads(func(cron *batchv1.CronJob, into *Object) *corev1.PodTemplateSpec {
		if job := &cron.Spec.JobTemplate.Spec; !ptr.Deref(cron.Spec.Suspend, false) {
			into.Replicas, into.Deadline = podsOfOneRun(job), ptr.Deref(job.ActiveDeadlineSeconds, 0)
		}
		return &cron.Spec.JobTemplate.Spec.Template
	}, func(cron *batchv1.CronJob) field.ErrorList {
		return validateJob(cron.Spec.JobTemplate.Spec, specPath.Child("jobTemplate", "spec"))
	}),
})

package workload

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

var cronJobKind = &Kind{
	Name:          "CronJob",
	Batch:         true,
	Resource:      batchv1.SchemeGroupVersion.WithResource("cronjobs"),
	Runs:          "Job",
	ReplicasField: "parallelism",
	reader: reads(func(cron *batchv1.CronJob, into *Object) *corev1.PodTemplateSpec {
		if !ptr.Deref(cron.Spec.Suspend, false) {
			into.Replicas = podsOfOneRun(&cron.Spec.JobTemplate.Spec)
		}
		return &cron.Spec.JobTemplate.Spec.Template
	}),
}

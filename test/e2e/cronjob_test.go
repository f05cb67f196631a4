package e2e

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

func TestACronJobRunThatNeverStartsDoesNotBlockLaterRuns(t *testing.T) {
	t.Parallel()
	s, url := guardedServer(t, 30)
	report := kube.App{Name: "report", Pools: kube.Pool(4, 10), URL: url, RunFor: time.Second, Image: kube.MissingImage}
	s.Apply(s.CronJob(report))
	s.Deploy(kube.App{Name: "api", Replicas: 1, Pools: kube.Pool(2, 10), URL: url})
	s.WaitPlan("Deployment api 2×10", "CronJob report 1×10")
	s.Kubectl("create", "job", "broken", "--from=cronjob/report")
	s.WaitHeld(20, 0)

	// The plan leaves nothing spare, but api's guarantee needs only 2 of the 10 that nobody holds.
	report.Image = kube.AppImage
	s.Apply(s.CronJob(report))
	for _, run := range []string{"second", "third"} {
		s.Kubectl("create", "job", run, "--from=cronjob/report")
		s.Kubectl("wait", "--for=condition=Complete", "job/"+run, "--timeout="+harness.Timeout.String())
	}
	for _, pod := range s.Pods("report") {
		if pod.Status.Phase == corev1.PodSucceeded {
			kube.AtMost(t, "size of "+pod.Name, kube.Size(&pod), 8)
		}
	}
	s.WaitHeld(20, 0)
}

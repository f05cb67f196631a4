package integration

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

// addPolicy puts somebody else's validating webhook in front of the requests in
// the scope that match the rule. The API server takes a moment to start calling it.
func addPolicy(s *kube.Scope, rule string, answer admission.HandlerFunc) {
	s.T.Helper()
	s.AddWebhook("Validating", s.Name, rule, answer)
}

// fillingApp takes all of a budget with maxConnections 13.
func fillingApp(name string) kube.App {
	return kube.App{Name: name, Replicas: 1, Pools: kube.Pool(5, 5)}
}

func reservationsMention(s *kube.Scope) bool {
	s.T.Helper()
	var stored corev1.ConfigMap
	key := client.ObjectKey{Namespace: kube.OperatorNamespace, Name: "poolbudget-reservations"}
	harness.Must(s.T, client.IgnoreNotFound(cluster.Client.Get(s.T.Context(), key, &stored)))
	return strings.Contains(fmt.Sprint(stored.Data), s.Name)
}

func TestADeployThatAnotherWebhookRefusesGivesItsReservationBack(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 13")
	addPolicy(s, "{apiGroups: [apps], apiVersions: [v1], operations: [CREATE], resources: [deployments]}",
		func(_ context.Context, request admission.Request) admission.Response {
			return admission.ValidationResponse(request.Name != "unsigned", "the image is not signed")
		})
	unsigned, next := s.Deployment(fillingApp("unsigned")), s.Deployment(fillingApp("next"))
	harness.Eventually(t, func() error {
		_, err := s.DryRun(unsigned)
		return harness.Equal("the policy is in force", err != nil, true)
	})

	_, err := s.TryApply(unsigned)
	kube.Denied(t, err, "the image is not signed")
	start := time.Now()
	_, err = s.TryApply(next)
	kube.Denied(t, err, "does not fit", "admitted in the last 15s and are not stored yet")
	harness.Must(t, harness.Equal("reserved", reservationsMention(s), true))

	harness.Eventually(t, func() error {
		_, err := s.TryApply(next)
		return err
	})
	t.Logf("the room came back after %s", time.Since(start).Round(time.Second))
	s.WaitPlan("Deployment next 2×5")
}

func TestADryRunReservesAndWritesNothing(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 13")
	s.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue)
	version := s.GetBudget().ResourceVersion

	// Each would take the whole budget, and they reach both replicas.
	for i := range 4 {
		_, err := s.DryRun(s.Deployment(fillingApp(fmt.Sprint("trial-", i))))
		harness.Must(t, err)
	}
	harness.Must(t, harness.Equal("reserved", reservationsMention(s), false))
	harness.Consistently(t, time.Second, func() error { return harness.Equal("version", s.GetBudget().ResourceVersion, version) })
	s.Deploy(fillingApp("real"))
}

func TestADeletedWorkloadFreesItsRoomAtOnce(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 13")
	for i := range 4 {
		deployment := s.Deployment(fillingApp(fmt.Sprint("app-", i)))
		s.Apply(deployment)
		harness.Must(t, s.Client.Delete(t.Context(), deployment))
		s.WaitPlan()
	}
}

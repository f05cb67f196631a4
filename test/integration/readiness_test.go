package integration

import (
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

// It stops the operator, since only then does a generation stay stale.
func TestKubectlWaitNeverPassesOnAStaleGeneration(t *testing.T) {
	s, fresh := cluster.Scope(t), cluster.Scope(t)
	wait := func(s *kube.Scope, timeout string) error {
		_, err := s.TryKubectl("wait", "--for=condition=Ready", "databasebudget/"+s.Name, "--timeout="+timeout)
		return err
	}
	s.Apply(s.Budget("maxConnections: 100"))
	s.Deploy(kube.App{Name: "api", Replicas: 1, Pools: kube.Pool(10, 10)})
	harness.Must(t, wait(s, "2m"))

	func() {
		for _, manager := range cluster.Managers {
			manager.Stop(syscall.SIGTERM)
			defer func() { harness.Must(t, manager.Start()) }()
		}
		s.Apply(s.Budget("maxConnections: 10"))
		fresh.Apply(fresh.Budget("maxConnections: 100"))
		kube.Denied(t, wait(s, "1s"), "timed out")
		kube.Denied(t, wait(fresh, "1s"), "timed out")
	}()

	harness.Must(t, wait(fresh, "2m"))
	kube.Says(t, s.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionFalse).Message, s.Name+"/api")
	s.Apply(s.Budget("maxConnections: 23"))
	harness.Must(t, wait(s, "2m"))
	harness.Must(t, harness.Equal("capacity", s.GetBudget().Status.Capacity, 20))
}

package integration

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/controlplane"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

// leadingManager is the replica that wrote the status of the scope's budget.
func leadingManager(s *kube.Scope) *controlplane.Manager {
	leader := s.GetBudget().Status.Leader
	return cluster.Managers[slices.IndexFunc(cluster.Managers, func(m *controlplane.Manager) bool { return strings.HasPrefix(leader, m.Name+"_") })]
}

// waitForNewTerm returns the identity of the next leader.
func waitForNewTerm(s *kube.Scope, former string) string {
	s.T.Helper()
	return s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error {
		return harness.Equal("a new leader has written the status", b.Status.Leader != former, true)
	}).Status.Leader
}

// waitingPod is a pod that is larger than the scope's budget.
func waitingPod(s *kube.Scope) *corev1.Pod {
	s.T.Helper()
	pod := s.Pod(kube.App{Name: "waiting", Pools: "- {size: 1000}"})
	harness.Must(s.T, s.Client.Create(s.T.Context(), pod))
	return pod
}

func TestARestartedLeaderResumesAndVoidsItsFormerGrants(t *testing.T) {
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 100")
	waiting, former, leader := waitingPod(s), s.GetBudget().Status.Leader, leadingManager(s)

	leader.Stop(syscall.SIGKILL)
	harness.Must(t, leader.Start())
	// The standby has watched the lease for longer, so it would be first if the lease had to run out.
	kube.Says(t, waitForNewTerm(s, former), leader.Name+"_")

	late := `{"metadata":{"resourceVersion":"` + waiting.ResourceVersion + `"},"spec":{"schedulingGates":null}}`
	err := s.Client.Patch(t.Context(), waiting, client.RawPatch(types.MergePatchType, []byte(late)))
	harness.Must(t, harness.Equal("a grant of the former term conflicts", apierrors.IsConflict(err), true))
}

func TestAPodWhosePatchesHangDoesNotStopATakeover(t *testing.T) {
	broken, s := cluster.Scope(t), cluster.Scope(t)
	broken.ApplyBudget("maxConnections: 100")
	s.ApplyBudget("maxConnections: 100")
	waiting := waitingPod(broken)
	var called atomic.Bool
	addPolicy(broken, `{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}`,
		func(ctx context.Context, request admission.Request) admission.Response {
			if called.Store(true); !*request.DryRun {
				select {
				case <-ctx.Done():
				case <-t.Context().Done():
				}
			}
			return admission.Allowed("")
		})
	harness.Eventually(t, func() error {
		err := broken.Client.Patch(t.Context(), waiting, client.RawPatch(types.MergePatchType, []byte("{}")), client.DryRunAll)
		return errors.Join(err, harness.Equal("the policy is in force", called.Load(), true))
	})

	leader, start := leadingManager(s), time.Now()
	leader.Stop(syscall.SIGTERM)
	harness.Must(t, leader.Start())
	s.Deploy(kube.App{Name: "api", Replicas: 1, Pools: kube.Pool(2, 2)})
	t.Logf("pods of other namespaces started after %s", time.Since(start).Round(time.Second))
}

package bench

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

// largeDeclaration is about 11 KiB of pools and variables, and differs for each number.
func largeDeclaration(number int) string {
	var text strings.Builder
	for pool := range 32 {
		fmt.Fprintf(&text, "- {size: %d, env: {", 1000+number)
		for variable := range 32 {
			fmt.Fprintf(&text, "V%d_%d: a, ", pool, variable)
		}
		text.WriteString("}}\n")
	}
	return text.String()
}

// BenchmarkMemoryOfLargeDeclarations fails unless pods that a tenant may create leave the manager far below its limit of 512 MiB.
func BenchmarkMemoryOfLargeDeclarations(b *testing.B) {
	const pods, limit = 2000, 256
	results := newTable(b, "2,000 gated pods with distinct annotations of 11 KiB", "The most at any moment", "Target")
	a := startArm(b, true)
	s := &kube.Scope{Name: namespace, Cluster: a.Cluster, Client: client.NewNamespacedClient(a.Client, namespace), T: b}
	s.ApplyBudget("maxConnections: 100")
	note := func(when string) {
		s.WaitHeld(0, pods)
		a.awaitQuiet()
		most := a.memory("VmHWM")
		results.row(when, fmt.Sprintf("%.0f MiB", most), fmt.Sprintf("≤ %d MiB", limit))
		kube.AtMost(b, "MiB resident", most, limit)
	}

	a.each(pods, 4, func(ctx context.Context, _, i int) error {
		return s.Client.Create(ctx, s.Pod(kube.App{Name: fmt.Sprint("large-", i), Pools: largeDeclaration(i)}))
	})
	note("As they are created")

	manager, former := a.Managers[0], s.GetBudget().Status.Leader
	manager.Stop(syscall.SIGTERM)
	harness.Must(b, manager.Start())
	a.process = manager.Process
	harness.Within(b, 10*time.Minute, func() error { return harness.Equal("a new term", s.GetBudget().Status.Leader != former, true) })
	note("After a restart")
}

package integration

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

func TestTheOperatingPagesCommandsWork(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 23\nmode: Observe")
	s.Deploy(kube.App{Name: "api", Replicas: 1, Pools: kube.Pool(2, 10)})
	commands := regexp.MustCompile(`(?m)^kubectl (.*)$`).FindAllStringSubmatch(harness.Read(t, "docs/operating.md"), -1)
	gated := s.Pod(kube.App{Name: "extra", Pools: kube.Pool(30, 40)})
	names := strings.NewReplacer("orders", s.Name, "shop", s.Name, "api-6d9c7b5f4-x2x8q", gated.Name, "'", "")

	for _, command := range commands {
		args := strings.Fields(names.Replace(command[1]))
		switch {
		case args[0] == "poolbudget": // The plugin's own tests run these.
			continue
		case args[0] == "delete": // Other tests need the webhooks.
			args = append(args, "--dry-run=server")
		case args[0] == "wait":
			args = append(args, "--timeout="+harness.Timeout.String())
		case strings.Contains(command[1], "patch pod"):
			harness.Must(t, harness.Equal("mode by now", s.GetBudget().Spec.Mode, v1alpha1.ModeWarn))
			s.ApplyBudget("maxConnections: 23\nmode: Enforce")
			s.Apply(gated)
			harness.Consistently(t, time.Second, func() error { return harness.Equal("gated pods", len(s.GatedPods("extra")), 1) })
		}
		s.Kubectl(args...)
	}

	s.WaitSizes("extra", 30)
	budget := s.WaitBudget(func(b *v1alpha1.DatabaseBudget) error {
		return harness.Equal("held by api and by the opened pod at its max", b.Status.Held, int64(kube.Granted(&s.Pods("api")[0], s.Name)+40))
	})
	harness.Must(t, harness.Equal("resize", budget.Spec.Resize, v1alpha1.ResizeNever))
}

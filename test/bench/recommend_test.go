package bench

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/poolbudget/poolbudget/internal/cli"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/company"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/node"
)

// BenchmarkRecommend adopts the company as docs/getting-started.md says. Its first spike meets no claim, so that is also the one with no operator.
func BenchmarkRecommend(b *testing.B) {
	cluster, err := node.Connect()
	harness.Must(b, err)
	harness.Must(b, cluster.InstallChart())
	c, storefront := company.Start(b, cluster, company.Options{Lazy: true}), company.Services[0]
	results := newTable(b, "The storefront's spike", "Served", "Failed", "Replicas × pool", "Refused connections")
	refused := 0
	measure := func(name string) {
		c.WaitForAutoscaler(storefront)
		one := spike(c, storefront)
		results.row(name, fmt.Sprint(one.ok.Load()), fmt.Sprint(one.failed.Load()), fmt.Sprintf("%d × %s", c.Replicas(storefront), poolOf(c, storefront)), fmt.Sprint(c.DB.Refusals()-refused))
		refused = c.DB.Refusals()
	}
	recommend := func(flags ...string) (string, error) {
		var out, errOut strings.Builder
		args := append([]string{"recommend", c.Name, "--kubeconfig", cluster.Kubeconfig, "--cache-dir", b.TempDir()}, flags...)
		if code := cli.Run(b.Context(), args, genericiooptions.IOStreams{Out: &out, ErrOut: &errOut}); code != cli.ExitOK {
			return "", fmt.Errorf("exit %d: %s%s", code, &out, &errOut)
		}
		return out.String(), nil
	}

	c.Observe()
	harness.Eventually(b, func() error { _, err := recommend(); return err })
	measure("With no claim")
	c.Calm()
	report, reportErr := recommend()
	claims, claimsErr := recommend("-o", "yaml")
	harness.Must(b, errors.Join(reportErr, claimsErr))
	save(b, "recommend.txt", report+"\n"+claims)

	for claim := range strings.SplitSeq(strings.TrimPrefix(claims, "---\n"), "---\n") {
		objects, err := kube.Decode(claim)
		harness.Must(b, err)
		harness.Must(b, cluster.Apply(b.Context(), objects[0]))
	}
	harness.Eventually(b, func() error {
		reasons := c.Kubectl("get", "poolclaims", "--all-namespaces", `--output=jsonpath={range .items[*]}<{.status.conditions[?(@.type=="Ready")].reason}>{end}`)
		return harness.Equal("a claim is not in force among "+reasons, strings.Contains(reasons, "<>") || strings.Contains(reasons, "NotRouted"), false)
	})
	c.Enforce()
	history := c.Follow()
	for _, scope := range []*kube.Scope{c.Scope, c.Previews} {
		scope.Kubectl("rollout", "restart", "deployments")
	}
	c.WaitRollout(company.Pooler)
	for _, service := range company.Services {
		c.ScopeOf(service).WaitRollout(service.Name)
	}
	for _, scope := range []*kube.Scope{c.Scope, c.Previews} {
		scope.Kubectl("wait", "poolclaims", "--all", "--for=condition=Ready", "--timeout=1m")
	}
	measure("With the claims, in Enforce")
	harness.Must(b, history.NoEvictions())
	for _, scope := range []*kube.Scope{c.Scope, c.Previews} {
		const revisions = `--output=jsonpath={range .items[*]}{.metadata.annotations.deployment\.kubernetes\.io/revision}{end}`
		harness.Must(b, harness.Equal("revisions other than the second", strings.Trim(scope.Kubectl("get", "deployments", revisions), "2\n"), ""))
	}
}

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/poolbudget/poolbudget/internal/cli"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

// callers keep asking a pod to hold a connection for half a second. stop says how many requests failed.
func callers(t *testing.T, address string, count int) (stop func() string) {
	ctx, cancel := context.WithTimeout(t.Context(), harness.Timeout)
	var sent, failed atomic.Int64
	var running sync.WaitGroup
	for range count {
		running.Go(func() {
			for web := (&http.Client{Timeout: 10 * time.Second}); ctx.Err() == nil; sent.Add(1) {
				response, err := web.Get("http://" + address + ":8080/hold/0.5")
				if err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusOK {
					failed.Add(1)
				}
			}
		})
	}
	stop = func() string {
		cancel()
		running.Wait()
		return fmt.Sprintf("%d of %d requests failed", failed.Load(), sent.Load())
	}
	t.Cleanup(func() { stop() })
	return stop
}

// The team may read nothing outside its namespace.
func TestATeamFindsItsSaturatedPoolAndFollowsTheAdvice(t *testing.T) {
	t.Parallel()
	db, s := pgtest.Start(t, pgtest.Options{HBA: []string{kube.MonitorHBA}}), cluster.DatabaseScope(t)
	s.Monitor(db)
	s.ApplyBudget("maxConnections: 100" + kube.ConnectionSpec)
	s.Kubectl("create", "rolebinding", "team", "--clusterrole=admin", "--user=team")
	s.Apply(`{apiVersion: poolbudget.io/v1alpha1, kind: PoolClaim, metadata: {name: api},
  spec: {budget: $SCOPE, selector: {matchLabels: {app: api}}, pools: [{min: 4, max: 4, env: {POOL_SIZE: $(SIZE)}}]}}`)
	s.Kubectl("wait", "poolclaim/api", "--for=condition=Ready", "--timeout="+harness.Timeout.String())
	s.Deploy(kube.App{Name: "api", Replicas: 1, URL: db.URL(pgtest.App)})
	s.Deploy(kube.App{Name: "greedy", Replicas: 1, Pools: "- {size: 2}", URL: db.URL(pgtest.App), Env: map[string]string{"POOL_SIZE": "9"}})
	plugin := func(command string) string {
		var out strings.Builder
		cli.Run(t.Context(), strings.Fields(command), genericiooptions.IOStreams{Out: &out, ErrOut: &out})
		return out.String()
	}
	explains := func(name, pattern string) (match []string) {
		t.Helper()
		var text string
		harness.Eventually(t, func() error {
			text = plugin("explain deployment/" + name + " --as=team -n " + s.Name)
			if match = regexp.MustCompile(pattern).FindStringSubmatch(strings.Join(strings.Fields(text), " ")); match == nil {
				return errors.New(text)
			}
			return nil
		})
		t.Log(text)
		return match
	}

	stop, began := callers(t, s.Pods("api")[0].Status.PodIP, 14), time.Now()
	commands := explains("api", `PoolSaturated.* too small.*kubectl poolbudget (raise .* --min 8)`)
	t.Logf("Named after %s.\n%s", time.Since(began).Round(time.Second), plugin("status "+s.Name))
	harness.Eventually(t, func() error {
		return harness.Equal("the claim's advice", s.Kubectl("get", "poolclaim/api", "--as=team", "--output=jsonpath={.status.advice[0].code}"), "PoolSaturated")
	})
	kube.Says(t, s.Kubectl("describe", "deployment/api"), "PoolSaturated")
	t.Log("On a pool of 4,", stop())

	t.Log(plugin(commands[1] + " --as=team"))
	s.WaitRollout("api")
	s.WaitSizes("api", 8)
	explains("api", "A pool was saturated until")

	s.Kubectl("scale", "deployment/greedy", "--replicas=0")
	s.WaitPods("greedy", 0, 0)
	explains("greedy", "Held more than its grant .* holds 9 connections on a grant of 2")
}

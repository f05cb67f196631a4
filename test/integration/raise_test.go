package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/poolbudget/poolbudget/internal/cli"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

// raisable has the labelled Deployment api, and worker with a claim.
func raisable(t *testing.T) *kube.Scope {
	t.Helper()
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 43")
	s.Deploy(kube.App{Name: "api", Replicas: 1, Pools: kube.Pool(2, 2)})
	s.Apply(kube.Claim("worker", kube.Pools(2, 2)))
	s.Deploy(kube.App{Name: "worker", Replicas: 1})
	return s
}

func raiseIn(s *kube.Scope, command string) pluginResult {
	return plugin(s.T, "", append([]string{"raise", "-n", s.Name}, strings.Fields(command)...)...)
}

// proxied runs raise through a proxy, whose handler wrap makes.
func proxied(s *kube.Scope, command string, wrap func(next http.Handler) http.HandlerFunc) pluginResult {
	s.T.Helper()
	transport, err := rest.TransportFor(cluster.Config)
	harness.Must(s.T, err)
	target, _, err := rest.DefaultServerUrlFor(cluster.Config)
	harness.Must(s.T, err)
	proxy := httptest.NewServer(wrap(&httputil.ReverseProxy{Transport: transport, Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }}))
	defer proxy.Close()
	return raiseIn(s, command+" --server "+proxy.URL)
}

// interrupted runs raise, and calls meanwhile before its first request of that method and path is passed on.
func interrupted(s *kube.Scope, command, method, path string, meanwhile func() error) pluginResult {
	s.T.Helper()
	var called atomic.Bool
	result := proxied(s, command, func(next http.Handler) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if r.Method == method && strings.HasSuffix(r.URL.Path, path) && !called.Swap(true) {
				if err := meanwhile(); err != nil {
					s.T.Error(err)
				}
			}
			next.ServeHTTP(w, r)
		}
	})
	harness.Must(s.T, harness.Equal(command+" was interrupted", called.Load(), true))
	return result
}

func claimedFloors(s *kube.Scope) string {
	return s.Kubectl("get", "poolclaims", "--output=jsonpath={range .items[*]}{.metadata.name}={.spec.pools[0].min};{end}")
}

// noRestarts ends the test if raise has restarted a Deployment.
func noRestarts(s *kube.Scope) {
	s.T.Helper()
	templates := s.Kubectl("get", "deployments", "--output=jsonpath={.items[*].spec.template.metadata}")
	harness.Must(s.T, harness.Equal("a Deployment was restarted", strings.Contains(templates, "restartedAt"), false))
}

func TestRaiseOutlastsAChangeOfItsClaim(t *testing.T) {
	s := raisable(t)
	for i, command := range []string{"--min=3", "--min=4", "--undo"} {
		harness.Must(t, interrupted(s, "deployment/worker --restart=false "+command, http.MethodPut, "/poolclaims/worker", func() error {
			_, err := s.TryKubectl("annotate", "--overwrite", "poolclaim/worker", fmt.Sprint("changes=", i))
			return err
		}).has(cli.ExitOK))
	}
	harness.Must(t, harness.Equal("the floors", claimedFloors(s), "worker=2;"))
	harness.Must(t, harness.Equal("the last change", s.Kubectl("get", "poolclaim/worker", "--output=jsonpath={.metadata.annotations.changes}"), "2"))
}

func TestRaiseLowersNoFloorThatWasWrittenMeanwhile(t *testing.T) {
	s := raisable(t)
	for name, request := range map[string][2]string{"worker": {http.MethodGet, "/poolclaims/worker"}, "api": {http.MethodPost, "/poolclaims"}} {
		harness.Must(t, interrupted(s, "deployment/"+name+" --min=3", request[0], request[1], func() error {
			return raiseIn(s, "deployment/"+name+" --min=5 --restart=false").has(cli.ExitOK)
		}).has(cli.ExitError, "has min 5 already"))
	}
	harness.Must(t, harness.Equal("the floors", claimedFloors(s), "raised-deployment-api=5;worker=5;"))

	harness.Must(t, interrupted(s, "deployment/api --undo", http.MethodDelete, "/raised-deployment-api", func() error {
		return raiseIn(s, "deployment/api --undo --restart=false").has(cli.ExitOK)
	}).has(cli.ExitError, "nothing to undo"))
	noRestarts(s)
}

func TestARaiseThatIsOvertakenRestartsNothing(t *testing.T) {
	s := raisable(t)
	// With no claim before it, the first read of this one is that of the wait.
	for _, meanwhile := range []string{"--undo", "--min=4"} {
		harness.Must(t, interrupted(s, "deployment/api --min=3", http.MethodGet, "/raised-deployment-api", func() error {
			return raiseIn(s, "deployment/api --restart=false "+meanwhile).has(cli.ExitOK)
		}).has(cli.ExitError, "its claim was changed or deleted meanwhile, so no pod was replaced"))
	}
	noRestarts(s)
}

func TestARaiseInObserveChangesNothing(t *testing.T) {
	s := raisable(t)
	harness.Must(t, raiseIn(s, "deployment/worker --min=3 --restart=false").has(cli.ExitOK))
	s.Kubectl("delete", "pods", "--selector=app=worker")
	s.WaitSizes("worker", 3)
	s.Kubectl("patch", "databasebudget", s.Name, "--type=merge", "--patch", `{"spec":{"mode":"Observe"}}`)
	harness.Must(t, raiseIn(s, "deployment/worker --min=3").has(cli.ExitError, "is in Observe", "An earlier raise stands"))
	harness.Must(t, raiseIn(s, "deployment/api --min=3 --timeout=1ms").has(cli.ExitError, "is in Observe"))

	s.Kubectl("wait", "poolclaim/worker", "--for=jsonpath={.status.mode}=Observe", "--timeout="+harness.Timeout.String())
	admin := asAdmin(s)
	for _, command := range []string{"deployment/worker --min=3", "deployment/worker --min=4", "deployment/api --min=3"} {
		harness.Must(t, admin("raise "+command).has(cli.ExitError, fmt.Sprintf("DatabaseBudget %q is in Observe", s.Name)))
		harness.Must(t, harness.Equal("the floors after "+command, claimedFloors(s), "worker=3;"))
	}
	harness.Must(t, raiseIn(s, "deployment/worker --undo").has(cli.ExitOK, "Its pods are left as they are"))
	harness.Must(t, harness.Equal("the floors", claimedFloors(s), "worker=2;"))
	noRestarts(s)
}

func TestARaiseThatCannotReadItsBudgetChangesNothing(t *testing.T) {
	s := raisable(t)
	failing := func(command string) pluginResult {
		return proxied(s, command, func(next http.Handler) http.HandlerFunc {
			return func(w http.ResponseWriter, r *http.Request) {
				if strings.HasSuffix(r.URL.Path, "/databasebudgets/"+s.Name) {
					w.WriteHeader(http.StatusInternalServerError)
				} else {
					next.ServeHTTP(w, r)
				}
			}
		})
	}
	harness.Must(t, failing("deployment/worker --min=3").has(cli.ExitError, fmt.Sprintf("reading DatabaseBudget %q", s.Name)))
	harness.Must(t, harness.Equal("the floors", claimedFloors(s), "worker=2;"))

	// The raise has sized no pod, so the mode does not matter to its undoing.
	harness.Must(t, raiseIn(s, "deployment/worker --min=3 --restart=false").has(cli.ExitOK))
	harness.Must(t, failing("deployment/worker --undo").has(cli.ExitOK))
	noRestarts(s)
}

func TestUndoReplacesOnlyPodsThatARaiseSized(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 43")
	s.Deploy(kube.App{Name: "api", Replicas: 1, Pools: kube.Pool(2, 10)})
	s.WaitSizes("api", 10)
	for _, floor := range []string{"5", "10"} {
		harness.Must(t, raiseIn(s, "deployment/api --min="+floor).has(cli.ExitOK, "None of its pods has less than "+floor))
		harness.Must(t, raiseIn(s, "deployment/api --undo").has(cli.ExitOK))
	}
	noRestarts(s)

	harness.Must(t, raiseIn(s, "deployment/api --min=11").has(cli.ExitOK))
	s.WaitRollout("api")
	s.WaitSizes("api", 11)
	harness.Must(t, raiseIn(s, "deployment/api --min=12 --restart=false").has(cli.ExitOK))
	harness.Must(t, raiseIn(s, "deployment/api --undo").has(cli.ExitOK, "is restarting"))
	s.WaitSizes("api", 10)
}

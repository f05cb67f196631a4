package integration

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

func TestArgoCDHealthCheckOfTheManual(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.ApplyBudget("maxConnections: 100")
	s.Apply(s.Deployment(kube.App{Name: "api", Replicas: 1, Pools: kube.Pool(10, 10), Image: kube.MissingImage}))
	s.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue)
	s.WaitPlan("Deployment api 2×10")
	budget := s.GetBudget()
	harness.Must(t, harness.Equal("a ready budget", argoCDHealth(t, budget), "Healthy"))

	budget.Generation++
	harness.Must(t, harness.Equal("an edit not yet seen", argoCDHealth(t, budget), "Progressing"))

	s.ApplyBudget("maxConnections: 10")
	s.WaitCondition(v1alpha1.ConditionStalled, metav1.ConditionTrue)
	harness.Must(t, harness.Equal("a stalled budget", argoCDHealth(t, s.GetBudget()), "Degraded"))

	claim := func(reason string) *v1alpha1.PoolClaim {
		s.WaitClaim("web", reason)
		var claim v1alpha1.PoolClaim
		harness.Must(t, s.Client.Get(t.Context(), client.ObjectKey{Name: "web"}, &claim))
		return &claim
	}
	s.Apply(kube.Claim("web", kube.Pools(1, 1)))
	harness.Must(t, harness.Equal("a claim that comes before its workload", argoCDHealth(t, claim(v1alpha1.ReasonNothingSelected)), "Healthy"))
	s.Apply(strings.Replace(kube.Claim("web", kube.Pools(1, 1)), "$SCOPE", "missing", 1))
	harness.Must(t, harness.Equal("a claim with no budget", argoCDHealth(t, claim("BudgetMissing")), "Degraded"))
}

// argoCDHealth runs the script in docs/install.md, with the Lua library that Argo CD uses.
func argoCDHealth(t *testing.T, object client.Object) string {
	t.Helper()
	var configMap struct{ Data map[string]string }
	harness.Must(t, yaml.Unmarshal([]byte(harness.Sample(t, "docs/install.md", "yaml", "resource.customizations.health")), &configMap))
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	harness.Must(t, err)

	state := lua.NewState()
	defer state.Close()
	state.SetGlobal("obj", luaValue(state, fields))
	harness.Must(t, state.DoString(configMap.Data["resource.customizations.health.poolbudget.io_"+reflect.TypeOf(object).Elem().Name()]))
	return state.GetField(state.Get(-1), "status").String()
}

func luaValue(state *lua.LState, value any) lua.LValue {
	table := state.NewTable()
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			table.RawSetString(key, luaValue(state, field))
		}
	case []any:
		for _, item := range value {
			table.Append(luaValue(state, item))
		}
	case int64:
		return lua.LNumber(value)
	default:
		return lua.LString(fmt.Sprint(value))
	}
	return table
}

package demand_test

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"

	"github.com/poolbudget/poolbudget/internal/demand"
	fixture "github.com/poolbudget/poolbudget/internal/leader/leadertest"
)

// numbers are the fields that a shortfall may suggest to change, by their names in the message.
type numbers map[string]int

// explain sets up a Deployment beside others that need so many connections.
func (n numbers) explain(t *testing.T, others int) demand.Shortfall {
	c := fixture.New(t, fmt.Sprintf("maxConnections: %d", n["maxConnections"]))
	api := fixture.Deployment("api", n["replicas"], fmt.Sprintf("min: %d, max: 15, processes: %d, overhead: %d", n["min"], cmp.Or(n["processes"], 1), n["overhead"]))
	if api.Surge = intstr.FromString("25%"); n["maxSurge"] > 0 {
		api.Surge = intstr.FromInt(n["maxSurge"])
	}
	if c.Put(api); n["maxReplicas"] > 0 {
		hpa := fixture.HPA("api", n["maxReplicas"])
		hpa.MinReplicas = n["minReplicas"]
		c.Put(hpa)
	}
	budget := c.Budget(fixture.Orders)
	return demand.ShortfallOf(budget, c.Memberships(api.Ref)[0], budget.Limits(c.Input(fixture.Orders).Members)[0], others)
}

func allFixes(s demand.Shortfall) []string { return append(s.Fixes, s.LargerLimit) }

func TestTheFixesOfAShortfall(t *testing.T) {
	fixture.Equal(t, allFixes(numbers{"maxConnections": 100, "replicas": 3, "maxReplicas": 20, "min": 4}.explain(t, 36)), []string{"maxReplicas 12", "min 2", "maxConnections 139"})
	fixture.Equal(t, allFixes(numbers{"maxConnections": 100, "replicas": 8, "min": 4, "processes": 2, "overhead": 1}.explain(t, 16)),
		[]string{"replicas 7", "maxSurge 1", "min 3", "maxConnections 109"})
	fixture.Equal(t, numbers{"maxConnections": 100, "replicas": 20, "minReplicas": 14, "maxReplicas": 15, "min": 4}.explain(t, 36).Fixes[0],
		"maxReplicas 12 and minReplicas 12 and replicas 12")
}

func TestEverySuggestedFixFits(outer *testing.T) {
	rapid.Check(outer, func(t *rapid.T) {
		n := numbers{}
		for _, field := range []struct {
			name        string
			least, most int
		}{{"replicas", 1, 30}, {"maxReplicas", 0, 30}, {"maxSurge", 0, 9}, {"min", 1, 9}, {"processes", 1, 3}, {"overhead", 0, 2}, {"maxConnections", 20, 300}} {
			n[field.name] = rapid.IntRange(field.least, field.most).Draw(t, field.name)
		}
		n["minReplicas"] = rapid.IntRange(0, n["maxReplicas"]).Draw(t, "minReplicas")
		needs := n.explain(outer, 0).Needs
		others := max(0, n["maxConnections"]-3-needs+rapid.IntRange(1, needs+5).Draw(t, "lacking"))
		shortfall := n.explain(outer, others)
		for _, fix := range allFixes(shortfall) {
			fixed := maps.Clone(n)
			for change := range strings.SplitSeq(fix, " and ") {
				name, value, _ := strings.Cut(change, " ")
				fixed[name], _ = strconv.Atoi(value)
			}
			if after := fixed.explain(outer, others); after.Needs > after.Free || fixed["minReplicas"] > fixed["maxReplicas"] {
				t.Fatalf("%q does not help: %+v", fix, shortfall)
			}
		}
	})
}

package demand_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"

	"github.com/poolbudget/poolbudget/internal/demand"
	fixture "github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// system is a budget and its workloads, by their names in a message.
type system struct {
	capacity, reserve int
	shared            bool
	workloads         map[string]numbers
}

func (s system) limit(t *testing.T) (demand.Limit, demand.Ways) {
	spec := fmt.Sprintf("maxConnections: %d, reserves: {named: [{name: people, connections: 1}, {name: jobs, connections: %d}]}", s.capacity+4, s.reserve)
	if s.shared {
		spec += ", autoscaling: Shared"
	}
	c := fixture.New(t, spec)
	for name, n := range s.workloads {
		kind, name, _ := strings.Cut(name, " shop/")
		pool := fmt.Sprintf("min: %d, max: 20, overflow: %d, processes: %d", n["min"], n["overflow"], n["processes"])
		if n["reserve"] > 0 {
			pool += ", reserve: jobs"
		}
		object := fixture.Deployment(name, n["replicas"], pool)
		if object.Kind, object.Surge = kind, intstr.FromInt(n["maxSurge"]); kind == "Job" {
			object.Scale = workload.Scale{Replicas: n["parallelism"]}
		} else if n["maxReplicas"] > 0 {
			hpa := fixture.HPA(name, n["maxReplicas"])
			hpa.MinReplicas = n["minReplicas"]
			c.Put(hpa)
		}
		c.Put(object)
	}
	in := c.Input(fixture.Orders)
	limit := in.Budget.Limits(in.Members)[0]
	return limit, demand.WaysUnder(in.Budget, limit, slices.Collect(in.Members))
}

func (s *system) apply(change string) {
	if _, err := fmt.Sscanf(change, "a named reserve of %d", &s.reserve); err == nil || strings.HasPrefix(change, "reserve: ") {
		s.reserve = max(1, s.reserve)
		for name, n := range s.workloads {
			n["reserve"] = strings.Count(change, name)
		}
		return
	}
	fields, name, ofWorkload := strings.Cut(change, " in ")
	if s.shared = s.shared || change == "spec.autoscaling: Shared"; !ofWorkload {
		return
	}
	for field := range strings.SplitSeq(fields, " and ") {
		field, value, _ := strings.Cut(field, " ")
		s.workloads[name][field], _ = strconv.Atoi(value)
	}
}

func TestTheWaysOutWorkAndAreFoundWhereverThereIsOne(outer *testing.T) {
	rapid.Check(outer, func(t *rapid.T) {
		draw := func(name string, least, most int) int { return rapid.IntRange(least, most).Draw(t, name) }
		s, least := system{shared: rapid.Bool().Draw(t, "shared"), workloads: map[string]numbers{}}, 0
		for i := range draw("workloads", 1, 5) {
			kind := rapid.SampledFrom([]string{"Deployment", "Deployment", "Job"}).Draw(t, "kind")
			n := numbers{
				"replicas": draw("replicas", 1, 20), "parallelism": draw("parallelism", 1, 9), "maxSurge": draw("maxSurge", 1, 5), "maxReplicas": draw("maxReplicas", 0, 30),
				"min": draw("min", 1, 9), "overflow": draw("overflow", 0, 3), "processes": draw("processes", 1, 3),
			}
			n["minReplicas"] = draw("minReplicas", min(1, n["maxReplicas"]), n["maxReplicas"])
			s.workloads[fmt.Sprint(kind, " shop/app-", i)], least = n, least+2*n["processes"]
		}
		s.capacity = least + draw("room", 0, 200)
		limit, ways := s.limit(outer)
		if !limit.Over() {
			return
		}
		before := fmt.Sprint(s)
		s.shared = s.shared || ways.SharedFloor > 0
		for _, change := range ways.Together {
			s.apply(change)
		}
		if after, _ := s.limit(outer); after.Over() {
			t.Fatalf("after %+v, %s needs %d of %d", ways, before, after.Floor, after.Capacity)
		}
	})
}

package verdict_test

import (
	"fmt"
	"testing"

	"github.com/poolbudget/poolbudget/internal/explain"
	fixture "github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/verdict"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// sharing has three autoscaled workloads with 2 pods × 2 guaranteed, which leaves 85 to share.
func sharing(t *testing.T, spec string) (c *fixture.Cluster, all []*workload.Object) {
	t.Helper()
	c = fixture.New(t, "maxConnections: 100, autoscaling: Shared"+spec)
	for _, name := range []string{"api", "web", "worker"} {
		c.Put(fixture.HPA(name, 100))
		all = append(all, fixture.Deployment(name, 1, "size: 2"))
		c.Run(all[len(all)-1])
	}
	return c, all
}

func step(of *workload.Object, replicas int) verdict.Change {
	return verdict.Change{Object: of.WithReplicas(replicas), Old: of, ScaleOnly: true}
}

func unseen(*workload.Object) workload.Version { return 0 }

func TestStepsThatRaceEachGetFourFifthsOfWhatIsLeft(t *testing.T) {
	c, all := sharing(t, "")
	var reservations *verdict.Reservations
	for i, want := range []int{1 + 68/2, 1 + 13/2, 1 + 4/2} {
		var verdicts []verdict.Verdict
		verdicts, reservations = reservations.Judge(c.Cache, []verdict.Change{step(all[i], 100)}, unseen, c.Now)
		expect(t, verdicts[0], nil, explain.StepShortened{})
		fixture.Equal(t, verdicts[0].Replicas, want)
	}

	// One that was never stored is asked for again, and one that was goes no further.
	verdicts, _ := reservations.Judge(c.Cache, []verdict.Change{step(all[0], 100), step(all[1].WithReplicas(7), 8)}, unseen, c.Now)
	fixture.Equal(t, verdicts[0].Replicas, 35)
	expect(t, verdicts[1], explain.StepRefused{})
}

func TestStepVerdicts(t *testing.T) {
	for name, test := range map[string]struct {
		spec      string
		asked     int
		scaleOnly bool
		want      reasons
		replicas  int
	}{
		"one that fits":      {"", 35, true, nil, 0},
		"one more":           {"", 36, true, reasons{nil, explain.StepShortened{}}, 35},
		"within a quota":     {", quotas: [{name: all, max: 22, namespaceSelector: {}}]", 36, true, reasons{nil, explain.StepShortened{}}, 5},
		"a full quota":       {", quotas: [{name: all, max: 13, namespaceSelector: {}}]", 2, true, reasons{explain.StepRefused{}}, 0},
		"mode Warn":          {", mode: Warn", 36, true, reasons{nil, explain.Tolerated{}}, 0},
		"an edit that fits":  {"", 35, false, nil, 0},
		"one that would not": {"", 36, false, reasons{explain.StepRefused{}}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			c, all := sharing(t, test.spec)
			change := step(all[0], test.asked)
			change.ScaleOnly = test.scaleOnly
			verdicts, _ := new(verdict.Reservations).Judge(c.Cache, []verdict.Change{change}, unseen, c.Now)
			expect(t, verdicts[0], test.want...)
			fixture.Equal(t, verdicts[0].Replicas, test.replicas)
		})
	}
}

func TestAVerdictOnASpecIgnoresSteps(t *testing.T) {
	c, all := sharing(t, "")
	c.Put(all[0].WithReplicas(35))
	c.Record()
	expect(t, fixture.DryRun(c.Cache, fixture.Deployment("new", 4, "size: 17"), c.Now), nil, explain.PodsWillWait{})
	expect(t, fixture.DryRun(c.Cache, fixture.Deployment("new", 1, "size: 43"), c.Now), explain.DoesNotFit{})
	hpa := fixture.HPA("web", 99)
	v := fixture.DryRun(c.Cache, hpa, c.Now)
	fixture.Equal(t, fixture.Is[explain.Reach](t, v.Warnings()[0]).Room.Replicas, 35)
	hpa.MinReplicas = 44
	lacks(t, fixture.DryRun(c.Cache, hpa, c.Now), "minReplicas 43")
}

func TestARejectionOffersMoreThanALargerServer(t *testing.T) {
	c := fixture.New(t, "maxConnections: 100")
	c.Run(fixture.Deployment("api", 7, "size: 12"))
	ways := fixture.Is[explain.DoesNotFit](t, fixture.DryRun(c.Cache, fixture.Deployment("web", 1, "size: 2"), c.Now).Refusal).Ways
	fixture.Equal(t, ways.Together, []string{"replicas 6 in Deployment shop/api"})

	c.Put(fixture.HPA("api", 7))
	fixture.Equal(t, fixture.Is[explain.DoesNotFit](t, fixture.DryRun(c.Cache, fixture.Deployment("web", 1, "size: 2"), c.Now).Refusal).SharedFloor, 28)
}

func TestReplicasThatComeAnotherWayAreStepsToo(t *testing.T) {
	c, _ := sharing(t, ", reserves: {named: [{name: batch, connections: 10}]}")
	c.Put(fixture.HPA("new", 100))
	expect(t, fixture.DryRun(c.Cache, fixture.Deployment("new", 80, "size: 2"), c.Now), explain.StepRefused{})
	expect(t, fixture.DryRun(c.Cache, fixture.Deployment("new", 8, "size: 2"), c.Now), nil, explain.Reach{})
	expect(t, fixture.DryRun(c.Cache, fixture.Deployment("new", 1, "size: 5, reserve: batch"), c.Now), nil, explain.ReserveTooSmall{})

	c.Put(fixture.HPA("small", 3))
	small := fixture.Deployment("small", 1, "size: 2")
	raised := *small.Declaration
	raised.GuaranteedReplicas, small.Declaration = 100, &raised
	c.Run(small)
	verdicts, _ := new(verdict.Reservations).Judge(c.Cache, []verdict.Change{step(small, 90)}, unseen, c.Now)
	expect(t, verdicts[0], nil, explain.StepShortened{})
}

func TestTheSecondAndThirdToSpikeGetAPodInAnyOrder(t *testing.T) {
	for free := 50; free <= 70; free++ {
		for _, sizes := range [][]int{{4, 4, 3}, {4, 3, 4}} {
			c := fixture.New(t, fmt.Sprintf("maxConnections: %d, autoscaling: Shared", 3+22+free))
			var changes []verdict.Change
			for i, size := range sizes {
				object := fixture.Deployment(fmt.Sprint("w", i), 1, fmt.Sprint("size: ", size))
				c.Put(fixture.HPA(object.Name, 100))
				c.Run(object)
				changes = append(changes, step(object, 100))
			}
			verdicts, _ := new(verdict.Reservations).Judge(c.Cache, changes, unseen, c.Now)
			for i, v := range verdicts {
				if v.Replicas < 2 {
					t.Errorf("with %d free and pods of %v, number %d gets none: %v", free, sizes, i+1, v.Refusal)
				}
			}
		}
	}
}

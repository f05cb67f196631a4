package verdict_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/poolbudget/poolbudget/internal/explain"
	fixture "github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/verdict"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// pair is two replicas with a view each, and the reservations as they are stored between them.
type pair struct {
	t        *testing.T
	replicas [2]*fixture.Cluster
	stored   []byte
	now      time.Time
}

func newPair(t *testing.T) *pair {
	return &pair{t: t, stored: []byte("{}"), replicas: [2]*fixture.Cluster{fixture.New(t, "maxConnections: 103"), fixture.New(t, "maxConnections: 103")}}
}

func (p *pair) reservations() (r verdict.Reservations) {
	if err := json.Unmarshal(p.stored, &r); err != nil {
		p.t.Fatal(err)
	}
	return r
}

func (p *pair) judge(replica int, request verdict.Change) verdict.Verdict {
	index, reservations := p.replicas[replica].Cache, p.reservations()
	verdicts, next := reservations.Judge(index, []verdict.Change{request}, func(o *workload.Object) workload.Version {
		if seen := index.Object(o.Ref); seen != nil {
			return seen.Version
		}
		return 0
	}, p.now)
	if next != nil {
		p.stored, _ = json.Marshal(next)
	}
	return verdicts[0]
}

func storedAt(object *workload.Object, version int) *workload.Object {
	stored := *object
	stored.Version = workload.Version(version)
	return &stored
}

func TestTwoReplicasSellEachConnectionOnce(outer *testing.T) {
	rapid.Check(outer, func(t *rapid.T) {
		p := newPair(outer)
		var admitted []*workload.Object
		var delivered [2]int
		for i := range 25 {
			// A watch is anywhere between what the reservations no longer list and all there is.
			replica := rapid.IntRange(0, 1).Draw(t, "replica")
			least := max(delivered[replica], int(p.reservations().Landed["Deployment"].Version))
			for upTo := rapid.IntRange(least, len(admitted)).Draw(t, "watch"); delivered[replica] < upTo; delivered[replica]++ {
				p.replicas[replica].Put(admitted[delivered[replica]])
			}
			object := fixture.Deployment(fmt.Sprint("app", i), 1, "size: 5")
			if v := p.judge(replica, verdict.Change{Object: object}); !v.Refused() {
				admitted = append(admitted, storedAt(object, len(admitted)+1))
			}
		}
		if len(admitted) != 10 {
			t.Fatalf("%d are admitted, with room for 10", len(admitted))
		}
	})
}

func TestReservationOfAChangeThatIsNeverStored(t *testing.T) {
	p := newPair(t)
	api, web := fixture.Deployment("api", 5, "size: 10"), fixture.Deployment("web", 5, "size: 10")
	expect(t, p.judge(0, verdict.Change{Object: web, DryRun: true}))
	fixture.Equal(t, string(p.stored), "{}")
	expect(t, p.judge(0, verdict.Change{Object: api}))
	expect(t, p.judge(1, verdict.Change{Object: api})) // a retry does not count twice
	fixture.Equal(t, lacks(t, p.judge(1, verdict.Change{Object: web}), "size 6").Pending, verdict.ReservationLife)
	p.now = p.now.Add(verdict.ReservationLife)
	expect(t, p.judge(1, verdict.Change{Object: web}))
}

func TestWorkloadAndAutoscalerAreJudgedTogetherInEitherOrder(t *testing.T) {
	api, hpa := fixture.Deployment("api", 1, "size: 10"), fixture.HPA("api", 10)
	p := newPair(t)
	expect(t, p.judge(0, verdict.Change{Object: api}))
	lacks(t, p.judge(1, verdict.Change{Object: hpa}), "maxReplicas 9")

	// Alone, an autoscaler concerns no budget, and so counts only once it is stored.
	p = newPair(t)
	expect(t, p.judge(0, verdict.Change{Object: hpa}))
	fixture.Equal(t, string(p.stored), "{}")
	p.replicas[1].Put(hpa)
	lacks(t, p.judge(1, verdict.Change{Object: api}), "maxReplicas 9")
}

func TestAChangeThatIsNotStoredYetFreesNothing(t *testing.T) {
	retargeted := fixture.HPA("api", 2)
	retargeted.Target.Name = "small"
	for name, change := range map[string]*workload.Object{
		"a lower maximum":          fixture.HPA("api", 1),
		"a smaller pool":           fixture.Deployment("api", 1, "size: 1"),
		"another target":           retargeted,
		"a move to another budget": fixture.Deployment("api", 1, "size: 1, budget: standby"),
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t)
			for _, replica := range p.replicas {
				replica.SetBudget(replica.Edited("standby", "maxConnections: 100"))
				for _, object := range []*workload.Object{fixture.Deployment("api", 1, "size: 10"), fixture.HPA("api", 8), fixture.Deployment("small", 1, "size: 1")} {
					replica.Put(storedAt(object, 1))
				}
			}
			expect(t, p.judge(0, verdict.Change{Object: storedAt(change, 1)}))
			expect(t, p.judge(1, verdict.Change{Object: fixture.Deployment("web", 4, "size: 10")}), explain.DoesNotFit{})
		})
	}
}

func TestScaleIsJudgedAndReserved(t *testing.T) {
	p := newPair(t)
	api := storedAt(fixture.Deployment("api", 1, "size: 10"), 7)
	p.replicas[0].Put(api)
	p.replicas[1].Put(api)
	scale := func(replicas int) verdict.Change {
		return verdict.Change{ScaleOnly: true, Object: &workload.Object{Ref: api.Ref, UID: api.UID, Version: 7, Scale: workload.Scale{Replicas: replicas}}}
	}
	lacks(t, p.judge(0, scale(10)), "replicas 9")
	expect(t, p.judge(0, scale(9)))
	fixture.Equal(t, lacks(t, p.judge(1, verdict.Change{Object: fixture.Deployment("web", 1, "size: 1")}), "maxConnections 105").Free, 0)
}

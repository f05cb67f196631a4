package scheduler_test

import (
	"testing"
	"time"

	"github.com/poolbudget/poolbudget/internal/leader/leadertest"
)

func TestInSharedTheFirstPodsOfOneReleaseAreSizedByOnePlan(t *testing.T) {
	c := leadertest.New(t, "maxConnections: 43, autoscaling: Shared")
	arrive := func(name string) {
		object := leadertest.Deployment(name, 1, "min: 2, max: 20")
		object.Created = c.Now.Unix()
		c.Put(object)
		c.Record()
		c.Create(object, 1)
	}
	c.Record()
	arrive("first")
	leadertest.Equal(t, len(c.After(time.Second).Grants), 0)
	arrive("second")
	leadertest.Equal(t, len(c.After(time.Second).Grants), 0)
	grants := c.After(time.Second).Grants
	leadertest.Equal(t, len(grants), 2)
	for _, grant := range grants {
		leadertest.Equal(t, grant.Pod.Sizes, []int{10})
	}

	t.Log("Others that keep coming hold no pod for over 10 s.")
	arrive("third")
	for i := range 10 {
		leadertest.Equal(t, len(c.Pass().Grants), 0)
		c.Put(leadertest.Deployment("third-neighbour", i%2, "min: 1, max: 1"))
		c.Now = c.Now.Add(time.Second)
		c.Record()
	}
	leadertest.Equal(t, len(c.Pass().Grants), 1)
}

package leader_test

import (
	"testing"
	"time"

	"github.com/poolbudget/poolbudget/internal/explain"
	fixture "github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/workload"
)

const previewQuota = ", quotas: [{name: previews, max: 20, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: preview}}}]"

func preview(object *workload.Object) *workload.Object {
	object.Namespace = "preview"
	return object
}

func TestAQuotaCapsAPodOfAnotherDeclaration(t *testing.T) {
	c := fixture.New(t, slots97+previewQuota)
	small := *c.Add(preview(fixture.Deployment("small", 1, "size: 2")))
	c.Record()
	small.Declaration = fixture.Declare("size: 21")
	c.Create(&small, 1)
	starts(t, c.Pass())
}

func TestANewcomerInAFullQuotaShrinksOnlyThatQuota(t *testing.T) {
	c := fixture.New(t, slots97+previewQuota)
	api := fixture.Deployment("api", 2, "min: 2, max: 20")
	c.Run(api)
	pods := c.Run(preview(fixture.Deployment("first", 3, "min: 1, max: 20")))
	second := c.Add(preview(fixture.Deployment("second", 1, "size: 6")))
	c.Record()
	c.Create(second, 1)
	c.Create(api, 1)
	starts(t, c.Pass(), 20)
	fixture.Equal(t, reports[explain.Shortage](t, c).Limit.Quota, "previews")
	fixture.Equal(t, c.Status().Workloads[0].Pools[0].Bound, "quotas[0]")
	evicts(t, c.After(3*time.Second), pods[2])
}

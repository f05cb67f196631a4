package leader_test

import (
	"fmt"
	"testing"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	fixture "github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/verdict"
	"github.com/poolbudget/poolbudget/internal/workload"
)

func TestOnlyTheBudgetsOwnerDecidesWhichRolesAreLimited(t *testing.T) {
	const appFromShop = "{roles: [{name: app, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}}]}"
	deployment := func(namespace string, replicas int, role string) *workload.Object {
		object := fixture.Deployment(namespace+"-"+role, replicas, "size: 5, user: "+role)
		object.Namespace = namespace
		return object
	}
	type workloads = []*workload.Object
	type records = []v1alpha1.LimitedRole
	for name, test := range map[string]struct {
		roleLimits string
		recorded   records
		workloads  workloads
		// limits and unlisted are maps by role, as they are printed.
		limits, unlisted string
	}{
		"no list":               {"{}", nil, workloads{deployment("shop", 1, "app")}, "", "app:Deployment shop/shop-app"},
		"no list, and idle":     {"{}", nil, workloads{deployment("shop", 0, "legacy")}, "", "legacy:Deployment shop/shop-legacy"},
		"listed":                {appFromShop, nil, workloads{deployment("shop", 1, "app")}, "app:10", ""},
		"listed, and idle":      {appFromShop, nil, workloads{deployment("shop", 0, "app")}, "", ""},
		"another role":          {appFromShop, nil, workloads{deployment("shop", 1, "legacy")}, "", "legacy:Deployment shop/shop-legacy"},
		"another namespace":     {appFromShop, nil, workloads{deployment("lab", 1, "app")}, "", "app:Deployment lab/lab-app"},
		"that, beside idle":     {appFromShop, nil, workloads{deployment("shop", 0, "app"), deployment("lab", 1, "app")}, "", "app:Deployment lab/lab-app"},
		"that, beside its own":  {appFromShop, nil, workloads{deployment("shop", 1, "app"), deployment("lab", 2, "app")}, "app:25", "app:Deployment lab/lab-app"},
		"limited by 0.1.0":      {"{}", records{{Name: "app"}}, workloads{deployment("lab", 2, "app")}, "app:15", "app:Deployment lab/lab-app"},
		"that, and idle":        {"{}", records{{Name: "app"}}, workloads{deployment("lab", 0, "app")}, "", "app:Deployment lab/lab-app"},
		"that, and then a list": {appFromShop, records{{Name: "old"}}, workloads{deployment("shop", 1, "old")}, "", "old:Deployment shop/shop-old"},
		"a list that has gone":  {"{}", records{{Name: "app", Listed: true}}, workloads{deployment("shop", 1, "app")}, "", "app:Deployment shop/shop-app"},
	} {
		t.Run(name, func(t *testing.T) {
			spec := slots97 + ", roleLimits: " + test.roleLimits
			c := fixture.New(t, spec)
			for _, object := range test.workloads {
				c.Run(object)
			}
			budget := c.Edited(fixture.Orders, spec)
			budget.Status.LimitedRoles = test.recorded
			c.SetBudget(budget)
			got, want := fmt.Sprint(c.Snapshot().RoleLimits(), c.Snapshot().UnlistedRoles()), fmt.Sprintf("map[%s] map[%s]", test.limits, test.unlisted)
			if got != want {
				t.Errorf("the limits and the unlisted roles are %s, want %s", got, want)
			}
		})
	}
}

func TestARolesInvalidSelectorIsRefusedAndSelectsNothing(t *testing.T) {
	c := fixture.New(t, slots97)
	c.Run(fixture.Deployment("api", 1, "size: 5, user: app"))
	c.SetBudget(c.Edited(fixture.Orders, slots97+", roleLimits: {roles: [{name: app, namespaceSelector: {matchExpressions: [{key: a, operator: Near}]}}]}"))
	fixture.Says(t, verdict.CheckBudget(c.Budget(fixture.Orders)), "spec.roleLimits.roles[0].namespaceSelector", "Near")
	if limits := c.Snapshot().RoleLimits(); len(limits) > 0 {
		t.Errorf("the limits are %v", limits)
	}
}

package recommend

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli/forecast"
	"github.com/poolbudget/poolbudget/internal/cli/scan"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// drafter finds how each client's pools are declared and sized, before their sizes are chosen.
type drafter struct {
	Input
	budget *demand.Budget
	found  scan.Result
	fresh  scan.NewClaims
}

func (d drafter) draft(c *client) {
	var names []workload.Ref
	for _, w := range c.workloads {
		names = append(names, w.names...)
		if member := memberOf(w.Workload, d.Budget); member != nil {
			c.joined, c.floor = true, c.floor+(&demand.Limit{Account: workload.ServerAccount(d.Budget)}).FloorOf(member)
		}
	}
	c.use = d.History.Of(names...)
	w, declare := c.workloads[0].Workload, d.declareNew
	if c.joined {
		declare = d.declareJoined
	}
	spec, err := declare(c, w)
	c.spec = spec
	if err == nil {
		err = d.claim(c, w)
	}
	if err != nil {
		c.claim = nil
		c.note("No claim is proposed: %v.", err)
	}
}

// claim gives the client the claim that it has or a new one, and asks whether admission would take that.
func (d drafter) claim(c *client, w scan.Workload) error {
	if claims := w.Object.Claims; len(claims) > 1 {
		return fmt.Errorf("the claims %q all select it. Narrow their selectors", claims)
	}
	if stored := d.stored(w); stored != nil {
		c.claim = stored.DeepCopy()
	} else if c.claim = d.fresh.For(w, c.spec); c.claim == nil {
		return errors.New("no labels set its pods apart from another workload's. Give its pod template one")
	}
	c.claim.APIVersion, c.claim.Kind, c.spec.Selector = v1alpha1.GroupVersion.String(), workload.ClaimKind.Name, c.claim.Spec.Selector
	c.propose(d.Percentile, true)
	return forecast.CheckProposed(d.State, c.claim, w.Ref)
}

// stored is nil for a workload that no claim selects.
func (d drafter) stored(w scan.Workload) *v1alpha1.PoolClaim {
	for _, name := range w.Object.Claims {
		for _, claim := range d.Claims {
			if claim.Namespace == w.Namespace && claim.Name == name {
				return claim
			}
		}
	}
	return nil
}

// declareJoined keeps all of a declaration but the sizes of its direct pools.
func (d drafter) declareJoined(c *client, w scan.Workload) (spec v1alpha1.PoolClaimSpec, err error) {
	member := memberOf(w, d.Budget)
	switch declared := member.Declaration; {
	case member.Problem != nil:
		return spec, member.Problem
	case declared.Pooler != "":
		return spec, fmt.Errorf("it runs pooler %q, whose users have their min and max in the budget", declared.Pooler)
	case d.stored(w) != nil:
		spec = d.stored(w).Spec
	default:
		spec = v1alpha1.PoolClaimSpec{Budget: declared.Budget, MaxPods: int32(declared.MaxPods)}
		if err := yaml.Unmarshal([]byte(w.Template.Annotations[v1alpha1.PoolsAnnotation]), &spec.Pools); err != nil {
			return spec, fmt.Errorf("its annotation %s cannot be written as a claim", v1alpha1.PoolsAnnotation)
		}
	}
	spec.GuaranteedReplicas = int32(member.Peak.GuaranteedReplicas)
	for i, pool := range member.Pools {
		if pool.Via == "" && pool.Index < len(spec.Pools) {
			c.pools = append(c.pools, direct{
				index: pool.Index, place: i, today: d.runningSize(w, i, pool), least: demand.LeastSize(&pool), ceiling: pool.Max, counted: !pool.Injected,
			})
		}
	}
	if !slices.ContainsFunc(c.pools, func(p direct) bool { return !p.counted }) {
		return spec, errors.New("it has no direct pool that the operator sizes, so its declaration stands")
	}
	return spec, nil
}

// runningSize is the planned one, unless the budget sets none and the template's own applies.
func (d drafter) runningSize(w scan.Workload, place int, pool demand.Pool) int {
	if !pool.Injected {
		return pool.Max
	}
	if record := d.budget.Records[w.Ref]; d.budget.Injects() && record != nil && place < len(record.Pools) {
		return int(record.Pools[place].Size)
	}
	if own, _ := scan.ProposePools(w.Template, w.Namespace, d.Lookup); len(own) == 1 && len(w.Members[0].Declaration.Pools) == 1 {
		return int(cmp.Or(own[0].Max, own[0].Size))
	}
	return 0
}

// declareNew takes the pools from the pod template, as far as the server bears that out.
func (d drafter) declareNew(c *client, w scan.Workload) (v1alpha1.PoolClaimSpec, error) {
	spec := v1alpha1.PoolClaimSpec{Budget: d.Budget, GuaranteedReplicas: int32(w.Peak.GuaranteedReplicas)}
	if w.Joined || len(w.Object.Claims) > 0 {
		return spec, errors.New("it is declared with no pool on this budget. Add one to that declaration")
	}
	if spec.Pooler = d.poolerEntry(w); spec.Pooler != "" {
		c.note("It runs pooler %q, whose users have their min and max in the budget.", spec.Pooler)
		return spec, nil
	}
	pools, err := scan.ProposePools(w.Template, w.Namespace, d.Lookup)
	if most := mayOpen(pools); err == nil && most > 0 && c.use.Open > most {
		err = fmt.Errorf("a pod had %d connections open, and its template accounts for %d", c.use.Open, most)
	}
	if err != nil {
		pools = []v1alpha1.Pool{{}}
	}
	for i, pool := range pools {
		counted := pool.Driver == "" && len(pool.Env) == 0
		c.pools = append(c.pools, direct{index: i, place: i, today: int(cmp.Or(pool.Max, pool.Size)), least: int(pool.Min), counted: counted})
		if counted && err == nil {
			err = errors.New("no variable that sets its size was found")
		}
	}
	if err != nil {
		c.note("The claim only counts, since %v. Nothing holds the pool to that size: add a driver or env to have it set.", err)
	}
	spec.Pools = pools
	return spec, nil
}

// mayOpen is what one pod's pools allow, or 0 if that is unknown.
func mayOpen(pools []v1alpha1.Pool) (most int) {
	for _, pool := range pools {
		size := cmp.Or(pool.Max, pool.Size)
		if size == 0 {
			return 0
		}
		most += processesOf(pool)*int(size+pool.Overflow) + int(pool.Overhead)
	}
	return most
}

// poolerEntry names the budget's pooler that a workload runs, where there is just one of each in its namespace.
func (d drafter) poolerEntry(w scan.Workload) string {
	running := slices.DeleteFunc(slices.Clone(d.found.Poolers), func(p *scan.Pooler) bool { return p.Namespace != w.Namespace })
	entries := slices.DeleteFunc(slices.Clone(d.budget.Spec.Poolers), func(p v1alpha1.Pooler) bool { return p.Namespace != w.Namespace })
	if len(running) == 1 && running[0].Ref == w.Ref && len(entries) == 1 && entries[0].PoolerRef == nil {
		return entries[0].Name
	}
	return ""
}

package scan

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/driver"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Placeholder stands for a size that only the workload's owner knows. It is not valid, so it cannot be applied by mistake.
const Placeholder = "FILL_IN"

// One connection is enough to deadlock a migration or a nested transaction.
const leastProposed = 2

// proposeFloors gives each pool half of today's size as its min, and halves that
// until the floors fit. Pods may run at the floor, so it should be no lower than it must.
func (r *Result) proposeFloors(capacity int64) {
	for divisor, shrinks := 2, true; shrinks; divisor *= 2 {
		r.ProposedFloor, shrinks = 0, false
		for _, client := range r.Clients {
			for i := range client.Pools {
				pool := &client.Pools[i]
				if pool.ProposedMin = pool.Size; pool.Injectable() {
					least := max(leastProposed, driver.SmallestSize(pool.Driver))
					pool.ProposedMin = max(least, (pool.Size+divisor-1)/divisor)
					shrinks = shrinks || pool.ProposedMin > least
				}
				if pool.Basis != Unknown {
					pool.ProposedMin = min(pool.ProposedMin, pool.Size)
				}
				r.ProposedFloor += client.PeakPods * int64(pool.Processes) * int64(pool.ProposedMin+pool.Overflow)
			}
		}
		if r.ProposedFloor <= capacity {
			return
		}
	}
}

// findWays asks what admission would say of the proposal, with each unknown size at its min.
func (r *Result) findWays(server Server) {
	budget := demand.NewBudget(&v1alpha1.DatabaseBudget{ObjectMeta: metav1.ObjectMeta{Name: server.Budget}, Spec: v1alpha1.DatabaseBudgetSpec{MaxConnections: server.MaxConnections}})
	var members []*demand.Member
	for _, client := range r.Clients {
		pools := strings.ReplaceAll(client.Declaration(), Placeholder, strconv.Itoa(leastProposed))
		member := &demand.Member{Ref: client.Ref, Budget: server.Budget, Peak: client.Peak, Declaration: workload.Declare(
			map[string]string{v1alpha1.BudgetLabel: server.Budget}, map[string]string{v1alpha1.PoolsAnnotation: pools})}
		member.Resolve(budget, nil)
		members = append(members, member)
	}
	capacity := budget.Limits(slices.Values(members))[0]
	if r.Ways = demand.WaysUnder(budget, capacity, members); !capacity.Over() {
		r.Together = nil
	}
}

// Declaration returns the pools annotation to start from: each pool keeps
// today's size as its max, and may shrink where a size can be injected.
func (c Client) Declaration() string {
	var lines strings.Builder
	for _, pool := range c.Pools {
		fields := pool.fields()
		if len(c.Template.Spec.Containers) > 1 && pool.Injectable() {
			fields = append(fields, "container: "+strconv.Quote(pool.Container))
		}
		// One line while it fits in 80 columns, indented as in a CronJob.
		if line := "- {" + strings.Join(fields, ", ") + "}\n"; len(line) <= 64 {
			lines.WriteString(line)
		} else {
			lines.WriteString("- " + strings.Join(fields, "\n  ") + "\n")
		}
	}
	return lines.String()
}

// Injectable reports whether the operator could set the pool's size.
func (p Pool) Injectable() bool { return p.Driver != "" || p.SizeVariable != "" }

func (p Pool) fields() (fields []string) {
	add := func(needed bool, name string, value any) {
		if needed {
			fields = append(fields, fmt.Sprint(name, ": ", value))
		}
	}
	size := strconv.Itoa(p.Size)
	if p.Basis == Unknown {
		size = Placeholder
	}
	shrinks := p.Injectable() && (p.Size > p.ProposedMin || p.Basis == Unknown)

	add(p.Driver != "", "driver", p.Driver)
	add(p.ConnectionVariable != "" && p.ConnectionVariable != p.Library.Variable, "variable", p.ConnectionVariable)
	add(p.SizeVariable != "", "env", "{"+p.SizeVariable+": $(SIZE)}")
	add(shrinks, "min", p.ProposedMin)
	add(shrinks, "max", size)
	add(!shrinks, "size", size)
	add(p.Processes > 1, "processes", p.Processes)
	add(p.Overflow > 0, "overflow", p.Overflow)
	add(p.Library.Listener != "", "overhead", 1)
	return fields
}

// Patch returns the part of the workload's manifest that joins it to the budget.
func (c Client) Patch(budget string) string {
	var patch strings.Builder
	indent := ""
	for key := range strings.SplitSeq(cmp.Or(workload.KindNamed(c.Kind).TemplateField, "spec.template")+".metadata", ".") {
		patch.WriteString(indent + key + ":\n")
		indent += "  "
	}
	fmt.Fprintf(&patch, "%[1]slabels:\n%[1]s  %[2]s: %[3]q\n%[1]sannotations:\n%[1]s  %[4]s: |\n",
		indent, v1alpha1.BudgetLabel, budget, v1alpha1.PoolsAnnotation)
	for line := range strings.Lines(c.Declaration()) {
		patch.WriteString(indent + "    " + line)
	}
	return patch.String()
}

// Budget returns a manifest that admits the clients' namespaces.
func (r Result) Budget(server Server) string {
	var namespaces []string
	for _, client := range r.Clients {
		namespaces = append(namespaces, fmt.Sprintf("      - %q\n", client.Namespace))
	}
	return fmt.Sprintf(`apiVersion: %s
kind: DatabaseBudget
metadata:
  name: %q
spec:
  maxConnections: %d
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: In
      values:
%s`, v1alpha1.GroupVersion, server.Budget, server.MaxConnections, strings.Join(slices.Compact(namespaces), ""))
}

package scan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/detect"
	"github.com/poolbudget/poolbudget/internal/driver"
	"github.com/poolbudget/poolbudget/internal/inject"
	"github.com/poolbudget/poolbudget/internal/poolspec"
)

// Placeholder stands for what only the workload's owner knows. It is no number, so it cannot be applied by mistake.
const Placeholder = "FILL_IN"

const (
	// unfilled is a number that is printed as the Placeholder.
	unfilled = -1
	// One connection is enough to deadlock a migration or a nested transaction.
	leastProposed = 2
	longestNote   = 78
)

// ProposePools gives a pod template's pools as a claim would declare them. lookup may be nil.
//
// A pool that can be sized has a Driver or an Env. Its Min is the least that its
// threads and its library allow, and its Max is today's size. One that can only
// be counted has a Size. Max or Size is 0 where today's size was not read.
// The error says why the pools, or their processes or overflow, cannot be told.
func ProposePools(template *corev1.PodTemplateSpec, namespace string, lookup detect.Lookup) ([]v1alpha1.Pool, error) {
	pod := detect.Template(template, namespace, lookup)
	switch {
	case pod.Server != nil:
		return nil, errors.New("it runs the database server")
	case pod.Unsure != "":
		return nil, errors.New("it could be " + pod.Unsure)
	case pod.Pooler != nil:
		return nil, errors.New("it is a pooler, which joins through the budget's spec.poolers")
	case len(pod.Pools) == 0:
		return nil, errors.New("its pod template shows no PostgreSQL client")
	}
	client := Client{Workload: Workload{Template: template}}
	for _, pool := range pod.Pools {
		switch {
		case pool.Processes.Guessed():
			return nil, fmt.Errorf("the number of workers in container %s is unknown", pool.Container)
		case pool.Overflow.Guessed():
			return nil, fmt.Errorf("the overflow of the pool in container %s is unknown", pool.Container)
		}
		client.Pools = append(client.Pools, Pool{Pool: pool})
	}
	pools := client.declare()
	for i := range pools {
		pools[i].Size = max(0, pools[i].Size)
		if sized(pools[i]) {
			pools[i].Min, pools[i].Max, pools[i].Size = client.Pools[i].least(), pools[i].Size, 0
		}
	}
	return pools, nil
}

func sized(pool v1alpha1.Pool) bool { return pool.Driver != "" || len(pool.Env) > 0 }

func valueOf(n detect.Number) int32 {
	if n.Guessed() {
		return unfilled
	}
	return int32(n.Value)
}

// above leaves out a number that is the field's default.
func above(fallback, n int32) int32 {
	if n == fallback {
		return 0
	}
	return n
}

// least is the smallest that the pool may be made: never below the threads that share it, nor at all where those are unknown.
func (p Pool) least() int32 {
	least := max(leastProposed, driver.SmallestSize(p.Driver), p.Threads.Value, p.Minimum)
	if p.Size.Basis == detect.Read && (least > p.Size.Value || p.Threads.Guessed() || p.Processes.Guessed() || p.Pooled || p.MaybePooled) {
		least = p.Size.Value
	}
	return int32(least)
}

// declare gives each pool at today's size. One that could not be injected is only counted.
func (c Client) declare() (pools []v1alpha1.Pool) {
	for _, p := range c.Pools {
		counted := v1alpha1.Pool{Size: valueOf(p.Size), Processes: above(1, valueOf(p.Processes)), Overflow: valueOf(p.Overflow), Overhead: int32(p.Listeners), Via: p.Via}
		if p.Via != "" {
			counted.User, counted.Overhead = p.user(), 0
		}
		pool := counted
		pool.Driver, pool.Separator = p.Driver, p.Separator
		if p.ConnectionVariable != p.Library.Variable {
			pool.Variable = p.ConnectionVariable
		}
		if p.SizeVariable != "" {
			pool.Env = map[string]string{p.SizeVariable: "$(SIZE)"}
			if name := p.Overflow.Variable(); name != "" {
				pool.Env[name] = "$(OVERFLOW)"
			}
		}
		if len(c.Template.Spec.Containers)+len(c.Template.Spec.InitContainers) > 1 {
			pool.Container = p.Container
		}
		if !sized(pool) || !injectable(append(slices.Clone(pools), pool), &c.Template.Spec) {
			pool = counted
		}
		pools = append(pools, pool)
	}
	return pools
}

func injectable(pools []v1alpha1.Pool, spec *corev1.PodSpec) bool {
	parsed, err := poolspec.ParsePools(annotation(pools))
	return err == nil && inject.CheckPools(parsed) == nil && inject.CheckPod(parsed, spec) == nil
}

// shrunk lets each pool that can be sized fall to a part of today's size. more is set if a smaller part would lower any.
func (c Client) shrunk(declared []v1alpha1.Pool, divisor int32) (pools []v1alpha1.Pool, more bool) {
	pools = slices.Clone(declared)
	for i := range pools {
		pool, least := &pools[i], c.Pools[i].least()
		if floor := max(least, (pool.Size+divisor-1)/divisor); sized(*pool) && floor < pool.Size {
			pool.Min, pool.Max, pool.Size, more = floor, pool.Size, 0, more || floor > least
		}
	}
	return pools, more
}

// notes are what to know before the pools are applied.
func (c Client) notes(declared []v1alpha1.Pool) (notes []string) {
	for i, p := range c.Pools {
		add := func(needed bool, lines ...string) {
			if needed && !slices.Contains(notes, lines[0]) {
				notes = append(notes, lines...)
			}
		}
		add(p.Size.Basis == detect.Default, fmt.Sprintf("The size is %d unless code or a file sets another.", p.Size.Value))
		add(p.Size.Guessed() && p.Minimum > leastProposed, fmt.Sprintf("It does not start with a size below %d.", p.Minimum))
		add(c.PeakPods == 0, "It is "+c.idleness()+", so it is not known whether its pods would fit.")
		add(p.Doubtful, fmt.Sprintf("Remove the pool of %d if it is not for PostgreSQL.", p.Size.Value))
		add(!sized(declared[i]), "A size with no driver or env is only counted: keep it true to the program.")
		if manual := p.Library.Manual; manual != nil && !sized(declared[i]) && p.Size.Basis != detect.Read {
			code := "  " + manual.Code
			if len(code) > longestNote {
				code = strings.NewReplacer(", ", ",\n    ", "; ", "\n  ").Replace(code)
			}
			add(true, strings.Split("To have it sized, give it min, max and\n  env: "+manual.Env+"\nand in the code:\n"+code, "\n")...)
		}
		add(p.Library.Name == "rails" && p.SizeVariable == "", "driver: rails sets RAILS_MAX_THREADS, so a smaller pool also cuts the web", "server's threads.")
		add(p.Size.Basis == detect.Read && p.Threads.Value > p.Size.Value+p.Overflow.Value, fmt.Sprintf("Its %d threads already outnumber the pool of %d, so it is not made smaller.", p.Threads.Value, p.Size.Value))
		if size, _ := p.Library.Setting(driver.Size); declared[i].Separator != "" {
			add(true, "Remove "+size.Key+" from the stored connection string once the", "budget has left Observe, or it may beat the injected size.")
		}
		add(p.MaybePooled, "If it goes through a pooler, add via and user.")
		add(c.showsMore(), fmt.Sprintf("The server shows %d connections of it: check that the pools cover them.", c.Observed))
	}
	return notes
}

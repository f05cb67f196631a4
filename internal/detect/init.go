package detect

import (
	"fmt"
	"slices"

	"github.com/poolbudget/poolbudget/internal/poolspec"
)

// addInit reads an init container, which has finished before the others open their pools.
func (p *Pod) addInit(c *container) {
	evidence, _ := c.evidence()
	if evidence == "" {
		return
	}
	// One that waits for a database, or migrates it, shows that the main container is a client.
	if p.Evidence == "" {
		p.Evidence, p.Pools = "in init container "+c.Name+", "+evidence, p.containers[0].pools()
		p.containers[0].isClient = true
		for _, endpoint := range c.endpoints() {
			p.Pools[0].Endpoint = endpoint
		}
	}
	if c.opensNone() {
		return
	}
	for _, pool := range c.pools() {
		// Most init containers state no size, or have the application's, and use a connection or two.
		if size := pool.Size.source; size.holder != "" && !slices.ContainsFunc(p.Pools, func(other Pool) bool {
			return other.Size.source == size && other.Endpoint.mayBe(pool.Endpoint)
		}) {
			p.addExcess(pool)
		}
	}
}

// addExcess counts what an init container's pool may open beyond the pools that follow it. Those then keep their sizes, which cover the rest.
func (p *Pod) addExcess(own Pool) {
	var following []*Pool
	whole := own.Size.Value + own.Overflow.Value
	left := int64(whole)
	for i := range p.Pools {
		if pool := &p.Pools[i]; pool.Endpoint.mayBe(own.Endpoint) {
			following, left = append(following, pool), left-pool.Connections()
		}
	}
	excess := Pool{
		Container: own.Container, Size: own.Size, Processes: Number{Value: 1, Basis: Read}, Doubtful: own.Doubtful, Endpoint: own.Endpoint,
		beforeStart: true, whole: whole,
	}
	switch {
	case own.Size.Guessed() || own.Doubtful && left > 0:
		excess.Size.Basis = Unknown
		excess.Findings.Note(Unknown, "what init container %s opens with %s", own.Container, own.Size.source)
	case left > 0:
		excess.Findings.Note(Read, "init container %s may open %d with %s, which is %d more than the pools that follow it", own.Container, whole, own.Size.source, left)
	default:
		return
	}
	for _, pool := range following {
		pool.Minimum = max(pool.Minimum, pool.Size.Value)
	}
	excess.Size.Value = int(max(0, left))
	p.Pools = append(p.Pools, excess)
}

// initContradictions lists the init containers that may open more than all the entries count.
func (p Pod) initContradictions(declared []poolspec.Pool, injects func(poolspec.Pool) bool) (found []string) {
	counted := 0
	for _, d := range declared {
		counted += d.Processes*(d.Max+d.Overflow) + d.Overhead
	}
	for _, pool := range p.Pools {
		if pool.beforeStart && pool.Size.Basis == Read && pool.whole > counted && !slices.ContainsFunc(declared, func(d poolspec.Pool) bool {
			return injects(d) && replaces(d, pool.Size) && (d.Container == "" || d.Container == pool.Container)
		}) {
			found = append(found, fmt.Sprintf("pools: in init container %q, %s allows %d connections, but %d are counted; lower it, or add an entry for the rest",
				pool.Container, pool.Size.source, pool.whole, counted))
		}
	}
	return found
}

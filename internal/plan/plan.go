// Package plan divides a number of connections among pools.
package plan

import (
	"math"
	"slices"
)

// Input is one account and everything that draws on it.
type Input struct {
	Capacity int
	// Quotas holds each quota's maximum.
	Quotas []int
	// Useful, when above 0, stops growth once the pods at their ceilings hold this many.
	Useful    int
	Workloads []*Workload
}

// Workload is a number of alike pods.
type Workload struct {
	// ID is unique. It breaks ties, so that the order of the input does not matter.
	ID string
	// Peak is the most pods that are planned for, and Ceiling the most between rollouts.
	Peak, Ceiling int
	// Greatest is above Peak where an autoscaler can add pods that are not.
	Greatest int
	// Fixed is each pod's connections outside the pools.
	Fixed int
	// Most, when above 0, is the most that one pod's pools hold together.
	Most int
	// Quotas are the indexes of the quotas that it counts against.
	Quotas []int
	Pools  []Pool
}

// Pool is one pool of a pod. Floor, Processes and Weight are at least 1, and Max at least Floor.
type Pool struct {
	Floor, Max                    int
	Processes, Overflow, Overhead int
	Weight                        int
}

// Cost is what the pool costs in one pod at this size.
func (p Pool) Cost(size int) int { return p.Processes*(size+p.Overflow) + p.Overhead }

// PodCost is what one pod costs with pools of these sizes.
func (w *Workload) PodCost(sizes []int) int { return w.costAt(func(i int) int { return sizes[i] }) }

// FloorCost is what one pod costs with every pool at its floor.
func (w *Workload) FloorCost() int { return w.costAt(func(i int) int { return w.Pools[i].Floor }) }

// MaxCost is what one pod costs with every pool at its largest.
func (w *Workload) MaxCost() int { return w.costAt(func(i int) int { return w.Pools[i].Max }) }

func (w *Workload) costAt(size func(pool int) int) int {
	cost := 0
	for i := range w.Pools {
		cost += w.Pools[i].Cost(size(i))
	}
	if w.Most > 0 {
		cost = min(cost, w.Most)
	}
	return w.Fixed + cost
}

// Huge is the largest total.
const Huge = math.MaxInt64 / 4

// Total adds pods × cost to a sum. An absurd input stays a huge number instead of wrapping.
func Total(sum, pods, cost int) int {
	if cost > 0 && pods > (Huge-sum)/cost {
		return Huge
	}
	return sum + pods*cost
}

// Result is the plan.
type Result struct {
	// Floor and Planned are the totals with every workload at its peak.
	Floor, Planned int
	// Fits is set when the floors are within the capacity and every quota.
	Fits bool
	// Sizes holds each workload's pool sizes, in the order of the input.
	Sizes [][]int

	left room
}

// Bound is what keeps a pool from growing: the index of a quota, or one of these.
type Bound int

// The bounds that are no quota.
const (
	BoundMax Bound = -1 - iota
	BoundCapacity
	BoundUseful
)

// BoundOf says what one of a workload's pools has hit at its planned size.
func (r *Result) BoundOf(w *Workload, pool, size int) Bound {
	copies := w.Pools[pool].Processes
	switch {
	case size >= w.Pools[pool].Max:
		return BoundMax
	case copies*w.Peak > r.left.capacity:
		return BoundCapacity
	}
	for _, quota := range w.Quotas {
		if copies*w.Peak > r.left.quotas[quota] {
			return Bound(quota)
		}
	}
	return BoundUseful
}

// Divide starts every pool at its floor and gives the next connection to the
// pool with the smallest cost for its weight, while it fits. Its running time
// does not depend on the capacity.
func Divide(in Input) Result {
	result := Result{Sizes: make([][]int, len(in.Workloads))}
	quotaFloors, quotaSteps := make([]int, len(in.Quotas)), make([]int, len(in.Quotas))
	steadyFloor, steps, pools := 0, 0, 0
	for _, w := range in.Workloads {
		cost := w.FloorCost()
		result.Floor = Total(result.Floor, w.Peak, cost)
		steadyFloor = Total(steadyFloor, w.Ceiling, cost)
		further := max(0, w.Greatest-w.Peak)
		steps = Total(steps, further, cost)
		for _, quota := range w.Quotas {
			quotaFloors[quota] = Total(quotaFloors[quota], w.Peak, cost)
			quotaSteps[quota] = Total(quotaSteps[quota], further, cost)
		}
		pools += len(w.Pools)
	}

	left := room{capacity: forPools(in.Capacity-result.Floor, steps), useful: math.MaxInt, quotas: make([]int, len(in.Quotas))}
	if in.Useful > 0 {
		left.useful = max(0, in.Useful-steadyFloor)
	}
	result.Fits = result.Floor <= in.Capacity
	for i, limit := range in.Quotas {
		result.Fits = result.Fits && quotaFloors[i] <= limit
		left.quotas[i] = forPools(limit-quotaFloors[i], quotaSteps[i])
	}

	sizes := make([]int, 0, pools)
	growing := make([]candidate, 0, pools)
	for i, w := range in.Workloads {
		for j := range w.Pools {
			pool := &w.Pools[j]
			sizes = append(sizes, pool.Floor)
			size := &sizes[len(sizes)-1]
			if w.Peak == 0 {
				*size = pool.Max // no pods, so any size is free
			} else if pool.Max > pool.Floor && left.capacity > 0 {
				growing = append(growing, candidateOf(w, pool, size))
			}
		}
		result.Sizes[i] = slices.Clip(sizes[len(sizes)-len(w.Pools):])
	}
	grow(growing, &left)
	result.left = left

	for i, w := range in.Workloads {
		result.Planned = Total(result.Planned, w.Peak, w.PodCost(result.Sizes[i]))
	}
	return result
}

// forPools is what pools grow into of the room above the floors: half, or more where autoscalers' steps could not use the rest.
// One autoscaler gets four fifths of that.
func forPools(room, steps int) int { return max(0, room/2, room-steps-(steps+3)/4) }

// Within gives one pod's pools the largest sizes between from and to that cost
// no more than the allowance; from, if even those cost more.
func (w *Workload) Within(allowance int, from, to []int) []int {
	if w.PodCost(to) <= allowance {
		return to
	}
	pod := Workload{Peak: 1, Fixed: w.Fixed, Pools: slices.Clone(w.Pools)}
	for i := range pod.Pools {
		pod.Pools[i].Floor, pod.Pools[i].Max = from[i], max(from[i], to[i])
	}
	return Divide(Input{Capacity: allowance, Workloads: []*Workload{&pod}}).Sizes[0]
}

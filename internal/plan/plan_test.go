package plan_test

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/poolbudget/poolbudget/internal/plan"
)

func pool(floor, most int) plan.Pool {
	return plan.Pool{Floor: floor, Max: most, Processes: 1, Weight: 1}
}

func pods(id string, peak int, pools ...plan.Pool) *plan.Workload {
	return &plan.Workload{ID: id, Peak: peak, Ceiling: peak, Pools: pools}
}

func TestDivide(t *testing.T) {
	heavy := pool(1, 100)
	heavy.Weight = 3
	workers := plan.Pool{Floor: 1, Max: 15, Processes: 2, Overflow: 3, Overhead: 1, Weight: 1}
	preview := pods("b", 2, pool(1, 100))
	preview.Quotas = []int{0}
	surging := pods("a", 13, pool(1, 15))
	surging.Ceiling = 10
	autoscaled := func(greatest int, quotas ...int) []*plan.Workload {
		w := pods("a", 2, pool(2, 100))
		w.Greatest, w.Quotas = greatest, quotas
		return []*plan.Workload{w}
	}

	for name, tc := range map[string]struct {
		in   plan.Input
		want plan.Result
	}{
		"ten replicas with surge on 97 slots": {
			plan.Input{Capacity: 97, Workloads: []*plan.Workload{pods("a", 13, pool(4, 15))}},
			plan.Result{Floor: 52, Planned: 91, Fits: true, Sizes: [][]int{{7}}},
		},
		"floors that do not fit stay floors": {
			plan.Input{Capacity: 97, Workloads: []*plan.Workload{pods("a", 25, pool(4, 15))}},
			plan.Result{Floor: 100, Planned: 100, Sizes: [][]int{{4}}},
		},
		"half of the room is left to an autoscaler": {
			plan.Input{Capacity: 104, Workloads: autoscaled(100)},
			plan.Result{Floor: 4, Planned: 54, Fits: true, Sizes: [][]int{{27}}},
		},
		"or what it could use, and its fifth": {
			plan.Input{Capacity: 104, Workloads: autoscaled(12)},
			plan.Result{Floor: 4, Planned: 78, Fits: true, Sizes: [][]int{{39}}},
		},
		"in its quota too": {
			plan.Input{Capacity: 104, Quotas: []int{24}, Workloads: autoscaled(12, 0)},
			plan.Result{Floor: 4, Planned: 14, Fits: true, Sizes: [][]int{{7}}},
		},
		"weights": {
			plan.Input{Capacity: 40, Workloads: []*plan.Workload{pods("a", 1, heavy), pods("b", 1, pool(1, 100))}},
			plan.Result{Floor: 2, Planned: 40, Fits: true, Sizes: [][]int{{30}, {10}}},
		},
		"processes, overflow and overhead": {
			plan.Input{Capacity: 60, Workloads: []*plan.Workload{pods("a", 4, workers)}},
			plan.Result{Floor: 36, Planned: 60, Fits: true, Sizes: [][]int{{4}}},
		},
		"a quota leaves the rest to others": {
			plan.Input{Capacity: 50, Quotas: []int{10}, Workloads: []*plan.Workload{pods("a", 1, pool(1, 100)), preview}},
			plan.Result{Floor: 3, Planned: 50, Fits: true, Sizes: [][]int{{40}, {5}}},
		},
		"growth stops at what the server can use": {
			plan.Input{Capacity: 500, Useful: 32, Workloads: []*plan.Workload{surging}},
			plan.Result{Floor: 13, Planned: 39, Fits: true, Sizes: [][]int{{3}}},
		},
		"a huge capacity takes no longer": {
			plan.Input{Capacity: math.MaxInt32, Workloads: []*plan.Workload{pods("a", 2000, pool(1, 1_000_000)), pods("b", 2000, pool(1, 1_000_000))}},
			plan.Result{Floor: 4000, Planned: 2147482000, Fits: true, Sizes: [][]int{{536871}, {536870}}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := plan.Divide(tc.in)
			if got := (plan.Result{Floor: got.Floor, Planned: got.Planned, Fits: got.Fits, Sizes: got.Sizes}); !reflect.DeepEqual(got, tc.want) {
				t.Errorf("got %+v, want %+v", got, tc.want)
			}
		})
	}
}

func TestAbsurdDemandDoesNotWrap(t *testing.T) {
	in := plan.Input{Capacity: 100}
	for i := range 10_000 {
		in.Workloads = append(in.Workloads, pods(fmt.Sprint(i), math.MaxInt32, pool(1_000_000, 1_000_000)))
	}
	if got := plan.Divide(in); got.Fits || got.Floor < math.MaxInt32 {
		t.Errorf("fits = %v with floor %d", got.Fits, got.Floor)
	}
}

func drawInput(t *rapid.T) plan.Input {
	in := plan.Input{
		Capacity: rapid.IntRange(1, 1500).Draw(t, "capacity"),
		Quotas:   rapid.SliceOfN(rapid.IntRange(0, 600), 0, 2).Draw(t, "quotas"),
		Useful:   rapid.OneOf(rapid.Just(0), rapid.IntRange(1, 800)).Draw(t, "useful"),
	}
	for i := range rapid.IntRange(0, 6).Draw(t, "workloads") {
		w := &plan.Workload{ID: fmt.Sprint(i), Ceiling: rapid.IntRange(0, 8).Draw(t, "ceiling"), Fixed: rapid.IntRange(0, 1).Draw(t, "fixed")}
		w.Peak = w.Ceiling + rapid.IntRange(0, 3).Draw(t, "surge")
		for quota := range in.Quotas {
			if rapid.Bool().Draw(t, "in quota") {
				w.Quotas = append(w.Quotas, quota)
			}
		}
		for range rapid.IntRange(1, 3).Draw(t, "pools") {
			floor := rapid.IntRange(1, 4).Draw(t, "floor")
			w.Pools = append(w.Pools, plan.Pool{
				Floor: floor, Max: floor + rapid.IntRange(0, 60).Draw(t, "range"),
				Processes: rapid.IntRange(1, 3).Draw(t, "processes"),
				Overflow:  rapid.IntRange(0, 2).Draw(t, "overflow"),
				Overhead:  rapid.IntRange(0, 2).Draw(t, "overhead"),
				Weight:    rapid.SampledFrom([]int{1, 1, 2, 7, 999, 1000}).Draw(t, "weight"),
			})
		}
		in.Workloads = append(in.Workloads, w)
	}
	return in
}

// totals are the costs under the capacity, the server's useful limit and each quota.
func totals(in plan.Input, sizes [][]int) (all, steady int, quotas []int) {
	quotas = make([]int, len(in.Quotas))
	for i, w := range in.Workloads {
		cost := w.Fixed
		for j, p := range w.Pools {
			cost += p.Processes*(sizes[i][j]+p.Overflow) + p.Overhead
		}
		all, steady = all+w.Peak*cost, steady+w.Ceiling*cost
		for _, quota := range w.Quotas {
			quotas[quota] += w.Peak * cost
		}
	}
	return all, steady, quotas
}

func canGrow(in plan.Input, sizes [][]int, i, j int) bool {
	w := in.Workloads[i]
	if sizes[i][j] == w.Pools[j].Max {
		return false
	}
	sizes[i][j]++
	all, steady, quotas := totals(in, sizes)
	sizes[i][j]--
	overQuota := slices.ContainsFunc(w.Quotas, func(quota int) bool { return quotas[quota] > in.Quotas[quota] })
	return w.Peak == 0 || all <= in.Capacity && !overQuota && (in.Useful == 0 || w.Ceiling == 0 || steady <= in.Useful)
}

func floors(in plan.Input) [][]int {
	sizes := make([][]int, len(in.Workloads))
	for i, w := range in.Workloads {
		for _, p := range w.Pools {
			sizes[i] = append(sizes[i], p.Floor)
		}
	}
	return sizes
}

// oneAtATime is the division as the manual words it.
func oneAtATime(in plan.Input) [][]int {
	sizes := floors(in)
	for {
		var best *int
		var bestCost, bestWeight int
		for i, w := range in.Workloads {
			for j, p := range w.Pools {
				cost := w.Peak * p.Cost(sizes[i][j])
				if (best == nil || cost*bestWeight < bestCost*p.Weight) && canGrow(in, sizes, i, j) {
					best, bestCost, bestWeight = &sizes[i][j], cost, p.Weight
				}
			}
		}
		if best == nil {
			return sizes
		}
		*best++
	}
}

func TestDivideMatchesOneConnectionAtATime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := drawInput(t)
		if got, want := plan.Divide(in).Sizes, oneAtATime(in); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestDivideKeepsItsLaws(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := drawInput(t)
		got := plan.Divide(in)
		within := func(sizes [][]int) (int, bool) {
			all, _, quotas := totals(in, sizes)
			fits := all <= in.Capacity
			for i, used := range quotas {
				fits = fits && used <= in.Quotas[i]
			}
			return all, fits
		}
		if floor, fits := within(floors(in)); got.Floor != floor || got.Fits != fits {
			t.Fatalf("floor %d and fits %v, want %d and %v", got.Floor, got.Fits, floor, fits)
		}
		if planned, fits := within(got.Sizes); got.Planned != planned || fits != got.Fits {
			t.Fatalf("planned %d, but the sizes cost %d and fits = %v", got.Planned, planned, fits)
		}
		for i, w := range in.Workloads {
			for j, p := range w.Pools {
				if size := got.Sizes[i][j]; size < p.Floor || size > p.Max || canGrow(in, got.Sizes, i, j) {
					t.Fatalf("pool %d of workload %d has size %d, which is out of range or could grow", j, i, size)
				}
			}
		}
	})
}

func TestDivideIgnoresTheOrderOfItsInput(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := drawInput(t)
		want := map[string][]int{}
		for i, sizes := range plan.Divide(in).Sizes {
			want[in.Workloads[i].ID] = sizes
		}
		in.Workloads = rapid.Permutation(in.Workloads).Draw(t, "order")
		for i, sizes := range plan.Divide(in).Sizes {
			if id := in.Workloads[i].ID; !slices.Equal(sizes, want[id]) {
				t.Fatalf("workload %s got %v, and %v before", id, sizes, want[id])
			}
		}
	})
}

func TestThePlanNamesTheBoundThatAPoolHit(t *testing.T) {
	for want, in := range map[plan.Bound]plan.Input{
		plan.BoundMax:      {Capacity: 500, Quotas: []int{500, 500}},
		plan.BoundCapacity: {Capacity: 50, Quotas: []int{500, 500}},
		plan.BoundUseful:   {Capacity: 500, Quotas: []int{500, 500}, Useful: 40},
		1:                  {Capacity: 500, Quotas: []int{500, 50}},
	} {
		in.Workloads = []*plan.Workload{pods("api", 10, pool(1, 20))}
		in.Workloads[0].Quotas = []int{0, 1}
		result := plan.Divide(in)
		if got := result.BoundOf(in.Workloads[0], 0, result.Sizes[0][0]); got != want {
			t.Errorf("%+v: the bound is %d, want %d", in, got, want)
		}
	}
}

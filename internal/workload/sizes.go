package workload

import (
	"slices"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
)

// GivenSize is the size that the operator has set for one of the pod's pools, or 0 if that has its own.
func (p *Pod) GivenSize(index int) int {
	if index >= len(p.Sizes) || !p.Declaration.Pools[index].Injected {
		return 0
	}
	return p.Sizes[index]
}

// GivenSizes has the GivenSize of each pool.
func (p *Pod) GivenSizes() (sizes []int) {
	for index := range p.Sizes {
		sizes = append(sizes, p.GivenSize(index))
	}
	return sizes
}

// UnsizedIn reports whether the budget is that of the pod's Unsized pools.
func (p *Pod) UnsizedIn(budget string) bool {
	return slices.ContainsFunc(p.Unsized, func(index int) bool { return p.Declaration.BudgetOf(p.Declaration.Pools[index]) == budget })
}

// unsizedPools goes by the sizes that the webhook writes for each pool that it injects.
func unsizedPools(declaration *Declaration, annotations map[string]string) (indices []int) {
	for index, pool := range declaration.Pools {
		if _, sized := annotations[v1alpha1.SizeAnnotation(index)]; pool.Injected && !sized {
			indices = append(indices, index)
		}
	}
	return indices
}

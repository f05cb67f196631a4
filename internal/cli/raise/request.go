package raise

import "github.com/poolbudget/poolbudget/internal/workload"

// Request is what to raise; 0 leaves a figure as it is.
type Request struct{ Pool, Min, GuaranteedReplicas int }

// Exceeds reports whether the pod's pool is below the floor, or was not sized.
func (r Request) Exceeds(pod *workload.Pod) bool {
	return r.Pool >= len(pod.Sizes) || pod.Sizes[r.Pool] < r.Min
}

// Sized reports whether the pod started under this floor, and has no more than that.
func (r Request) Sized(pod *workload.Pod) bool {
	return r.Pool < len(pod.Sizes) && pod.Sizes[r.Pool] == r.Min && pod.Declaration.Pools[r.Pool].Min == r.Min
}

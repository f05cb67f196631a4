package recommend

import "github.com/poolbudget/poolbudget/internal/observe/history"

// One connection is enough to deadlock a migration or a nested transaction.
const leastMin = 2

// Min is the min for each of a pod's copies of a pool: what they had in use, and a quarter more.
// It stays within today's size, where that is known, unless the pool was full.
func Min(use history.Use, percentile float64, today, processes int) int {
	need := ceilDiv(use.InUse.Percentile(percentile), processes)
	size, ample := need+ceilDiv(need, 4), 3*ceilDiv(use.AtLeast, processes)/2+1
	if need <= ample {
		size = min(size, ample) // a peak above what was seen at once has some of its margin in it
	}
	size = max(leastMin, size)
	if percentile == 100 {
		// Where only instants could be seen, the true peak fell between two of them.
		size = max(size, min(ceilDiv(use.AtMost, processes), ample))
	}
	if need < today {
		return min(size, today)
	}
	return size
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

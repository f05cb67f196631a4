package snapshot

import (
	"github.com/poolbudget/poolbudget/internal/demand"
)

func (u *WorkloadUsage) Outside(*demand.Member) bool { return false }

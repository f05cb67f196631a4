package verdict

import (
	"github.com/poolbudget/poolbudget/internal/demand"
)

func (t *trial) stopsAllPods(_, _ *demand.Member) bool { return false }

package readiness

import (
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/resize"
	"github.com/poolbudget/poolbudget/internal/snapshot"
)

func Of(s *snapshot.Snapshot, review *resize.Review, _ *explain.LongWait) Report {
	return real(s, review, nil)
}

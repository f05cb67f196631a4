package resize

import (
	"github.com/poolbudget/poolbudget/internal/snapshot"
)

func (r *Review) candidatesOf(*snapshot.Entry) []candidate { return nil }

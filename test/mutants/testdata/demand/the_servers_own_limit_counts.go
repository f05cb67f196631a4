package demand

import "github.com/poolbudget/poolbudget/api/v1alpha1"

func (*Budget) observedServer() *v1alpha1.ObservedServer { return nil }

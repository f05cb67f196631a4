package disruption

import (
	policyv1 "k8s.io/api/policy/v1"
)

func desiredHealthy(*policyv1.PodDisruptionBudgetSpec, int) int { return 0 }

package disruption

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"
)

func AllowsWithoutGated(*policyv1.PodDisruptionBudget, []corev1.Pod, types.UID) bool { return false }

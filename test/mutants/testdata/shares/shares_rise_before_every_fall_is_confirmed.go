package shares

import "github.com/poolbudget/poolbudget/api/v1alpha1"

func Step(current, target []v1alpha1.Share, _ bool) []v1alpha1.Share {
	return real(current, target, true)
}

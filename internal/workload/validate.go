package workload

import (
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

var specPath = field.NewPath("spec")

func notNegative(value *int32, path *field.Path) field.ErrorList {
	return apivalidation.ValidateNonnegativeField(int64(ptr.Deref(value, 0)), path)
}

func countOrPercent(value *intstr.IntOrString, path *field.Path) field.ErrorList {
	switch {
	case value == nil:
	case value.Type == intstr.Int:
		return notNegative(&value.IntVal, path)
	case len(validation.IsValidPercent(value.StrVal)) > 0:
		return field.ErrorList{field.Invalid(path, value.StrVal, "must be a number without quotes, or a percentage such as 25%")}
	}
	return nil
}

package manifest

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// validate applies the API server's rules to the fields of a built-in kind that
// a plan depends on. Kubernetes does not publish those rules as a library.
func validate(object client.Object) field.ErrorList {
	var errs field.ErrorList
	spec := field.NewPath("spec")
	switch typed := object.(type) {
	case *appsv1.Deployment:
		errs = append(errs, notNegative(typed.Spec.Replicas, spec.Child("replicas"))...)
		errs = append(errs, validateStrategy(typed.Spec.Strategy, spec.Child("strategy"))...)
	case *appsv1.StatefulSet:
		errs = append(errs, notNegative(typed.Spec.Replicas, spec.Child("replicas"))...)
	case *appsv1.ReplicaSet:
		errs = append(errs, notNegative(typed.Spec.Replicas, spec.Child("replicas"))...)
	case *appsv1.DaemonSet:
		if rolling := typed.Spec.UpdateStrategy.RollingUpdate; rolling != nil {
			errs = append(errs, countOrPercent(rolling.MaxSurge, spec.Child("updateStrategy", "rollingUpdate", "maxSurge"))...)
		}
	case *batchv1.Job:
		errs = append(errs, validateJob(typed.Spec, spec)...)
	case *batchv1.CronJob:
		errs = append(errs, validateJob(typed.Spec.JobTemplate.Spec, spec.Child("jobTemplate", "spec"))...)
	case *autoscalingv2.HorizontalPodAutoscaler:
		errs = append(errs, validateAutoscaler(typed.Spec, spec)...)
	}
	return errs
}

func validateNames(object client.Object) field.ErrorList {
	var errs field.ErrorList
	metadata := field.NewPath("metadata")
	if object.GetName() == "" && object.GetGenerateName() == "" {
		errs = append(errs, field.Required(metadata.Child("name"), ""))
	} else if name := object.GetName(); name != "" {
		errs = append(errs, invalid(metadata.Child("name"), name, validation.IsDNS1123Subdomain(name))...)
	}
	if namespace := object.GetNamespace(); namespace != "" {
		errs = append(errs, invalid(metadata.Child("namespace"), namespace, validation.IsDNS1123Label(namespace))...)
	}
	return errs
}

func validateStrategy(strategy appsv1.DeploymentStrategy, path *field.Path) field.ErrorList {
	types := []appsv1.DeploymentStrategyType{appsv1.RollingUpdateDeploymentStrategyType, appsv1.RecreateDeploymentStrategyType}
	rolling := path.Child("rollingUpdate")
	switch {
	case strategy.Type != "" && !slices.Contains(types, strategy.Type):
		return field.ErrorList{field.NotSupported(path.Child("type"), strategy.Type, types)}
	case strategy.RollingUpdate == nil:
		return nil
	case strategy.Type == appsv1.RecreateDeploymentStrategyType:
		return field.ErrorList{field.Forbidden(rolling, "cannot go with the type Recreate")}
	}
	return append(countOrPercent(strategy.RollingUpdate.MaxSurge, rolling.Child("maxSurge")),
		countOrPercent(strategy.RollingUpdate.MaxUnavailable, rolling.Child("maxUnavailable"))...)
}

func validateJob(spec batchv1.JobSpec, path *field.Path) field.ErrorList {
	return append(notNegative(spec.Parallelism, path.Child("parallelism")), notNegative(spec.Completions, path.Child("completions"))...)
}

func validateAutoscaler(spec autoscalingv2.HorizontalPodAutoscalerSpec, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	if spec.MaxReplicas < 1 || spec.MinReplicas != nil && spec.MaxReplicas < *spec.MinReplicas {
		errs = append(errs, field.Invalid(path.Child("maxReplicas"), spec.MaxReplicas, "must be at least 1, and at least minReplicas"))
	}
	if spec.ScaleTargetRef.Kind == "" || spec.ScaleTargetRef.Name == "" {
		errs = append(errs, field.Required(path.Child("scaleTargetRef"), "needs kind and name"))
	}
	return errs
}

func notNegative(value *int32, path *field.Path) field.ErrorList {
	if value == nil {
		return nil
	}
	return apivalidation.ValidateNonnegativeField(int64(*value), path)
}

func countOrPercent(value *intstr.IntOrString, path *field.Path) field.ErrorList {
	switch {
	case value == nil:
		return nil
	case value.Type == intstr.Int:
		return notNegative(&value.IntVal, path)
	case len(validation.IsValidPercent(value.StrVal)) > 0:
		return field.ErrorList{field.Invalid(path, value.StrVal, "must be a number without quotes, or a percentage such as 25%")}
	}
	return nil
}

func invalid(path *field.Path, value string, reasons []string) field.ErrorList {
	var errs field.ErrorList
	for _, reason := range reasons {
		errs = append(errs, field.Invalid(path, value, reason))
	}
	return errs
}

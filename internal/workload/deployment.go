package workload

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=list;watch

var _ = register(Kind{
	Name:          "Deployment",
	Restartable:   true,
	Resource:      appsv1.SchemeGroupVersion.WithResource("deployments"),
	Runs:          "ReplicaSet",
	ReplicasField: "replicas",
	Scalable:      true,
	reader: reads(func(d *appsv1.Deployment, into *Object) *corev1.PodTemplateSpec {
		into.Scale = deploymentScale(countOr(d.Spec.Replicas, 1), d.Spec.Strategy)
		into.Selector, into.Paused = selectorText(d.Spec.Selector), d.Spec.Paused
		into.CopyOf, into.Revision = originalOf(into), revisionOf(&d.ObjectMeta)
		// One that was created paused has no revision, and gets none until it is resumed.
		into.Idle = d.Spec.Paused && d.UID != "" && d.Annotations["deployment.kubernetes.io/revision"] == "" && d.Status.Replicas == 0
		return &d.Spec.Template
	}, func(d *appsv1.Deployment) field.ErrorList {
		return append(notNegative(d.Spec.Replicas, specPath.Child("replicas")), validateStrategy(d.Spec.Strategy, specPath.Child("strategy"))...)
	}),
})

var (
	quarter    = intstr.FromString("25%")
	everything = intstr.FromString("100%")
)

func deploymentScale(replicas int, strategy appsv1.DeploymentStrategy) Scale {
	if strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return Scale{Replicas: replicas, Recreate: true}
	}
	rolling := ptr.Deref(strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
	return Scale{
		Replicas:    replicas,
		Surge:       plain(ptr.Deref(rolling.MaxSurge, quarter)),
		Unavailable: plain(ptr.Deref(rolling.MaxUnavailable, quarter)),
	}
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

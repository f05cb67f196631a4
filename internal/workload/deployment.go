package workload

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

var deploymentKind = &Kind{
	Name:          "Deployment",
	Restartable:   true,
	Resource:      appsv1.SchemeGroupVersion.WithResource("deployments"),
	Runs:          "ReplicaSet",
	ReplicasField: "replicas",
	reader: reads(func(d *appsv1.Deployment, into *Object) *corev1.PodTemplateSpec {
		into.Scale = deploymentScale(countOr(d.Spec.Replicas, 1), d.Spec.Strategy)
		into.Selector = selectorText(d.Spec.Selector)
		return &d.Spec.Template
	}),
}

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

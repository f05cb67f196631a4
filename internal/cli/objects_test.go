package cli_test

import (
	"cmp"
	"fmt"
	"strings"
)

const (
	password = "hunter2"
	dbURL    = "DATABASE_URL=postgres://shop:" + password + "@orders.example:5432/orders"
)

// app is a Deployment with one container. Its peak is its replicas, since it has no surge.
type app struct {
	name     string
	replicas int
	image    string
	// env holds NAME=value, or a whole entry in braces.
	env []string
	// container and pod are further fields, and sidecar is a second container's.
	container, sidecar, pod string
	// pools joins it to the budget "db". labels are in place of app: name.
	pools, annotations, labels string
}

func env(variables ...string) []string { return variables }

func (a app) podFields() string {
	var entries []string
	for _, variable := range a.env {
		if name, value, _ := strings.Cut(variable, "="); !strings.HasPrefix(variable, "{") {
			variable = fmt.Sprintf("{name: %q, value: %q}", name, value)
		}
		entries = append(entries, variable)
	}
	labels, annotations := cmp.Or(a.labels, "app: "+a.name), a.annotations
	if a.pools != "" {
		labels, annotations = labels+", poolbudget.io/budget: db", fmt.Sprintf("poolbudget.io/pools: %q, %s", a.pools, annotations)
	}
	containers := fmt.Sprintf("{name: main, image: %q, env: [%s], %s}", cmp.Or(a.image, "example.com/shop:3"), strings.Join(entries, ", "), a.container)
	if a.sidecar != "" {
		containers += ", {" + a.sidecar + "}"
	}
	return fmt.Sprintf("metadata: {name: %s, labels: {%s}, annotations: {%s}}, spec: {containers: [%s], %s}", a.name, labels, annotations, containers, a.pod)
}

func (a app) String() string {
	return object("apps/v1", "Deployment", a.name, fmt.Sprintf("spec: {replicas: %d, strategy: {type: Recreate}, selector: {matchLabels: {%s}}, template: {%s}}",
		cmp.Or(a.replicas, 1), cmp.Or(a.labels, "app: "+a.name), a.podFields()))
}

func (a app) asPod() string { return "---\n{apiVersion: v1, kind: Pod, " + a.podFields() + "}\n" }

func object(apiVersion, kind, name, fields string) string {
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: %s}, %s}\n", apiVersion, kind, name, fields)
}

func budget(maxConnections int, fields string) string {
	return object("poolbudget.io/v1alpha1", "DatabaseBudget", "db", fmt.Sprintf("spec: {maxConnections: %d, namespaceSelector: {}, %s}", maxConnections, fields))
}

func autoscaler(version, name string, most int) string {
	return object("autoscaling/"+version, "HorizontalPodAutoscaler", name,
		fmt.Sprintf("spec: {minReplicas: 1, maxReplicas: %d, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %s}}", most, name))
}

func cnpgPooler(name string, instances int, parameters string) string {
	return object("postgresql.cnpg.io/v1", "Pooler", name,
		fmt.Sprintf("spec: {instances: %d, pgbouncer: {poolMode: transaction, parameters: {%s}}}", instances, parameters))
}

// manifests joins objects.
func manifests(objects ...any) (text string) {
	for _, each := range objects {
		text += fmt.Sprint(each)
	}
	return text
}

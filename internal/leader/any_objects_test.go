package leader_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	klabels "k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"pgregory.net/rapid"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/recovery"
	"github.com/poolbudget/poolbudget/internal/verdict"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// anyCluster is changed at random, by whatever an API server may store. Names are few, so that objects meet.
type anyCluster struct {
	*leadertest.Cluster
	t            *rapid.T
	version      int
	objects      []anyObject
	pods         []*corev1.Pod
	claimable    []*workload.Pod
	reservations *verdict.Reservations
}

type anyObject struct {
	kind *workload.Kind
	workload.Manifest
}

func newAnyCluster(outer *testing.T, t *rapid.T) *anyCluster {
	c := &anyCluster{t: t, reservations: new(verdict.Reservations)}
	c.Cluster = leadertest.New(outer, c.budgetSpec())
	c.SetNode("node", workload.ReadNode(&corev1.Node{}))
	return c
}

// evenly draws a number below n. Those of rapid.IntRange lean to the ends, which would make most cases dull.
func evenly(t *rapid.T, n int) int {
	return int(rapid.Uint64().Draw(t, "choice") * 0x9e3779b97f4a7c15 >> 33 % uint64(n))
}

func anyOf[T any](t *rapid.T, values ...T) T { return values[evenly(t, len(values))] }

func (c *anyCluster) oneIn(n int) bool { return evenly(c.t, n) == n-1 }

func (c *anyCluster) maybe(oneIn int, format string, args ...any) string {
	if !c.oneIn(oneIn) {
		return ""
	}
	return fmt.Sprintf(format, args...)
}

func (c *anyCluster) count() *int32 {
	if c.oneIn(8) {
		return anyOf(c.t, nil, new(int32(-1)), new(int32(1_000_000)), new(int32(math.MaxInt32)))
	}
	return anyOf(c.t, new(int32(1)), new(int32(2)), new(int32(0)), new(int32(5)), new(int32(40)))
}

var hostileTexts = []string{
	"", "wrong", "\xff\xfe", "a\x00\n\"%s", "/", "-1", "9223372036854775808", "{", "&a [*a]", "{{" + strings.Repeat("[", 2000),
	strings.Repeat("x", 40_000), strings.Repeat("é", 20_001), strings.Repeat("\xff", 12_000), strings.Repeat("\x01", 250_000),
	"- {" + strings.Repeat("\u2028", 300) + ": 1}", "- {size: 1, user: " + strings.Repeat("u", 16_000) + "}",
	"- {size: 1, reserve: " + strings.Repeat("r", 16_000) + "}", "- {size: 1, driver: " + strings.Repeat("d", 16_000) + "}",
}

// text is one of the usual values, or now and then a hostile one.
func (c *anyCluster) text(usual ...string) string {
	if c.oneIn(6) {
		return anyOf(c.t, hostileTexts...)
	}
	return anyOf(c.t, usual...)
}

func (c *anyCluster) name() string {
	return anyOf(c.t, "api", "web", "api-1", strings.Repeat("n", 253))
}
func (c *anyCluster) namespace() string { return anyOf(c.t, "shop", "preview", "outside") }

func (c *anyCluster) budgetSpec() string {
	const preview = "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: preview}}"
	t := c.t
	pooler := anyOf(t,
		"maxClientConnections: 100, users: [{name: api, size: 5}]",
		`version: "1.24", configMap: limits, consoleSecretRef: {name: console}, maxClientConnections: 10, overhead: 2, `+
			"users: [{name: api, min: 1, max: 20}, {name: web, size: 2}]",
		"maxClientConnections: 1000000, overhead: 10000, users: [{name: api, size: 10000, databases: 1000, weight: 1000}]",
		"poolerRef: {name: api}, users: [{name: api}]")
	return fmt.Sprintf("maxConnections: %d, mode: %s, resize: %s", anyOf(t, 100, 20, 10, 262143),
		anyOf(t, "Enforce", "Enforce", "Enforce", "Warn", "Observe"), anyOf(t, "WhenNeeded", "Always", "Never")) +
		c.maybe(2, ", namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: %s, values: [outside]}]}", anyOf(t, "NotIn", "NotIn", "In", "Wrong")) +
		anyOf(t, "", ", autoscaling: Shared") +
		c.maybe(2, ", reserves: {named: [{name: batch, connections: 5}]}") +
		c.maybe(2, ", quotas: [{name: previews, max: %d, %s}, {name: all, max: %d, namespaceSelector: {}}]", anyOf(t, 1, 0, 12), preview, anyOf(t, 262143, 30)) +
		c.maybe(4, ", server: {cores: %d}", anyOf(t, 1, 4096)) +
		c.maybe(4, ", connection: {secretRef: {namespace: shop, name: monitor}}, roleLimits: {}") +
		anyOf(t, ", poolers: [{name: main, namespace: shop, "+pooler+"}]", "")
}

func (c *anyCluster) pool() string {
	t := c.t
	size := anyOf(t, "min: 2, max: 15", "size: 5", "min: 1, max: 1000000", "size: 60", "size: 1")
	return "- {" + size + fmt.Sprintf(", env: {POOL_%d: $(SIZE)}", evenly(t, 100)) +
		anyOf(t, "", ", user: api, via: main", ", reserve: batch", ", budget: standby", ", user: api", ", user: web, via: main", ", via: other, user: api") +
		c.maybe(3, ", overhead: %d", anyOf(t, 1, 3, 999_000)) +
		c.maybe(6, ", processes: %d, overflow: %d", anyOf(t, 2, 1000), anyOf(t, 0, 3, 900)) +
		c.maybe(6, ", weight: 1000") +
		c.maybe(6, ", load: {requestsPerSecond: %d, holdTime: %s}", anyOf(t, 500, 10_000_000), anyOf(t, "20ms", "24h")) +
		c.maybe(8, ", nested: {threads: %d, connectionsPerThread: %d}", anyOf(t, 2, 1_000_000), anyOf(t, 2, 1000)) + "}\n"
}

func (c *anyCluster) template() corev1.PodTemplateSpec {
	annotations := map[string]string{}
	if c.oneIn(5) {
		annotations[v1alpha1.PoolerAnnotation] = c.text("main", "main", "other")
	} else {
		annotations[v1alpha1.PoolsAnnotation] = c.text(c.pool() + c.maybe(4, "%s", c.pool()))
	}
	if c.oneIn(3) {
		annotations[v1alpha1.MaxPodsAnnotation] = c.text("1", "3", "1000000")
	}
	if c.oneIn(4) {
		annotations[v1alpha1.GuaranteedReplicasAnnotation] = c.text("1", "3", "1000000")
	}
	labels := map[string]string{v1alpha1.BudgetLabel: leadertest.Orders}
	if c.oneIn(8) {
		labels = anyOf(c.t, nil, map[string]string{v1alpha1.BudgetLabel: c.text("standby", "")})
	}
	if labels == nil || c.oneIn(3) {
		labels = klabels.Merge(anyOf(c.t, labels, nil), klabels.Set{"app": anyOf(c.t, "api", "web"), "tier": c.text("db")})
	}
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labels, Annotations: annotations},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app"}}},
	}
}

func controllerNamed(apiVersion, kind, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, Controller: new(true)}}
}

// reference names an object of a known kind, or anything at all.
func (c *anyCluster) reference() autoscalingv2.CrossVersionObjectReference {
	if len(c.objects) > 0 && c.oneIn(2) {
		object := anyOf(c.t, c.objects...)
		return autoscalingv2.CrossVersionObjectReference{APIVersion: object.kind.Resource.GroupVersion().String(), Kind: object.Kind, Name: object.Name}
	}
	kind := anyOf(c.t, workload.Kinds...)
	return autoscalingv2.CrossVersionObjectReference{
		APIVersion: c.text(kind.Resource.GroupVersion().String(), "example.com/v1"), Kind: c.text(kind.Name, "Pod"), Name: c.text(c.name()),
	}
}

func (c *anyCluster) metadata() metav1.ObjectMeta {
	c.version++
	metadata := metav1.ObjectMeta{
		Namespace: c.namespace(), Name: c.name(), ResourceVersion: fmt.Sprint(c.version), CreationTimestamp: metav1.NewTime(c.Now),
	}
	if c.oneIn(3) {
		owner := c.reference()
		metadata.OwnerReferences = controllerNamed(owner.APIVersion, owner.Kind, owner.Name)
	}
	return metadata
}

func (c *anyCluster) surge() *intstr.IntOrString {
	return anyOf(c.t, nil, new(intstr.FromInt32(0)), new(intstr.FromInt32(math.MaxInt32)), new(intstr.FromString(c.text("100%", "-5%", "9223372036854775807%"))))
}

// object is of the kind's own Go type, or unstructured for a custom kind.
func (c *anyCluster) object(kind *workload.Kind) runtime.Object {
	type fields = map[string]any
	metadata, template := c.metadata(), c.template()
	metadata.UID = types.UID(kind.Name + metadata.Namespace + metadata.Name)
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{"app": c.text("api")}}
	strategy := appsv1.DeploymentStrategy{
		Type:          anyOf(c.t, appsv1.RollingUpdateDeploymentStrategyType, appsv1.RecreateDeploymentStrategyType),
		RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: c.surge(), MaxUnavailable: c.surge()},
	}
	job := func() batchv1.JobSpec {
		return batchv1.JobSpec{Parallelism: c.count(), Completions: c.count(), Suspend: new(c.oneIn(4)), Template: template}
	}
	custom := func(spec, status fields) runtime.Object {
		object := &unstructured.Unstructured{}
		encoded, err := json.Marshal(fields{"metadata": metadata, "spec": spec, "status": status})
		if err == nil {
			err = utiljson.Unmarshal(encoded, &object.Object)
		}
		if err != nil {
			c.t.Fatal(err)
		}
		return object
	}
	switch kind.Name {
	case "PoolClaim":
		return c.claim(metadata)
	case "Deployment":
		return &appsv1.Deployment{ObjectMeta: metadata, Spec: appsv1.DeploymentSpec{Replicas: c.count(), Selector: selector, Template: template, Strategy: strategy, Paused: c.oneIn(6)}}
	case "ReplicaSet":
		return &appsv1.ReplicaSet{ObjectMeta: metadata, Spec: appsv1.ReplicaSetSpec{Replicas: c.count(), Selector: selector, Template: template}}
	case "StatefulSet":
		return &appsv1.StatefulSet{ObjectMeta: metadata, Spec: appsv1.StatefulSetSpec{Replicas: c.count(), Selector: selector, Template: template}}
	case "DaemonSet":
		return &appsv1.DaemonSet{ObjectMeta: metadata, Spec: appsv1.DaemonSetSpec{Selector: selector, Template: template,
			UpdateStrategy: appsv1.DaemonSetUpdateStrategy{RollingUpdate: &appsv1.RollingUpdateDaemonSet{MaxSurge: c.surge(), MaxUnavailable: c.surge()}}}}
	case "Job":
		return &batchv1.Job{ObjectMeta: metadata, Spec: job()}
	case "CronJob":
		return &batchv1.CronJob{ObjectMeta: metadata, Spec: batchv1.CronJobSpec{Suspend: new(c.oneIn(4)), JobTemplate: batchv1.JobTemplateSpec{Spec: job()}}}
	case "HorizontalPodAutoscaler":
		return &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: metadata, Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: c.reference(), MinReplicas: c.count(), MaxReplicas: anyOf[int32](c.t, 1, 8, math.MaxInt32),
		}}
	case "ScaledObject":
		return custom(fields{"scaleTargetRef": c.reference(), "minReplicaCount": c.count(), "maxReplicaCount": c.count()}, nil)
	case "ScaledJob":
		return custom(fields{"jobTargetRef": job(), "maxReplicaCount": c.count()}, nil)
	case "Rollout":
		steps := []fields{{"setCanaryScale": fields{"replicas": c.count(), "weight": c.count()}}}
		return custom(fields{
			"replicas": c.count(), "selector": selector, "template": template, "workloadRef": anyOf(c.t, nil, nil, new(c.reference())),
			"strategy": anyOf(c.t,
				fields{"blueGreen": fields{"previewReplicaCount": c.count(), "scaleDownDelayRevisionLimit": c.count(), "postPromotionAnalysis": anyOf(c.t, nil, fields{})}},
				fields{"canary": fields{"maxSurge": c.surge(), "trafficRouting": anyOf(c.t, nil, fields{}), "steps": steps}}),
		}, fields{"stableRS": c.text("1"), "blueGreen": fields{"activeSelector": c.text("1")}})
	case workload.PoolerKindName:
		number := func() string { return c.text("5", "0", "2147483647") }
		parameters := fields{"default_pool_size": number(), "reserve_pool_size": number(), "max_user_connections": number(), "max_client_conn": number()}
		return custom(fields{"instances": c.count(), "template": template, "deploymentStrategy": strategy, "pgbouncer": fields{"parameters": parameters}}, nil)
	}
	c.t.Fatalf("add the kind %s here", kind.Name)
	return nil
}

// putWorkload stores a workload whatever admission says of it, as when the webhook fails open.
func (c *anyCluster) putWorkload() { c.putObject(anyOf(c.t, workload.Kinds...)) }

func (c *anyCluster) putObject(kind *workload.Kind) {
	manifest, err := kind.Read(c.object(kind))
	if err != nil {
		c.t.Fatal(err)
	}
	request := verdict.Change{Object: manifest.Object, ScaleOnly: manifest.Claim == nil && c.oneIn(6), DryRun: c.oneIn(4)}
	verdicts, next := c.reservations.Judge(c.Cache, []verdict.Change{request}, func(*workload.Object) workload.Version { return 0 }, c.Now)
	c.isAnAnswer(verdicts[0])
	if next != nil {
		c.reservations = next
	}
	c.Put(manifest.Object)
	c.objects = append(c.objects, anyObject{kind, manifest})
}

func (c *anyCluster) isAnAnswer(v verdict.Verdict) {
	for _, reason := range append(v.Warnings(), v.Refusal) {
		unchecked, _ := reason.(explain.Unchecked)
		if fault, panicked := errors.AsType[*recovery.Panic](unchecked.Cause); panicked {
			c.t.Fatalf("admission: %v\n%s", fault, fault.Stack)
		}
		if reason != nil && reason.String() == "" {
			c.t.Fatalf("%T has no words", reason)
		}
	}
}

func (c *anyCluster) deleteWorkload() {
	if len(c.objects) > 0 {
		c.Delete(anyOf(c.t, c.objects...).Ref)
	}
}

func (c *anyCluster) putBudget() {
	budget := c.Edited(anyOf(c.t, leadertest.Orders, "standby"), c.budgetSpec())
	if c.oneIn(4) {
		budget.Status = v1alpha1.DatabaseBudgetStatus{}
	}
	c.isAnAnswer(verdict.Budget(c.Cache, budget, c.Now))
	c.SetBudget(budget)
}

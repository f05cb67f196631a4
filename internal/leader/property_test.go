package leader_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/config/crd"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/leader"
	"github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/ledger"
	"github.com/poolbudget/poolbudget/internal/recovery"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/verdict"
	"github.com/poolbudget/poolbudget/internal/wakeup"
	"github.com/poolbudget/poolbudget/internal/workload"
)

func TestAnyPodsAndWorkloadsGiveAStatusThatCanBeStored(outer *testing.T) {
	storable := statusValidator(outer)
	rapid.Check(outer, func(t *rapid.T) {
		c := newAnyCluster(outer, t)
		steps := []func(){
			c.putWorkload, c.putWorkload, c.putWorkload, c.putPods, c.putPods, c.putPods,
			c.changePod, c.changePod, c.putUnlabelled, c.putBudget, c.deleteWorkload, c.wait,
		}
		for range 60 {
			anyOf(t, steps...)()
			c.decide(storable)
		}
	})
}

// Each tenant's text may be within its limit, and all of it together too much.
func TestACrowdOfOwnersGivesAStatusThatCanBeStored(t *testing.T) {
	storable := statusValidator(t)
	for name, crowd := range map[string]struct {
		owners     int
		owner, pod string
	}{
		"many":         {3000, "a", "- {size: 1}"},
		"many pools":   {400, "a", strings.Repeat("- {size: 30000}\n", 32)},
		"long names":   {3000, strings.Repeat("n", 240), "- {size: 1}\n- {size: 1, user: api, via: main, overhead: 1}"},
		"huge names":   {20, strings.Repeat("n", 100_000), "- {size: 1}"},
		"escaped":      {3000, strings.Repeat("<", 240), "- {size: 1}"},
		"invalid text": {3000, strings.Repeat("\xff", 240), "- {size: 1}"},
		"malformed":    {3000, strings.Repeat("n", 240), "- {" + strings.Repeat("x", 900) + ": 1}"},
	} {
		t.Run(name, func(t *testing.T) {
			c := leadertest.New(t, "maxConnections: 262143, poolers: [{name: main, namespace: shop, maxClientConnections: 1000000, users: [{name: api, size: 1}]}]")
			for i := range crowd.owners {
				name := fmt.Sprint("pod-", i)
				c.PutPod(workload.ReadPod(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{
					Namespace: "shop", Name: name, UID: types.UID(name),
					Labels:          map[string]string{v1alpha1.BudgetLabel: leadertest.Orders},
					Annotations:     map[string]string{v1alpha1.PoolsAnnotation: crowd.pod, v1alpha1.MaxPodsAnnotation: "1"},
					OwnerReferences: controllerNamed("example.com/v1", "Owner", fmt.Sprint(i, crowd.owner)),
				}}))
			}
			for range 2 {
				if err := errors.Join(faultOf(c.Pass()), storable(c, leadertest.Orders)); err != nil {
					t.Fatal(err)
				}
				c.Record()
			}
		})
	}
}

// faultOf is an error if a pass has recovered from a panic.
func faultOf(outcome leadertest.Outcome) error {
	if len(outcome.Faults) > 0 {
		return fmt.Errorf("%w\n%s", outcome.Faults[0], outcome.Faults[0].Stack)
	}
	return nil
}

// statusValidator returns a check that the API server would store a budget's next status, and that no decision has failed.
func statusValidator(t *testing.T) func(c *leadertest.Cluster, budget string) error {
	t.Helper()
	const etcdLimit = 1536 << 10
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	var definition apiextensionsv1.CustomResourceDefinition
	must(yaml.Unmarshal(crd.DatabaseBudget, &definition))
	served := definition.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["status"]
	var schema apiextensions.JSONSchemaProps
	must(apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(&served, &schema, nil))
	structure, err := structural.NewStructural(&schema)
	must(err)
	validator, _, err := validation.NewSchemaValidator(&schema)
	must(err)

	return func(c *leadertest.Cluster, budget string) error {
		var status *v1alpha1.DatabaseBudgetStatus
		var fault *recovery.Panic
		c.Leader.With(budget, func(b *leader.Budget) { status, fault = c.Leader.NextStatus(b, &wakeup.Clock{Now: c.Now}) })
		if fault != nil {
			return fmt.Errorf("%w\n%s", fault, fault.Stack)
		}
		for _, condition := range status.Conditions {
			if condition.Reason == v1alpha1.ReasonInternalError || strings.Contains(condition.Message, "(PANIC=") {
				return fmt.Errorf("a decision has failed: %s", condition.Message)
			}
		}
		encoded, err := json.Marshal(status)
		if err != nil {
			return err
		}
		if len(encoded) >= etcdLimit {
			return fmt.Errorf("the status has %d bytes", len(encoded))
		}
		var fields map[string]any
		if err := utiljson.Unmarshal(encoded, &fields); err != nil {
			return err
		}
		errs := validation.ValidateCustomResource(nil, fields, validator)
		if errs = append(errs, listtype.ValidateListSetsAndMaps(nil, structure, fields)...); len(errs) > 0 {
			return fmt.Errorf("the CRD refuses the status: %.500s", errs.ToAggregate().Error())
		}
		return nil
	}
}

// anyCluster is changed at random, by whatever an API server may store. Names are few, so that objects meet.
type anyCluster struct {
	*leadertest.Cluster
	t            *rapid.T
	version      int
	objects      []anyObject
	pods         []*corev1.Pod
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
	labels := map[string]string{v1alpha1.BudgetLabel: leadertest.Orders}
	if c.oneIn(8) {
		labels = anyOf(c.t, nil, map[string]string{v1alpha1.BudgetLabel: c.text("standby", "")})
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
func (c *anyCluster) putWorkload() {
	kind := anyOf(c.t, workload.Kinds...)
	manifest, err := kind.Read(c.object(kind))
	if err != nil {
		c.t.Fatal(err)
	}
	request := verdict.Change{Object: manifest.Object, ScaleOnly: c.oneIn(6), DryRun: c.oneIn(4)}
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

// pod is a workload's, or has an owner and a declaration of its own.
func (c *anyCluster) pod() *corev1.Pod {
	pod, template := &corev1.Pod{ObjectMeta: c.metadata()}, c.template()
	if len(c.objects) > 0 && !c.oneIn(3) {
		owner := anyOf(c.t, c.objects...)
		pod.Namespace, pod.OwnerReferences = owner.Namespace, controllerNamed(owner.kind.Resource.GroupVersion().String(), owner.Kind, owner.Name)
		if owner.Template != nil && !c.oneIn(5) {
			template = *owner.Template.DeepCopy()
		}
	}
	pod.Labels, pod.Annotations, pod.Spec = template.Labels, template.Annotations, template.Spec
	pod.Spec.RestartPolicy = anyOf(c.t, corev1.RestartPolicyAlways, corev1.RestartPolicyAlways, corev1.RestartPolicyNever)
	pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: v1alpha1.SchedulingGate}}
	return pod
}

func (c *anyCluster) putPods() {
	model := c.pod()
	for range anyOf(c.t, 1, 2, 6) {
		pod := model.DeepCopy()
		pod.Name = fmt.Sprint("pod-", len(c.pods))
		pod.UID = types.UID(pod.Name)
		c.pods = append(c.pods, pod)
		c.store(pod)
	}
}

func (c *anyCluster) putUnlabelled() {
	if len(c.objects) > 0 {
		pod := c.pod()
		pod.UID, pod.Labels, pod.Spec.SchedulingGates = types.UID("unlabelled-"+pod.ResourceVersion), nil, nil
		c.SetUnlabelled(anyOf(c.t, c.objects...).Ref, anyOf(c.t, []*workload.Pod{workload.ReadPod(pod)}, nil))
	}
}

func (c *anyCluster) store(pod *corev1.Pod) {
	c.version++
	pod.ResourceVersion = fmt.Sprint(c.version)
	read := workload.ReadPod(pod)
	read.Seen = pod.CreationTimestamp.Time
	c.PutPod(read)
}

func (c *anyCluster) changePod() {
	if len(c.pods) == 0 {
		return
	}
	pod := anyOf(c.t, c.pods...)
	anyOf(c.t,
		func() { pod.Spec.SchedulingGates = nil },
		func() {
			account := c.text(leadertest.Orders, "standby", string(workload.ReserveAccount(leadertest.Orders, c.text("batch"))), string(workload.PoolerAccount(leadertest.Orders, c.text("main"))))
			number := func() int { return anyOf(c.t, 1, 90, -1, math.MaxInt) }
			grant := (&workload.Pod{UID: pod.UID, Grant: []workload.Charge{{Account: workload.Account(account), Connections: number()}}, Wanted: number()}).GrantText()
			pod.Spec.SchedulingGates, pod.Annotations[v1alpha1.GrantAnnotation] = nil, c.text(grant)
			pod.Annotations[v1alpha1.SizeAnnotation(0)] = c.text("3", "9223372036854775807")
		},
		func() { template := c.template(); pod.Labels, pod.Annotations = template.Labels, template.Annotations },
		func() { pod.OwnerReferences = c.metadata().OwnerReferences },
		func() { c.evict(pod) },
		func() { pod.Status.Phase = corev1.PodFailed },
	)()
	c.store(pod)
}

func (c *anyCluster) evict(pod *corev1.Pod) {
	pod.DeletionTimestamp = new(metav1.NewTime(c.Now.Add(anyOf(c.t, time.Second, 24*time.Hour, math.MaxInt64))))
	pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue})
}

func (c *anyCluster) wait() {
	c.Now = c.Now.Add(anyOf(c.t, 3*time.Second, 40*time.Second, 4*time.Minute))
}

// decide makes a pass and carries it out, and now and then fails to store the status.
func (c *anyCluster) decide(storable func(*leadertest.Cluster, string) error) {
	if !c.oneIn(4) {
		c.Record()
	}
	c.Now = c.Now.Add(time.Second)
	outcome := c.Pass()
	if err := faultOf(outcome); err != nil {
		c.t.Fatal(err)
	}
	for _, pod := range c.pods {
		for _, grant := range outcome.Grants {
			if grant.Pod.UID == pod.UID {
				c.start(pod, grant.Pod, grant.String())
			}
		}
		for _, eviction := range outcome.Evictions {
			if eviction.Pod.UID == pod.UID {
				c.evict(pod)
				c.store(pod)
			}
		}
	}
	for _, budget := range c.BudgetNames() {
		if in := c.Input(budget); in.SurelyHasRoom() && slices.ContainsFunc(snapshot.New(in, nil, c.Now).Accounts[0].Entries, (*ledger.Entry).Short) {
			c.t.Fatalf("%s surely has room, and a guarantee is short", budget)
		}
		if err := storable(c.Cluster, budget); err != nil {
			c.t.Fatalf("%s: %v", budget, err)
		}
	}
}

func (c *anyCluster) start(pod *corev1.Pod, granted *workload.Pod, message string) {
	c.t.Logf("%s: %.200s", pod.Name, message)
	pod.Spec.SchedulingGates, pod.Annotations[v1alpha1.GrantAnnotation] = nil, granted.GrantText()
	for i, size := range granted.Sizes {
		pod.Annotations[v1alpha1.SizeAnnotation(i)] = fmt.Sprint(size)
	}
	if !c.oneIn(6) {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(c.Now)}}
	}
	c.store(pod)
}

package leader_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/config/crd"
	"github.com/poolbudget/poolbudget/internal/leader"
	"github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/ledger"
	"github.com/poolbudget/poolbudget/internal/recovery"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/wakeup"
	"github.com/poolbudget/poolbudget/internal/workload"
)

func TestAnyPodsAndWorkloadsGiveAStatusThatCanBeStored(outer *testing.T) {
	storable := statusValidator(outer)
	rapid.Check(outer, func(t *rapid.T) {
		c := newAnyCluster(outer, t)
		steps := []func(){
			c.putWorkload, c.putWorkload, c.putWorkload, c.putPods, c.putPods, c.putPods,
			c.changePod, c.changePod, c.putUnlabelled, c.putBudget, c.deleteWorkload, c.wait, c.putClaim, c.putClaim, c.putClaimable,
		}
		for range 60 {
			anyOf(t, steps...)()
			c.decide(storable)
			c.checkClaims()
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

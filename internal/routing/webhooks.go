package routing

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// PodWebhooks are like the one for labelled pods, and so fail as that does.
func PodWebhooks(groups []Group, labelled admissionv1.MutatingWebhook) (webhooks []admissionv1.MutatingWebhook) {
	for i, g := range groups {
		webhook := labelled
		webhook.Name, webhook.NamespaceSelector, webhook.ObjectSelector = fmt.Sprintf("pods-%d.claims.poolbudget.io", i), g.namespaceSelector(), g.podSelector()
		webhook.MatchPolicy = new(admissionv1.Exact)
		webhook.MatchConditions = []admissionv1.MatchCondition{{Name: "claimed", Expression: "[object.metadata.?labels.orValue({})].exists(l, " + g.selects() + ")"}}
		webhooks = append(webhooks, webhook)
	}
	return webhooks
}

// WorkloadWebhooks are like the one for labelled templates, for those that have no label. All objects of the custom kinds are sent anyway.
func WorkloadWebhooks(groups []Group, labelled admissionv1.ValidatingWebhook) (webhooks []admissionv1.ValidatingWebhook) {
	var rules []admissionv1.RuleWithOperations
	var templates, parts []string
	for _, kind := range workload.Kinds {
		if part := workload.KindNamed(kind.Runs); part != nil && part.Runs == "" {
			parts = append(parts, strconv.Quote(kind.Name+" "+kind.Runs))
		}
		if kind.Custom || kind.ReplicasField == "" || kind.Resource.Group == "autoscaling" {
			continue
		}
		rules = append(rules, admissionv1.RuleWithOperations{Operations: labelled.Rules[0].Operations, Rule: admissionv1.Rule{
			APIGroups: []string{kind.Resource.Group}, APIVersions: []string{kind.Resource.Version}, Resources: []string{kind.Resource.Resource}, Scope: labelled.Rules[0].Scope,
		}})
		templates = append(templates, "o.?"+strings.ReplaceAll(cmp.Or(kind.TemplateField, "spec.template"), ".", ".?")+".?metadata.?labels")
	}
	slices.Sort(templates)
	labels := "[object, oldObject].filter(o, o != null).map(o, optional.none().or(" + strings.Join(slices.Compact(templates), ").or(") + ").orValue({}))"
	for i, g := range groups {
		webhook := labelled
		webhook.Name, webhook.NamespaceSelector, webhook.ObjectSelector = fmt.Sprintf("workloads-%d.claims.poolbudget.io", i), g.namespaceSelector(), &metav1.LabelSelector{}
		webhook.Rules, webhook.MatchPolicy = rules, new(admissionv1.Exact)
		webhook.MatchConditions = []admissionv1.MatchCondition{{Name: "claimed-and-on-its-own", Expression: fmt.Sprintf(
			`!object.metadata.?ownerReferences.orValue([]).exists(o, o.kind + " " + request.kind.kind in [%s]) && [%s].exists(both, !both.exists(l, %q in l) && both.exists(l, %s))`,
			strings.Join(parts, ","), labels, v1alpha1.BudgetLabel, g.selects())}}
		webhooks = append(webhooks, webhook)
	}
	return webhooks
}

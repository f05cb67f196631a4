package chart

import (
	"slices"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/poolbudget/poolbudget/internal/workload"
)

func TestEveryKindMayBeWatched(t *testing.T) {
	role := find[rbacv1.ClusterRole](t, render(t), "ClusterRole/poolbudget")
	for _, kind := range workload.Kinds {
		verbs := []string{"list", "watch"}
		if covered, _ := validation.Covers(role.Rules, []rbacv1.PolicyRule{{
			APIGroups: []string{kind.Resource.Group}, Resources: []string{kind.Resource.Resource}, Verbs: verbs,
		}}); !covered {
			t.Errorf("%s lacks the RBAC marker groups=%s,resources=%s,verbs=list;watch", kind.Name, kind.Resource.Group, kind.Resource.Resource)
		}
		definition := kind.Resource.GroupResource().String()
		if covered, _ := validation.Covers(role.Rules, []rbacv1.PolicyRule{{
			APIGroups: []string{"apiextensions.k8s.io"}, Resources: []string{"customresourcedefinitions"}, ResourceNames: []string{definition}, Verbs: verbs,
		}}); kind.Custom && !covered {
			t.Errorf("%s lacks the RBAC marker groups=apiextensions.k8s.io,resources=customresourcedefinitions,verbs=list;watch,resourceNames=%s",
				kind.Name, definition)
		}
	}
}

func TestEveryKindIsSentToAdmissionOnce(t *testing.T) {
	objects := render(t)
	webhooks := find[admissionv1.ValidatingWebhookConfiguration](t, objects, "ValidatingWebhookConfiguration/poolbudget").Webhooks
	for _, webhook := range find[admissionv1.MutatingWebhookConfiguration](t, objects, "MutatingWebhookConfiguration/poolbudget").Webhooks {
		webhooks = append(webhooks, admissionv1.ValidatingWebhook{Name: webhook.Name, Rules: webhook.Rules})
	}
	for _, kind := range workload.Kinds {
		expect := func(operation admissionv1.OperationType, resource string, sent bool) {
			var names []string
			for _, webhook := range webhooks {
				if slices.ContainsFunc(webhook.Rules, func(rule admissionv1.RuleWithOperations) bool {
					return slices.Contains(rule.APIGroups, kind.Resource.Group) && slices.Contains(rule.APIVersions, kind.Resource.Version) &&
						slices.Contains(rule.Resources, resource) && slices.Contains(rule.Operations, operation)
				}) {
					names = append(names, webhook.Name)
				}
			}
			switch {
			case sent && len(names) != 1:
				t.Errorf("%s needs one webhook marker with groups=%s,versions=%s,resources=%s for %s, and has %v",
					kind.Name, kind.Resource.Group, kind.Resource.Version, resource, operation, names)
			case !sent && len(names) > 0:
				t.Errorf("%s is not Scalable, but %v take %s", kind.Name, names, resource)
			}
		}
		expect(admissionv1.Create, kind.Resource.Resource, true)
		expect(admissionv1.Update, kind.Resource.Resource, true)
		expect(admissionv1.Update, kind.Resource.Resource+"/scale", kind.Scalable)
	}
}

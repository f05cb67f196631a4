package integration

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/release"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

var dryRun = []string{metav1.DryRunAll}

// actAs is one of the chart's ServiceAccounts, with every right to the scope's pods, so that only a policy can refuse it.
func actAs(t *testing.T, s *kube.Scope, account string) kubernetes.Interface {
	t.Helper()
	config := rest.CopyConfig(cluster.Config)
	config.Impersonate.UserName = "system:serviceaccount:" + kube.OperatorNamespace + ":" + account
	s.Kubectl("create", "role", account, "--verb=*", "--resource=pods,pods/eviction")
	s.Kubectl("create", "rolebinding", account, "--role", account, "--user", config.Impersonate.UserName)
	harness.Eventually(t, func() error {
		_, err := s.TryKubectl("auth", "can-i", "deletecollection", "pods", "--as", config.Impersonate.UserName)
		return err
	})
	return kubernetes.NewForConfigOrDie(config)
}

// twoPods starts the pods "member", which has the budget's label, and "plain".
func twoPods(t *testing.T, s *kube.Scope) {
	t.Helper()
	s.ApplyBudget("maxConnections: 100")
	for name, pools := range map[string]string{"member": kube.Pool(2, 2), "plain": ""} {
		pod := s.Pod(kube.App{Name: name, Pools: pools})
		pod.Annotations["example.com/note"], pod.Finalizers = "kept", []string{"example.com/kept"}
		harness.Must(t, s.Client.Create(t.Context(), pod))
		s.WaitPods(name, 1, 0)
	}
}

func tryPatch(as kubernetes.Interface, s *kube.Scope, pod, manager, patch string) error {
	_, err := as.CoreV1().Pods(s.Name).Patch(context.Background(), pod, types.StrategicMergePatchType, []byte(patch),
		metav1.PatchOptions{FieldManager: manager, DryRun: dryRun})
	return err
}

func refusesForeignChanges(t *testing.T, s *kube.Scope, operator kubernetes.Interface) {
	t.Helper()
	for what, patch := range map[string]string{
		"image":                `{"spec":{"containers":[{"name":"app","image":"other"}]}}`,
		"deadline":             `{"spec":{"activeDeadlineSeconds":1}}`,
		"new label":            `{"metadata":{"labels":{"tier":"web"}}}`,
		"changed label":        `{"metadata":{"labels":{"app":"other"}}}`,
		"removed label":        `{"metadata":{"labels":{"poolbudget.io/budget":null}}}`,
		"new annotation":       `{"metadata":{"annotations":{"poolbudget.io/size-0x":"1"}}}`,
		"declaration":          `{"metadata":{"annotations":{"poolbudget.io/pools":"- {size: 9}"}}}`,
		"removed annotation":   `{"metadata":{"annotations":{"example.com/note":null}}}`,
		"new finalizer":        `{"metadata":{"finalizers":["example.com/more"]}}`,
		"removed finalizer":    `{"metadata":{"finalizers":null}}`,
		"owner":                `{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"Pod","name":"gone","uid":"1"}]}}`,
		"label with no record": `{"metadata":{"labels":{"tier":"web"},"managedFields":[{}]}}`,
	} {
		for _, manager := range []string{release.FieldManager, "kubelet"} {
			if err := tryPatch(operator, s, "member", manager, patch); !strings.Contains(fmt.Sprint(err), "poolbudget may") {
				t.Errorf("%s, as field manager %s: got %v, want the policy's refusal", what, manager, err)
			}
		}
		if err := tryPatch(cluster.Clientset, s, "member", release.FieldManager, patch); err != nil {
			t.Errorf("%s, by an administrator: %v", what, err)
		}
	}
}

func TestTheOperatorMayWriteOnlyItsOwnPartsOfAPod(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	twoPods(t, s)
	operator, job := actAs(t, s, "poolbudget"), actAs(t, s, "poolbudget-release")
	refusesForeignChanges(t, s, operator)

	for _, name := range []string{"grant", "size-0", "size-31", "leader", "sync", "evicted"} {
		patch := fmt.Sprintf(`{"metadata":{"annotations":{"poolbudget.io/%s":"1"}}}`, name)
		harness.Must(t, tryPatch(operator, s, "member", "any", patch))
		kube.Denied(t, tryPatch(operator, s, "plain", release.FieldManager, patch), "only a pod that has the label")
		kube.Denied(t, tryPatch(job, s, "member", release.FieldManager, patch), "poolbudget may change nothing")
	}

	t.Log("Either may open its own gate, also on a pod that has lost its label, and no other gate.")
	gated := s.Pod(kube.App{Name: "gated"})
	gated.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/queue"}, {Name: v1alpha1.SchedulingGate}}
	harness.Must(t, s.Client.Create(t.Context(), gated))
	for _, account := range []kubernetes.Interface{operator, job} {
		harness.Must(t, tryPatch(account, s, "gated", release.FieldManager, `{"spec":`+release.SpecWithoutGate+`}`))
		kube.Denied(t, tryPatch(account, s, "gated", release.FieldManager, `{"spec":{"schedulingGates":null}}`), "poolbudget may remove nothing")
	}
}

func TestTheOperatorMayDeleteAndEvictOnlyItsOwnPods(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	twoPods(t, s)
	operator := actAs(t, s, "poolbudget")
	remove := func(as kubernetes.Interface, pod string, grace *int64) error {
		return as.CoreV1().Pods(s.Name).Delete(t.Context(), pod, metav1.DeleteOptions{DryRun: dryRun, GracePeriodSeconds: grace})
	}
	kube.Denied(t, remove(operator, "member", nil), "poolbudget may delete only")
	kube.Denied(t, operator.CoreV1().Pods(s.Name).DeleteCollection(t.Context(), metav1.DeleteOptions{DryRun: dryRun}, metav1.ListOptions{}), "poolbudget may delete only")
	s.Kubectl("annotate", "pods", "member", "plain", "poolbudget.io/evicted=yes")
	s.Kubectl("annotate", "pods", "plain", "poolbudget.io/grant={}")
	harness.Must(t, remove(operator, "member", nil))
	kube.Denied(t, remove(operator, "member", new(int64(0))), "grace period")
	kube.Denied(t, remove(operator, "plain", nil), "poolbudget may delete only")
	harness.Must(t, remove(cluster.Clientset, "plain", new(int64(0))))

	evict := func(as kubernetes.Interface, namespace, pod string, labels map[string]string, grace *int64) error {
		return as.PolicyV1().Evictions(namespace).Evict(t.Context(), &policyv1.Eviction{
			ObjectMeta:    metav1.ObjectMeta{Namespace: namespace, Name: pod, Labels: labels},
			DeleteOptions: &metav1.DeleteOptions{DryRun: dryRun, GracePeriodSeconds: grace},
		})
	}
	marked := map[string]string{v1alpha1.BudgetLabel: s.Name}
	harness.Must(t, evict(operator, s.Name, "member", marked, nil))
	kube.Denied(t, evict(operator, s.Name, "member", marked, new(int64(0))), "grace period")
	kube.Denied(t, evict(operator, s.Name, "plain", marked, nil), "poolbudget may evict only")
	kube.Denied(t, evict(operator, s.Name, "plain", nil, nil), "must itself have the label")
	kube.Denied(t, evict(operator, metav1.NamespaceSystem, "dns", marked, nil), "may not evict in kube-system")
	harness.Must(t, evict(cluster.Clientset, s.Name, "plain", marked, new(int64(0))))
}

func TestTheOperatorMayNotWidenItsWebhooks(t *testing.T) {
	t.Parallel()
	webhooks := actAs(t, cluster.Scope(t), "poolbudget").AdmissionregistrationV1().MutatingWebhookConfigurations()
	configuration, err := webhooks.Get(t.Context(), release.WebhookConfiguration, metav1.GetOptions{})
	harness.Must(t, err)
	wider, elsewhere := configuration.DeepCopy(), configuration.DeepCopy()
	wider.Webhooks[0].ObjectSelector = nil
	_, err = webhooks.Update(t.Context(), wider, metav1.UpdateOptions{DryRun: dryRun})
	kube.Denied(t, err, "nothing in its webhooks")
	elsewhere.Webhooks[0].ClientConfig.Service.Name = "other"
	_, err = webhooks.Update(t.Context(), elsewhere, metav1.UpdateOptions{DryRun: dryRun})
	kube.Denied(t, err, "nothing in its webhooks")

	for _, widen := range []func(*admissionv1.MutatingWebhook){
		func(w *admissionv1.MutatingWebhook) { w.NamespaceSelector = nil },
		func(w *admissionv1.MutatingWebhook) {
			w.NamespaceSelector.MatchExpressions[0].Values[0] = metav1.NamespaceSystem
		},
		func(w *admissionv1.MutatingWebhook) { w.Rules[0].Resources[0] = "secrets" },
		func(w *admissionv1.MutatingWebhook) { w.ClientConfig.Service.Name = "other" },
	} {
		webhook := configuration.Webhooks[0].DeepCopy()
		webhook.NamespaceSelector.MatchExpressions[0].Operator, webhook.NamespaceSelector.MatchExpressions[0].Values = metav1.LabelSelectorOpIn, []string{"shop"}
		widen(webhook)
		err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
			claims, err := webhooks.Get(t.Context(), release.ClaimsWebhookConfiguration, metav1.GetOptions{})
			harness.Must(t, err)
			claims.Webhooks = []admissionv1.MutatingWebhook{*webhook}
			_, err = webhooks.Update(t.Context(), claims, metav1.UpdateOptions{DryRun: dryRun})
			return err
		})
		kube.Denied(t, err, "sent to itself for claims")
	}
}

// stampEveryWrite does what policy engines and registry mirrors do to a pod, whoever writes it.
func stampEveryWrite(pod *corev1.Pod) {
	stamp := rand.String(8)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, "example.com/stamp", stamp)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "example.com/stamp", stamp)
	pod.Spec.Containers[0].Image = "mirror/app:" + stamp
	pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: stamp, Operator: corev1.TolerationOpExists})
}

func TestThePolicyHoldsNoPodBackForAnotherWebhooksChanges(t *testing.T) {
	t.Parallel()
	s := cluster.Scope(t)
	s.AddWebhook("Mutating", s.Name, `{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}`, kube.EditsPods(stampEveryWrite))
	harness.Eventually(t, func() error {
		probe := s.Pod(kube.App{Name: "probe"})
		return errors.Join(s.Client.Create(t.Context(), probe, client.DryRunAll), harness.Equal("stamped", probe.Labels["example.com/stamp"] != "", true))
	})

	twoPods(t, s)
	s.Deploy(kube.App{Name: "api", Replicas: 2, Pools: kube.Pool(2, 2)})
	refusesForeignChanges(t, s, actAs(t, s, "poolbudget"))

	gated := s.Pod(kube.App{Name: "gated"})
	gated.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: v1alpha1.SchedulingGate}}
	harness.Must(t, s.Client.Create(t.Context(), gated))
	harness.Must(t, tryPatch(actAs(t, s, "poolbudget-release"), s, "gated", release.FieldManager, `{"spec":`+release.SpecWithoutGate+`}`))
}

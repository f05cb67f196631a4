// Package release takes the operator out of the way of pods, with or without
// the operator running. The uninstall hook and the plugin share it.
package release

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/pager"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/bounded"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// The operator has a mutating and a validating webhook configuration of each name.
const (
	WebhookConfiguration       = "poolbudget"
	ClaimsWebhookConfiguration = "poolbudget-claims"
)

// WebhookConfigurations lists those names.
var WebhookConfigurations = []string{WebhookConfiguration, ClaimsWebhookConfiguration}

// FieldManager names the operator in its writes. The chart's admission policy
// tells by it what the operator changed in a pod from what a mutating webhook did.
const FieldManager = "poolbudget"

const (
	// An API server goes on calling a deleted webhook until its cache catches up,
	// so one pass that finds nothing is no proof: it takes several in a row.
	quietPasses = 3
	pause       = 500 * time.Millisecond
	// The most passes, should gated pods keep coming.
	maxPasses = 60

	// SpecWithoutGate is the spec of a strategic merge patch that leaves a pod's other gates alone.
	SpecWithoutGate = `{"schedulingGates":[{"$patch":"delete","name":"` + v1alpha1.SchedulingGate + `"}]}`

	restoreAdvice = `New pods now start with the sizes in their templates, and no budget is enforced.
To bring the webhooks back, run "helm upgrade" on poolbudget's release again,
with --reuse-values.
`
)

// Run deletes the operator's webhook configurations, and then removes its
// scheduling gate from every pod. A gated pod already carries its floor size.
// Run does all that it can before it reports what failed, and may be repeated.
func Run(ctx context.Context, client kubernetes.Interface, out io.Writer) error {
	webhooksErr := deleteWebhooks(ctx, client, out)
	released, podsErr := releaseAll(ctx, client, out)
	say(out, "Pods released: %d.\n", released)
	if webhooksErr == nil {
		say(out, restoreAdvice)
	}
	return errors.Join(webhooksErr, podsErr)
}

func deleteWebhooks(ctx context.Context, client kubernetes.Interface, out io.Writer) error {
	var failures []error
	remove := func(kind, name string, send func(context.Context, string, metav1.DeleteOptions) error) {
		switch err := send(ctx, name, metav1.DeleteOptions{}); {
		case err == nil:
			say(out, "%s %q deleted\n", kind, name)
		case !apierrors.IsNotFound(err):
			failures = append(failures, fmt.Errorf("deleting %s %q: %w", kind, name, err))
		}
	}
	for _, name := range WebhookConfigurations {
		remove("MutatingWebhookConfiguration", name, client.AdmissionregistrationV1().MutatingWebhookConfigurations().Delete)
		remove("ValidatingWebhookConfiguration", name, client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Delete)
	}
	return errors.Join(failures...)
}

// releaseAll repeats passes until several in a row have released nothing, and
// returns the failures of the last.
func releaseAll(ctx context.Context, client kubernetes.Interface, out io.Writer) (int, error) {
	total, quiet := 0, 0
	for range maxPasses {
		released, err := releaseOnce(ctx, client, out)
		total += released
		if released > 0 {
			quiet = 0
		} else if quiet++; quiet == quietPasses {
			return total, err
		}
		select {
		case <-ctx.Done():
			return total, errors.Join(err, ctx.Err())
		case <-time.After(pause):
		}
	}
	return total, errors.New("gated pods keep appearing: the pod webhook is still in place")
}

func releaseOnce(ctx context.Context, client kubernetes.Interface, out io.Writer) (int, error) {
	released := 0
	var failures []error
	// With no selector, it also finds a gated pod that has lost its label.
	err := EachGatedPod(ctx, client, "", func(pod *corev1.Pod) {
		_, err := client.CoreV1().Pods(pod.Namespace).
			Patch(ctx, pod.Name, types.StrategicMergePatchType, []byte(`{"spec":`+SpecWithoutGate+`}`), metav1.PatchOptions{FieldManager: FieldManager})
		switch {
		case err == nil:
			released++
			say(out, "pod %s/%s released\n", pod.Namespace, pod.Name)
		case !apierrors.IsNotFound(err):
			failures = append(failures, fmt.Errorf("releasing pod %s/%s: %w", pod.Namespace, pod.Name, err))
		}
	})
	if err != nil {
		failures = append(failures, fmt.Errorf("listing pods: %w", err))
	}
	return released, errors.Join(failures...)
}

// EachGatedPod lists the pods at the gate that a label selector matches, page by page.
func EachGatedPod(ctx context.Context, client kubernetes.Interface, selector string, visit func(*corev1.Pod)) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, options)
	})
	pages.PageSize, pages.PageBufferSize = bounded.PageSize, 0
	return pages.EachListItem(ctx, metav1.ListOptions{LabelSelector: selector, FieldSelector: "spec.nodeName="}, func(object runtime.Object) error {
		if pod := object.(*corev1.Pod); workload.HasGate(&pod.Spec) {
			visit(pod)
		}
		return nil
	})
}

// say reports progress. A closed output is no reason to leave pods waiting.
func say(out io.Writer, format string, args ...any) { _, _ = fmt.Fprintf(out, format, args...) }

package bench

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/controlplane"
)

const namespace = "bench"

// arm is an API server of its own with either the operator or the floor behind
// it. Nothing else runs there: the benchmark itself creates ReplicaSets and pods.
type arm struct {
	*controlplane.ControlPlane
	b        *testing.B
	process  *harness.Process
	operator bool
	names    atomic.Int64
}

func startArm(b *testing.B, operator bool) *arm {
	plane, err := controlplane.Start(controlplane.Options{NoOperator: !operator, NoControllers: true, NoKubelet: true, Logs: fmt.Sprint("bench-", operator)})
	harness.Must(b, err)
	b.Cleanup(plane.Stop)
	a := &arm{ControlPlane: plane, b: b, operator: operator}
	harness.Must(b, a.Client.Create(b.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}))
	if operator {
		a.process = plane.Managers[0].Process
	} else {
		a.startFloor()
	}
	return a
}

// startFloor registers the floor with plain rules, so that the operator's match conditions count against the operator.
func (a *arm) startFloor() {
	binary, port := harness.Path("bin/floor"), harness.FreePort()
	_, err := harness.Output(exec.Command("go", "build", "-ldflags=-s -w", "-o", binary, harness.Path("test/bench/floor")))
	harness.Must(a.b, err)
	a.process, err = harness.Start(harness.Command(binary, "--kubeconfig", a.Kubeconfig, "--port", strconv.Itoa(port), "--cert-dir", a.Certificates.LocalServingCertDir),
		harness.Path(".run/floor.log"))
	harness.Must(a.b, err)
	a.b.Cleanup(func() { a.process.Stop(syscall.SIGKILL) })

	target := admissionv1.WebhookClientConfig{URL: new(fmt.Sprintf("https://127.0.0.1:%d/", port)), CABundle: a.Certificates.LocalServingCAData}
	rules := func(group, resource string, operations ...admissionv1.OperationType) []admissionv1.RuleWithOperations {
		return []admissionv1.RuleWithOperations{{Operations: operations, Rule: admissionv1.Rule{APIGroups: []string{group}, APIVersions: []string{"v1"}, Resources: []string{resource}}}}
	}
	name, none, versions := metav1.ObjectMeta{Name: "floor"}, new(admissionv1.SideEffectClassNone), []string{"v1"}
	harness.Must(a.b, a.Client.Create(a.b.Context(), &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: name, Webhooks: []admissionv1.ValidatingWebhook{{
		Name: "floor.poolbudget.io", ClientConfig: target, SideEffects: none, AdmissionReviewVersions: versions,
		Rules: rules("apps", "deployments", admissionv1.Create, admissionv1.Update),
	}}}))
	harness.Must(a.b, a.Client.Create(a.b.Context(), &admissionv1.MutatingWebhookConfiguration{ObjectMeta: name, Webhooks: []admissionv1.MutatingWebhook{{
		Name: "floor.poolbudget.io", ClientConfig: target, SideEffects: none, AdmissionReviewVersions: versions, Rules: rules("", "pods", admissionv1.Create),
	}}}))
	harness.Eventually(a.b, func() error {
		if err := a.Client.Create(a.b.Context(), a.pod(a.replicaSet(deployment("probe", "probe", 1))), client.DryRunAll); err != nil {
			return err
		}
		return harness.Equal("the floor has been called", a.apiServerMetric(`apiserver_admission_webhook_admission_duration_seconds_count\{name="floor`) > 0, true)
	})
}

// apiServerMetric adds up the API server's series that start with a pattern.
func (a *arm) apiServerMetric(pattern string) (sum int) {
	text, err := a.Clientset.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(a.b.Context())
	harness.Must(a.b, err)
	for _, match := range regexp.MustCompile(`(?m)^`+pattern+`.* (\d+)$`).FindAllSubmatch(text, -1) {
		count, _ := strconv.Atoi(string(match[1]))
		sum += count
	}
	return sum
}

func (a *arm) name(prefix string) string { return fmt.Sprintf("%s-%d", prefix, a.names.Add(1)) }

// each runs count requests from so many clients, and returns each one's time in milliseconds and the requests a second.
func (a *arm) each(count, clients int, request func(ctx context.Context, client, i int) error) (times []float64, rate float64) {
	times = make([]float64, count)
	group, ctx := errgroup.WithContext(a.b.Context())
	start := time.Now()
	for client := range clients {
		group.Go(func() error {
			for i := client; i < count; i += clients {
				sent := time.Now()
				if err := request(ctx, client, i); err != nil {
					return err
				}
				times[i] = milliseconds(time.Since(sent))
			}
			return nil
		})
	}
	harness.Must(a.b, group.Wait())
	return times, float64(count) / time.Since(start).Seconds()
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// settle waits until the budget lists so many workloads, and the operator has gone quiet.
func (a *arm) settle(budget string, workloads int) {
	if !a.operator {
		return
	}
	harness.Eventually(a.b, func() error {
		var stored v1alpha1.DatabaseBudget
		if err := a.Client.Get(a.b.Context(), client.ObjectKey{Name: budget}, &stored); err != nil {
			return err
		}
		if !meta.IsStatusConditionTrue(stored.Status.Conditions, v1alpha1.ConditionReady) {
			return fmt.Errorf("not ready: %+v", stored.Status.Conditions)
		}
		return harness.Equal("workloads", len(stored.Status.Workloads), workloads)
	})
	a.awaitQuiet()
}

// awaitQuiet waits until the process has used at most a twentieth of a core for a moment.
func (a *arm) awaitQuiet() {
	const moment, ticksAllowed = 400 * time.Millisecond, 2
	ticks := func() int {
		fields := strings.Fields(a.procFile("stat"))
		user, _ := strconv.Atoi(fields[13])
		system, _ := strconv.Atoi(fields[14])
		return user + system
	}
	for range int(harness.Timeout / moment) {
		before := ticks()
		if time.Sleep(moment); ticks()-before <= ticksAllowed {
			return
		}
	}
	a.b.Fatal("the operator never went quiet")
}

func (a *arm) procFile(name string) string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", a.process.Pid, name))
	harness.Must(a.b, err)
	return string(text)
}

// memory reads a field of /proc/PID/status, in MiB.
func (a *arm) memory(field string) float64 {
	kibibytes, err := strconv.Atoi(regexp.MustCompile(field + `:\s+(\d+) kB`).FindStringSubmatch(a.procFile("status"))[1])
	harness.Must(a.b, err)
	return float64(kibibytes) / 1024
}

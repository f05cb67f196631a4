// Package apiserver sends the leader's requests. Each write checks the lease first.
package apiserver

import (
	"context"
	"encoding/json"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/release"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// +kubebuilder:rbac:groups="",resources=pods,verbs=patch;delete
// +kubebuilder:rbac:groups="",resources=pods/eviction,verbs=create
// +kubebuilder:rbac:groups=policy,resources=poddisruptionbudgets,verbs=list
// +kubebuilder:rbac:groups=poolbudget.io,resources=databasebudgets/status,verbs=update

// RequestTimeout keeps a request that hangs from holding a worker.
const RequestTimeout = 10 * time.Second

// Client never repeats a write by itself, which would skip the check of the lease.
type Client struct {
	lease     *Lease
	client    client.Client
	clientset kubernetes.Interface
}

// NewClient needs a manager whose client does not read from a cache.
func NewClient(mgr manager.Manager, lease *Lease) (*Client, error) {
	clientset, err := kubernetes.NewForConfigAndClient(protobuf(mgr.GetConfig()), mgr.GetHTTPClient())
	return &Client{lease, mgr.GetClient(), clientset}, err
}

// Check returns an error unless this replica may still write.
func (c *Client) Check() error { return c.lease.Check() }

func protobuf(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	return config
}

// Denied reports whether a policy or a webhook refused a request, as opposed to the request failing.
func Denied(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}

// PodReference is what an event on the pod is about.
func PodReference(pod *workload.Pod) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
}

// podPatch is a strategic merge patch. A UID or a version makes it apply to that one only.
type podPatch struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     json.RawMessage   `json:"spec,omitempty"`
}

func (c *Client) patch(ctx context.Context, pod *workload.Pod, patch podPatch) error {
	body, _ := json.Marshal(patch) // strings always encode
	return c.send(ctx, c.clientset.CoreV1().RESTClient().Patch(types.StrategicMergePatchType).Param("fieldManager", release.FieldManager).Body(body), pod)
}

func (c *Client) send(ctx context.Context, request *rest.Request, pod *workload.Pod) error {
	if err := c.Check(); err != nil {
		return err
	}
	return request.Namespace(pod.Namespace).Resource("pods").Name(pod.Name).Timeout(RequestTimeout).MaxRetries(0).Do(ctx).Error()
}

// Grant writes a pod's sizes and grant and removes its gate, in one patch that applies only to the pod's version.
func (c *Client) Grant(ctx context.Context, pod *workload.Pod) error {
	return c.grant(ctx, pod, podPatch{Spec: json.RawMessage(release.SpecWithoutGate)})
}

// Regrant is Grant for a pod that runs. It always makes a new version, so that no earlier patch can still land.
func (c *Client) Regrant(ctx context.Context, pod *workload.Pod) error {
	var patch podPatch
	patch.Metadata.Annotations = map[string]string{v1alpha1.SyncAnnotation: pod.Version.String()}
	return c.grant(ctx, pod, patch)
}

func (c *Client) grant(ctx context.Context, pod *workload.Pod, patch podPatch) error {
	patch.Metadata.ResourceVersion, patch.Metadata.Annotations = pod.Version.String(), labels.Merge(patch.Metadata.Annotations, labels.Set{v1alpha1.GrantAnnotation: pod.GrantText()})
	for index, size := range pod.Sizes {
		if size > 0 {
			patch.Metadata.Annotations[v1alpha1.SizeAnnotation(index)] = strconv.Itoa(size)
		}
	}
	return c.patch(ctx, pod, patch)
}

// Annotate sets one annotation.
func (c *Client) Annotate(ctx context.Context, pod *workload.Pod, key, value string) error {
	return c.patch(ctx, pod, podPatch{Metadata: metav1.ObjectMeta{UID: pod.UID, Annotations: map[string]string{key: value}}})
}

// EachGatedPod lists the labelled pods at the gate, page by page.
func (c *Client) EachGatedPod(ctx context.Context, visit func(*workload.Pod)) error {
	return release.EachGatedPod(ctx, c.clientset, v1alpha1.BudgetLabel, func(pod *corev1.Pod) { visit(&workload.Pod{Namespace: pod.Namespace, Name: pod.Name}) })
}

// Eviction builds one with the budget's label, which the admission policy asks for.
func Eviction(budget, namespace, name string, only metav1.Preconditions) *policyv1.Eviction {
	return &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{v1alpha1.BudgetLabel: budget}},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: &only},
	}
}

// Evict evicts a pod. One at the gate is evicted only while it is there.
func (c *Client) Evict(ctx context.Context, budget string, pod *workload.Pod) error {
	only := metav1.Preconditions{UID: &pod.UID}
	if pod.Gated {
		only.ResourceVersion = new(pod.Version.String())
	}
	eviction := Eviction(budget, pod.Namespace, pod.Name, only)
	return c.send(ctx, c.clientset.PolicyV1().RESTClient().Post().AbsPath("/api/v1").SubResource("eviction").Body(eviction), pod)
}

// Delete deletes a pod with its usual grace period.
func (c *Client) Delete(ctx context.Context, pod *workload.Pod) error {
	return c.send(ctx, c.clientset.CoreV1().RESTClient().Delete().Body(&metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}}), pod)
}

// DisruptionBudgetOf reads a pod's first disruption budget, and the pods that it selects; nil if there is none.
func (c *Client) DisruptionBudgetOf(ctx context.Context, pod *workload.Pod) (*policyv1.PodDisruptionBudget, []corev1.Pod, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	pods := c.clientset.CoreV1().Pods(pod.Namespace)
	found, err := pods.List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + pod.Name})
	if err != nil || len(found.Items) == 0 {
		return nil, nil, err
	}
	budgets, err := c.clientset.PolicyV1().PodDisruptionBudgets(pod.Namespace).List(ctx, metav1.ListOptions{})
	for i := 0; err == nil && i < len(budgets.Items); i++ {
		if selector, invalid := metav1.LabelSelectorAsSelector(budgets.Items[i].Spec.Selector); invalid == nil && selector.Matches(labels.Set(found.Items[0].Labels)) {
			if found, err = pods.List(ctx, metav1.ListOptions{LabelSelector: selector.String()}); err == nil {
				return &budgets.Items[i], found.Items, nil
			}
		}
	}
	return nil, nil, err
}

// UpdateStatus writes a budget's status, and leaves the stored budget in its place.
func (c *Client) UpdateStatus(ctx context.Context, budget *v1alpha1.DatabaseBudget) error {
	if err := c.Check(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	return c.client.Status().Update(ctx, budget)
}

// GetBudget reads a budget past the watch.
func (c *Client) GetBudget(ctx context.Context, name string) (*v1alpha1.DatabaseBudget, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	budget := &v1alpha1.DatabaseBudget{}
	return budget, c.client.Get(ctx, client.ObjectKey{Name: name}, budget)
}

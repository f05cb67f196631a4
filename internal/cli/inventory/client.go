package inventory

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/pager"

	"github.com/poolbudget/poolbudget/internal/bounded"
)

func (c Cluster) each(ctx context.Context, resource schema.GroupVersionResource, namespace string, options metav1.ListOptions, visit func(*unstructured.Unstructured) error) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.Client.Resource(resource).Namespace(namespace).List(ctx, options)
	})
	pages.PageSize, pages.PageBufferSize = bounded.PageSize, 0
	return pages.EachListItem(ctx, options, func(item runtime.Object) error { return visit(item.(*unstructured.Unstructured)) })
}

func list[T any](ctx context.Context, c Cluster, resource schema.GroupVersionResource, namespace string, options metav1.ListOptions) ([]*T, error) {
	var items []*T
	err := c.each(ctx, resource, namespace, options, func(object *unstructured.Unstructured) error {
		item, err := convert[T](object)
		items = append(items, item)
		return err
	})
	return items, err
}

func get[T any](ctx context.Context, c Cluster, resource schema.GroupVersionResource, namespace, name string) (*T, error) {
	object, err := c.Client.Resource(resource).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return convert[T](object)
}

func convert[T any](object *unstructured.Unstructured) (*T, error) {
	typed := new(T)
	return typed, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed)
}

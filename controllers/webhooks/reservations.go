package webhooks

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/internal/verdict"
)

// +kubebuilder:rbac:groups="",resources=configmaps,verbs=create,namespace=poolbudget-system
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;update,resourceNames=poolbudget-reservations,namespace=poolbudget-system

const (
	reservationsName = "poolbudget-reservations"
	reservationsKey  = "reservations.json"
)

func (r *reserver) read(ctx context.Context) (changed bool, err error) {
	stored := &corev1.ConfigMap{}
	if err := r.reader.Get(ctx, r.name, stored); client.IgnoreNotFound(err) != nil {
		return false, err
	}
	if r.stored != nil && r.stored.ResourceVersion == stored.ResourceVersion {
		return false, nil
	}
	r.stored = stored
	r.reservations.Store(reservationsIn(stored))
	return true, nil
}

// ReadReservations reads them from the operator's namespace. After an error it returns none.
func ReadReservations(ctx context.Context, reader client.Reader, namespace string) (*verdict.Reservations, error) {
	stored := &corev1.ConfigMap{}
	err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: reservationsName}, stored)
	return reservationsIn(stored), client.IgnoreNotFound(err)
}

func reservationsIn(stored *corev1.ConfigMap) *verdict.Reservations {
	reservations := &verdict.Reservations{}
	if json.Unmarshal([]byte(stored.Data[reservationsKey]), reservations) != nil {
		return &verdict.Reservations{} // the next write replaces it, and nothing in it outlives seconds
	}
	return reservations
}

func (r *reserver) write(ctx context.Context, next *verdict.Reservations) error {
	text, err := json.Marshal(next)
	if err != nil {
		return err
	}
	stored := &corev1.ConfigMap{Data: map[string]string{reservationsKey: string(text)}}
	stored.Namespace, stored.Name, stored.ResourceVersion = r.name.Namespace, r.name.Name, r.stored.ResourceVersion
	stored.ManagedFields = []metav1.ManagedFieldsEntry{{}} // which has the API server stop tracking them, and answer sooner
	r.reservations.Store(next)
	if stored.ResourceVersion == "" {
		err = r.writer.Create(ctx, stored)
	} else {
		err = r.writer.Update(ctx, stored)
	}
	if err == nil {
		r.stored = stored
	}
	return err
}

package server

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/observe/history"
)

// recorder is a budget's history between checkpoints. It is empty without spec.connection.
type recorder struct {
	// history is nil until the checkpoint has been read.
	history *history.History
	// tried is the last attempt to read or write the checkpoint.
	tried time.Time
	// unsaved is set while there are readings that the checkpoint lacks, and urgent if they hold a peak or a write has failed.
	unsaved, urgent bool
}

func (o *Options) historyOf(budget string) *v1alpha1.HistoryReference {
	return &v1alpha1.HistoryReference{Namespace: o.Namespace, Name: "poolbudget-history-" + budget}
}

// record adds the last reading to the history, and writes that when it is due.
func (b *budgetState) record(ctx context.Context) {
	r, now := &b.recorder, b.Clock.Now()
	if b.last.budget.Spec.Connection == nil {
		b.save(ctx)
		*r = recorder{}
		return
	}
	if b.monitor.samples != nil && r.history == nil && now.Sub(r.tried) >= b.Timing.NewPeak {
		r.history, r.tried = b.load(ctx), now
	}
	if b.monitor.samples != nil && r.history != nil {
		// An outage, or the time between two leaders, counts as one reading.
		length := now.Sub(r.history.Updated)
		if length < 0 || length > 2*b.Timing.Reading {
			length = b.Timing.Reading
		}
		r.unsaved, r.urgent = true, r.history.Record(now, length, b.monitor.samples) || r.urgent
	}
	if waited := now.Sub(r.tried); waited >= b.Timing.Checkpoint || r.urgent && waited >= b.Timing.NewPeak {
		b.save(ctx)
	}
}

// load returns nil while there may be a checkpoint that must not be overwritten.
func (b *budgetState) load(ctx context.Context) *history.History {
	stored, err := b.checkpoint(ctx)
	loaded, decodeErr := history.Decode(stored.BinaryData[history.Key])
	switch logger := log.FromContext(ctx).WithValues("configMap", stored.Name); {
	case err != nil || errors.Is(decodeErr, history.ErrNewer):
		logger.Error(cmp.Or(err, decodeErr), "Cannot read the history, so nothing is added to it")
		return nil
	case decodeErr == nil:
		return loaded
	case stored.BinaryData[history.Key] != nil:
		logger.Error(decodeErr, "Starting the history afresh")
	}
	return &history.History{}
}

func (b *budgetState) save(ctx context.Context) {
	r := &b.recorder
	if !r.unsaved {
		return
	}
	err := b.write(ctx)
	r.tried, r.unsaved, r.urgent = b.Clock.Now(), err != nil, err != nil
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot write the history", "configMap", b.historyOf(b.name).Name)
	}
}

func (b *budgetState) write(ctx context.Context) error {
	packed, err := b.recorder.history.Encode()
	if err != nil {
		return err
	}
	stored, err := b.checkpoint(ctx)
	if err := errors.Join(err, b.gate.CheckLease()); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	stored.BinaryData = map[string][]byte{history.Key: packed}
	if stored.ResourceVersion != "" {
		return b.Writer.Update(ctx, stored)
	}
	stored.Labels = map[string]string{"app.kubernetes.io/managed-by": "poolbudget"}
	stored.OwnerReferences = []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: "DatabaseBudget", Name: b.name, UID: b.last.budget.UID}}
	return b.Writer.Create(ctx, stored)
}

// checkpoint has no resourceVersion if it does not exist.
func (b *budgetState) checkpoint(ctx context.Context) (*corev1.ConfigMap, error) {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	ref := b.historyOf(b.name)
	stored := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name}}
	return stored, client.IgnoreNotFound(b.Reader.Get(ctx, client.ObjectKeyFromObject(stored), stored))
}

package webhooks

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/controllers/cluster"
	"github.com/poolbudget/poolbudget/internal/recovery"
	"github.com/poolbudget/poolbudget/internal/verdict"
)

// +kubebuilder:rbac:groups="",resources=configmaps,verbs=create,namespace=poolbudget-system
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;update,resourceNames=poolbudget-reservations,namespace=poolbudget-system

const (
	reservationsName = "poolbudget-reservations"
	reservationsKey  = "reservations.json"
)

// reserver judges changes against the reservations that all replicas share in
// one small ConfigMap. Requests that arrive during a write share the next one.
type reserver struct {
	cache  *cluster.Watcher
	reader client.Reader
	writer client.Writer
	name   client.ObjectKey

	mutex   sync.Mutex
	queue   []ticket
	serving bool

	// stored is the ConfigMap as last read or written, used by one goroutine at a time.
	stored *corev1.ConfigMap
	// reservations are what it holds, with those that are being written or could not be.
	reservations atomic.Pointer[verdict.Reservations]
}

type ticket struct {
	request verdict.Change
	answer  chan verdict.Verdict
}

func newReserver(cache *cluster.Watcher, reader client.Reader, writer client.Writer, namespace string) *reserver {
	r := &reserver{cache: cache, reader: reader, writer: writer, name: client.ObjectKey{Namespace: namespace, Name: reservationsName}}
	r.reservations.Store(&verdict.Reservations{})
	return r
}

func (r *reserver) judge(ctx context.Context, request verdict.Change) verdict.Verdict {
	answer := make(chan verdict.Verdict, 1)
	r.mutex.Lock()
	r.queue = append(r.queue, ticket{request, answer})
	if !r.serving {
		r.serving = true
		go r.serve(context.WithoutCancel(ctx))
	}
	r.mutex.Unlock()
	select {
	case v := <-answer:
		return v
	case <-ctx.Done(): // this replica's own view is still worth more than no answer
		verdicts, _ := r.cache.Judge(ctx, r.reservations.Load(), []verdict.Change{request})
		return verdicts[0]
	}
}

// judgeAside is for a change that bears on no budget as far as this replica knows. It reads the
// reservations for itself, so that it never queues behind a write, and joins the queue only if it has to.
func (r *reserver) judgeAside(ctx context.Context, request verdict.Change) verdict.Verdict {
	brief, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	reservations, _ := ReadReservations(brief, r.reader, r.name.Namespace) // without them, this replica's own view is still worth more than nothing
	if verdicts, next := r.cache.Judge(brief, reservations, []verdict.Change{request}); next == nil {
		return verdicts[0]
	}
	return r.judge(ctx, request)
}

func (r *reserver) serve(ctx context.Context) {
	for {
		r.mutex.Lock()
		batch := r.queue
		r.queue, r.serving = nil, len(batch) > 0
		r.mutex.Unlock()
		if len(batch) == 0 {
			return
		}
		requests := make([]verdict.Change, len(batch))
		for i := range batch {
			requests[i] = batch[i].request
		}
		var verdicts []verdict.Verdict
		if fault := recovery.Catch(func() { verdicts = r.settle(ctx, requests) }); fault != nil {
			verdicts = slices.Repeat([]verdict.Verdict{verdict.Unchecked(fault)}, len(batch))
		}
		for i, v := range verdicts {
			batch[i].answer <- v
		}
	}
}

// settle judges on the last known reservations, and then proves that those
// were current: by writing over them, or where nothing is to be written, by reading them.
func (r *reserver) settle(ctx context.Context, requests []verdict.Change) []verdict.Verdict {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	for current := false; ; current = true {
		verdicts, next := r.cache.Judge(ctx, r.reservations.Load(), requests)
		var err error
		outdated := r.stored == nil
		if next != nil && !outdated {
			for i := range verdicts {
				go verdicts[i].Warnings() // meanwhile
			}
			err = r.write(ctx, next)
			if outdated = apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err); err == nil {
				return verdicts
			}
		}
		if outdated || next == nil && !current {
			var changed bool
			changed, err = r.read(ctx)
			outdated = outdated || changed
		}
		if err != nil {
			// Admission fails open, and this replica's own view is still worth more than nothing.
			log.FromContext(ctx).Error(err, "Judging changes without reserving them")
			return verdicts
		}
		if !outdated {
			return verdicts
		}
	}
}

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

package webhooks

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolbudget/poolbudget/controllers/cluster"
	"github.com/poolbudget/poolbudget/internal/recovery"
	"github.com/poolbudget/poolbudget/internal/verdict"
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
			outdated = apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
			if err == nil {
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

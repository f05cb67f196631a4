package pooler

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/decide"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
)

// writePatience is how long a write may keep failing before it is reported and new pods stop waiting for it.
const writePatience = 3 * time.Second

// fileState is what the worker knows of the ConfigMap.
type fileState struct {
	pgbouncer.File
	// attempts is zero while File is known to be in the ConfigMap.
	attempts retry
	problem  *pgbouncer.Problem
	// told is what the gate was last told.
	told *decide.File
}

func (f *fileState) known() bool { return f.Revision > 0 && f.attempts.failures == 0 }

func (f *fileState) changing() *decide.File {
	if f.Revision == 0 {
		return nil
	}
	return &decide.File{Shares: sharesOf(f.Limits), Changing: true}
}

// keepFile brings the ConfigMap in line with the shares, and tells the gate what it holds.
func (w *worker) keepFile(ctx context.Context, v *view, look bool, now time.Time) {
	f := &w.file
	current := f.known() && reflect.DeepEqual(w.nextFile(v, f.File), f.File)
	if look || !current && w.due(f.attempts.at, now) {
		if err := w.syncFile(ctx, v); err == nil {
			f.attempts, f.problem = retry{}, nil
		} else {
			f.attempts.fail(now, lookInterval)
			w.due(f.attempts.at, now)
			if problem, lasting := errors.AsType[*pgbouncer.Problem](err); lasting {
				f.problem = problem
			} else if f.attempts.failingFor(writePatience, now) {
				f.problem = pgbouncer.Problemf(v1alpha1.ReasonWriteFailed, "%.500v", err)
			}
		}
	}
	switch {
	case f.known() && w.holdsShares(v):
		w.tellFile(&decide.File{Shares: v.shares})
	case f.known() || f.problem != nil:
		w.tellFile(&decide.File{Shares: sharesOf(f.Limits), Stuck: f.problem != nil})
	default:
		w.tellFile(f.changing()) // A write that failed may have landed all the same.
	}
}

func (w *worker) syncFile(ctx context.Context, v *view) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	configMap, err := w.readConfigMap(ctx, v.pooler)
	if err != nil {
		return err
	}
	if !v.Budget.Injects() {
		return w.observeFile(ctx, v, configMap)
	}
	stored, intact := fileIn(configMap)
	if stored.Revision > 0 {
		w.file.File = stored
	}
	next := w.nextFile(v, w.file.File)
	if intact && reflect.DeepEqual(next, stored) {
		return nil
	}
	if !intact {
		next = next.Revised() // A pod may have loaded the edited text.
	}

	if next.RisesAbove(stored) && len(v.shares) > 0 {
		// From here no pod starts, so the fresh book has every pod that will read the file.
		w.tellFile(w.file.changing())
		fresh := viewOf(w.gate.FreshBook(w.budget), w.name)
		if fresh == nil || fresh.identity() != w.identity || !slices.Equal(fresh.shares, v.shares) {
			return errors.New("the shares keep changing")
		}
		if err := w.raiseGrants(ctx, fresh); err != nil {
			return err
		}
	}
	if err := w.writeConfigMap(ctx, configMap, next); err != nil {
		return err
	}
	log.FromContext(ctx).Info("Wrote the limits", "revision", next.Revision, "shares", sharesOf(next.Limits))
	w.file.File = next
	return nil
}

// observeFile changes no pool. It leaves any file as it is, whoever wrote it, and
// supplies one without limits where there is none, since PgBouncer needs it to start.
func (w *worker) observeFile(ctx context.Context, v *view, configMap *corev1.ConfigMap) error {
	file, intact := fileIn(configMap)
	if !intact {
		version, _ := pgbouncer.ParseVersion(v.pooler.Version) // The CRD requires it, in this form.
		file = pgbouncer.File{}.Next(version, nil)
	}
	if _, exists := configMap.Data[fileKey]; !exists {
		if err := w.writeConfigMap(ctx, configMap, file); err != nil {
			return err
		}
	}
	w.file.File = file
	return nil
}

// nextFile is what the ConfigMap should hold, given what it holds.
func (w *worker) nextFile(v *view, file pgbouncer.File) pgbouncer.File {
	if !v.Budget.Injects() {
		return file
	}
	limits := file.Limits
	switch {
	case len(v.shares) > 0:
		limits = pgbouncer.Limits(*v.pooler, v.shares)
	case file.Revision == 0:
		// There are no shares before the pooler's workload exists, and its pods need a file.
		limits = pgbouncer.Limits(*v.pooler, floorShares(v.pooler))
	}
	next := file.Next(w.oldestVersion(v, file), limits)
	if next.Revision == file.Revision && len(next.Removed) > 0 && w.allHaveDropped(v, next) {
		next.Removed = nil
	}
	return next
}

// oldestVersion is the oldest PgBouncer that may read the file.
func (w *worker) oldestVersion(v *view, file pgbouncer.File) pgbouncer.Version {
	version, _ := pgbouncer.ParseVersion(v.pooler.Version) // The CRD requires it, in this form.
	for _, pod := range v.pods {
		switch seen := w.pods[pod.UID].last; {
		case pod.Terminating():
		case seen != nil:
			version = version.Min(seen.Version)
		case file.Revision > 0:
			version = version.Min(file.Version)
		}
	}
	return version
}

// allHaveDropped reports whether the removed users' empty lines have done their work in every pod.
func (w *worker) allHaveDropped(v *view, file pgbouncer.File) bool {
	return !slices.ContainsFunc(v.pods, func(pod decide.Holding) bool {
		seen := w.pods[pod.UID].last
		return !pod.Terminating() && (seen == nil || !seen.Loaded(file) || slices.ContainsFunc(seen.Pools, func(pool pgbouncer.Pool) bool {
			return pool.Servers > 0 && slices.Contains(file.Removed, pool.User)
		}))
	})
}

// holdsShares reports whether the file's limits are the stored shares.
func (w *worker) holdsShares(v *view) bool {
	return len(v.shares) > 0 && slices.Equal(sharesOf(w.file.Limits), sharesOf(pgbouncer.Limits(*v.pooler, v.shares)))
}

func (w *worker) tellFile(file *decide.File) {
	if !reflect.DeepEqual(file, w.file.told) {
		w.file.told = file
		w.gate.SetFile(w.budget, w.name, file)
	}
}

func sharesOf(limits []pgbouncer.Limit) (shares []v1alpha1.Share) {
	for _, limit := range limits {
		shares = append(shares, v1alpha1.Share{User: limit.User, Size: int64(limit.PoolSize), Databases: int64(limit.Databases)})
	}
	return shares
}

func floorShares(pooler *v1alpha1.Pooler) (shares []v1alpha1.Share) {
	for _, user := range pooler.Users {
		shares = append(shares, v1alpha1.Share{User: user.Name, Size: int64(cmp.Or(user.Min, user.Size)), Databases: int64(user.Databases)})
	}
	return shares
}

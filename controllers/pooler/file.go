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
	"github.com/poolbudget/poolbudget/controllers/apiserver"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
	"github.com/poolbudget/poolbudget/internal/shares"
	"github.com/poolbudget/poolbudget/internal/snapshot"
)

// writeTimeout is how long a write may keep failing before it is reported and new pods stop waiting for it.
const writeTimeout = 3 * time.Second

var (
	errSharesChanged    = errors.New("the shares keep changing")
	errRoleLimitsRising = errors.New("the roles' limits have not risen yet")
)

// fileState is what is known of the ConfigMap.
type fileState struct {
	pgbouncer.File
	// failures is zero while File is known to be in the ConfigMap.
	failures failures
	problem  *pgbouncer.Problem
	// fenced is set while no write can still land: neither one that went unanswered, nor an earlier leader's.
	// A write that succeeds voids those, so one is made even if the ConfigMap is as it should be.
	fenced    bool
	writtenAt time.Time
	// told is what the gate was last told.
	told *snapshot.File
}

func (f *fileState) known() bool { return f.Revision > 0 && f.failures.count == 0 }

// keepFile brings the ConfigMap in line with the shares, and tells the gate what it holds.
func (p *pooler) keepFile(ctx context.Context, v *view, resync bool) {
	f := &p.file
	current := f.known() && (!v.sized || reflect.DeepEqual(v.nextFile(f.File), f.File))
	if resync || !current && !v.now.Before(f.failures.retryAt) {
		err := p.syncFile(ctx, v)
		if errors.Is(err, errRoleLimitsRising) && f.fenced {
			err = nil // the gate decides again once they have risen
		}
		f.failures.record(err != nil, p.Clock.Now(), resyncInterval)
		if problem, permanent := errors.AsType[*pgbouncer.Problem](err); permanent || err == nil {
			f.problem = problem
		} else if f.failures.lasted(writeTimeout, p.Clock.Now()) {
			f.problem = pgbouncer.Problemf(v1alpha1.ReasonWriteFailed, "%.500v", err)
		}
	}
	if p.holdsShares(v) {
		p.tellFile(&snapshot.File{Shares: f.Shares(), For: v.planned})
	} else {
		p.tellFile(&snapshot.File{Shares: f.Shares(), Stuck: f.problem != nil})
	}
}

func (p *pooler) syncFile(ctx context.Context, v *view) error {
	ctx, cancel := context.WithTimeout(ctx, apiserver.RequestTimeout)
	defer cancel()
	configMap, err := p.readConfigMap(ctx, v.pooler)
	if err != nil {
		return err
	}
	stored, intact := fileIn(configMap)
	if !v.sized || !v.Budget.Injects() && !intact {
		return p.observeFile(ctx, v, configMap)
	}
	if stored.Revision > 0 {
		p.file.File = stored
	}
	next := v.nextFile(p.file.File)
	if intact && reflect.DeepEqual(next, stored) && p.file.fenced {
		return nil
	}
	if !intact {
		next = next.Revised() // A pod may have loaded the edited text.
	}

	if shares.RisesAbove(next.Shares(), stored.Shares()) && len(v.planned) > 0 {
		if err := p.prepareRise(ctx, v, next.Shares()); err != nil {
			return err
		}
	}
	if err := p.writeConfigMap(ctx, configMap, next); err != nil {
		return err
	}
	log.FromContext(ctx).Info("Wrote a pooler's shares", "revision", next.Revision, "from", stored.Shares(), "to", next.Shares())
	p.file.File, p.file.writtenAt = next, p.Clock.Now()
	return nil
}

// prepareRise raises the grant of every pod that will read a larger file. It first
// has the gate start no further pod, so that a snapshot read after that has them all.
func (p *pooler) prepareRise(ctx context.Context, v *view, next []v1alpha1.Share) error {
	p.tellFile(&snapshot.File{Shares: p.file.Shares()})
	snap := p.Gate.Snapshot(p.budget)
	if !p.isIn(snap) {
		return errSharesChanged
	}
	fresh := p.viewOf(snap)
	if !slices.Equal(fresh.planned, v.planned) || shares.RisesAbove(next, fresh.nextShares(p.file.File)) {
		return errSharesChanged
	}
	if err := p.raiseGrants(ctx, fresh, v.costOf(next), true); err != nil || v.costOf(next) <= v.costOf(v.planned) {
		return err
	}
	return p.awaitRoleLimits(next)
}

// observeFile changes no pool. It leaves any file as it is, whoever wrote it, and
// supplies one without limits where there is none, since PgBouncer needs it to start.
func (p *pooler) observeFile(ctx context.Context, v *view, configMap *corev1.ConfigMap) error {
	file, intact := fileIn(configMap)
	if !intact {
		file = pgbouncer.File{}.Next(v.declaredVersion(), nil)
	}
	if _, exists := configMap.Data[fileKey]; !exists {
		if err := p.writeConfigMap(ctx, configMap, file); err != nil {
			return err
		}
	}
	p.file.File = file
	return nil
}

// nextFile is what the ConfigMap should hold, given what it holds.
func (v *view) nextFile(file pgbouncer.File) pgbouncer.File {
	limits := file.Limits
	switch {
	case len(v.planned) > 0:
		limits = pgbouncer.Limits(*v.pooler, v.nextShares(file))
	case file.Revision == 0:
		// There are no shares before the pooler's workload exists, and its pods need a file.
		limits = pgbouncer.Limits(*v.pooler, floorShares(v.pooler))
	}
	next := file.Next(v.oldestVersion(file), limits)
	if next.Revision == file.Revision && len(next.Removed) > 0 && v.allHaveDropped(next) {
		next.Removed = nil
	}
	if len(v.planned) > 0 {
		next.Planned = v.planned
	}
	if !v.Budget.Injects() && shares.Equal(next.Shares(), next.Planned) && v.allHaveDropped(next) {
		next.Planned = nil
	}
	return next
}

// nextShares takes one step from a file.
func (v *view) nextShares(file pgbouncer.File) []v1alpha1.Share {
	target := v.target(file)
	switch {
	case !slices.ContainsFunc(v.pods, func(pod livePod) bool { return pod.Granted }):
		return target
	case len(file.Limits) == 0: // It has been lost, so any user may hold what another is about to get.
		return shares.Lesser(target, floorShares(v.pooler))
	}
	return shares.Step(file.Shares(), target, !slices.ContainsFunc(v.pods, func(pod livePod) bool { return !v.keepsTo(pod, file) }))
}

func (v *view) declaredVersion() pgbouncer.Version {
	version, _ := pgbouncer.ParseVersion(v.pooler.Version) // The CRD requires it, in this form.
	return version
}

// oldestVersion is the oldest PgBouncer that may read the file.
func (v *view) oldestVersion(file pgbouncer.File) pgbouncer.Version {
	version := v.declaredVersion()
	for _, pod := range v.pods {
		switch seen := pod.last; {
		case pod.Terminating():
		case seen != nil:
			version = version.Min(seen.Version)
		case file.Revision > 0:
			version = version.Min(file.Version)
		}
	}
	return version
}

// allHaveDropped reports whether every pod has loaded the file, and the removed users' empty lines have done their work.
func (v *view) allHaveDropped(file pgbouncer.File) bool {
	return !slices.ContainsFunc(v.pods, func(pod livePod) bool {
		seen := pod.last
		return !pod.Terminating() && (seen == nil || !seen.Loaded(file) || slices.ContainsFunc(seen.Pools, func(pool pgbouncer.Pool) bool {
			return pool.Servers > 0 && slices.Contains(file.Removed, pool.User)
		}))
	})
}

// holdsShares reports whether the ConfigMap is known to need no write now.
func (p *pooler) holdsShares(v *view) bool {
	return p.file.known() && len(v.planned) > 0 && len(p.file.Limits) > 0 && shares.Equal(p.file.Shares(), v.nextShares(p.file.File))
}

// appliesFile reports whether pods are to be made to load the file.
func (p *pooler) appliesFile(v *view) bool { return p.file.known() && v.sized }

func (p *pooler) tellFile(file *snapshot.File) {
	if !reflect.DeepEqual(file, p.file.told) {
		p.file.told = file
		p.Gate.SetFile(p.budget, p.name, file)
	}
}

func floorShares(pooler *v1alpha1.Pooler) (all []v1alpha1.Share) {
	for _, user := range pooler.Users {
		all = append(all, v1alpha1.Share{User: user.Name, Size: int64(cmp.Or(user.Min, user.Size)), Databases: int64(max(1, user.Databases))})
	}
	return all
}

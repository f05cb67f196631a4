package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli/raise"
	"github.com/poolbudget/poolbudget/internal/cli/terminal"
	"github.com/poolbudget/poolbudget/internal/workload"
)

var errClaimChanged = errors.New("its claim was changed or deleted meanwhile")

// editClaim starts over if the claim changes meanwhile, as its status does with every pod.
func (r *raising) editClaim(ctx context.Context, write func(stored *v1alpha1.PoolClaim) error) error {
	changed := func(err error) bool { return errors.Is(err, errClaimChanged) || apierrors.IsConflict(err) }
	err := retry.OnError(retry.DefaultRetry, func(err error) bool {
		return changed(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
	}, func() error {
		stored, err := r.read(ctx)
		if err != nil {
			return err
		}
		return write(stored)
	})
	if changed(err) {
		return fmt.Errorf("%s: its claim keeps changing, and was left as it is; run the command again", r.ref)
	}
	return err
}

// read reads the workload's namespace, and returns its claim or nil.
func (r *raising) read(ctx context.Context) (*v1alpha1.PoolClaim, error) {
	config, err := r.restConfig()
	if err != nil {
		return nil, err
	}
	config.WarningHandler = r
	scheme := runtime.NewScheme()
	cluster, clusterErr := r.cluster()
	if r.client, err = client.New(config, client.Options{Scheme: scheme}); cmp.Or(clusterErr, err) != nil {
		return nil, cmp.Or(clusterErr, err)
	}
	r.ref.Namespace = cluster.Namespace
	team, err := cluster.Team(ctx)
	if err = cmp.Or(err, v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	r.team = team
	members := team.Memberships(r.ref)
	switch _, exists := team.Objects[r.ref]; {
	case !exists && len(members) == 0:
		return nil, fmt.Errorf("found no workload %s: is it in another namespace (-n)?", r.ref)
	case len(members) == 0 || !members[0].Claimed():
		return nil, nil
	}
	stored, listed := &v1alpha1.PoolClaim{}, team.Object(workload.ClaimNamed(r.ref.Namespace, members[0].Declaration.Claim))
	if listed == nil {
		return nil, nil
	}
	if err := r.client.Get(ctx, client.ObjectKey{Namespace: listed.Namespace, Name: listed.Name}, stored); err != nil {
		return nil, err
	}
	if stored.UID != listed.UID || stored.Generation != listed.Claim.Generation { // the raise is judged by the listed one
		return nil, errClaimChanged
	}
	return stored, nil
}

// allInObserve asks the budgets themselves, since the claim's status lags behind them. A namespace's admin can read only the latter.
func (r *raising) allInObserve(ctx context.Context, budgets []string, claim *v1alpha1.PoolClaim) (bool, error) {
	for _, name := range budgets {
		var budget v1alpha1.DatabaseBudget
		if err := r.client.Get(ctx, client.ObjectKey{Name: name}, &budget); apierrors.IsForbidden(err) {
			budget.Spec.Mode = claim.Status.Modes[name]
		} else if client.IgnoreNotFound(err) != nil {
			return false, fmt.Errorf("reading DatabaseBudget %q: %w", name, err)
		}
		if budget.Spec.Mode != v1alpha1.ModeObserve {
			return false, nil
		}
	}
	return true, nil
}

// replaceClaim deletes the stored claim if there is none to put in its place.
func (r *raising) replaceClaim(ctx context.Context, stored, claim *v1alpha1.PoolClaim) error {
	if claim == nil {
		return r.client.Delete(ctx, stored, client.Preconditions{ResourceVersion: &stored.ResourceVersion})
	}
	return r.client.Update(ctx, claim)
}

// restore leaves the claim as this run found it, an earlier raise included, unless it has been edited since it was written.
func (r *raising) restore(ctx context.Context, written, found *v1alpha1.PoolClaim) error {
	err := r.editClaim(ctx, func(stored *v1alpha1.PoolClaim) error {
		if stored == nil || !sameSpec(stored, written) {
			return fmt.Errorf("%s: its claim was edited meanwhile, and was left as it is", r.ref)
		}
		return r.replaceClaim(ctx, stored, raise.Restore(stored, found))
	})
	if err == nil {
		r.say(terminal.Plain, "%s asks for what it did before.", r.ref)
	}
	return err
}

func sameSpec(a, b *v1alpha1.PoolClaim) bool { return a.UID == b.UID && a.Generation == b.Generation }

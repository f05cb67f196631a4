package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli/inventory"
	"github.com/poolbudget/poolbudget/internal/cli/raise"
	"github.com/poolbudget/poolbudget/internal/cli/terminal"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// raising is one run of the command, which reports as it goes.
type raising struct {
	*app
	raise.Request
	undo, restart bool
	timeout       time.Duration

	ref    workload.Ref
	team   *inventory.Team
	client client.Client
	// shrinks is set once admission has said whose pools do.
	shrinks bool
}

func (a *app) raiseCommand() *cobra.Command {
	r := &raising{app: a}
	command := &cobra.Command{
		Use:   "raise KIND/NAME",
		Short: "Give a workload a larger pool or more guaranteed replicas, now",
		Long: `Raise a workload's floor, or its guaranteed replicas, out of what the others
have above their floors, and say whose that is. It edits the workload's
PoolClaim, or makes one that wins over its label and annotations. Once there is
room for the larger pool, it restarts the workload as "kubectl rollout restart"
does. --undo takes all of that back.`,
		Example: `  kubectl poolbudget raise deployment/api -n shop --min 10
  kubectl poolbudget raise deployment/api -n shop --undo`,
		ValidArgsFunction: a.completeWorkloads,
		RunE: func(command *cobra.Command, args []string) (err error) {
			if r.Pool < 0 || min(r.Min, r.GuaranteedReplicas) < 0 || !r.undo && r.Min+r.GuaranteedReplicas == 0 || max(r.Min, r.GuaranteedReplicas) > 1_000_000 {
				return errors.New("say what to raise, with --min or --guaranteed-replicas and a number from 1 to 1000000, or give --undo")
			}
			if r.ref, err = a.parseRef(strings.Join(args, "/")); err != nil {
				return err
			}
			return r.run(command.Context())
		},
	}
	flags := command.Flags()
	flags.IntVar(&r.Min, "min", 0, "The pool's new floor; its max rises with it if need be")
	flags.IntVar(&r.Pool, "pool", 0, "Which of its pools, counted from 0")
	flags.IntVar(&r.GuaranteedReplicas, "guaranteed-replicas", 0, "The replicas to guarantee, in a budget with autoscaling Shared")
	flags.BoolVar(&r.undo, "undo", false, "Go back to what it had before it was first raised")
	flags.BoolVar(&r.restart, "restart", true, "Replace its pods, so that they get the new size")
	flags.DurationVar(&r.timeout, "timeout", 5*time.Minute, "How long to wait for the room")
	command.MarkFlagsMutuallyExclusive("undo", "min")
	command.MarkFlagsMutuallyExclusive("undo", "guaranteed-replicas")
	return command
}

func (r *raising) say(tone terminal.Tone, format string, args ...any) {
	_ = r.print(formatText, nil, func(page *terminal.Page) { page.Text(tone, format, args...) }) // a closed output is no reason to stop halfway
}

// HandleWarningHeader shows admission's warnings, which say whose pools shrink.
func (r *raising) HandleWarningHeader(_ int, _, text string) {
	r.shrinks = r.shrinks || strings.Contains(text, explain.WillShrink)
	if !strings.Contains(text, explain.WinsOver) {
		r.say(terminal.Caution, "%s", text)
	}
}

func (r *raising) run(ctx context.Context) error {
	if r.undo {
		return r.takeBack(ctx)
	}
	var found, claim *v1alpha1.PoolClaim
	err := r.editClaim(ctx, func(stored *v1alpha1.PoolClaim) (err error) {
		found = stored
		if claim, err = raise.Raise(r.team.Inventory, r.ref, stored, r.Request); err != nil {
			return err
		}
		if err := r.refuseInObserve(ctx, claim, found); err != nil {
			return err
		}
		if stored == nil {
			return r.client.Create(ctx, claim)
		}
		return r.client.Update(ctx, claim)
	})
	if err != nil {
		return err
	}
	if !r.shrinks {
		r.say(terminal.Plain, "No other workload's pool shrinks for it.")
	}
	r.say(terminal.Plain, "PoolClaim %s/%s has the new figures. --undo takes them back.", claim.Namespace, claim.Name)
	if selected := r.team.SelectedBy(&workload.Object{Ref: workload.ClaimNamed(claim.Namespace, claim.Name)}); len(selected) > 1 {
		r.say(terminal.Caution, "They hold for all %d workloads that it selects.", len(selected))
	}
	if err := r.awaitRoom(ctx, claim); err != nil {
		return err
	}
	if err := r.refuseInObserve(ctx, claim, found); errors.Is(err, errNoEffect) { // only now does a new claim show the mode
		return errors.Join(r.restore(ctx, claim, found), err)
	} else if err != nil {
		return unfinished(fmt.Sprint("Cause: ", err))
	}
	if r.GuaranteedReplicas > 0 && !r.member().Peak.Range.Of.IsZero() && !raise.GuaranteesReplicas(claim.Status) {
		r.say(terminal.Caution, "--guaranteed-replicas has no effect: it takes a budget with autoscaling Shared, in Enforce or Warn. With Reserved, all of an autoscaler's are guaranteed.")
	}
	if r.Min == 0 {
		return nil
	}
	if !slices.ContainsFunc(r.livePods(), r.Exceeds) {
		r.say(terminal.Good, "None of its pods has less than %d.", r.Min)
		return nil
	}
	return r.replacePods(ctx)
}

var errNoEffect = errors.New("no pool is sized and no autoscaler held: change the program's own setting")

// refuseInObserve fails with errNoEffect if the raised claim would have none. found is the claim from before this run.
func (r *raising) refuseInObserve(ctx context.Context, claim, found *v1alpha1.PoolClaim) error {
	budgets := r.Budgets(r.member().Declaration)
	if observed, err := r.allInObserve(ctx, budgets, claim); !observed {
		return err
	}
	if raise.Stands(found) {
		r.say(terminal.Caution, "An earlier raise stands, and applies wherever the mode is not Observe. --undo takes it back.")
	}
	return fmt.Errorf("%s, where %w", explain.InObserve(budgets), errNoEffect)
}

// member is for a workload that has joined a budget. Its declaration and its peak are the same in each.
func (r *raising) member() *demand.Member { return r.team.Memberships(r.ref)[0] }

// livePods are those that the workload had when its claim was read.
func (r *raising) livePods() []*workload.Pod {
	return slices.DeleteFunc(slices.Clone(r.team.Pods), func(pod *workload.Pod) bool {
		return r.team.WorkloadOf(pod.Owner) != r.ref || pod.Stopped || pod.Terminating()
	})
}

func (r *raising) takeBack(ctx context.Context) error {
	var sizedIn []string
	var observed bool
	err := r.editClaim(ctx, func(stored *v1alpha1.PoolClaim) error {
		claim, requests, err := raise.Undo(stored)
		if err != nil {
			return fmt.Errorf("%s: %w", r.ref, err)
		}
		sizedIn = raise.SizedIn(r.member().Declaration, requests, r.livePods())
		if observed, err = r.allInObserve(ctx, sizedIn, stored); err != nil {
			return err
		}
		return r.replaceClaim(ctx, stored, claim)
	})
	if err != nil {
		return err
	}
	r.say(terminal.Good, "%s asks for what it did before.", r.ref)
	switch {
	case len(sizedIn) == 0:
	case !observed:
		return r.replacePods(ctx)
	default:
		r.say(terminal.Caution, "Its pods are left as they are: %s, where nothing would size new ones.", explain.InObserve(sizedIn))
	}
	return nil
}

// awaitRoom leaves the claim as it last was.
func (r *raising) awaitRoom(ctx context.Context, claim *v1alpha1.PoolClaim) error {
	written, said := claim.DeepCopy(), "The operator has not seen the claim."
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, r.timeout, true, func(ctx context.Context) (bool, error) {
		switch err := r.client.Get(ctx, client.ObjectKeyFromObject(claim), claim); {
		case apierrors.IsNotFound(err) || err == nil && !sameSpec(claim, written):
			return false, fmt.Errorf(`%s: %w, so no pod was replaced; "kubectl poolbudget explain" shows what it asks for now`, r.ref, errClaimChanged)
		case err != nil || claim.Status.ObservedGeneration != claim.Generation:
			return false, err
		}
		ready := cmp.Or(meta.FindStatusCondition(claim.Status.Conditions, v1alpha1.ConditionReady), &metav1.Condition{})
		if ready.Reason == v1alpha1.ReasonWaitingForRoom && ready.Message != said {
			r.say(terminal.Plain, "%s", ready.Message)
		}
		if ready.Reason == v1alpha1.ReasonOverBudget && raise.OverOnlyInWarn(claim.Status) {
			return true, nil
		}
		said = ready.Message
		if meta.IsStatusConditionTrue(claim.Status.Conditions, v1alpha1.ConditionStalled) && ready.Reason != v1alpha1.ReasonWaitingForRoom {
			return false, unfinished(said)
		}
		return ready.Status == metav1.ConditionTrue || ready.Reason == v1alpha1.ReasonPodsWaiting, nil
	})
	if wait.Interrupted(err) {
		return unfinished(said)
	}
	return err
}

func unfinished(cause string) error {
	return fmt.Errorf("the raise stands, but no pod was replaced; the same command goes on from here. %s", cause)
}

func (r *raising) replacePods(ctx context.Context) error {
	kind := workload.KindNamed(r.ref.Kind)
	if !r.restart || kind == nil || !r.team.Objects[r.ref].Restarts() {
		r.say(terminal.Caution, "Its new pods get the new size. Those that run keep theirs until you replace them.")
		return nil
	}
	target := &unstructured.Unstructured{}
	target.SetGroupVersionKind(kind.Resource.GroupVersion().WithKind(kind.Name))
	target.SetNamespace(r.ref.Namespace)
	target.SetName(r.ref.Name)
	patch := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":%q}}}}}`, time.Now().Format(time.RFC3339Nano))
	if err := r.client.Patch(ctx, target, client.RawPatch(types.MergePatchType, patch)); err != nil {
		return fmt.Errorf("restarting %s: %w", r.ref, err)
	}
	r.say(terminal.Good, "%s is restarting, so that its pods get the new size.", r.ref)
	return nil
}

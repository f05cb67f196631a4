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
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli/inventory"
	"github.com/poolbudget/poolbudget/internal/cli/raise"
	"github.com/poolbudget/poolbudget/internal/cli/terminal"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// raising is one run of the command, which reports as it goes.
type raising struct {
	*app
	raise.Request
	undo, restart bool
	timeout       time.Duration

	ref    workload.Ref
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
	if r.shrinks = r.shrinks || strings.Contains(text, " will shrink: "); !strings.Contains(text, " wins over ") {
		r.say(terminal.Caution, "%s", text)
	}
}

func (r *raising) run(ctx context.Context) error {
	state, stored, err := r.read(ctx)
	if err != nil {
		return err
	}
	if r.undo {
		return r.takeBack(ctx, stored)
	}
	claim, err := raise.Raise(state, r.ref, stored, r.Request)
	switch {
	case err != nil:
		return err
	case stored == nil:
		err = r.client.Create(ctx, claim)
	default:
		err = r.client.Update(ctx, claim)
	}
	if err != nil {
		return err
	}
	if !r.shrinks {
		r.say(terminal.Plain, "No other workload's pool shrinks for it.")
	}
	r.say(terminal.Plain, "PoolClaim %s/%s has the new figures. --undo takes them back.", claim.Namespace, claim.Name)
	if selected := state.SelectedBy(&workload.Object{Ref: workload.ClaimNamed(claim.Namespace, claim.Name)}); len(selected) > 1 {
		r.say(terminal.Caution, "They hold for all %d workloads that it selects.", len(selected))
	}
	if err := r.awaitRoom(ctx, claim); err != nil || r.Min == 0 {
		return err
	}
	if claim.Status.Mode == v1alpha1.ModeObserve {
		return errors.New("the budget's mode is Observe, where no pool is sized: change the program's own setting")
	}
	small := slices.ContainsFunc(claim.Status.Workloads, func(w v1alpha1.ClaimedWorkload) bool {
		return w.Kind == r.ref.Kind && w.Name == r.ref.Name && slices.ContainsFunc(w.Running, func(pods v1alpha1.RunningPods) bool {
			return len(w.Pools) != len(claim.Spec.Pools) || len(pods.Sizes) <= r.Pool || pods.Sizes[r.Pool] < int64(r.Min)
		})
	})
	if !small {
		r.say(terminal.Good, "None of its pods has less than %d.", r.Min)
		return nil
	}
	return r.replacePods(ctx)
}

func (r *raising) subject() string { return strings.ToLower(r.ref.Kind) + "/" + r.ref.Name }

// read returns the workload's namespace, and its claim or nil.
func (r *raising) read(ctx context.Context) (*inventory.Inventory, *v1alpha1.PoolClaim, error) {
	config, err := r.restConfig()
	if err != nil {
		return nil, nil, err
	}
	config.WarningHandler = r
	scheme := runtime.NewScheme()
	cluster, clusterErr := r.cluster()
	if r.client, err = client.New(config, client.Options{Scheme: scheme}); cmp.Or(clusterErr, err) != nil {
		return nil, nil, cmp.Or(clusterErr, err)
	}
	r.ref.Namespace = cluster.Namespace
	team, err := cluster.Team(ctx)
	if err = cmp.Or(err, v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, nil, err
	}
	members := team.Memberships(r.ref)
	switch _, exists := team.Objects[r.ref]; {
	case !exists && len(members) == 0:
		return nil, nil, fmt.Errorf("found no workload %s: is it in another namespace (-n)?", r.ref)
	case len(members) == 0 || !members[0].Claimed() || team.Object(workload.ClaimNamed(r.ref.Namespace, members[0].Declaration.Claim)) == nil:
		return team.Inventory, nil, nil
	}
	stored := &v1alpha1.PoolClaim{}
	return team.Inventory, stored, r.client.Get(ctx, client.ObjectKey{Namespace: r.ref.Namespace, Name: members[0].Declaration.Claim}, stored)
}

func (r *raising) takeBack(ctx context.Context, stored *v1alpha1.PoolClaim) error {
	claim, resized, err := raise.Undo(stored)
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", r.ref, err)
	case claim == nil:
		err = r.client.Delete(ctx, stored, client.Preconditions{ResourceVersion: &stored.ResourceVersion})
	default:
		err = r.client.Update(ctx, claim)
	}
	if err != nil {
		return err
	}
	r.say(terminal.Good, "%s asks for what it did before.", r.ref)
	if !resized {
		return nil
	}
	return r.replacePods(ctx)
}

// awaitRoom leaves the claim as it last was.
func (r *raising) awaitRoom(ctx context.Context, claim *v1alpha1.PoolClaim) error {
	said := "The operator has not seen the claim."
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, r.timeout, true, func(ctx context.Context) (bool, error) {
		if err := r.client.Get(ctx, client.ObjectKeyFromObject(claim), claim); err != nil || claim.Status.ObservedGeneration != claim.Generation {
			return false, err
		}
		ready := cmp.Or(meta.FindStatusCondition(claim.Status.Conditions, v1alpha1.ConditionReady), &metav1.Condition{})
		if ready.Reason == v1alpha1.ReasonWaitingForRoom && ready.Message != said {
			r.say(terminal.Plain, "%s", ready.Message)
		}
		if said = ready.Message; meta.IsStatusConditionTrue(claim.Status.Conditions, v1alpha1.ConditionStalled) && ready.Reason != v1alpha1.ReasonWaitingForRoom {
			return false, errors.New(said)
		}
		return ready.Status == metav1.ConditionTrue || ready.Reason == v1alpha1.ReasonPodsWaiting, nil
	})
	if wait.Interrupted(err) {
		return fmt.Errorf("the raise stands, but no pod was replaced. %s Once PoolClaim %q is Ready, replace the pods of %s", said, claim.Name, r.subject())
	}
	return err
}

func (r *raising) replacePods(ctx context.Context) error {
	kind := workload.KindNamed(r.ref.Kind)
	if !r.restart || kind == nil || !kind.Restartable {
		r.say(terminal.Caution, "Its new pods get the new size. Those that run keep theirs until they are replaced.")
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

package gate

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// surveyPace spreads out the surveys that no pod waits for.
const surveyPace = 100 * time.Millisecond

func (g *Gate) survey(ctx context.Context, ref workload.Ref) (reconcile.Result, error) {
	return reconcile.Result{}, g.cache.Survey(ctx, ref)
}

func (g *Gate) surveyInBackground(ctx context.Context) {
	wait.UntilWithContext(ctx, func(context.Context) {
		g.cache.With(func(index *demand.Index) {
			for ref := range index.Unsurveyed() {
				g.surveys.Add(ref)
				return
			}
		})
	}, surveyPace)
}

// surveyAdopting counts the unlabelled pods that the last leader knew of, before their room could be granted.
func (g *Gate) surveyAdopting(ctx context.Context) error {
	var adopting []workload.Ref
	g.cache.With(func(index *demand.Index) {
		for _, name := range index.BudgetNames() {
			for ref, record := range index.Budget(name).Records {
				if record.Adopting {
					adopting = append(adopting, ref)
				}
			}
		}
	})
	for _, ref := range adopting {
		if err := g.cache.Survey(ctx, ref); err != nil {
			return err
		}
	}
	return nil
}

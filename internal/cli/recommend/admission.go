package recommend

import (
	"time"

	"github.com/poolbudget/poolbudget/internal/cache"
	"github.com/poolbudget/poolbudget/internal/verdict"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// rejections puts back the stored claims, applies the proposed ones in order, and returns what admission
// says to those that it rejects. Their floors fit, but Enforce also counts the pods that run.
func rejections(cluster *cache.Cache, stored []*workload.Object, claims []Claim, now time.Time) (texts []string, err error) {
	for _, claim := range claims {
		cluster.Delete(workload.ClaimNamed(claim.Namespace, claim.Name))
	}
	for _, claim := range stored {
		cluster.Put(claim)
	}
	for _, claim := range claims {
		edited := claim.DeepCopy()
		edited.Generation++
		read, err := workload.ClaimKind.Read(edited)
		if err != nil {
			return nil, err
		}
		verdicts, _ := new(verdict.Reservations).Judge(cluster, []verdict.Change{{Object: read.Object, DryRun: true}}, nil, now)
		if verdicts[0].Refused() {
			texts = append(texts, verdicts[0].Refusal.String())
		} else {
			cluster.Put(read.Object)
		}
	}
	return texts, nil
}

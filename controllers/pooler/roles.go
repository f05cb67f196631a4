package pooler

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/shares"
)

const (
	// roleTimeout is how long a loan waits for a role's limit. It is then given up, and tried again after rolePause.
	roleTimeout = 3 * time.Second
	rolePause   = time.Minute
)

// awaitRoleLimits comes between the grants and the file. The plan has not raised the roles' limits for a loan; the grants do.
func (p *pooler) awaitRoleLimits(next []v1alpha1.Share) (err error) {
	snap, now := p.Gate.Snapshot(p.budget), p.Clock.Now()
	if snap == nil {
		return errSharesChanged
	}
	lagging := map[string]time.Time{}
	for _, share := range next {
		if limit, limited := snap.RoleLimitsInForce[share.User]; limited && limit < snap.HeldByRole[share.User] {
			since := p.laggingRoles[share.User]
			if now.Sub(since) > rolePause {
				since = time.Time{}
			}
			lagging[share.User] = cmp.Or(since, now)
			// One that does not grow holds up no other.
			if share.Size > shares.Of(p.file.Shares(), share.User).Size {
				err = errRoleLimitsRising
			}
		}
	}
	p.laggingRoles = lagging
	return err
}

// heldByRoles are the users whose limits on the server would not rise with their shares.
func (p *pooler) heldByRoles(v *view) sets.Set[string] {
	held := sets.New[string]()
	for _, role := range v.Budget.Status.LimitedRoles {
		lag := v.now.Sub(cmp.Or(p.laggingRoles[role.Name], v.now))
		if v.RoleLimitsInForce[role.Name] == 0 || lag >= roleTimeout && lag <= rolePause {
			held.Insert(role.Name)
		}
	}
	return held
}

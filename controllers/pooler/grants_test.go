package pooler

import (
	"context"
	"errors"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/leader"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
	"github.com/poolbudget/poolbudget/test/harness"
)

// losingGate loses the first patch of a grant.
type losingGate struct {
	fixedGate
	patches int
}

func (g *losingGate) Regrant(context.Context, string, types.UID, leader.Grant) (workload.Version, error) {
	if g.patches++; g.patches == 1 {
		return 2, errors.New("no answer")
	}
	return 2, nil
}

func TestALostRiseIsSentAgainThoughTheSnapshotCountsIt(t *testing.T) {
	g, box := &losingGate{}, &Mailbox{}
	p := &pooler{Reconciler: &Reconciler{Gate: g}}
	raise := func(version workload.Version, grant int) error {
		pod := livePod{PodUsage: snapshot.PodUsage{Pod: &workload.Pod{Version: version}}, grant: grant, box: box}
		return p.raiseGrants(t.Context(), &view{pooler: &v1alpha1.Pooler{}, pods: []livePod{pod}}, 13, false)
	}
	harness.Must(t, harness.Equal("the first fails", raise(1, 9) != nil, true))
	// The pod had changed since that view, so the gate assumed the rise of version 2.
	harness.Must(t, errors.Join(raise(2, 13), raise(2, 13), raise(3, 13)))
	harness.Must(t, harness.Equal("patches", g.patches, 2))
}

func TestAFallCountsUntilTheViewIsPastTheVersionThatItReplaced(t *testing.T) {
	g, box := &losingGate{patches: 1}, &Mailbox{}
	at := func(version workload.Version) livePod {
		return livePod{PodUsage: snapshot.PodUsage{Pod: &workload.Pod{Version: version}}, grant: 13, box: box}
	}
	harness.Must(t, (&pooler{Reconciler: &Reconciler{Gate: g}}).regrant(t.Context(), at(1), leader.Grant{Connections: 4}))
	harness.Must(t, harness.Equal("the grant that is certain", at(2).certainGrant().Connections, 4))
}

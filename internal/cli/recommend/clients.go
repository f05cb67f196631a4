package recommend

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/poolbudget/poolbudget/internal/cli/scan"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/observe/history"
	"github.com/poolbudget/poolbudget/internal/observe/usage"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// seen is a workload with its history.
type seen struct {
	scan.Workload
	use history.Use
	// names are those that the history has it under.
	names []workload.Ref
}

// findClients matches the history with the cluster. The result lists what has only one of the two.
func findClients(in Input) ([]*client, *Result) {
	scanned := in.State.ScanInput()
	scanned.Lookup = in.Lookup
	r, byName, names := &Result{Workloads: []*Workload{}}, map[[2]string][]scan.Workload{}, map[workload.Ref][]workload.Ref{}
	for _, w := range scanned.Workloads {
		byName[[2]string{w.Namespace, w.Name}] = append(byName[[2]string{w.Namespace, w.Name}], w)
	}
	for _, ref := range in.History.Workloads() {
		owner := ref
		if object, known := in.State.Objects[ref]; known && object.IsPart() {
			owner = object.Owner
		}
		if w := likeliest(owner, byName[[2]string{owner.Namespace, owner.Name}]); w != nil {
			names[w.Ref] = append(names[w.Ref], ref)
			continue
		}
		use := in.History.Of(ref)
		r.Others = append(r.Others, Other{ref, use.Open, min(use.Reserved, use.Open), seconds(use.Seen()), whyOther(ref)})
	}
	slices.SortStableFunc(r.Others, func(a, b Other) int { return cmp.Compare(b.Seen, a.Seen) })

	found := scan.Scan(scanned, scan.Options{Budget: in.Budget})
	d := drafter{Input: in, budget: in.State.Budget(in.Budget), found: found, fresh: scanned.NewClaims()}
	var clients []*client
	byClaim := map[[2]string]*client{}
	for _, w := range scanned.Workloads {
		if names[w.Ref] == nil {
			continue
		}
		member := seen{w, in.History.Of(names[w.Ref]...), names[w.Ref]}
		// The workloads of one claim share its sizes.
		claim := [2]string{w.Namespace, w.String()}
		if claims := w.Object.Claims; len(claims) > 0 {
			claim[1] = claims[0]
		}
		if byClaim[claim] == nil {
			byClaim[claim] = &client{}
			clients = append(clients, byClaim[claim])
		}
		byClaim[claim].workloads = append(byClaim[claim].workloads, member)
	}
	for _, c := range clients {
		d.draft(c)
	}
	r.Unseen = slices.DeleteFunc(unseen(scanned, found), func(u Unseen) bool { return names[u.Ref] != nil })
	return clients, r
}

// likeliest picks among workloads of one name. The operator may know only the name of a pod's ReplicaSet or Job, and so not its owner's kind.
func likeliest(ref workload.Ref, named []scan.Workload) (best *scan.Workload) {
	kind := workload.KindNamed(ref.Kind)
	for i, w := range named {
		other := workload.KindNamed(w.Kind)
		alike := kind != nil && other != nil && (kind == other || kind.Runs != "" && kind.Runs == other.Runs)
		if alike && (best == nil || best.PeakPods == 0 || w.PeakPods > 0 && other == kind) {
			best = &named[i]
		}
	}
	return best
}

func whyOther(ref workload.Ref) string {
	switch {
	case ref.Kind == usage.KindRole:
		return "its addresses are those of no pod"
	case !ref.Known():
		return "the operator plans no pods for this kind"
	default:
		return "it is gone or has finished"
	}
}

// unseen says what is known of every likely client without the server's help.
func unseen(scanned scan.Input, found scan.Result) (all []Unseen) {
	const pooled = "it connects through %s, whose clients the server does not see. "
	for _, w := range scanned.Workloads {
		member := memberOf(w, found.Server.Budget)
		if member == nil || w.PeakPods == 0 {
			continue
		}
		known := "it has shown no connection. "
		if i := slices.IndexFunc(member.Pools, func(p demand.Pool) bool { return p.Via != "" }); i >= 0 {
			known = fmt.Sprintf(pooled, fmt.Sprintf("pooler %q", member.Pools[i].Via))
		}
		if claim := member.Declaration.Claim; claim != "" {
			known += fmt.Sprintf("Its sizes are those of PoolClaim %q.", claim)
		} else {
			known += "Its declaration stands."
		}
		all = append(all, Unseen{w.Ref, known})
	}
	for _, c := range found.Clients {
		if c.PeakPods == 0 {
			continue
		}
		known := "it looks like a client, and has shown no connection. "
		if slices.ContainsFunc(c.Pools, func(p scan.Pool) bool { return p.Pooled }) {
			known = fmt.Sprintf(pooled, "a pooler")
		} else if c.Host != "" {
			known = fmt.Sprintf("it names the host %s, and has shown no connection. ", c.Host)
		}
		all = append(all, Unseen{c.Ref, known + `"kubectl poolbudget scan" proposes a claim from its manifest.`})
	}
	slices.SortFunc(all, func(a, b Unseen) int { return a.Compare(b.Ref) })
	return all
}

func memberOf(w scan.Workload, budget string) *demand.Member {
	if i := slices.IndexFunc(w.Members, func(m *demand.Member) bool { return m.Budget == budget }); i >= 0 {
		return w.Members[i]
	}
	return nil
}

#!/usr/bin/env bash
# Breaks one rule at a time, in a copy that the compiler is pointed at, and
# expects the model test to notice each. With an argument, only the rules that contain it.
set -euo pipefail
cd "$(dirname "$0")/.."

only=${1:-}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
survivors=0

# mutant RULE FILE TEXT REPLACEMENT
mutant() {
	local rule=$1 file=internal/$2 source
	[[ $rule == *"$only"* ]] || return 0
	source=$(<"$file")
	if [[ $source != *"$3"* ]]; then
		echo "$file no longer has this text: $3" >&2
		exit 2
	fi
	printf '%s\n' "${source/"$3"/"$4"}" >"$work/mutant.go"
	printf '{"Replace": {"%s": "%s"}}' "$file" "$work/mutant.go" >"$work/overlay.json"
	go test -c -vet=off -overlay "$work/overlay.json" -o "$work/model" ./test/model

	if "$work/model" -test.run Guarantees -steps 1000000 -events 0 >"$work/output"; then
		echo "NOT NOTICED: $rule"
		survivors=$((survivors + 1))
	else
		echo "noticed: $rule"
		grep -E '^ *seed [0-9]+: ' "$work/output" | cut -c 1-160
	fi
}

mutant 'a draining pod counts' workload/pod.go \
	'(!p.Terminating() || now.Before(p.Deadline.Add(LostAfter)))' '!p.Terminating()'
mutant 'a guarantee rises only out of what is free' ledger/settle.go \
	'min(e.Goal.Pods, pods)' 'max(e.Goal.Pods, 0*pods)'
mutant 'a pod beyond its guarantee takes only what is spare' ledger/grant.go \
	'e.addedBy(ask.Wish, g) <= spare' 'e.addedBy(ask.Wish, g) <= a.FreeFor(e)'
mutant 'a pod that cannot wait takes only what is free' ledger/grant.go \
	'e.addedBy(smaller, g) <= a.FreeFor(e)' 'smaller <= a.Capacity-a.Held()'
mutant 'a grant respects the stored guarantees' ledger/grant.go \
	'e.mostUnder(e.Recorded, l.freeRecorded)' 'l.Max'
mutant 'a grant respects a status write that is under way' ledger/grant.go \
	'e.mostUnder(e.Recording, l.freeRecording)' 'l.Max'
mutant 'a pod within its guarantee starts, whatever the others lack' ledger/grant.go \
	'case len(e.Pods) < e.Guarantee.Pods:' 'case len(e.Pods) < e.Guarantee.Pods && !a.ShortFor(e):'
mutant 'a quota caps grants and guarantees' ledger/account.go \
	'return a.least(e, (*Limit).Free)' 'return a.Limits[0].Free()'
mutant 'adoption guarantees only what runs' ledger/admit.go \
	'min(e.Floor.Pods, e.Running.Pods+e.Surge)' 'e.Floor.Pods'
mutant 'an overdraft holds a scale-up back' ledger/grant.go \
	'case ask.Adds &&' 'case false &&'
mutant 'a pod whose predecessor has stopped starts at the size that it had' decide/offer.go \
	'if !succeeds ||' 'if true || !succeeds ||'
mutant 'no admitted change leaves a workload without a pod' verdict/transition.go \
	'stops && needs > room.FirstPod' 'stops && needs < 0'
mutant 'no pod waits for good under Ready' decide/conditions.go \
	'lacking, b.longWait)' 'lacking)'
mutant 'a namespace that is not allowed counts for nothing' decide/line.go \
	'terms.Barred && l.latest == nil' 'false'
mutant 'gated pods use up no disruption budget' disruption/disruption.go \
	'max(expected-gated, existing)' 'max(expected, existing)'
mutant 'pods that have started do use up a disruption budget' disruption/disruption.go \
	'healthy >= max(1, desiredHealthy(&budget.Spec, expected))' 'healthy >= min(1, expected)'
mutant "a new leader voids the old one's status write before it grants" decide/recording.go \
	'book.stored.Leader == d.leader' 'd.leader != ""'
mutant "a pooler's pod waits until its file is known" decide/offer.go \
	'if !known {' 'if !known && cost == 0 {'
mutant 'pods above their size are evicted when room lacks' decide/resize.go \
	'candidates, lacking := b.obstacles,' 'candidates, lacking := b.obstacles[:0],'
mutant 'the last ready pod is never evicted' decide/obstacle.go \
	'h.ready < 2' 'h.ready < 1'

exit $((survivors > 0))

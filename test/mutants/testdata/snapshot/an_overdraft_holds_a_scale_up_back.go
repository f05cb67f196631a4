package snapshot

func (u *WorkloadUsage) Adds() bool { return false }

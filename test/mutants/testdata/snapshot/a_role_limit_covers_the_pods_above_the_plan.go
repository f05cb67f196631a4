package snapshot

func (*Snapshot) RoleCosts(*PodUsage) map[string]int { return nil }

package snapshot

func (*Snapshot) SwitchLacks() *Switch { return nil }

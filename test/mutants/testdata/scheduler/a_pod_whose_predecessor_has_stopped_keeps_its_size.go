package scheduler

func (o *offer) succeedsStoppedPod() bool { return false }

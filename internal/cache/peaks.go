package cache

import "github.com/poolbudget/poolbudget/internal/workload"

// PeakOf is the peak of a workload, labelled or not, under the autoscalers and nodes in the cache.
func (c *Cache) PeakOf(object *workload.Object) workload.Peak {
	defer c.lock()()
	return c.peakOf(object, 0)
}

// Autoscaled reports whether an autoscaler names the workload, which need not exist.
func (c *Cache) Autoscaled(ref workload.Ref) bool {
	defer c.lock()()
	return c.referrer(ref, func(o *workload.Object) bool { return o.Target == ref }) != nil
}

func (g *graph) referrer(ref workload.Ref, matches func(*workload.Object) bool) *workload.Object {
	for other := range g.referrers[ref] {
		if matches(g.objects[other]) {
			return g.objects[other]
		}
	}
	return nil
}

// declaredPeak applies max-pods and the guaranteed replicas once, however many workloads have the template that states them.
func (c *Cache) declaredPeak(object *workload.Object, declaration *workload.Declaration) workload.Peak {
	lends := object.Replicas == 0 && c.referrer(object.Ref, func(o *workload.Object) bool { return o.TemplateFrom == object.Ref }) != nil
	if newest := c.newestBeside(object); lends || newest != nil && newest.Newer(object) {
		return c.peakOf(object, 0)
	}
	// The newest Revision holds what the others leave, so any of them can wake or grow into it.
	maxPods := declaration.MaxPods
	for ref := range c.referrers[object.Revision.Of] {
		if older := c.objects[ref]; ref != object.Ref && older.Declaration != nil && older.Declaration.Budget == declaration.Budget && older.Replicas > 0 {
			maxPods = max(0, maxPods-c.peakOf(older, 0).Pods)
		}
	}
	peak := c.peakOf(object, maxPods)
	peak.GuaranteedReplicas = object.GuaranteedUnder(declaration)
	return peak
}

// newestBeside finds the newest other Revision of the same Service, or nil.
func (g *graph) newestBeside(object *workload.Object) (newest *workload.Object) {
	for ref := range g.referrers[object.Revision.Of] {
		if other := g.objects[ref]; ref != object.Ref && (newest == nil || other.Newer(newest)) {
			newest = other
		}
	}
	return newest
}

// peakOf counts Flagger's pair: the primary gets its original's numbers, and an original with no autoscaler its primary's replicas.
func (c *Cache) peakOf(object *workload.Object, maxPods int) workload.Peak {
	peak := c.ownPeak(object, maxPods)
	if original := c.objects[object.CopyOf]; original != nil {
		return peak.Following(original.Ref, c.ownPeak(original, 0))
	}
	if primary := c.primaryOf(object); primary != nil && peak.Range.Of.IsZero() {
		return peak.Following(primary.Ref, workload.PeakOf(c.onNodes(primary), nil, 0))
	}
	return peak
}

func (g *graph) primaryOf(object *workload.Object) *workload.Object {
	return g.referrer(object.Ref, func(o *workload.Object) bool { return o.CopyOf == object.Ref })
}

// pairedWith is the other half of Flagger's pair, if it has as many pods. A primary's is nil until it has its original's pools.
func (c *Cache) pairedWith(object *workload.Object, peak workload.Peak) *workload.Object {
	other := c.primaryOf(object)
	if original := c.objects[object.CopyOf]; original != nil && original.Declaration.SamePools(object.Declaration) {
		other = original
	}
	if other == nil || other.Declaration == nil {
		return nil
	}
	if its := c.peakOf(other, 0); its.Ceiling != peak.Ceiling || its.Range.Min != peak.Range.Min {
		return nil
	}
	return other
}

func (c *Cache) ownPeak(object *workload.Object, maxPods int) workload.Peak {
	var autoscalers []*workload.Object
	largestRun := 0
	for ref := range c.referrers[object.Ref] {
		switch referrer := c.objects[ref]; {
		case referrer.Target == object.Ref:
			autoscalers = append(autoscalers, referrer)
		case referrer.Owner == object.Ref && referrer.Traits().Batch:
			largestRun = max(largestRun, referrer.Replicas)
		}
	}
	if object.Replicas == 0 && largestRun > 0 { // a suspended CronJob that is run by hand, or has a run to finish
		object = object.WithReplicas(largestRun)
	}
	return workload.PeakOf(c.onNodes(object), autoscalers, maxPods)
}

// onNodes gives a DaemonSet its replicas.
func (c *Cache) onNodes(object *workload.Object) *workload.Object {
	if object.Placement == nil {
		return object
	}
	return object.WithReplicas(object.Placement.Count(c.nodes))
}

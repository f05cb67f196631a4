package bench

import (
	"fmt"
	"strings"
)

// chart draws the connections over three rollouts as SVG, one panel for each run, on the same axes.
func chart(byHand, gated rollouts) string {
	const width, left, right, panelHeight, plotHeight, top = 760.0, 44.0, 20.0, 190.0, 120.0, 44.0
	seconds := max(byHand.seconds, gated.seconds)
	x := func(at float64) float64 { return left + at/seconds*(width-left-right) }

	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %g %g" font-family="sans-serif" font-size="12" fill="#333">`+"\n", width, 2*panelHeight+10)
	svg.WriteString(`<rect width="100%" height="100%" fill="#fff"/>` + "\n")
	for i, run := range []rollouts{byHand, gated} {
		offset := float64(i) * panelHeight
		y := func(connections int) float64 { return offset + top + plotHeight*(1-float64(connections)/usableSlots) }
		fmt.Fprintf(&svg, `<text x="%g" y="%g" font-size="14" font-weight="bold">%s, pool %d: %d refused connections, %.0f s</text>`+"\n",
			left, offset+22, []string{"Without the operator", "With poolbudget"}[i], run.size, run.refusals, run.seconds)

		points, refusals := "", 0
		for _, s := range run.samples {
			points += fmt.Sprintf("%.1f,%.1f ", x(s.seconds), y(s.connections))
			if s.refusals > refusals {
				fmt.Fprintf(&svg, `<path d="M%.1f %.1fv-8" stroke="#c62828" stroke-width="2"/>`+"\n", x(s.seconds), y(usableSlots)-2)
			}
			refusals = s.refusals
		}
		fmt.Fprintf(&svg, `<path d="M%g %.1fH%g" stroke="#c62828" stroke-dasharray="4 4"/><path d="M%g %.1fH%g" stroke="#999"/>`+"\n",
			left, y(usableSlots), width-right, left, y(0), width-right)
		fmt.Fprintf(&svg, `<text x="%g" y="%.1f" text-anchor="end" fill="#c62828">dashed: the usable slots; marks above them: refusals</text>`+"\n", width-right, y(0)-8)
		fmt.Fprintf(&svg, `<polyline points="%s" fill="none" stroke="#1565c0" stroke-width="2"/>`+"\n", strings.TrimSpace(points))
		for _, connections := range []int{0, 50, usableSlots} {
			fmt.Fprintf(&svg, `<text x="%g" y="%.1f" text-anchor="end">%d</text>`+"\n", left-8, y(connections)+4, connections)
		}
		for at := 0.0; at < seconds; at += 15 {
			fmt.Fprintf(&svg, `<text x="%.1f" y="%.1f" text-anchor="middle">%g s</text>`+"\n", x(at), y(0)+16, at)
		}
	}
	return svg.String() + "</svg>\n"
}

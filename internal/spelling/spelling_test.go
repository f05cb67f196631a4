package spelling

import "testing"

func TestClosest(t *testing.T) {
	candidates := []string{"min", "max", "processes", "holdTime"}
	for word, want := range map[string]string{
		"MAX": "max", "mxa": "", "mx": "max", "proceses": "processes", "hold_time": "holdTime",
		"timeout": "", "": "", "x": "",
	} {
		if got := Closest(word, candidates); got != want {
			t.Errorf("Closest(%q) = %q, want %q", word, got, want)
		}
	}
}

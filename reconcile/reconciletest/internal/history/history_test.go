package history

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func pass(h *History, ending string, writes ...string) {
	h.BeginPass("pass")
	for _, w := range writes {
		h.Add("%s", w)
	}
	h.EndPass(ending)
}

func TestRepeatedPassesAreCounted(t *testing.T) {
	var h History
	pass(&h, "asks for another in 5ms")
	pass(&h, "asks for another in 1m20s")
	pass(&h, "fails", "create: 500")
	pass(&h, "fails", "create: 500")
	pass(&h, "fails", "create: 422")
	assert.Equal(t, []string{
		"pass writes nothing and asks for another in 5ms (2 times)",
		"pass (2 times)", "  create: 500", "  it fails",
		"pass", "  create: 422", "  it fails",
	}, h.Lines())
}

func TestEverythingFromTheFaultsStepOnIsTold(t *testing.T) {
	var h History
	h.Step("step 1")
	h.Step("step 2")
	h.Fault("a crash")
	h.Step("step 3")
	want := []string{"step 2", "FAULT: a crash", "step 3"}
	for i := range 150 {
		h.Add("write %d", i)
		want = append(want, fmt.Sprint("write ", i))
	}
	assert.Equal(t, want, h.Lines())

	for i := range 1000 {
		h.Add("more %d", i)
	}
	lines := h.Lines()
	assert.Len(t, lines, maxLines+1)
	assert.Equal(t, []string{"FAULT: a crash", "... 953 lines ...", "more 999"}, []string{lines[1], lines[maxLines/2], lines[maxLines]})
}

package outcome

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestTheOutermostClassAndTheMostUrgentOfAJoinWin(t *testing.T) {
	plain := errors.New("boom")
	conflict := apierrors.NewConflict(schema.GroupResource{}, "a", plain)
	wait, blocked, terminal := Wait("W", "soon"), Blocked("B", plain), Terminal("T", plain)
	for name, tc := range map[string]struct {
		err  error
		want Verdict
	}{
		"wrapped":                 {fmt.Errorf("child: %w", blocked), Verdict{Class: ClassBlocked, Reason: "B"}},
		"classified twice":        {Retry("R", terminal), Verdict{Class: ClassRetry, Reason: "R"}},
		"a wait over a terminal":  {errors.Join(terminal, wait), Verdict{Class: ClassWait, Reason: "W"}},
		"blocked over a wait":     {errors.Join(wait, blocked), Verdict{Class: ClassBlocked, Reason: "B"}},
		"a conflict over blocked": {errors.Join(blocked, conflict), Verdict{Class: ClassRetry, Reason: "Conflict", Quiet: true}},
		"a failure over that":     {errors.Join(conflict, plain), Verdict{Class: ClassRetry, Reason: "Error"}},
		"the soonest delay of the winning class": {
			errors.Join(After(time.Second, wait), After(time.Hour, blocked), blocked, After(time.Minute, blocked)),
			Verdict{Class: ClassBlocked, Reason: "B", After: time.Minute},
		},
	} {
		assert.Equal(t, tc.want, Classify(tc.err), name)
	}
}

package text

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func TestAFormatWithoutArgumentsStaysText(t *testing.T) {
	for format, want := range map[string]string{"100% full": "100% full", "100%% full": "100% full", "%% or %d": "%% or %d", "": ""} {
		assert.Equal(t, want, Sprintf(format, []any{}...))
	}
	assert.Equal(t, "3%", Sprintf("%d%%", 3))
}

func TestReasonIsTheNearestValidOne(t *testing.T) {
	for given, want := range map[string]string{
		"Ready_1:a,b": "Ready_1:a,b", "image-pull failed": "ImagePullFailed", "404": "Reason404", "日本": "Unspecified", ":a,": "a",
	} {
		assert.Equal(t, want, Reason(given, MaxReason))
	}
}

func FuzzReason(f *testing.F) {
	for _, seed := range []string{"", "not ready", "_", "é\xff", strings.Repeat("a", MaxEventReason-1) + ":b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, given string) {
		reason := Reason(given, MaxEventReason)
		condition := metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, LastTransitionTime: metav1.Now(), Reason: reason}
		require.Empty(t, validation.ValidateCondition(condition, field.NewPath("condition")))
		require.LessOrEqual(t, len(reason), MaxEventReason)
		require.Equal(t, reason, Reason(reason, MaxEventReason))
	})
}

func FuzzCut(f *testing.F) {
	const limit = 32
	for _, seed := range []string{"short", strings.Repeat("日", limit), strings.Repeat("a\xff", limit/2)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, given string) {
		cut := Cut(given, limit)
		require.True(t, utf8.ValidString(cut))
		require.LessOrEqual(t, len(cut), limit)
		if valid := strings.ToValidUTF8(given, "\uFFFD"); len(valid) <= limit {
			require.Equal(t, valid, cut)
		} else {
			kept, marked := strings.CutSuffix(cut, cutMark)
			require.True(t, marked && strings.HasPrefix(valid, kept))
		}
	})
}

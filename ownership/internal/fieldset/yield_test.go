package fieldset

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// BenchmarkYield yields a field that someone has taken in every item. Its ns/item should not grow with the list.
func BenchmarkYield(b *testing.B) {
	pattern, err := ParsePath("env[*].a")
	require.NoError(b, err)
	for _, length := range []int{500, 5000} {
		b.Run(fmt.Sprint(length), func(b *testing.B) {
			withValue := func(value string) string {
				items := make([]string, length)
				for i := range items {
					items[i] = fmt.Sprintf("{name: item-%d, a: %s}", i, value)
				}
				return "{env: [" + strings.Join(items, ",") + "]}"
			}
			live := appliedByUs(b, withValue("ours"), withValue("theirs")).read()
			want := live.Like(yamlDocument(b, withValue("ours")))
			var yielded Yielded
			for b.Loop() {
				yielded, _ = Yield(live, want, []Path{pattern})
				yielded.Apply(live, want)
			}
			require.Len(b, yielded.Left, length)
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*length), "ns/item")
		})
	}
}

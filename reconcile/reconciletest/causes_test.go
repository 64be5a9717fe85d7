package reconciletest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFailuresAreJoinedWhenOnesDamageLiesWithinTheOthers(t *testing.T) {
	for name, tc := range map[string]struct {
		failures []string // each is its damage: paths, separated by commas
		want     [][]int
	}{
		"an object and its field":    {[]string{"Pod a", "Pod a spec image"}, [][]int{{0, 1}}},
		"two fields":                 {[]string{"Pod a spec image", "Pod a spec nodeName"}, [][]int{{0}, {1}}},
		"two objects":                {[]string{"Pod a", "Pod b"}, [][]int{{0}, {1}}},
		"numbered objects":           {[]string{"Pod a-0", "Pod a-1"}, [][]int{{0, 1}}},
		"generated names":            {[]string{"Pod xkcd", "Pod qwrt"}, [][]int{{0, 1}}},
		"generated outside keys":     {[]string{"outside a xkcd", "outside a qwrt", "outside b xkcd"}, [][]int{{0, 1}, {2}}},
		"the rest of a pass is lost": {[]string{"Pod a,Pod b", "Pod b"}, [][]int{{0, 1}}},
		"a run that shows two":       {[]string{"Pod a,Pod b", "Pod a", "Pod b"}, [][]int{{0, 1}, {2}}},
		"status joins nothing":       {[]string{"App a status phase", "Pod a,App a status phase", "Pod b,App a status phase"}, [][]int{{0}, {1}, {2}}},
	} {
		c := &check{server: &server{namespace: "ns"}}
		c.stable = map[string]bool{"a": true, "b": true, "a-0": true, "a-1": true}
		for i, paths := range tc.failures {
			f := &failure{rule: ruleDiffers, step: i}
			for path := range strings.SplitSeq(paths, ",") {
				f = f.with(damage{path: strings.Fields(path)})
			}
			c.failures = append(c.failures, f)
		}
		var got [][]int
		for _, group := range c.causes() {
			var members []int
			for _, f := range group {
				members = append(members, f.step)
			}
			got = append(got, members)
		}
		assert.Equal(t, tc.want, got, name)
	}
}

package v2

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/json"
)

func TestValueThatDoesNotDecodeIsNamedAndTheRestIsKept(t *testing.T) {
	for path, more := range map[string]string{
		"spec.master.resources.limits.cpu":                       `"master":{"resources":{"limits":{"cpu":"1e1.5"}}}`,
		"spec.master.resources.limits.memory":                    `"master":{"resources":{"limits":{"memory":"1e-999999999"}}}`,
		"spec.volumes[1].secret.defaultMode":                     `"volumes":[{"name":"a"},{"name":"b","secret":{"defaultMode":4294967296}}]`,
		"spec.security.podSecurityContext.runAsUser":             `"security":{"podSecurityContext":{"runAsUser":99999999999999999999}}`,
		"spec.security.podSecurityContext.supplementalGroups[1]": `"security":{"podSecurityContext":{"supplementalGroups":[1,1e30]}}`,
		"spec.volumes":     `"volumes":{"a":1,"b":2}`,
		"status.startTime": `"runToken":"1"},"status":{"startTime":"2026-01-01t00:00:00z"`,
	} {
		var list LocustTestList
		require.NoError(t, json.Unmarshal([]byte(`{"items":[
			{"metadata":{"name":"bad"},"spec":{"abort":true,"image":"1e99999",`+more+`}},
			{"metadata":{"name":"good"},"spec":{"image":"1e99999"}}]}`), &list), path)
		bad, good := list.Items[0], list.Items[1]
		assert.True(t, strings.HasPrefix(bad.Undecodable, path+": "), bad.Undecodable)
		assert.NotContains(t, bad.Undecodable, "; ")
		assert.Equal(t, "bad", bad.Name)
		assert.True(t, bad.Spec.Abort)
		assert.Equal(t, "1e99999", bad.Spec.Image)
		assert.Empty(t, good.Undecodable)
		assert.Equal(t, "1e99999", good.Spec.Image)
	}
}

func TestEveryUndecodableValueIsNamedUntilItIsCorrected(t *testing.T) {
	var test LocustTest
	require.NoError(t, json.Unmarshal([]byte(`{"spec":{"worker":{"replicas":1e12,"resources":{"limits":{"cpu":"1e1.5","memory":"1Gi"}}}}}`), &test))
	assert.Regexp(t, `^spec.worker.replicas: .*; spec.worker.resources.limits.cpu: `, test.Undecodable)
	assert.Equal(t, "1Gi", test.Spec.Worker.Resources.Limits.Memory().String())

	require.NoError(t, json.Unmarshal([]byte(`{"spec":{}}`), &test))
	assert.Empty(t, test.Undecodable)
}

package canonical

import (
	"encoding/json"
	"math"
	"math/rand"
	"net/netip"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	"k8s.io/apimachinery/pkg/api/equality"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"
)

func encoded(v any, sparse bool) (string, error) {
	e := newEncoder(sparse, false)
	defer e.release()
	e.dynamic(v)
	return string(e.buf), e.err
}

func TestEncodingLosesNothing(t *testing.T) {
	filler := fuzzer.FuzzerFor(metafuzzer.Funcs, rand.NewSource(1), scheme.Codecs).NilChance(0.4).NumElements(0, 2)
	for _, sample := range []any{
		appsv1.StatefulSetSpec{}, batchv1.CronJobSpec{}, corev1.Service{}, corev1.Secret{}, networkingv1.NetworkPolicySpec{},
		autoscalingv2.HorizontalPodAutoscalerSpec{},
	} {
		decode := func(text []byte) any {
			out := reflect.New(reflect.TypeOf(sample)).Interface()
			require.NoError(t, json.Unmarshal(text, out))
			return out
		}
		for range 25 {
			random := reflect.New(reflect.TypeOf(sample)).Interface()
			filler.Fill(random)
			want, err := json.Marshal(random)
			require.NoError(t, err)
			for _, sparse := range []bool{false, true} {
				got, err := encoded(random, sparse)
				require.NoError(t, err)
				require.True(t, equality.Semantic.DeepEqual(decode(want), decode([]byte(got))), "%s\n%s", want, got)
			}
		}
	}
}

type inner struct {
	Shadowed string `json:"name"`
	Promoted int    `json:"promoted,omitempty"`
}

type Recursive struct {
	Next *Recursive `json:"next,omitempty"`
}

type awkward struct {
	inner
	*Recursive
	Name     string `json:"name,omitempty"`
	Untagged bool
	Ignored  string             `json:"-"`
	Quoted   int                `json:"quoted,omitempty,string"`
	Zero     inner              `json:"zero,omitzero"`
	Address  netip.Addr         `json:"address,omitempty"`
	Port     intstr.IntOrString `json:"port,omitempty"`
	Time     metav1.Time        `json:"time"`
	Empty    Recursive          `json:"empty,omitempty"`
	Required Recursive          `json:"required"`
	List     []string           `json:"list"`
	Pointer  *float64           `json:"pointer,omitempty"`
	ByNumber map[int][2]uint    `json:"byNumber,omitempty"`
	Any      any                `json:"any,omitempty"`
}

func TestEncodingFollowsJSONTagsAndTheZeroValueRule(t *testing.T) {
	for want, value := range map[string]awkward{
		`{"Untagged":false,"required":{}}`: {},
		`{"Untagged":true,"address":"127.0.0.1","any":0,"byNumber":{"1":[0,2]},"list":[],"name":"outer","next":{},"pointer":0,` +
			`"port":"http","promoted":1,"quoted":"7","required":{}}`: {
			inner: inner{"inner", 1}, Recursive: &Recursive{&Recursive{}}, Name: "outer", Untagged: true, Ignored: "x", Quoted: 7,
			Address: netip.MustParseAddr("127.0.0.1"), Port: intstr.FromString("http"), List: []string{}, Pointer: ptr.To(0.0),
			ByNumber: map[int][2]uint{1: {0, 2}}, Any: 0,
		},
	} {
		got, err := encoded(value, false)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	_, err := encoded(math.NaN(), false)
	assert.ErrorContains(t, err, "NaN")
}

func TestHashIgnoresFieldsThatALaterGoTypeGainsOrMoves(t *testing.T) {
	before, _ := encoded(struct{ A, B string }{"a", "b"}, true)
	after, _ := encoded(struct {
		B, A     string
		Required int
		Struct   corev1.HTTPGetAction
		Pointer  *bool
		List     []string
	}{A: "a", B: "b"}, true)
	assert.Equal(t, before, after)
}

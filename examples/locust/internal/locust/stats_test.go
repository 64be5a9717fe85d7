package locust

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v2 "github.com/reconcilekit/reconcilekit/examples/locust/api/v2"
)

const reply = `{"state":"running","user_count":7,"worker_count":2,"total_rps":3.5,"stats":[
{"name":"Aggregated","num_requests":1},
{"name":"Aggregated","current_rps":12.345,"total_rps":3.5,"num_requests":90,"num_failures":3,"median_response_time":4,"max_response_time":31.0,
 "response_time_percentile_0.95":20,"response_time_percentile_0.99":null}]}`

func fetchFrom(t *testing.T, handler http.HandlerFunc) (Stats, error) {
	server := httptest.NewServer(handler)
	defer server.Close()
	address := netip.MustParseAddrPort(server.Listener.Addr().String())
	return FetchStats(t.Context(), address.Addr().String(), address.Port())
}

func answer(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
}

func TestStatsComeFromTheTotalRow(t *testing.T) {
	got, err := fetchFrom(t, answer(reply))
	require.NoError(t, err)
	assert.Equal(t, Stats{
		State: "running", Users: 7, Workers: 2, RequestsPerSecond: 12.3,
		Results: v2.Results{Requests: 90, Failures: 3, P50Ms: 4, P95Ms: 20, MaxMs: 31},
	}, got)
}

func TestStatsFromAMisbehavingMasterAreRefused(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"at most":           answer(strings.Repeat(" ", statsLimit) + reply),
		"not Locust's":      answer(strings.Replace(reply, "running", "anything", 1)),
		"deadline exceeded": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"status 302": func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/login" {
				http.Redirect(w, r, "/login", http.StatusFound)
			}
			_, _ = io.WriteString(w, reply)
		},
	} {
		_, err := fetchFrom(t, handler)
		assert.ErrorContains(t, err, want)
	}
}

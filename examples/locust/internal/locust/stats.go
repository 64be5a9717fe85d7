package locust

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/netip"
	"slices"
	"time"

	v2 "github.com/reconcilekit/reconcilekit/examples/locust/api/v2"
)

// WebPort is where the master serves its web UI and statistics.
const WebPort = 8089

const (
	statsTimeout = 2 * time.Second
	// Locust sends at most 500 rows and 500 errors, about a quarter of this.
	statsLimit = 2 << 20
)

// Stats is a running master's state.
type Stats struct {
	State             string
	Users             int64
	Workers           int32
	RequestsPerSecond float64
	Results           v2.Results
}

// FetchStats sends one GET to the master. The user's code runs there, so the
// reply is bounded in time and size, and no redirect is followed.
func FetchStats(ctx context.Context, ip string, port uint16) (Stats, error) {
	addr, err := netip.ParseAddr(ip) // An empty host would mean the operator's own.
	if err != nil {
		return Stats{}, err
	}
	address := netip.AddrPortFrom(addr, port).String()
	ctx, cancel := context.WithTimeout(ctx, statsTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/stats/requests", nil)
	if err != nil {
		return Stats{}, err
	}
	// A bare Transport uses no proxy and follows no redirect.
	resp, err := (&http.Transport{DisableKeepAlives: true, MaxResponseHeaderBytes: 64 << 10}).RoundTrip(req)
	if err != nil {
		return Stats{}, err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return Stats{}, fmt.Errorf("the master answered with status %d", resp.StatusCode)
	}
	var reply struct {
		State   string `json:"state"`
		Users   int64  `json:"user_count"`
		Workers int32  `json:"worker_count"`
		Rows    []struct {
			Requests int64 `json:"num_requests"`
			Failures int64 `json:"num_failures"`
			// Not total_rps, which from Locust 2.43.4 on is the average of the whole run.
			Rate float64 `json:"current_rps"`
			P50  float64 `json:"median_response_time"`
			P95  float64 `json:"response_time_percentile_0.95"`
			P99  float64 `json:"response_time_percentile_0.99"`
			Max  float64 `json:"max_response_time"`
		} `json:"stats"`
	}
	if err := json.NewDecoder(io.LimitReader(resp.Body, statsLimit)).Decode(&reply); err != nil {
		return Stats{}, fmt.Errorf("reading at most %d bytes of statistics: %w", statsLimit, err)
	}
	states := []string{"ready", "spawning", "running", "cleanup", "stopping", "stopped", "missing"}
	if len(reply.Rows) == 0 || !slices.Contains(states, reply.State) {
		return Stats{}, errors.New("the reply is not Locust's statistics")
	}
	total := reply.Rows[len(reply.Rows)-1] // By place, since a user may name a request "Aggregated".
	return Stats{
		State: reply.State, Users: reply.Users, Workers: reply.Workers,
		RequestsPerSecond: math.Round(min(total.Rate, math.MaxInt32)*10) / 10,
		Results: v2.Results{
			Requests: total.Requests, Failures: total.Failures,
			P50Ms: int64(total.P50), P95Ms: int64(total.P95), P99Ms: int64(total.P99), MaxMs: int64(total.Max),
		},
	}, nil
}

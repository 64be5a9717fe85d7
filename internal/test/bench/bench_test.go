package main

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reconcilekit/reconcilekit/internal/test/floor/workload"
	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
)

var cluster = testcluster.Shared{Options: testcluster.Options{CRDs: testapi.CRDs()}}

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) != "" {
		main()
		return
	}
	cluster.Run(m)
}

// The tests of the request floor do this for reconcilekit.
func TestEveryRivalDoesTheWork(t *testing.T) {
	t.Setenv("GORACE", "atexit_sleep_ms=0") // Or each operator process takes a second to end.
	for _, r := range others {
		t.Run(r.name, func(t *testing.T) {
			t.Parallel()
			rounds, err := trial{
				rival: r, objects: 1, parts: 2, steps: life, realistic: true, rest: 30 * time.Millisecond, shared: cluster.Get(t),
			}.run(t.Context())
			require.NoError(t, err)
			got := rounds[0]
			assert.Equal(t, strings.HasPrefix(r.name, careful.name), got.keepsDroppedKey, "keeps a dropped key")
			if r.name == byHand.name {
				assert.Zero(t, got.steps[workload.Restart.Name].Total(), "it takes a default for a difference")
			}
			created := got.steps[workload.Create.Name]
			assert.GreaterOrEqual(t, created.Total(), 2+2*3, "no operator is below the floor")
			assert.Positive(t, created.CPU)
			assert.Positive(t, created.Heap)
		})
	}
}

func TestTheRealisticDeploymentIsAbout2KB(t *testing.T) {
	app := &testapi.App{Spec: testapi.AppSpec{Image: "app:1", SecretName: "app-00000"}}
	app.Name, app.Labels = "app-00000", map[string]string{"realistic": "true"}
	data, err := json.Marshal(workload.Deployment(app))
	require.NoError(t, err)
	assert.InDelta(t, 2048, len(data), 200)
}

func TestTheReportGivesMediansAndRatios(t *testing.T) {
	created := func(name string, objects int, seconds ...time.Duration) (c column) {
		for _, s := range seconds {
			step := measured{workload.Cost{Elapsed: s * time.Second, Requests: map[string]int{"get apps": objects / 2, "patch apps": objects}}, float64(objects)}
			c = column{name, append(c.rounds, result{objects: objects, steps: map[string]measured{workload.Create.Name: step}})}
		}
		return c
	}
	timed := series{created("careful", 1000, 30, 9, 10), created("reconcilekit", 1000, 8, 7, 9)}
	assert.Contains(t, requestTable(timed), "| create to Ready | 1.5 | 1.5 |\n")
	text := figureTable("Latency", latencyFigures, timed, nil)
	assert.Contains(t, text, "| careful | 10.0 (9.00 to 30.0) | 1.50 |\n")
	assert.Contains(t, text, "| reconcilekit ÷ careful | 0.80 | 1.00 |\n")
	text = figureTable("Latency", latencyFigures, series{created("reconcilekit", 10000, 100)}, timed)
	assert.Contains(t, text, "| reconcilekit ÷ itself at 1000 | 1.25 | 1.00 |\n")
}

func TestBadFlagsAreNamed(t *testing.T) {
	for want, args := range map[string][]string{
		`no operator is called "helm"`: {"-operators=flux,helm"},
		"cannot be negative":           {"-counted=-1"},
		"-rounds must be":              {"-rounds=0"},
		"-scale is compared":           {"-scale=10", "-timed=0"},
		`unexpected argument "10000"`:  {"10000"},
	} {
		_, err := parse(args)
		assert.ErrorContains(t, err, want)
	}
}

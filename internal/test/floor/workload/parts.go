package workload

import (
	"fmt"
	"strconv"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
)

const partsLabel = "parts"

// Staged reports whether app's children come in three stages: its ConfigMaps, its Services and its Deployments.
func Staged(app *testapi.App) bool { return app.Labels[partsLabel] != "" }

// Parts returns an App for each set of three children that app has. The first is app itself, and the others differ
// only in name. Only a staged App has more than one.
func Parts(app *testapi.App) []*testapi.App {
	parts := []*testapi.App{app}
	if !Staged(app) {
		return parts
	}
	count, _ := strconv.Atoi(app.Labels[partsLabel]) // The Driver wrote it.
	for i := 1; i < count; i++ {
		part := *app
		part.Name = fmt.Sprintf("%s-%d", app.Name, i)
		parts = append(parts, &part)
	}
	return parts
}

// Stages returns app's desired children. Those of an App that is not staged are in one stage.
func Stages(app *testapi.App) [][]client.Object {
	if !Staged(app) {
		return [][]client.Object{{ConfigMap(app), Deployment(app), Service(app)}}
	}
	var configMaps, services, deployments []client.Object
	for _, part := range Parts(app) {
		configMaps, services, deployments = append(configMaps, ConfigMap(part)), append(services, Service(part)), append(deployments, Deployment(part))
	}
	return [][]client.Object{configMaps, services, deployments}
}

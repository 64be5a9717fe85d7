package yaml

import (
	ctrl "sigs.k8s.io/controller-runtime"

	"example.com/api"
)

func setup(b *ctrl.Builder) {
	b.Owns(&api.Inline{})
	b.Owns(&api.Goose{}) // want `grants watch on flock`
}

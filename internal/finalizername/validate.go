// Package finalizername checks finalizer names, for finalizer's calls and reconcile's constructor.
package finalizername

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Validate rejects what the API server would, and a bare word, which is reserved for Kubernetes.
// A domain with no path is accepted, as custom resources allow and Flux and Cluster API use.
func Validate(name string) error {
	if problems := validation.IsQualifiedName(name); len(problems) > 0 {
		return fmt.Errorf("invalid finalizer name %q: %s", name, strings.Join(problems, "; "))
	}
	if !strings.ContainsAny(name, "./") {
		return fmt.Errorf("invalid finalizer name %q: it needs a domain, as in \"example.com/%s\"", name, name)
	}
	return nil
}

// Consistent checks that the parts of a finalizer.Finalizer fit together. It is cheap enough for
// every pass, and leaves the name's form to Validate.
func Consistent(name string, legacy []string, hasCleanup bool) error {
	needsName := hasCleanup || len(legacy) > 0
	switch {
	case name == "" && needsName:
		return errors.New("the finalizer has no Name")
	case name != "" && !hasCleanup:
		return fmt.Errorf("finalizer %q has no Cleanup", name)
	case slices.Contains(legacy, name):
		return fmt.Errorf("finalizer %q is also in its own Legacy list", name)
	}
	return nil
}

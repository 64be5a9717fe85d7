package finalizername

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestANameNeedsADomain(t *testing.T) {
	assert.NoError(t, Validate("example.com/cleanup"))
	assert.NoError(t, Validate("finalizers.example.com"))
	assert.ErrorContains(t, Validate("cleanup"), `as in "example.com/cleanup"`)
	assert.ErrorContains(t, Validate("example.com/clean up"), "invalid finalizer name")
}

func TestThePartsOfAFinalizerMustFit(t *testing.T) {
	const name = "example.com/cleanup"
	assert.NoError(t, Consistent("", nil, false))
	assert.NoError(t, Consistent(name, []string{"old"}, true))
	assert.ErrorContains(t, Consistent("", nil, true), "no Name")
	assert.ErrorContains(t, Consistent("", []string{"old"}, false), "no Name")
	assert.ErrorContains(t, Consistent(name, nil, false), "no Cleanup")
	assert.ErrorContains(t, Consistent(name, []string{name}, true), "its own Legacy")
}

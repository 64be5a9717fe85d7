package plan

import (
	"errors"

	"github.com/reconcilekit/reconcilekit/ownership/internal/fieldset"
	"github.com/reconcilekit/reconcilekit/ownership/internal/refusal"
)

// Refused is an apply that the API server did not accept.
type Refused struct {
	Cause   refusal.Cause
	Builtin bool
	// Live is the stored child, Sent what was applied, and Desired what the author wrote.
	Live, Sent, Desired *fieldset.Field
	// Yield names the fields that other managers are welcome to.
	Yield []fieldset.Path
	// Replaceable is true if the strategy allows a replacement, so that proving the case for one is worth requests.
	Replaceable bool
	// Adopting is true if we are taking the child over, or have never applied it.
	Adopting bool
	// WasLastApplied reports whether a desired child has the stored hash.
	WasLastApplied func(desired map[string]any) bool
}

// DryRuns asks the API server what it would do with a document. An error is its refusal, or its failure.
type DryRuns interface {
	Apply(document map[string]any) error
	// Update changes the live child into document.
	Update(document map[string]any) error
	// Create passes if nothing but the taken name is wrong.
	Create(document map[string]any) error
	// Admit returns what defaults and admission would make of a new child.
	Admit(document map[string]any) (map[string]any, error)
}

// Remedy is what helps against a refusal.
type Remedy int

const (
	// None means that the refusal stands.
	None Remedy = iota
	// ClearTheWay updates the child to Diagnosis.Document, which lacks the fields that were in the way.
	ClearTheWay
	// KeepAdmitted applies Diagnosis.Document, which has the values that admission gave the child at its creation.
	KeepAdmitted
	// Replacement is the only remedy, as Diagnosis.Fields are immutable. MayReplace says whether it is allowed.
	Replacement
)

// Diagnosis says why an apply was refused.
type Diagnosis struct {
	Remedy   Remedy
	Document map[string]any
	// Fields are those that are in the way, or immutable.
	Fields []fieldset.Path
	// Doubt says, for a person, why the refusal is not provably of our own change. It is empty if it is.
	Doubt string
}

// Diagnose finds the remedy for a refusal, from managedFields, the stored hash and dry runs. Its error is that of
// a dry run which reached no verdict.
func Diagnose(r Refused, server DryRuns) (diagnosis Diagnosis, err error) {
	d := diagnoser{Refused: r, server: server, merged: fieldset.Merge(r.Live, r.Sent)}
	if fields := d.immutableFields(r.Cause, d.merged); len(fields) > 0 {
		diagnosis = d.immutable(fields)
	} else if r.Cause.IsKindsOwn(r.Builtin) {
		diagnosis = d.inTheWay()
	}
	return diagnosis, d.failure
}

type diagnoser struct {
	Refused
	server DryRuns
	merged *fieldset.Field // what the server validated
	// defaults take the place of the fields that are in the way. While it is nil, those are removed.
	defaults *fieldset.Field

	dryRuns int
	failure error // once it is set, no further dry run is sent
}

// outOfDryRuns bounds the requests for one refusal. A search that needs more finds nothing.
func (d *diagnoser) outOfDryRuns() bool {
	const base, perRefusedField = 24, 2 // To show that each of n fields has to go takes 2n.
	return d.dryRuns > base+perRefusedField*len(d.Cause.Fields)
}

var errNotSent = errors.New("no further dry run is sent")

// immutableFields returns the fields for whose change the kind's own rules refused an update to merged.
func (d *diagnoser) immutableFields(cause refusal.Cause, merged *fieldset.Field) []fieldset.Path {
	switch {
	case !cause.IsKindsOwn(d.Builtin):
		return nil
	case d.Builtin || cause.Source == refusal.Webhook:
		return cause.Immutable
	case !cause.WrongType && d.try(d.server.Create, merged) == nil:
		// A CRD's rule may say anything. What is valid as a new object was refused by a transition rule.
		return cause.Fields
	}
	return nil
}

// try returns a dry run's answer to document.
func (d *diagnoser) try(dryRun func(map[string]any) error, document *fieldset.Field) error {
	d.dryRuns++
	if d.failure != nil || d.outOfDryRuns() {
		return errNotSent
	}
	err := dryRun(document.Document())
	if err != nil && !refusal.OfContent(err) {
		d.failure = err
	}
	return err
}

// admitted returns the child as it would be stored if it were created now, or nil if it would not be.
func (d *diagnoser) admitted() *fieldset.Field {
	var admitted map[string]any
	admit := func(document map[string]any) (err error) {
		admitted, err = d.server.Admit(document)
		return err
	}
	if d.try(admit, d.Sent) != nil {
		return nil
	}
	return d.Live.Like(admitted)
}

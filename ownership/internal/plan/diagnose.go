package plan

import (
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
func Diagnose(r Refused, server DryRuns) (Diagnosis, error) {
	d := diagnoser{Refused: r, server: server, merged: fieldset.Merge(r.Live, r.Sent)}
	diagnosis := d.diagnose()
	return diagnosis, d.failure
}

// OwnValidation reports whether the kind's own rules refused. Those of a custom kind include its webhook's.
func (r Refused) OwnValidation() bool {
	customWebhook := r.Cause.Source == refusal.Webhook && !r.Builtin
	return r.Cause.Source == refusal.Validation || customWebhook
}

type diagnoser struct {
	Refused
	server DryRuns
	merged *fieldset.Field // what the server validated

	dryRuns int
	failure error // once it is set, no further dry run is sent
}

// maxDryRuns bounds the requests for one refusal. A search that needs more finds nothing.
const maxDryRuns = 24

func (d *diagnoser) diagnose() Diagnosis {
	saidImmutable := len(d.Cause.Immutable) > 0
	switch {
	case !d.OwnValidation():
		return Diagnosis{}
	case d.Builtin || d.Cause.Source == refusal.Webhook:
		if saidImmutable {
			return d.immutable(d.Cause.Immutable)
		}
	case !d.Cause.WrongType && d.passes(d.server.Create, d.merged):
		// A CRD's rule may say anything. What is valid as a new object was refused by a transition rule.
		return d.immutable(d.Cause.Fields)
	}
	if d.Cause.Source != refusal.Validation {
		return Diagnosis{}
	}
	return d.inTheWay()
}

// passes reports whether a dry run accepts document.
func (d *diagnoser) passes(dryRun func(map[string]any) error, document *fieldset.Field) bool {
	if d.dryRuns++; d.failure != nil || d.dryRuns > maxDryRuns {
		return false
	}
	return d.accepted(dryRun(document.Document()))
}

func (d *diagnoser) accepted(err error) bool {
	if err != nil && !refusal.OfContent(err) {
		d.failure = err
	}
	return err == nil
}

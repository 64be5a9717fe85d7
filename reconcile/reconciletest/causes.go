package reconciletest

import (
	"regexp"
	"slices"
	"strings"

	"github.com/reconcilekit/reconcilekit/reconcile/reconciletest/internal/state"
)

// A check cannot see causes, only damage. Failures of one rule count as one cause when the damage of one
// lies within the other's, whatever the values: one lost retry leaves a child missing after a create, and
// one of its fields outdated after an edit.

var (
	digits        = regexp.MustCompile(`\d+`)
	wordWithDigit = regexp.MustCompile(`\w*\d\w*`)
)

// damageSaying is damage that is known only by a message. Counts, times and ids in it make no difference.
func damageSaying(message string) damage {
	return damage{[]string{wordWithDigit.ReplaceAllString(message, "#")}, message}
}

// place is a damage's path without what varies: generated names, numbers in names, and the keys of lists.
type place []string

func (p place) contains(q place) bool { return len(p) <= len(q) && slices.Equal(p, q[:len(p)]) }

func (p place) overlaps(q place) bool { return p.contains(q) || q.contains(p) }

func (c *check) placeOf(d damage) place {
	p := place{d.path[0]}
	for i, part := range d.path[1:] {
		isName := i == 0 || d.path[0] == state.Outside
		switch {
		case strings.HasPrefix(part, "["):
		case isName:
			name := part[strings.LastIndex(part, "/")+1:] // without a namespace
			p = append(p, digits.ReplaceAllString(c.stableName(name), "#"))
		default:
			p = append(p, part)
		}
	}
	return p
}

// placesOf leaves out status if there is other damage, which status only reflects.
func (c *check) placesOf(f *failure) []place {
	var status, others []place
	for _, d := range f.damage {
		if p := c.placeOf(d); len(p) > 2 && p[2] == "status" {
			status = append(status, p)
		} else if !slices.ContainsFunc(others, func(other place) bool { return slices.Equal(other, p) }) {
			others = append(others, p)
		}
	}
	switch {
	case len(others) > 0:
		return others
	case len(status) > 0:
		return status
	}
	return []place{damageSaying(f.headline).path}
}

// explains reports whether f has all the damage of smaller.
func (c *check) explains(smaller, f *failure) bool {
	if smaller.rule != f.rule {
		return false
	}
	places := c.placesOf(f)
	missing := func(p place) bool { return !slices.ContainsFunc(places, p.overlaps) }
	return f.rule == ruleIdleWrites || !slices.ContainsFunc(c.placesOf(smaller), missing)
}

// seenBefore reports whether an earlier run did all the damage that f did.
func (c *check) seenBefore(f *failure) bool {
	return slices.ContainsFunc(c.failures, func(earlier *failure) bool { return c.explains(f, earlier) })
}

// dropUsualDamage removes from f what undisturbed runs show too, and reports whether f is still a failure.
func (c *check) dropUsualDamage(f *failure) bool {
	if len(f.damage) == 0 {
		return true
	}
	var usual []place
	for _, other := range c.failures {
		// What never rests is in no particular state, so it differs too.
		unsteady := other.rule == ruleRestless && f.rule == ruleDiffers
		if related := other.rule == f.rule || unsteady; related && other.undisturbed {
			for _, d := range other.damage {
				usual = append(usual, c.placeOf(d))
			}
		}
	}
	f.damage = slices.DeleteFunc(f.damage, func(d damage) bool {
		here := c.placeOf(d)
		return slices.ContainsFunc(usual, func(p place) bool { return p.contains(here) })
	})
	return len(f.damage) > 0
}

// causes groups the failures. Each group is in the order of the runs, so the plainest case comes first.
func (c *check) causes() [][]*failure {
	// The least damage founds the groups, or a run that shows two causes would join them.
	bySize := slices.Clone(c.failures)
	slices.SortStableFunc(bySize, func(a, b *failure) int { return len(c.placesOf(a)) - len(c.placesOf(b)) })
	var groups [][]*failure
	for _, f := range bySize {
		if i := slices.IndexFunc(groups, func(group []*failure) bool { return c.explains(group[0], f) }); i >= 0 {
			groups[i] = append(groups[i], f)
		} else {
			groups = append(groups, []*failure{f})
		}
	}
	inRunOrder := func(a, b *failure) int { return slices.Index(c.failures, a) - slices.Index(c.failures, b) }
	for _, group := range groups {
		slices.SortFunc(group, inRunOrder)
	}
	slices.SortFunc(groups, func(a, b []*failure) int { return inRunOrder(a[0], b[0]) })
	return groups
}

// furtherDamage returns what the later failures of a group add to the first.
func (c *check) furtherDamage(group []*failure) []string {
	var shown []place
	var lines []string
	for i, f := range group {
		for _, d := range f.damage {
			p := c.placeOf(d)
			if i > 0 && !slices.ContainsFunc(shown, func(other place) bool { return other.contains(p) }) {
				lines = append(lines, d.text)
			}
			shown = append(shown, p)
		}
	}
	return lines
}

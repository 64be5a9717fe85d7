package state

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Difference is one place where two trees disagree. Want or Got is nil where that side has nothing.
type Difference struct {
	Path      []string // by the keys of the wanted tree
	Want, Got any
	renamed   bool // the same entry is under another key
}

// id is the same for differences of the same sort in the same place.
func (d Difference) id() string {
	return fmt.Sprintf("%q %t %t %t", d.Path, d.Want == nil, d.Got == nil, d.renamed)
}

func (d Difference) isObject() bool { return len(d.Path) == 2 && d.Path[0] != Outside }

// Volatility is the set of differences, by id, that undisturbed runs show among themselves.
type Volatility map[string]bool

// Learn adds the differences between two undisturbed runs. It returns those that no allocation explains:
// an object that only one has, and anything that the later one lacks.
func (v Volatility) Learn(want, got Tree) (unexplained []Difference) {
	for _, d := range (comparer{v, true}).trees(nil, want, got) {
		if !d.renamed && (d.isObject() || d.Got == nil) {
			unexplained = append(unexplained, d)
		} else {
			v[d.id()] = true
		}
	}
	return unexplained
}

// Excuses reports whether any of the differences is now known to be volatile.
func (v Volatility) Excuses(found []Difference) bool {
	return slices.ContainsFunc(found, func(d Difference) bool {
		return v[d.id()] || v[Difference{Path: d.Path, renamed: true}.id()]
	})
}

// Compare returns the differences that v does not excuse. v may be nil.
func Compare(want, got Tree, v Volatility) []Difference {
	return comparer{volatile: v}.trees(nil, want, got)
}

type comparer struct {
	volatile Volatility
	// learning takes an entry that only one side has to be renamed, if the other side has one too.
	learning bool
}

func (c comparer) values(path []string, want, got any) []Difference {
	wantTree, wantIsTree := want.(Tree)
	gotTree, gotIsTree := got.(Tree)
	d := Difference{Path: path, Want: want, Got: got}
	switch {
	case wantIsTree && gotIsTree:
		return c.trees(path, wantTree, gotTree)
	case !d.isObject() && (wantIsTree && got == nil || gotIsTree && want == nil) && !isEntry(path):
		return c.trees(path, wantTree, gotTree) // to name the fields
	case reflect.DeepEqual(want, got) || c.volatile[d.id()]:
		return nil
	}
	return []Difference{d}
}

// isEntry is true of a list's entry and an outside record, which read best when reported whole.
func isEntry(path []string) bool {
	return strings.HasPrefix(path[len(path)-1], "[") || path[0] == Outside && len(path) > 1
}

func (c comparer) trees(path []string, want, got Tree) (found []Difference) {
	at := func(name string) []string { return append(slices.Clip(path), name) }
	renamed := func(name string) Difference { return Difference{Path: at(name), renamed: true} }
	unmatched := maps.Clone(got)
	var loose []string // wanted entries whose key does not identify them
	for _, name := range slices.Sorted(maps.Keys(want)) {
		mayBeRenamed := c.learning && len(path) > 0 && got[name] == nil
		if isAnonymous(name) || mayBeRenamed || len(c.volatile) > 0 && c.volatile[renamed(name).id()] {
			loose = append(loose, name)
			continue
		}
		found = append(found, c.values(at(name), want[name], got[name])...)
		delete(unmatched, name)
	}

	// Pair the loose entries with the most similar of the others.
	type pair struct {
		want, got string
		found     []Difference
	}
	var pairs []pair
	for _, w := range loose {
		for _, g := range slices.Sorted(maps.Keys(unmatched)) {
			pairs = append(pairs, pair{w, g, c.values(at(w), want[w], got[g])})
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return len(a.found) - len(b.found) })
	for _, p := range pairs {
		i := slices.Index(loose, p.want)
		if _, free := unmatched[p.got]; i < 0 || !free {
			continue
		}
		loose = slices.Delete(loose, i, i+1)
		delete(unmatched, p.got)
		found = append(found, p.found...)
		if d := renamed(p.want); c.learning && !isAnonymous(p.want) && !c.volatile[d.id()] {
			found = append(found, d)
		}
	}

	for _, name := range loose {
		found = append(found, c.values(at(name), want[name], nil)...)
	}
	for _, name := range slices.Sorted(maps.Keys(unmatched)) {
		found = append(found, c.values(at(name), nil, got[name])...)
	}
	return found
}

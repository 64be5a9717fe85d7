package fieldset

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"
)

// node is a JSON value whose strings point into the text that it was parsed from. Its methods accept a nil
// receiver, which stands for an absent value.
//
// Only Intact uses it, which runs for every child after a restart. That pass must stay under twice the CPU time of a
// careful hand-written controller's, and takes about 1.5 times. Decoding with fieldpath and into maps takes four times
// as long as this parser, and would bring the pass to nearly 3: see BenchmarkDecode.
type node struct {
	key   string // its name in the enclosing object
	text  string // a string's value, or a number, true, false or null as written
	items []node
	kind  byte // '{', '[', '"', or 0 for the rest
}

// member returns the member of an object that is named prefix+name.
func (n *node) member(prefix, name string) *node {
	next := 0
	return n.memberFrom(&next, prefix, name)
}

// memberFrom is member that searches from *next and leaves it after the match, so that a walk over
// two objects in the same order takes linear time.
func (n *node) memberFrom(next *int, prefix, name string) *node {
	if n == nil || n.kind != '{' {
		return nil
	}
	for range n.items {
		if *next >= len(n.items) {
			*next = 0
		}
		item := &n.items[*next]
		*next++
		if len(item.key) == len(prefix)+len(name) && item.key[len(prefix):] == name && item.key[:len(prefix)] == prefix {
			return item
		}
	}
	return nil
}

func (n *node) children() []node {
	if n == nil {
		return nil
	}
	return n.items
}

func (n *node) isNull() bool { return n == nil || n.isLiteral("null") }

func (n *node) isLiteral(text string) bool { return n.kind == 0 && n.text == text }

// isZero is true for what a Go type with omitempty would leave out.
func (n *node) isZero() bool {
	if n.isNull() || n.isLiteral("0") || n.isLiteral("false") {
		return true
	}
	return n.text == "" && len(n.items) == 0
}

func (n *node) equalsScalar(other *node) bool {
	return n.kind == other.kind && n.text == other.text && len(n.items)+len(other.items) == 0
}

// parser builds nodes, which are valid until it is released.
type parser struct {
	rest  string
	stack []node
	arena []node
}

const maxDepth = 1000

var parsers = sync.Pool{New: func() any { return new(parser) }}

func (p *parser) release() {
	clear(p.arena)
	clear(p.stack[:cap(p.stack)])
	p.rest, p.arena = "", p.arena[:0]
	parsers.Put(p)
}

// parse returns nil if text is not JSON.
func (p *parser) parse(text string) *node {
	p.rest, p.stack = text, p.stack[:0]
	n, ok := p.value(0)
	p.skipSpace()
	if !ok || p.rest != "" {
		return nil
	}
	return &p.store(n)[0]
}

func (p *parser) store(nodes ...node) []node {
	if cap(p.arena)-len(p.arena) < len(nodes) {
		p.arena = make([]node, 0, max(2*cap(p.arena), len(nodes), 256))
	}
	p.arena = append(p.arena, nodes...)
	return slices.Clip(p.arena[len(p.arena)-len(nodes):])
}

func (p *parser) skipSpace() {
	for p.rest != "" && isSpace(p.rest[0]) {
		p.rest = p.rest[1:]
	}
}

func isSpace(b byte) bool { return b == ' ' || b == '\n' || b == '\t' || b == '\r' }

func (p *parser) take(b byte) bool {
	p.skipSpace()
	if p.rest == "" || p.rest[0] != b {
		return false
	}
	p.rest = p.rest[1:]
	return true
}

func (p *parser) value(depth int) (n node, ok bool) {
	p.skipSpace()
	if p.rest == "" || depth > maxDepth {
		return n, false
	}
	switch p.rest[0] {
	case '{':
		return p.collection('}', depth)
	case '[':
		return p.collection(']', depth)
	case '"':
		n.kind = '"'
		n.text, ok = p.string()
		return n, ok
	}
	end, digits := 0, true
	for ; end < len(p.rest) && p.rest[end] > ' ' && p.rest[end] != ',' && p.rest[end] != '}' && p.rest[end] != ']'; end++ {
		digits = digits && p.rest[end] >= '0' && p.rest[end] <= '9'
	}
	n.text, p.rest = p.rest[:end], p.rest[end:]
	plainInteger := digits && end > 0 && n.text[0] != '0'
	return n, plainInteger || n.text == "true" || n.text == "false" || json.Valid([]byte(n.text))
}

func (p *parser) collection(closing byte, depth int) (n node, ok bool) {
	n.kind, p.rest = p.rest[0], p.rest[1:]
	if p.take(closing) {
		return n, true
	}
	start := len(p.stack)
	for more := true; more; more = p.take(',') {
		var key string
		if n.kind == '{' {
			p.skipSpace()
			if key, ok = p.string(); !ok || !p.take(':') {
				return n, false
			}
		}
		item, ok := p.value(depth + 1)
		if !ok {
			return n, false
		}
		item.key = key
		p.stack = append(p.stack, item)
	}
	n.items, p.stack = p.store(p.stack[start:]...), p.stack[:start]
	return n, p.take(closing)
}

func (p *parser) string() (string, bool) {
	s := p.rest
	if s == "" || s[0] != '"' {
		return "", false
	}
	onlyQuotes := true
	for i := 1; i < len(s) && s[i] >= ' '; i++ {
		switch s[i] {
		case '\\':
			i++
			onlyQuotes = onlyQuotes && i < len(s) && s[i] == '"'
		case '"':
			p.rest = s[i+1:]
			if onlyQuotes {
				return strings.ReplaceAll(s[1:i], `\"`, `"`), true
			}
			var text string
			err := json.Unmarshal([]byte(s[:i+1]), &text)
			return text, err == nil
		}
	}
	return "", false
}

package ownership

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
)

const (
	maxNameLength   = 63
	nameHashLength  = 10
	maxSuffixLength = 30 // of a name that has to be shortened
)

// ChildName returns "owner-suffix" if that is a DNS-1035 label, which every kind accepts as a name and
// which is a valid label value. Otherwise it returns such a label made of what fits of both and a hash
// of both, so different arguments keep different names. With an empty suffix, it is just the owner.
// Its results never change between releases.
//
// CronJobs allow only 52 characters, and StatefulSets in practice the same.
func ChildName(owner, suffix string) string {
	name := owner
	if suffix != "" {
		name += "-" + suffix
	}
	if isLabel(name) {
		return name
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%d/%s/%s", len(owner), owner, suffix))
	tail := "-" + hex.EncodeToString(sum[:])[:nameHashLength]
	if readable := labelPart(suffix, maxSuffixLength); readable != "" {
		tail = "-" + readable + tail
	}
	head := labelPart(owner, maxNameLength)
	if head == "" || head[0] < 'a' {
		head = "x" + head
	}
	return labelPart(head, maxNameLength-len(tail)) + tail
}

// isLabel is validation.IsDNS1035Label without its regular expression, as names are made on every pass.
func isLabel(s string) bool {
	return s != "" && len(s) <= maxNameLength && s[0] >= 'a' && s[len(s)-1] != '-' &&
		!strings.ContainsFunc(s, func(r rune) bool { return r != '-' && !isLowerOrDigit(r) })
}

func isLowerOrDigit(r rune) bool {
	lower, digit := r >= 'a' && r <= 'z', r >= '0' && r <= '9'
	return lower || digit
}

// labelPart returns up to limit characters of s that a label may hold, with no dash at either end.
func labelPart(s string, limit int) string {
	s = strings.TrimLeft(strings.Map(func(r rune) rune {
		switch {
		case isLowerOrDigit(r):
			return r
		case r >= 'A' && r <= 'Z':
			return r - 'A' + 'a'
		}
		return '-'
	}, s), "-")
	return strings.TrimRight(s[:min(len(s), limit)], "-")
}

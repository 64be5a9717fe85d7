// Package text fits free text into the fields of conditions and events.
package text

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The API server's limits, in bytes.
const (
	MaxMessage     = 32768
	MaxReason      = 1024
	MaxEventNote   = 1024
	MaxEventReason = 128
)

const cutMark = "... [truncated]"

// Sprintf is fmt.Sprintf, except that a format which asks for arguments and has none is taken as
// text, so that passing err.Error() as the format does not garble a "%" in it.
func Sprintf(format string, args ...any) string {
	if len(args) == 0 && !onlyEscapes(format) {
		return format
	}
	return fmt.Sprintf(format, args...)
}

// onlyEscapes reports whether format has a "%%", and no other "%".
func onlyEscapes(format string) bool {
	return strings.Contains(format, "%%") && !strings.Contains(strings.ReplaceAll(format, "%%", ""), "%")
}

// Cut returns s as valid UTF-8 of at most limit bytes, with a mark if anything was cut off.
func Cut(s string, limit int) string {
	s = strings.ToValidUTF8(s, string(utf8.RuneError))
	if len(s) <= limit {
		return s
	}
	end := limit - len(cutMark)
	for !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + cutMark
}

// Reason returns s if it is a valid reason of at most limit bytes, else the nearest that is:
// "image-pull failed" becomes "ImagePullFailed".
func Reason(s string, limit int) string {
	if strings.ContainsFunc(s, notInReason) {
		s = Camel(s, notInReason)
	}
	if s = strings.Trim(s, ",:"); s == "" {
		return "Unspecified"
	}
	if !unicode.IsLetter(rune(s[0])) {
		s = "Reason" + s
	}
	return strings.TrimRight(s[:min(len(s), limit)], ",:")
}

// Camel joins the words of s in upper camel case. separator must accept all that is not ASCII.
func Camel(s string, separator func(rune) bool) string {
	var b strings.Builder
	for word := range strings.FieldsFuncSeq(s, separator) {
		b.WriteString(strings.ToUpper(word[:1]))
		b.WriteString(word[1:])
	}
	return b.String()
}

// NotAlphanumeric reports whether r is anything but an ASCII letter or digit.
func NotAlphanumeric(r rune) bool {
	alphanumeric := unicode.IsLetter(r) || unicode.IsDigit(r)
	return r > unicode.MaxASCII || !alphanumeric
}

func notInReason(r rune) bool { return NotAlphanumeric(r) && r != '_' && r != ',' && r != ':' }

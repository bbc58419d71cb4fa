// Package syntax checks label keys and values with a byte table, where apimachinery runs regular
// expressions.
package syntax

import "strings"

const (
	// MaxValueLength bounds a label value, and the part of a key after its slash.
	MaxValueLength  = 63
	maxPrefixLength = 253
)

// What a valid key and value look like, for error messages.
const (
	KeyRule = "a label key is an optional DNS subdomain and '/', then 1 to 63 letters, digits, " +
		"'-', '_' or '.' that start and end with a letter or digit"
	ValueRule = "a label value is empty, or up to 63 letters, digits, " +
		"'-', '_' or '.' that start and end with a letter or digit"
)

const (
	lowerOrDigit = 1 << iota
	upper
	punctuation
	alphanumeric = lowerOrDigit | upper
)

var classOf = func() (table [256]uint8) {
	for c := range table {
		switch {
		case 'a' <= c && c <= 'z', '0' <= c && c <= '9':
			table[c] = lowerOrDigit
		case 'A' <= c && c <= 'Z':
			table[c] = upper
		case c == '-', c == '_', c == '.':
			table[c] = punctuation
		}
	}
	return table
}()

// IsKey reports whether text is a valid label key.
func IsKey(text string) bool {
	slash := strings.IndexByte(text, '/')
	return isName(text[slash+1:]) && (slash < 0 || isSubdomain(text[:slash]))
}

// IsValue reports whether text is a valid label value.
func IsValue(text string) bool {
	return text == "" || isName(text)
}

func isName(text string) bool {
	if text == "" || len(text) > MaxValueLength {
		return false
	}
	for i := range len(text) {
		if classOf[text[i]] == 0 {
			return false
		}
	}
	return classOf[text[0]]&alphanumeric != 0 && classOf[text[len(text)-1]]&alphanumeric != 0
}

func isSubdomain(text string) bool {
	if text == "" || len(text) > maxPrefixLength {
		return false
	}
	for i := range len(text) {
		c := text[i]
		if classOf[c] == lowerOrDigit {
			continue
		}
		if i == 0 || i == len(text)-1 {
			return false
		}
		if c != '-' && (c != '.' || classOf[text[i-1]] != lowerOrDigit || classOf[text[i+1]] != lowerOrDigit) {
			return false
		}
	}
	return true
}

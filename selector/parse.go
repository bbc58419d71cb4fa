package selector

import (
	"fmt"
	"strings"

	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/label/syntax"
	"github.com/kubematch/kubematch/reason"
)

// MaxLength is the longest text, in bytes, that [Parse] reads.
const MaxLength = 1 << 20

// ParseError says where and why a text is no selector.
type ParseError struct {
	// Offset is the number of bytes before Token.
	Offset int
	// Token is the text at fault. It is empty where the text ends too soon, or is too long.
	Token string
	// Problem says what was expected, or which rule Token breaks.
	Problem string
}

func (e *ParseError) Error() string { return "invalid selector: " + e.detail() }

func (e *ParseError) detail() string {
	if e.Token == "" {
		return e.Problem
	}
	return fmt.Sprintf("%.80q at position %d: %s", e.Token, e.Offset+1, e.Problem)
}

// Reasons returns the error as one [reason.InvalidTerm].
func (e *ParseError) Reasons() []reason.Reason {
	return []reason.Reason{{Code: reason.InvalidTerm, Want: e.detail()}}
}

// Parse reads the grammar of kubectl's --selector flag: requirements joined by commas, each one of
//
//	key  !key  key=value  key==value  key!=value  key>1  key<9  key in (a,b)  key notin (a,b)
//
// The empty text matches everything. A missing value, as in "key=" or "key in (a,)", is the empty
// value. An error is a *[ParseError], and the selector then matches nothing.
//
// Parse reads one form that kubectl does not: key>=0, which is how Karpenter's "Gte 0" prints.
func Parse(text string) (Selector, error) {
	if len(text) > MaxLength {
		return Selector{}, &ParseError{Offset: MaxLength, Problem: fmt.Sprintf("a selector may have at most %d bytes, and this has %d", MaxLength, len(text))}
	}
	p := parser{text: text}
	p.advance()
	var clauses []constraint.Clause
	for more := p.token != ""; more; more = p.accept(",") {
		clause, err := p.clause()
		if err != nil {
			return Selector{}, err
		}
		clauses = append(clauses, clause)
	}
	if p.token != "" {
		return Selector{}, p.expected("a comma or the end")
	}
	return selectorOf(constraint.All(clauses)), nil
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }

func isSymbol(c byte) bool {
	return c == '=' || c == '!' || c == '(' || c == ')' || c == ',' || c == '<' || c == '>'
}

// parser reads one token ahead. The token is empty at the end of the text.
type parser struct {
	text   string
	token  string
	offset int // of token
}

func (p *parser) advance() {
	p.offset += len(p.token)
	for p.offset < len(p.text) && isSpace(p.text[p.offset]) {
		p.offset++
	}
	rest, word := p.text[p.offset:], 0
	for word < len(rest) && !isSpace(rest[word]) && !isSymbol(rest[word]) {
		word++
	}
	switch {
	case word > 0 || rest == "":
		p.token = rest[:word]
	case strings.HasPrefix(rest, "=="), strings.HasPrefix(rest, "!="):
		p.token = rest[:2]
	default:
		p.token = rest[:1]
	}
}

func (p *parser) accept(token string) bool {
	if p.token != token {
		return false
	}
	p.advance()
	return true
}

func (p *parser) acceptAtLeastZero() bool {
	ahead := *p
	if !strings.HasPrefix(p.text[p.offset:], ">=0") || !ahead.accept(">") || !ahead.accept("=") || !ahead.accept("0") {
		return false
	}
	*p = ahead
	return true
}

func (p *parser) atWord() bool {
	return p.token != "" && !isSymbol(p.token[0])
}

func (p *parser) clause() (constraint.Clause, error) {
	negated := p.accept("!")
	if !p.atWord() {
		return constraint.Clause{}, p.expected("a label key")
	}
	key := p.token
	if !syntax.IsKey(key) {
		return constraint.Clause{}, p.invalid(syntax.KeyRule)
	}
	p.advance()

	var values []string
	var err error
	operator := operatorOf(p.token)
	switch {
	case negated:
		operator = constraint.DoesNotExist
	case operator == constraint.Gt && p.acceptAtLeastZero():
		operator, values = constraint.Gte, []string{"0"}
	case operator == 0:
		err = p.expected("one of = == != > < in notin, or a comma")
	case operator == constraint.In, operator == constraint.NotIn:
		p.advance()
		values, err = p.list()
	case operator != constraint.Exists:
		p.advance()
		if _, isInteger := constraint.Integer(p.token); !isInteger && (operator == constraint.Gt || operator == constraint.Lt) {
			return constraint.Clause{}, p.expected("an integer that fits in 64 bits")
		}
		values, err = p.appendValue(nil)
	}
	var clause constraint.Clause
	clause.Adopt(key, operator, values) // its faults were all looked for above, with their positions
	return clause, err
}

func operatorOf(token string) constraint.Operator {
	switch token {
	case "", ",":
		return constraint.Exists
	case "=":
		return constraint.Equals
	case "==":
		return constraint.DoubleEquals
	case "!=":
		return constraint.NotEquals
	case ">":
		return constraint.Gt
	case "<":
		return constraint.Lt
	case "in":
		return constraint.In
	case "notin":
		return constraint.NotIn
	}
	return 0
}

func (p *parser) list() (values []string, err error) {
	if !p.accept("(") {
		return nil, p.expected("'('")
	}
	for more := true; more; more = p.accept(",") {
		if values, err = p.appendValue(values); err != nil {
			return nil, err
		}
	}
	if !p.accept(")") {
		return nil, p.expected("a comma or ')'")
	}
	return values, nil
}

func (p *parser) appendValue(values []string) ([]string, error) {
	if !p.atWord() {
		return append(values, ""), nil
	}
	if !syntax.IsValue(p.token) {
		return nil, p.invalid(syntax.ValueRule)
	}
	values = append(values, p.token)
	p.advance()
	return values, nil
}

func (p *parser) expected(what string) error {
	if p.token == "" {
		return p.invalid("expected " + what + ", but the text ends")
	}
	return p.invalid("expected " + what)
}

func (p *parser) invalid(why string) error {
	return &ParseError{Offset: p.offset, Token: p.token, Problem: why}
}

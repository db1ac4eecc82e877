package metered

import (
	"bytes"
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/muster/muster/internal/limits"
)

const (
	// maxTokens bounds a file, since HCL holds all of its tokens at once.
	maxTokens = 1_000_000
	// maxJoining bounds the bytes that HCL copies to join the lines of a text. It
	// copies all that it has so far for each line, and for each $ and %.
	maxJoining = 20 << 30
	pieceSize  = 8
)

// ParseConfig is hclsyntax.ParseConfig. The file is nil past a limit.
func ParseConfig(text []byte, path string) (*hcl.File, hcl.Diagnostics) {
	if diags := checkText(text, path, hclsyntax.LexConfig); diags != nil {
		return nil, diags
	}
	return hclsyntax.ParseConfig(text, path, hcl.InitialPos)
}

// ParseTemplate is hclsyntax.ParseTemplate. The expression is nil past a limit.
func ParseTemplate(text []byte, path string) (hclsyntax.Expression, hcl.Diagnostics) {
	if diags := checkText(text, path, hclsyntax.LexTemplate); diags != nil {
		return nil, diags
	}
	return hclsyntax.ParseTemplate(text, path, hcl.InitialPos)
}

// ParseExpression is hclsyntax.ParseExpression, for a text that stands at a place.
func ParseExpression(text []byte, at hcl.Range) (hclsyntax.Expression, hcl.Diagnostics) {
	if diags := checkText(text, at.Filename, hclsyntax.LexExpression); diags != nil {
		return &hclsyntax.LiteralValueExpr{Val: cty.DynamicVal, SrcRange: at}, overLimit(at, diags[0].Detail)
	}
	return hclsyntax.ParseExpression(text, at.Filename, at.Start)
}

type lexer func(text []byte, path string, start hcl.Pos) (hclsyntax.Tokens, hcl.Diagnostics)

// checkText finds what would overflow the parser's stack, or stall it.
func checkText(text []byte, path string, lex lexer) hcl.Diagnostics {
	// This spares most texts a second pass.
	if len(text) < limits.Depth && !hasExponent(text) {
		return nil
	}
	// A long text is tried in growing parts, so that too many tokens are never held.
	var tokens hclsyntax.Tokens
	for length := 0; length < len(text); {
		length = min(len(text), max(length+length/2, maxTokens+1))
		tokens, _ = lex(text[:length], path, hcl.InitialPos)
		if len(tokens) > maxTokens {
			return overLimit(tokens[maxTokens].Range, fmt.Sprintf("The file has more words and signs than the limit of %d. Split it.", maxTokens))
		}
	}
	if at := tooDeep(tokens); at != nil {
		return overLimit(*at, fmt.Sprintf("Brackets, blocks and chains of operators are nested deeper than the limit of %d levels.", limits.Depth))
	}
	return checkLiterals(tokens)
}

func hasExponent(text []byte) bool {
	for i := 1; i < len(text); i++ {
		if text[i]|0x20 == 'e' && (text[i-1]-'0' <= 9 || text[i-1] == '.') {
			return true
		}
	}
	return false
}

func checkLiterals(tokens hclsyntax.Tokens) hcl.Diagnostics {
	var joined, copied int64
	for i, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenStringLit, hclsyntax.TokenQuotedLit:
			if joined > 0 {
				// Each join also moves up the pieces that follow.
				copied += joined + int64(len(tokens)-i)*pieceSize
			}
			joined += int64(len(token.Bytes))
			if copied > maxJoining {
				return overLimit(token.Range, "The text has too many lines. Keep it in a file of its own, and read that with file() or as a base.")
			}
			continue
		case hclsyntax.TokenNumberLit:
			if limits.Length(string(token.Bytes)) > limits.Digits {
				return overLimit(token.Range, sentence(limits.ErrDigits))
			}
		}
		joined = 0
	}
	return nil
}

// level is an open bracket, string or directive.
type level struct {
	// links counts the operators and indexes of the present item. Each puts what
	// came before it one level deeper in the syntax tree.
	links int
	// byLines is set where a line's end also ends the item.
	byLines bool
}

// tooDeep gives the place at which the nesting passes the limit, or nil.
func tooDeep(tokens hclsyntax.Tokens) *hcl.Range {
	levels := []level{{byLines: true}}
	depth := 0
	directives := 0
	for i, token := range tokens {
		top := &levels[len(levels)-1]
		switch token.Type {
		case hclsyntax.TokenOBrack:
			if i > 0 && endsValue(tokens[i-1].Type) {
				top.links++
				depth++
			}
			levels = append(levels, level{})
		case hclsyntax.TokenTemplateControl:
			switch wordAfter(tokens, i) {
			case "if", "for":
				directives++
			case "endif", "endfor":
				directives = max(0, directives-1)
			}
			fallthrough
		case hclsyntax.TokenOParen, hclsyntax.TokenOBrace, hclsyntax.TokenTemplateInterp:
			levels = append(levels, level{byLines: token.Type == hclsyntax.TokenOBrace && wordAfter(tokens, i) != "for"})
		case hclsyntax.TokenCParen, hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenTemplateSeqEnd:
			if len(levels) > 1 {
				depth -= top.links
				levels = levels[:len(levels)-1]
			}
		case hclsyntax.TokenComma, hclsyntax.TokenNewline, hclsyntax.TokenComment:
			if token.Type == hclsyntax.TokenComma || top.byLines && bytes.HasSuffix(token.Bytes, []byte("\n")) {
				depth -= top.links
				top.links = 0
			}
		case hclsyntax.TokenPlus, hclsyntax.TokenMinus, hclsyntax.TokenStar, hclsyntax.TokenSlash, hclsyntax.TokenPercent,
			hclsyntax.TokenEqualOp, hclsyntax.TokenNotEqual, hclsyntax.TokenLessThan, hclsyntax.TokenLessThanEq,
			hclsyntax.TokenGreaterThan, hclsyntax.TokenGreaterThanEq, hclsyntax.TokenAnd, hclsyntax.TokenOr,
			hclsyntax.TokenBang, hclsyntax.TokenQuestion, hclsyntax.TokenDot:
			top.links++
			depth++
		}
		if depth+len(levels)-1+directives > limits.Depth {
			return &token.Range
		}
	}
	return nil
}

// endsValue reports whether a [ after such a token may be an index.
func endsValue(kind hclsyntax.TokenType) bool {
	return kind != hclsyntax.TokenOBrack && kind != hclsyntax.TokenOParen && kind != hclsyntax.TokenComma && kind != hclsyntax.TokenEqual
}

// wordAfter is the text of the next token that means anything.
func wordAfter(tokens hclsyntax.Tokens, i int) string {
	for _, token := range tokens[i+1:] {
		if token.Type != hclsyntax.TokenNewline && token.Type != hclsyntax.TokenComment {
			return string(token.Bytes)
		}
	}
	return ""
}

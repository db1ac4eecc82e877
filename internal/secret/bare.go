package secret

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/muster/muster/inventory"
)

// JSON, Python, YAML, shells, URLs and muster's own messages each quote a value in
// their own way, and often one inside another. All that they change is quotes,
// backslashes and white space, or they write a character as its number. The bare
// form of a text undoes that, so a secret has the same one however it was printed.

// bare gives the bare form. Numbered characters are decoded. Quotes, backslashes,
// dollar signs and ASCII's white space go, but for one space between two ASCII letters or
// digits. If place is not nil, it is told where each byte came from.
func bare(text string, place func(Span)) string {
	var form strings.Builder
	form.Grow(len(text))
	afterWord := false
	parted := false
	for at := 0; at < len(text); {
		char, size := nextChar(text[at:])
		from := Span{at, at + size}
		at += size
		if isQuoting(char) {
			parted = true
			continue
		}
		before := form.Len()
		if parted && afterWord && isWord(char) {
			form.WriteByte(' ')
		}
		form.WriteRune(char)
		for range form.Len() - before {
			if place != nil {
				place(from)
			}
		}
		afterWord = isWord(char)
		parted = false
	}
	return form.String()
}

func isWord(char rune) bool {
	return 'a' <= char && char <= 'z' || 'A' <= char && char <= 'Z' || '0' <= char && char <= '9'
}

// isQuoting counts the dollar sign, because shells write $'...'.
func isQuoting(char rune) bool {
	return char == '\\' || char == '"' || char == '\'' || char == '$' || char <= ' ' || char == unicode.MaxASCII
}

// blankEscapes are the letters that stand for white space or a control character
// after a backslash.
const blankEscapes = "abefnrtvE"

// YAML writes each of yamlSpaces as the letter at its place in yamlEscapes.
const (
	yamlEscapes = "N_LP"
	yamlSpaces  = "\u0085\u00a0\u2028\u2029"
)

// nextChar reads one character, which may be written as an escape.
func nextChar(text string) (char rune, size int) {
	if text[0] != '\\' && text[0] != '%' {
		return utf8.DecodeRuneInString(text)
	}
	if char, size := escapedBytes(text); size > 0 {
		return char, size
	}
	if char, size := escapedRune(text); size > 0 {
		return char, size
	}
	if text[0] == '%' {
		return '%', 1
	}
	rest := strings.TrimLeft(text, `\`)
	size = len(text) - len(rest)
	switch {
	case rest == "":
	case strings.IndexByte(blankEscapes, rest[0]) >= 0:
		size++
	case strings.IndexByte(yamlEscapes, rest[0]) >= 0:
		return []rune(yamlSpaces)[strings.IndexByte(yamlEscapes, rest[0])], size + 1
	}
	return '\\', size
}

// escapedBytes reads escaped bytes as UTF-8. One that is no such thing is a
// character's number, as Python and YAML write those below 256.
func escapedBytes(text string) (char rune, size int) {
	var encoded [utf8.UTFMax]byte
	var ends [utf8.UTFMax]int
	count := 0
	for at := 0; !utf8.FullRune(encoded[:count]); count++ {
		value, length := escapedByte(text[at:])
		if length == 0 {
			break
		}
		at += length
		encoded[count] = byte(value)
		ends[count] = at
	}
	char, length := utf8.DecodeRune(encoded[:count])
	if length <= 1 {
		return rune(encoded[0]), ends[0]
	}
	return char, ends[length-1]
}

func escapedByte(text string) (value rune, size int) {
	if strings.HasPrefix(text, "%") {
		return number(text, 1, 2, 16)
	}
	if value, size := escapedNumber(text, "x", 2, 16); size > 0 {
		return value, size
	}
	return escapedNumber(text, "", 3, 8)
}

// escapedRune reads \UXXXXXXXX, \uXXXX, or JSON's pair of those.
func escapedRune(text string) (char rune, size int) {
	if char, size := escapedNumber(text, "U", 8, 16); size > 0 {
		return char, size
	}
	char, size = escapedNumber(text, "u", 4, 16)
	if utf16.IsSurrogate(char) {
		if low, length := escapedNumber(text[size:], "u", 4, 16); length > 0 {
			return utf16.DecodeRune(char, low), size + length
		}
	}
	return char, size
}

// escapedNumber takes any number of backslashes, since each quoting doubles them.
func escapedNumber(text, letter string, digits, base int) (value rune, size int) {
	rest := strings.TrimLeft(text, `\`)
	if len(rest) == len(text) || !strings.HasPrefix(rest, letter) {
		return 0, 0
	}
	return number(text, len(text)-len(rest)+len(letter), digits, base)
}

// number reads the digits at start. The size is where they end, or zero.
func number(text string, start, digits, base int) (value rune, size int) {
	end := start + digits
	if end > len(text) {
		return 0, 0
	}
	parsed, err := strconv.ParseUint(text[start:end], base, 31)
	if err != nil {
		return 0, 0
	}
	return rune(parsed), end
}

// spellings are the secret, and its quoted forms that have another bare form.
func spellings(secret string) []string {
	all := []string{secret}
	// A URL may have a plus for a space, and in it a backslash starts no escape.
	if strings.ContainsAny(secret, ` \`) {
		all = append(all, url.QueryEscape(secret))
	}
	if strings.Contains(secret, `\`) {
		all = append(all, url.PathEscape(secret))
	}
	// Written by their numbers, characters such as "Ä§" read as the UTF-8 of another.
	isLatin1 := func(char rune) bool { return utf8.RuneSelf <= char && char <= unicode.MaxLatin1 }
	if !strings.ContainsFunc(secret, isLatin1) {
		return all
	}
	var numbered strings.Builder
	for _, char := range secret {
		if isLatin1(char) {
			fmt.Fprintf(&numbered, `\x%x`, char)
		} else {
			numbered.WriteRune(char)
		}
	}
	return append(all, numbered.String())
}

// quotings lists the forms of a secret that is nearly all quotes, and so has too
// short a bare form to be known by: quoted once, and one quoting inside another.
func quotings(secret string) []string {
	ways := []func(string) string{
		func(text string) string { return unwrap(strconv.Quote(text)) },
		func(text string) string { return unwrap(strconv.QuoteToASCII(text)) },
		strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\t", `\t`).Replace,
		strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\t", `\t`, `'`, `\'`).Replace,
		strings.NewReplacer(`'`, `''`).Replace,
		strings.NewReplacer(`'`, `'\''`).Replace,
		strings.NewReplacer(`'`, `'"'"'`).Replace,
		strings.NewReplacer("\n", " ").Replace,
		inventory.Printable,
		url.QueryEscape,
		url.PathEscape,
		escapeForJSON,
		escapeForShell,
	}
	var forms []string
	for _, inner := range ways {
		once := inner(secret)
		forms = append(forms, once)
		for _, outer := range ways {
			forms = append(forms, outer(once))
		}
	}
	return forms
}

func unwrap(quoted string) string { return quoted[1 : len(quoted)-1] }

// escapeForJSON writes text as Go does, with & < > as numbers.
func escapeForJSON(text string) string {
	encoded, _ := json.Marshal(text) // text always encodes
	return unwrap(string(encoded))
}

// escapeForShell writes text as bash's printf %q does.
func escapeForShell(text string) string {
	var escaped strings.Builder
	for _, char := range text {
		if strings.ContainsRune(" !\"$&'()*,;<>?[\\]^`{|}", char) {
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(char)
	}
	return escaped.String()
}

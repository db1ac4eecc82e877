package scan

import (
	"encoding/binary"
	"math/bits"
)

// The functions here work on a window that ends in zero padding. A zero byte is
// valid nowhere in JSON, so reaching the padding reads as "not sure".

const (
	eachByte = 0x0101010101010101
	highBits = 0x8080808080808080
	// fastDepth is how many levels fit the bits of skipValid's stack.
	fastDepth = 64
)

// skipSpace returns the position of the first byte from i on that is not white
// space. Half of a state file is indentation, so it takes eight bytes at a time.
func skipSpace(b []byte, i int) int {
	for {
		c := b[i]
		if c > ' ' || c != '\n' && c != ' ' && c != '\r' && c != '\t' {
			return i
		}
		for i++; ; i += 8 {
			if other := binary.LittleEndian.Uint64(b[i:i+8]) ^ (eachByte * ' '); other != 0 {
				i += bits.TrailingZeros64(other) / 8
				break
			}
		}
	}
}

// plainEnd returns the position of the first byte from i on that is a quote, a
// backslash, a control character or not ASCII.
func plainEnd(b []byte, i int) int {
	for ; ; i += 8 {
		w := binary.LittleEndian.Uint64(b[i : i+8])
		// A subtraction sets a byte's high bit when the byte is below the operand.
		// Flipping bit 1 moves the quote next to the control characters.
		if found := (w | ((w ^ eachByte*2) - eachByte*0x21) | ((w ^ eachByte*'\\') - eachByte)) & highBits; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
}

// plainMember reads `"name":` at i. It returns the position of the value's first
// byte, or 0 when it is not sure.
func plainMember(b []byte, i int) (name []byte, value int) {
	if b[i] != '"' {
		i = skipSpace(b, i)
		if b[i] != '"' {
			return nil, 0
		}
	}
	end := plainEnd(b, i+1)
	if b[end] != '"' || b[end+1] != ':' {
		return nil, 0
	}
	value = end + 2
	if b[value] == ' ' {
		value++
	}
	if b[value] <= ' ' {
		return nil, 0
	}
	return b[i+1 : end], value
}

// skipMembers skips the members from i on that the sieve turns away. It returns
// the start of one that passes, that is the last, or that it is not sure of.
func skipMembers(b []byte, i int, sieve *Sieve) int {
	for {
		name, value := plainMember(b, i)
		if value == 0 || sieve.Passes(name) {
			return i
		}
		end, valid := skipValid(b, value)
		if !valid || b[end] != ',' {
			return i
		}
		i = end + 1
	}
}

// skipValid returns the end of the value at i, or where it stopped being sure.
func skipValid(b []byte, i int) (end int, valid bool) {
	var objects uint64 // one bit for each open level, set for an object
	depth := 0

value:
	switch c := b[i]; c {
	case '"':
		i = plainEnd(b, i+1)
		if b[i] != '"' {
			i = escapedEnd(b, i)
			if b[i] != '"' {
				return i, false
			}
		}
		i++
	case '{', '[':
		i++
		if b[i] <= ' ' {
			i = skipSpace(b, i)
		}
		if b[i] == c+2 { // the matching bracket
			i++
			break
		}
		depth++
		if depth >= fastDepth {
			return i, false
		}
		objects <<= 1
		if c == '[' {
			goto value
		}
		objects |= 1
		goto name
	case 't', 'n':
		if word := string(b[i : i+4]); word != "true" && word != "null" {
			return i, false
		}
		i += 4
	case 'f':
		if string(b[i:i+5]) != "false" {
			return i, false
		}
		i += 5
	case ' ', '\n', '\r', '\t':
		i = skipSpace(b, i)
		goto value
	default:
		start := i
		for b[i]-'0' <= 9 {
			i++
		}
		if i == start || b[start] == '0' && i > start+1 || inWord(b[i]) || b[i] == 0 {
			return i, false
		}
	}

	for depth > 0 {
		switch c := b[i]; {
		case c == ',':
			i++
			if objects&1 == 0 {
				goto value
			}
			goto name
		case c == ']'+byte(objects&1)*('}'-']'):
			i++
			depth--
			objects >>= 1
		default:
			start := i
			i = skipSpace(b, i)
			if i == start {
				return i, false
			}
		}
	}
	return i, true

name:
	if b[i] != '"' {
		i = skipSpace(b, i)
		if b[i] != '"' {
			return i, false
		}
	}
	i = plainEnd(b, i+1)
	if b[i] != '"' || b[i+1] != ':' {
		return i, false
	}
	i += 2
	if b[i] == ' ' {
		i++
	}
	goto value
}

// escapedEnd continues a string from a byte that is not plain. It returns the
// position of the closing quote, or of a byte that it is not sure of.
func escapedEnd(b []byte, i int) int {
	for ; ; i = plainEnd(b, i) {
		switch {
		case b[i] >= 0x80:
			i++
		case b[i] != '\\':
			return i
		case b[i+1] == 'u' && isHex(b[i+2]) && isHex(b[i+3]) && isHex(b[i+4]) && isHex(b[i+5]):
			i += 6
		default:
			switch b[i+1] {
			case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
				i += 2
			default:
				return i
			}
		}
	}
}

func isHex(c byte) bool { return c-'0' <= 9 || (c|0x20)-'a' <= 5 }

// inWord reports whether c can be part of a number, true, false or null.
func inWord(c byte) bool {
	return c-'0' <= 9 || (c|0x20)-'a' < 26 || c == '.' || c == '-' || c == '+'
}

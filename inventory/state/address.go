package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/muster/muster/inventory/state/internal/scan"
)

// appendAddress spells a resource's address as Terraform does. It is built from
// its parts, because `show -json` of 0.12 leaves out the module and the key.
func appendAddress(text []byte, r *Resource) []byte {
	for _, step := range r.Modules {
		text = append(append(text, "module."...), step.Name...)
		text = append(appendKey(text, step.Key), '.')
	}
	if r.Data {
		text = append(text, "data."...)
	}
	text = append(append(append(text, r.Type...), '.'), r.Name...)
	return appendKey(text, r.Key)
}

func appendKey(text []byte, key any) []byte {
	switch key := key.(type) {
	case int:
		return append(strconv.AppendInt(append(text, '['), int64(key), 10), ']')
	case string:
		text = append(text, `["`...)
		for i, r := range key {
			switch at := strings.IndexRune("\n\r\t\"\\", r); {
			case at >= 0:
				text = append(text, '\\', `nrt"\`[at])
			case (r == '$' || r == '%') && strings.HasPrefix(key[i+1:], "{"):
				text = append(text, byte(r), byte(r))
			case unicode.IsPrint(r):
				text = append(text, string(r)...)
			case r < 1<<16:
				text = fmt.Appendf(text, `\u%04x`, r)
			default:
				text = fmt.Appendf(text, `\U%08x`, r)
			}
		}
		return append(text, `"]`...)
	}
	return text
}

// splitAddress cuts an address at its dots, leaving keys whole.
func splitAddress(address string) (steps []Step, ok bool) {
	for {
		end := strings.IndexAny(address, ".[")
		if end < 0 {
			end = len(address)
		}
		if end == 0 {
			return nil, false
		}
		step := Step{Name: address[:end]}
		address = address[end:]
		if strings.HasPrefix(address, "[") {
			step.Key, address, ok = cutKey(address[1:])
			if !ok {
				return nil, false
			}
		}
		steps = append(steps, step)
		if address == "" {
			return steps, true
		}
		address, ok = strings.CutPrefix(address, ".")
		if !ok {
			return nil, false
		}
	}
}

// cutKey reads a key and its closing bracket.
func cutKey(text string) (key any, rest string, ok bool) {
	if quoted, err := strconv.QuotedPrefix(text); err == nil {
		name, _ := strconv.Unquote(quoted) // QuotedPrefix has checked it
		rest, ok = strings.CutPrefix(text[len(quoted):], "]")
		return strings.ReplaceAll(strings.ReplaceAll(name, "$${", "${"), "%%{", "%{"), rest, ok
	}
	digits, rest, ok := strings.Cut(text, "]")
	index, err := strconv.Atoi(digits)
	return index, rest, ok && err == nil
}

func cutModules(steps []Step) (modules, rest []Step) {
	for len(steps) >= 2 && steps[0] == (Step{Name: "module"}) {
		modules = append(modules, steps[1])
		steps = steps[2:]
	}
	return modules, steps
}

// parseAddress fills in the fields of a Resource that its address tells.
func parseAddress(address string) (r Resource, ok bool) {
	steps, _ := splitAddress(address)
	r.Modules, steps = cutModules(steps)
	if len(steps) == 3 && steps[0] == (Step{Name: "data"}) {
		r.Data = true
		steps = steps[1:]
	}
	if len(steps) != 2 || steps[0].Key != nil {
		return Resource{}, false
	}
	r.Type = steps[0].Name
	r.Name = steps[1].Name
	r.Key = steps[1].Key
	return r, true
}

const longestModule = 16 << 10

// scanModules reads a module's address. The root's is empty.
func scanModules(s *scan.Scanner) []Step {
	address := s.Text()
	if address == "" {
		return nil
	}
	if len(address) > longestModule {
		s.Fail(fmt.Errorf("a module's address is longer than the limit of %d bytes", longestModule))
		return nil
	}
	steps, ok := splitAddress(address)
	modules, rest := cutModules(steps)
	if !ok || len(rest) > 0 {
		s.Fail(errors.New("expected a module's address, such as module.NAME"))
	}
	return modules
}

// scanKey reads an instance's key.
func scanKey(s *scan.Scanner) any {
	switch key := s.Value().(type) {
	case nil, string:
		return key
	case json.Number:
		if index, ok := wholeNumber(key); ok {
			return int(index)
		}
	}
	s.Fail(errors.New("expected a whole number or a string as an instance's key"))
	return nil
}

// wholeNumber also takes 4.0, which is how some JSON tools write 4 back.
func wholeNumber(number json.Number) (int64, bool) {
	if whole, err := number.Int64(); err == nil {
		return whole, true
	}
	value, err := number.Float64()
	return int64(value), err == nil && value < 1<<53 && value > -(1<<53) && value == float64(int64(value))
}

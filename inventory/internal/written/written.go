// Package written reads an inventory that the operator had Terraform write. Such
// a text is the operator's in its layout, and the state's in its values.
package written

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/format"
)

// Text is an inventory in INI, YAML or JSON.
type Text struct {
	// Where names it in messages.
	Where, Content string
	Sensitive      bool
	// Advice says how to see a mistake in a sensitive text.
	Advice string
}

// Parse keeps templates as Jinja if they are trusted. Otherwise they are literal
// text, and it names the variables that hold one.
func (t Text) Parse(trustJinja bool) (inv *inventory.Inventory, literal []string, err error) {
	parse := format.Parse
	if trustJinja {
		parse = format.ParseTrusted
	} else if format.IsTemplateLike(t.Content) {
		if trusted, err := format.ParseTrusted(t.Where, []byte(t.Content)); err == nil {
			EachVars(trusted, func(_ string, vars inventory.Vars) { literal = append(literal, Templates(vars)...) })
		}
	}
	inv, err = parse(t.Where, []byte(t.Content))
	switch {
	case err != nil && len(literal) > 0:
		return nil, nil, fmt.Errorf("%s is valid only if its {{ }} is Jinja; if you wrote that, set trust_jinja = true in the inventory block", t.Where)
	case err != nil && t.Sensitive:
		return nil, nil, fmt.Errorf("%s is not a valid inventory; it is sensitive, so to see why, %s", t.Where, t.Advice)
	case err != nil:
		return nil, nil, err
	case t.Sensitive:
		EachVars(inv, func(_ string, vars inventory.Vars) { markSensitive(vars) })
	}
	return inv, literal, nil
}

// EachVars visits the variables of every host and group. No two owners are alike.
func EachVars(inv *inventory.Inventory, visit func(owner string, vars inventory.Vars)) {
	for _, host := range inv.Hosts {
		visit("host "+host.Name, host.Vars)
	}
	for _, group := range inv.Groups {
		visit("group "+group.Name, group.Vars)
	}
}

// markSensitive marks every variable but those that only say where to connect:
// masking "22" or "root" in every log would hide nothing and garble much.
func markSensitive(vars inventory.Vars) {
	for name, value := range vars {
		setting, isAnsibles := strings.CutPrefix(name, "ansible_")
		if !isAnsibles || !slices.Contains([]string{"user", "port", "connection", "become"}, strings.TrimPrefix(setting, "ssh_")) {
			vars[name] = inventory.Secret{Value: inventory.Reveal(value)}
		}
	}
}

// Templates names the variables that hold Jinja, at any depth.
func Templates(vars inventory.Vars) (names []string) {
	for name, value := range vars {
		found := false
		inventory.MapLeaves(inventory.Reveal(value), func(leaf any) any {
			_, isJinja := leaf.(inventory.Jinja)
			found = found || isJinja
			return nil
		})
		if found {
			names = append(names, name)
		}
	}
	return names
}

// Trusted turns the templates in a value's texts into Jinja.
func Trusted(value any) any {
	return MapText(value, func(text any) any {
		if text, isString := text.(string); isString && format.IsTemplateLike(text) {
			return inventory.Jinja(text)
		}
		return text
	})
}

// Literal is the inverse of Trusted.
func Literal(value any) any {
	return MapText(value, func(text any) any {
		if jinja, isJinja := text.(inventory.Jinja); isJinja {
			return string(jinja)
		}
		return text
	})
}

// MapText is inventory.MapLeaves that also looks into secrets, which stay secret.
func MapText(value any, change func(leaf any) any) any {
	return inventory.MapLeaves(value, func(leaf any) any {
		if secret, isSecret := leaf.(inventory.Secret); isSecret {
			return inventory.Secret{Value: MapText(secret.Value, change)}
		}
		return change(leaf)
	})
}

package discover

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/state"
)

// Offer is an inventory in the state that muster does not use unless it is named.
type Offer struct {
	// Name is what --output takes: an output's name or a resource's address.
	Name string
	// Setting and Expression make the line of the inventory block that uses it.
	Setting, Expression string
}

// textAttributes are where a resource has the text that it writes or renders.
func textAttributes() []string {
	return []string{"content", "sensitive_content", "content_base64", "rendered", "json"}
}

// textTypes are the types with which people write an inventory, the files first.
func textTypes() []string {
	return []string{
		"local_file", "local_sensitive_file", "aws_s3_object", "aws_s3_bucket_object", "github_repository_file",
		inventorySource, "data.template_file", "template_file",
	}
}

// KeepOffers is what Find needs, beyond Keep, to mention the inventories that
// resources hold. It is apart because such files also hold keys and scripts,
// which a service has no reason to keep.
func KeepOffers() state.Keep {
	types := map[string][]string{}
	for _, name := range textTypes() {
		types[name] = append(textAttributes(), "filename", "key", "file")
	}
	return state.Keep{Types: types}
}

// namedKeep is what the options name beside the machines.
func namedKeep(options Options) (keep state.Keep) {
	if strings.Contains(options.Output, ".") {
		keep.Addresses = map[string][]string{options.Output: append(textAttributes(), "group")}
	}
	if options.OnlyDeclared {
		keep.Types = map[string][]string{inventorySource: {"json", "group"}}
	}
	return keep
}

// heldText gives the text that a resource holds, and the expression that reads it.
func heldText(resource *state.Resource) (held state.Output, expression string) {
	for _, name := range textAttributes() {
		value := resource.Attributes[name]
		content := text(inventory.Reveal(value))
		expression = "resource[" + strconv.Quote(resource.Address) + "]." + name
		if name == "content_base64" {
			decoded, _ := base64.StdEncoding.DecodeString(content) // Terraform refuses any other
			content = string(decoded)
			expression = "base64decode(" + expression + ")"
		}
		if content != "" {
			_, isSecret := value.(inventory.Secret)
			// Old states do not record what a provider's schema calls sensitive.
			isSecret = isSecret || strings.Contains(resource.Type+name, "sensitive") || name == "json"
			return state.Output{Value: content, Sensitive: isSecret}, expression
		}
	}
	return state.Output{}, ""
}

// offerHeldInventories mentions a text once, though a file repeats its template.
func (f *finder) offerHeldInventories() {
	types := textTypes()
	var holders []*state.Resource
	for i := range f.snapshot.Resources {
		if resource := &f.snapshot.Resources[i]; slices.Contains(types, typeKey(resource)) {
			holders = append(holders, resource)
		}
	}
	slices.SortStableFunc(holders, func(a, b *state.Resource) int {
		return slices.Index(types, typeKey(a)) - slices.Index(types, typeKey(b))
	})
	seen := map[any]bool{}
	for _, resource := range holders {
		held, expression := heldText(resource)
		if _, isInventory := inventoryText(held.Value); !isInventory || seen[held.Value] {
			continue
		}
		seen[held.Value] = true
		offer := Offer{Name: resource.Address, Setting: "from", Expression: expression}
		if typeKey(resource) == inventorySource {
			offer = Offer{Name: resource.Address, Setting: "only_declared", Expression: "true"}
		}
		f.Offers = append(f.Offers, offer)
		what := resource.Address
		if file := (paths{"filename", "key", "file"}).text(resource.Attributes); file != "" {
			what += " (" + file + ")"
		}
		f.Notes = append(f.Notes, inventory.Printable(fmt.Sprintf("%s holds an inventory; to use it instead, pass --output %s, or write %s = %s in the inventory block",
			what, shellWord(offer.Name), offer.Setting, offer.Expression)))
	}
}

func shellWord(address string) string {
	if strings.Contains(address, "[") {
		return "'" + address + "'"
	}
	return address
}

// Holds reports whether a snapshot has what Options.Output can name: an output, a
// path into one, or a resource.
func Holds(snapshot *state.Snapshot, name string) bool {
	first, _, _ := strings.Cut(strings.ReplaceAll(name, "[", "."), ".")
	_, isOutput := snapshot.Outputs[first]
	return isOutput || len(instancesAt(snapshot, name)) > 0
}

// instancesAt takes an address with or without its last index.
func instancesAt(snapshot *state.Snapshot, address string) (found []*state.Resource) {
	for i := range snapshot.Resources {
		resource := &snapshot.Resources[i]
		if resource.Address == address || strings.HasPrefix(resource.Address, address+"[") && strings.HasSuffix(address, resource.Type+"."+resource.Name) {
			found = append(found, resource)
		}
	}
	return found
}

// namedText is the inventory that the options give or whose resource they name. It
// is nil when they name an output.
func (f *finder) namedText() (*InventoryText, error) {
	name := f.options.Output
	if _, _, err := f.output(name); f.options.Inventory != nil || err == nil {
		return f.options.Inventory, nil
	}
	instances := instancesAt(f.snapshot, name)
	if len(instances) == 0 {
		return nil, nil
	}
	resource := instances[0]
	held, _ := heldText(resource)
	switch {
	case len(instances) > 1:
		return nil, fmt.Errorf("%s has %d instances; name one, such as %s", name, len(instances), shellWord(resource.Address))
	case held.Value == nil && resource.Pending:
		return nil, fmt.Errorf("the text of %s will be known only after the apply, so its hosts cannot be listed yet", name)
	case held.Value == nil:
		return nil, fmt.Errorf("%s has no text in %s; name the attribute with `from` in the inventory block", name, strings.Join(textAttributes(), ", "))
	}
	return &InventoryText{Where: resource.Address, Value: held.Value, Sensitive: held.Sensitive}, nil
}

package discover

import (
	"fmt"
	"slices"

	"github.com/muster/muster/inventory"
)

// checkKept refuses a snapshot from which the machines or clusters were left out
// when it was read. Its outputs would otherwise pass for the hosts.
func (f *finder) checkKept() error {
	kept := map[string]bool{}
	last := ""
	for i := range f.snapshot.Resources {
		if resource := &f.snapshot.Resources[i]; !resource.Data && resource.Type != last {
			last = resource.Type
			kept[last] = true
		}
	}
	anyKept := false
	lacksHosts := false
	var missing []string
	for _, name := range sortedKeys(f.snapshot.Types) {
		entry := f.known[name]
		isHost := entry.machine != nil || entry.cluster != nil || name == "ansible_host" ||
			slices.ContainsFunc(f.options.Custom, func(t MachineType) bool { return t.Type == name })
		anyKept = anyKept || isHost && kept[name]
		lacksHosts = lacksHosts || isHost && !kept[name]
		if !kept[name] && (isHost || entry.attachment != nil) {
			missing = append(missing, name)
		}
	}
	const advice = "read it with discover.Keep, or the Keep of your rules.Rules"
	switch {
	case len(missing) == 0 || !anyKept && !lacksHosts:
	case anyKept || f.options.Output != "":
		// The caller may have chosen these types, or need only the output.
		f.unkept = fmt.Sprintf("the state was read without its %s, so hosts or addresses may be missing; %s", abridge(missing), advice)
	default:
		return fmt.Errorf("the state was read without its %s; %s", inventory.Printable(abridge(missing)), advice)
	}
	return nil
}

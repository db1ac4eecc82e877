package rules

import (
	"errors"
	"fmt"
	"slices"

	"github.com/muster/muster/inventory"
)

// Check returns the require blocks that fail. Build does not check them, so that a
// destroyed cluster still loads and a guard can hold it.
func (r *Result) Check() error {
	scope := r.ownScope()
	var refusals []error
	for _, required := range slices.Concat(r.rules.preset.requirements, r.rules.own.requirements) {
		replaced := slices.ContainsFunc(r.rules.own.requirements, func(own *requirement) bool {
			return own.name == required.name && own != required
		})
		if !replaced {
			refusals = append(refusals, required.check(scope, r.rules.Preset))
		}
	}
	return errors.Join(refusals...)
}

func (required *requirement) check(scope *Scope, preset string) error {
	value, err := required.condition.once(scope)
	if err != nil {
		return err
	}
	if met, err := required.condition.truth(nil, value); met || err != nil {
		return err
	}
	var message any = fmt.Sprintf("the requirement %q is not met", required.name)
	if required.message != nil {
		message, err = required.message.once(scope)
		if err != nil {
			return err
		}
	}
	origin := place(required.condition.at())
	if required.condition.inPreset {
		origin = "preset " + preset
	}
	return fmt.Errorf("%s: %s", origin, inventory.Printable(fmt.Sprint(message)))
}

func (r *Result) ownScope() *Scope {
	scope := r.Scope(r.Inventory)
	if r.rules.template == nil {
		// With no template, the inventory's groups are the result's, which are indexed
		// already.
		scope.groups = &r.groups
	}
	return scope
}

// remind notes the variables that the installer needs and only the operator can
// supply. Their absence is no error, since they may be in group_vars or extra_vars.
func (b *builder) remind() error {
	if b.rules.VarsDir != "" {
		return nil
	}
	scope := b.ownScope()
	inv := b.Inventory
	for _, reminder := range slices.Concat(b.rules.preset.reminders, b.rules.own.reminders) {
		if slices.ContainsFunc(inv.Groups, func(g *inventory.Group) bool { return g.Vars[reminder.name] != nil }) ||
			slices.ContainsFunc(inv.Hosts, func(h *inventory.Host) bool { return h.Vars[reminder.name] != nil }) {
			continue
		}
		if when := reminder.condition; when != nil {
			value, err := when.once(scope)
			if err != nil {
				return err
			}
			if due, err := when.truth(nil, value); err != nil {
				return err
			} else if !due {
				continue
			}
		}
		message, err := reminder.message.once(scope)
		if err != nil {
			return err
		}
		b.Notes = append(b.Notes, inventory.Printable(fmt.Sprintf("%s is not set: %v", reminder.name, message)))
	}
	return nil
}

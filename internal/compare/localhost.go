package compare

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/inventory"
)

// localhost is the host that Ansible makes up for a play on the controller. It is in
// no listing, and has the variables of the group all.
const localhost = "localhost"

// weighLocalhost adds the differences that only a play on localhost would see. It
// passes over ansible_* variables, since nobody logs in there.
func (c *comparison) weighLocalhost(ctx context.Context, o *outcome, view string) (err error) {
	if _, isListed := o.today.vars[localhost]; isListed {
		return nil
	}
	if o.today.ofLocalhost == nil {
		if o.today.ofLocalhost, err = c.lister.localhost(ctx, o.today.source, view); err != nil {
			return err
		}
	}
	muster, err := c.lister.localhost(ctx, o.muster.source, view)
	if err != nil {
		return err
	}
	alone := func(vars inventory.Vars) *listing {
		vars = maps.Clone(vars)
		maps.DeleteFunc(vars, func(name string, _ any) bool { return strings.HasPrefix(name, "ansible_") })
		return &listing{hosts: []string{localhost}, vars: map[string]inventory.Vars{localhost: vars}}
	}
	c.sortInto(o, differVariables(alone(o.today.ofLocalhost), alone(muster), func(host string) string { return host }, c.secrecy))
	return nil
}

// localhostLines sets in the group all what every host has already, but localhost lacks.
func (c *closer) localhostLines() (lines draft) {
	for _, d := range c.differences {
		if d.Kind != Variable || d.Today == nil || c.today.ofLocalhost == nil || !slices.Equal(d.Hosts, []string{localhost}) {
			continue
		}
		if l, ok := c.constant(d.Name, c.today.ofLocalhost, inventory.All); ok {
			l.group = inventory.All
			l.setting = groupVars
			lines = append(lines, l)
		}
	}
	return lines
}

package inventory

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxValueDepth is well within what Python's parsers nest.
const maxValueDepth = 64

// Problem is why an inventory is refused. It never holds a variable's value.
type Problem struct {
	// One of Host and Group names the culprit.
	Host, Group string
	// Resource is where the host came from, when that is known.
	Resource string
	Reason   string
}

func (p *Problem) Error() string {
	switch {
	case p.Resource != "":
		return fmt.Sprintf("host %q (%s): %s", p.Host, Printable(p.Resource), p.Reason)
	case p.Host != "":
		return fmt.Sprintf("host %q: %s", p.Host, p.Reason)
	}
	return fmt.Sprintf("group %q: %s", p.Group, p.Reason)
}

func hostProblem(host *Host, format string, args ...any) error {
	return &Problem{Host: host.Name, Resource: host.Resource, Reason: fmt.Sprintf(format, args...)}
}

func groupProblem(group *Group, format string, args ...any) error {
	return &Problem{Group: group.Name, Reason: fmt.Sprintf(format, args...)}
}

// Validate returns, as a *Problem, the first thing that would make Ansible or
// ssh read something other than what the inventory says.
//
// A group's name may hold dots and hyphens, as in inventories that people
// write, and a host may have it too. Names that muster makes up go through GroupName.
func (inv *Inventory) Validate() error {
	groups, err := indexGroups(inv.Groups, inv.LooseGroupNames)
	if err != nil {
		return err
	}
	hosts := make(map[string]int, len(inv.Hosts))
	for i, host := range inv.Hosts {
		if err := host.Validate(); err != nil {
			return err
		}
		if first, taken := hosts[host.Name]; taken {
			other := "another host"
			if resource := inv.Hosts[first].Resource; resource != "" {
				other = Printable(resource)
			}
			return hostProblem(host, "%s has the same name; rename one of them", other)
		}
		hosts[host.Name] = i
	}
	lastListedIn := make([]*Group, len(inv.Hosts))
	for _, group := range inv.Groups {
		for _, name := range group.Hosts {
			i, known := hosts[name]
			if !known {
				return groupProblem(group, "its member %q is not a host of the inventory", name)
			}
			if lastListedIn[i] == group {
				return groupProblem(group, "it lists the host %q twice", name)
			}
			lastListedIn[i] = group
		}
	}
	return validateAncestry(inv.Groups, groups)
}

// Validate is the part of Inventory.Validate that needs only this host.
func (h *Host) Validate() error {
	if h.Name == All || h.Name == Ungrouped {
		return hostProblem(h, "Ansible keeps that name for a group; rename the host")
	}
	if !ValidHostName(h.Name) {
		return hostProblem(h, "a name is an IP address, or letters, digits, '_', '.' and '-' that start with neither of the last two")
	}
	if h.Address != "" && !acceptableAddress(h.Address, h.Vars) {
		return hostProblem(h, "its address is neither an IP address nor a host name; a port belongs in ansible_port")
	}
	if jump := h.Jump; jump != nil {
		if !ValidAddress(jump.Address) || jump.User != "" && !ValidUser(jump.User) || jump.Port < 0 || jump.Port > 65535 {
			return hostProblem(h, "its bastion %q is not a valid [USER@]ADDRESS[:PORT]", jump.String())
		}
	}
	if err := h.Vars.Validate(); err != nil {
		return hostProblem(h, "%v", err)
	}
	return nil
}

func indexGroups(groups []*Group, loose bool) (map[string]*Group, error) {
	index := make(map[string]*Group, len(groups))
	for _, group := range groups {
		switch {
		case !isWord(group.Name, ".-") && (!loose || !isLooseName(group.Name)):
			return nil, groupProblem(group, "a name is letters, digits and underscores, such as %q", GroupName(group.Name))
		case group.Name == "_meta":
			return nil, groupProblem(group, "dynamic inventories keep that name for host variables; rename the group")
		case group.Name == Ungrouped && len(group.Hosts)+len(group.Children) > 0:
			return nil, groupProblem(group, "Ansible chooses the members of that group; use another name")
		case index[group.Name] != nil:
			return nil, groupProblem(group, "it is declared twice")
		}
		if err := group.Vars.Validate(); err != nil {
			return nil, groupProblem(group, "%v", err)
		}
		index[group.Name] = group
	}
	return index, nil
}

// isLooseName refuses braces because Ansible evaluates the names in group_names.
func isLooseName(name string) bool {
	return strings.TrimSpace(name) != "" && !isMagicKey(name) && len(name) <= 2*maxNameLength && utf8.ValidString(name) &&
		!strings.HasPrefix(name, "#") && !strings.ContainsFunc(name, func(r rune) bool { return r == '{' || !unicode.IsPrint(r) })
}

// validateAncestry checks that children exist and that no group contains itself.
func validateAncestry(groups []*Group, index map[string]*Group) error {
	const open, closed = 1, 2
	state := map[*Group]int{}
	var path []string
	var visit func(group *Group) error
	visit = func(group *Group) error {
		if len(group.Children) == 0 || state[group] == closed {
			return nil
		}
		path = append(path, group.Name)
		if state[group] == open {
			cycle := path[slices.Index(path, group.Name):]
			return groupProblem(group, "it contains itself: %s; remove one of these children", strings.Join(cycle, " -> "))
		}
		state[group] = open
		listed := make(map[string]bool, len(group.Children))
		for _, name := range group.Children {
			switch {
			case name == All || name == Ungrouped:
				return groupProblem(group, "%q cannot be a child of another group", name)
			case index[name] == nil:
				return groupProblem(group, "its child %q is not a group; declare it or remove it", name)
			case listed[name]:
				return groupProblem(group, "it lists the child %q twice", name)
			}
			listed[name] = true
			if err := visit(index[name]); err != nil {
				return err
			}
		}
		state[group] = closed
		path = path[:len(path)-1]
		return nil
	}
	for _, group := range groups {
		if err := visit(group); err != nil {
			return err
		}
	}
	return nil
}

// validateConnection checks a variable if it becomes an argument of ssh.
func validateConnection(name string, value any, vars Vars) error {
	switch name {
	case "ansible_host", "ansible_ssh_host":
		if address, ok := literalText(value); ok && !acceptableAddress(address, vars) {
			return errors.New("is neither an IP address nor a host name; a port belongs in ansible_port")
		}
	case "ansible_user", "ansible_ssh_user":
		if user, ok := literalText(value); ok && !isArgument(user) {
			return errors.New("starts with '-' or holds a quote or a control character, which ssh could take for an option")
		}
	}
	return nil
}

// acceptableAddress lets connections other than SSH name their targets in their
// own ways, as in lxd's remote:container.
func acceptableAddress(address string, vars Vars) bool {
	if ValidAddress(address) {
		return true
	}
	connection, _ := literalText(vars["ansible_connection"])
	return !OverSSH(connection) && isWord(address, ".-:/@")
}

// OverSSH reports whether a value of ansible_connection, or its absence, means SSH.
func OverSSH(connection string) bool {
	switch connection[strings.LastIndexByte(connection, '.')+1:] {
	case "", "smart", "ssh", "paramiko", "paramiko_ssh":
		return true
	}
	return false
}

func isArgument(text string) bool {
	return !strings.HasPrefix(text, "-") && !strings.ContainsFunc(text, func(r rune) bool { return r == '"' || !unicode.IsPrint(r) })
}

func literalText(value any) (string, bool) {
	if secret, ok := value.(Secret); ok {
		return literalText(secret.Value)
	}
	text, ok := value.(string)
	return text, ok
}

// Validate reports a name or a value that some format could not carry, or
// that ssh could take for an option.
func (v Vars) Validate() error {
	var first error
	var firstName string
	for name, value := range v {
		// The smallest name is reported, so that the message is always the same.
		if first != nil && name > firstName {
			continue
		}
		if !ValidVariableName(name) {
			first = fmt.Errorf("%q cannot be a variable's name; use letters, digits and underscores", name)
			firstName = name
		} else if err := cmp.Or(validateValue(value, 0), validateConnection(name, value, v)); err != nil {
			first = fmt.Errorf("the variable %s %w", name, err)
			firstName = name
		}
	}
	return first
}

func validateValue(value any, depth int) error {
	if depth > maxValueDepth {
		return fmt.Errorf("is nested more than %d deep", maxValueDepth)
	}
	switch value := value.(type) {
	case nil, bool:
	case string:
		return validateText(value)
	case Jinja:
		return validateText(string(value))
	case Secret:
		return validateValue(value.Value, depth)
	case json.Number:
		if value == "" || !isDigit(value[len(value)-1]) || value[0] != '-' && !isDigit(value[0]) || !json.Valid([]byte(value)) {
			return errors.New("holds a number that JSON cannot spell")
		}
	case []any:
		for _, item := range value {
			if err := validateValue(item, depth+1); err != nil {
				return err
			}
		}
	case Vars:
		return validateValue(map[string]any(value), depth)
	case map[string]any:
		for key, item := range value {
			if isMagicKey(key) {
				return fmt.Errorf("holds the key %s, for which Ansible would replace the whole dictionary; leave that key out", key)
			}
			if err := cmp.Or(validateText(key), validateValue(item, depth+1)); err != nil {
				return err
			}
		}
	default:
		return fmt.Errorf("holds a %T, which is not an Ansible value", value)
	}
	return nil
}

func validateText(text string) error {
	if !utf8.ValidString(text) {
		return errors.New("holds bytes that are not UTF-8; pass them through base64encode")
	}
	return nil
}

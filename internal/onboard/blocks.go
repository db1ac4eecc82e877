package onboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/muster/muster/internal/compare"
	"github.com/muster/muster/internal/hcltext"
	"github.com/muster/muster/internal/localhost"
	"github.com/muster/muster/internal/prose"
	"github.com/muster/muster/inventory"
)

// takeBlocks has compare write the block, and reports whether it could.
func (f *fitting) takeBlocks(ctx context.Context) (done bool, err error) {
	today := f.shown(f.today.Path)
	if !f.canReread() {
		f.login = f.completed(f.login, commonLogin(f.today.Static))
		f.open("Once muster can read the state, `%s` prints the blocks that give the groups and variables of %s.", f.Compare, today)
		return false, nil
	}
	report, err := f.compare(ctx)
	if errors.Is(err, context.Canceled) {
		return false, err
	}
	if err != nil {
		f.login = f.completed(f.login, commonLogin(f.today.Static))
		f.open("The groups and variables of %s are not carried over: %v\nOnce that is mended, `%s` prints the blocks for them.", today, err, f.Compare)
		return false, nil
	}
	strangers := strangersOf(report)
	if len(strangers) == report.Hosts && report.Blocks == "" {
		f.login = f.completed(f.login, commonLogin(f.today.Static))
		f.Compare = ""
		text := fmt.Sprintf("No host of %s is a machine in the state. If that file is out of date, the state's machines take their place", today)
		if names := otherVariables(f.today.Static); len(names) > 0 {
			text += ", but without these variables: " + prose.List(names, 8)
		}
		f.open("%s.", text)
		return true, nil
	}
	f.followsToday = true
	// The ssh block has what the commands gave, which is no variable today. The bastion
	// block needs its group.
	remaining := slices.DeleteFunc(slices.Clone(report.Remaining), func(d compare.Difference) bool {
		return d.Today == nil && (d.Kind == compare.Variable && slices.Contains(f.flagVariables(), d.Name) ||
			d.Kind == compare.Group && d.Name == inventory.Bastions && f.jump)
	})
	if len(remaining) > 0 {
		var names []string
		for _, d := range remaining {
			names = append(names, d.Name)
		}
		f.open("These would still differ from %s: %s.", today, prose.List(slices.Compact(names), 8))
	}
	if report.Blocks == "" {
		return true, nil
	}
	body, err := f.withoutStaleLines(report.Blocks, strangers)
	if err != nil {
		return false, err
	}
	f.settings += "\n" + hcltext.Comment("These give the names, groups and variables that "+f.written(f.today.Path)+" had.") + body
	if names := unlistedOf(report); len(names) > 0 && strings.Contains(body, "exclude ") {
		f.open("%s lacks these machines, so the inventory block excludes them: %s.", today, prose.List(names, 8))
	}
	f.noteFixedAddresses(body)
	if names := secretsOf(body); len(names) > 0 {
		f.open("The secrets of %s were not copied. Export them as %s, or move them to a vault.", today, prose.List(names, 8))
	}
	return true, nil
}

// strangersOf lists today's hosts that are no machine in the state.
func strangersOf(report *compare.Report) (names []string) {
	for _, d := range report.Differences {
		if d.Kind == compare.Host && d.Muster == nil {
			names = append(names, d.Name)
		}
	}
	return names
}

// unlistedOf lists the machines that today's inventory lacks.
func unlistedOf(report *compare.Report) (names []string) {
	for _, d := range report.Differences {
		if d.Kind == compare.Host && d.Today == nil {
			names = append(names, d.Name)
		}
	}
	return names
}

// withoutStaleLines gives the body of compare's block. Unless the user wants them,
// it leaves out the hosts and addresses that the state lacks: such an address may
// be someone else's by now.
func (f *fitting) withoutStaleLines(block string, strangers []string) (string, error) {
	file, diags := hclsyntax.ParseConfig([]byte(block), "", hcl.InitialPos)
	if diags.HasErrors() {
		return "", diags
	}
	inner := file.Body.(*hclsyntax.Body).Blocks[0]
	source := func(node hclsyntax.Node) string { return string(node.Range().SliceBytes([]byte(block))) }
	body := block[inner.OpenBraceRange.End.Byte+1 : inner.CloseBraceRange.Start.Byte]
	today := f.shown(f.today.Path)

	if base, remote := inner.Body.Attributes["base"], slices.DeleteFunc(slices.Clone(strangers), localhost.IsName); base != nil && len(remote) > 0 {
		problem := fmt.Sprintf("%s has hosts that the state lacks: %s.", today, prose.List(remote, 5))
		choice, _, err := f.ask(problem+" Keep them?", []string{"no, they have gone", "yes"})
		if err != nil {
			return "", err
		}
		if choice == 0 {
			body = strings.Replace(body, source(base), strings.TrimSuffix(hcltext.Comment(strings.ReplaceAll(source(base), "\n  ", "\n")), "\n"), 1)
			f.open("%s They were left out. To keep them, uncomment `base` in the inventory block.", problem)
		}
	}

	following := body
	var stale []string
	if address := inner.Body.Attributes["address"]; address != nil {
		var setting string
		setting, stale = f.followingTheState(source(address), addressRow)
		// The comment above the line speaks of fixed addresses.
		above := regexp.MustCompile(`(?m)(^ *#.*\n)* *` + regexp.QuoteMeta(source(address)))
		following = above.ReplaceAllLiteralString(following, setting)
	}
	for _, group := range inner.Body.Blocks {
		if vars := group.Body.Attributes["host_vars"]; vars != nil {
			setting, more := f.followingTheState(source(vars), addressVariable)
			following = strings.Replace(following, source(vars), setting, 1)
			stale = append(stale, more...)
		}
	}
	if len(stale) > 0 {
		problem := fmt.Sprintf("%s gives machines addresses that the state does not: %s.", today, prose.List(slices.Compact(slices.Sorted(slices.Values(stale))), 5))
		choice, _, err := f.ask(problem+" Which is right?", []string{"the state", "the inventory"})
		if err != nil || choice == 1 {
			return body, err
		}
		f.open("%s The state was taken to be right.", problem)
	}
	return f.withJumpsThatFollow(following, stale), nil
}

// withJumpsThatFollow has a jump through a host's stale address go through that host.
func (f *fitting) withJumpsThatFollow(body string, stale []string) string {
	hostsAt := map[string][]string{}
	resolver := inventory.NewResolver(f.today.Static, inventory.VarFiles{})
	for _, host := range f.today.Static.Hosts {
		if address := resolver.Connection(host).Address; slices.Contains(stale, address) && address != host.Name {
			hostsAt[address] = append(hostsAt[address], host.Name)
		}
	}
	follow := func(address string) string {
		if len(hostsAt[address]) != 1 {
			return address
		}
		return "${one([for h in group.all : h.address if h.name == " + hcltext.Quote(hostsAt[address][0]) + "])}"
	}
	var following strings.Builder
	for line := range strings.Lines(body) {
		if proxyOption.MatchString(line) {
			line = ipAddress.ReplaceAllStringFunc(line, follow)
		}
		following.WriteString(line)
	}
	return following.String()
}

// addressFields has, for each address in the states, the field that gives it.
func (f *fitting) addressFields() map[string]string {
	fields := map[string]string{}
	for _, s := range f.stacks {
		for _, m := range s.members[0].Machines {
			fields[m.Host.PrivateIP] = "host.private_ip"
			fields[m.Host.PublicIP] = "host.public_ip"
		}
	}
	return fields
}

var ipAddress = regexp.MustCompile(`\b\d+\.\d+\.\d+\.\d+\b`)

// noteFixedAddresses looks for addresses in the variables that were copied.
func (f *fitting) noteFixedAddresses(body string) {
	fields := f.addressFields()
	ofMachines, ofProxies := map[string]bool{}, map[string]bool{}
	for line := range strings.Lines(body) {
		_, value, _ := strings.Cut(line, " = ")
		for _, address := range ipAddress.FindAllString(value, -1) {
			if fields[address] != "" {
				ofMachines[address] = true
			} else if proxyOption.MatchString(value) {
				ofProxies[address] = true
			}
		}
	}
	if addresses := slices.Sorted(maps.Keys(ofProxies)); len(addresses) > 0 {
		f.open("The inventory block jumps through %s, which the state lacks. Correct that if it is a bastion's old address.", prose.List(addresses, 5))
	}
	if addresses := slices.Sorted(maps.Keys(ofMachines)); len(addresses) > 0 {
		f.open("The inventory block has %s as text, which will not follow the state. An expression such as group.NAME[0].address would.", prose.List(addresses, 5))
	}
}

var (
	// addressRow is a row of the table in which compare lists the addresses that no rule gives.
	addressRow = regexp.MustCompile(`(?m)^( *".*" *= )"([^"]+)"$`)
	// addressVariable is how it gives those that `address` cannot.
	addressVariable = regexp.MustCompile(`(?m)^( *ansible_(?:ssh_)?host *= )"([^"]+)"$`)
)

// followingTheState replaces each fixed address by the field that has it. Those that
// no machine has are stale, and give way to muster's own choice.
func (f *fitting) followingTheState(setting string, rows *regexp.Regexp) (following string, stale []string) {
	fields := f.addressFields()
	following = rows.ReplaceAllStringFunc(setting, func(row string) string {
		parts := rows.FindStringSubmatch(row)
		if fields[parts[2]] == "" {
			stale = append(stale, parts[2])
		}
		return parts[1] + cmp.Or(fields[parts[2]], "host.address")
	})
	return following, stale
}

var secretReference = regexp.MustCompile(`= env\("(\w+)"\)`)

func secretsOf(body string) (names []string) {
	for _, match := range secretReference.FindAllStringSubmatch(body, -1) {
		names = append(names, match[1])
	}
	return names
}

// otherVariables names an inventory's variables that a login does not cover.
func otherVariables(static *inventory.Inventory) []string {
	names := inventory.Vars{}
	for _, host := range static.Hosts {
		maps.Copy(names, host.Vars)
	}
	for _, group := range static.Groups {
		maps.Copy(names, group.Vars)
	}
	shared := commonLogin(static)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(names)), func(name string) bool {
		short := strings.TrimPrefix(strings.TrimPrefix(name, "ansible_"), "ssh_")
		return short != name && (short == "host" || short == "user" && shared.User != "" ||
			short == "port" && shared.Port != "" || short == "private_key_file" && shared.KeyFile != "")
	})
}

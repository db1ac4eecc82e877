package onboard

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/ansiblecfg"
	"github.com/muster/muster/internal/hcltext"
	"github.com/muster/muster/internal/localhost"
	"github.com/muster/muster/internal/prose"
	"github.com/muster/muster/internal/repo"
)

// step is a playbook, with the command that runs it today if one is written down.
type step struct {
	playbook *repo.Playbook
	command  repo.Command
	// hosts is its limit, or empty.
	hosts string
}

// occasional matches the playbooks that are not for every change of the machines.
var occasional = regexp.MustCompile(`(?i)(^|[^a-z])(destroy|delete|remove|reset|tear.?down|clean(.?up)?|purge|wipe|uninstall|decommission|` +
	`drain|roll.?back|restore|recover|backup|stop|down|shutdown|reboot|restart|upgrade|migrate|rotate|scale|tests?|ping|check|verify|debug|packer)([^a-z]|$)`)

func stem(p *repo.Playbook) string {
	return strings.TrimSuffix(filepath.Base(p.Path), filepath.Ext(p.Path))
}

// isRoutine also rules out a playbook for localhost alone, which may well run Terraform.
func isRoutine(p *repo.Playbook) bool {
	return !occasional.MatchString(stem(p)) && slices.ContainsFunc(p.WithImports(), func(p *repo.Playbook) bool {
		return slices.ContainsFunc(p.Patterns, func(pattern repo.Pattern) bool { return !localhost.IsName(pattern.Text) })
	})
}

func (f *fitting) chooseSteps() error {
	playbooks, why := f.entryPlaybooks()
	if len(playbooks) == 0 && f.Ask != nil {
		choices := []string{"none for now"}
		for _, p := range f.project.Entries {
			choices = append(choices, f.shown(p.Path))
		}
		choice, err := f.Ask("Which playbook should run when the machines change?", choices)
		if err != nil {
			return err
		}
		playbooks = f.project.Entries[max(choice-1, 0):choice]
	}
	var paths []string
	for _, p := range playbooks {
		paths = append(paths, f.shown(p.Path))
		f.steps = append(f.steps, f.newStep(p))
	}
	f.HasSteps = len(f.steps) > 0
	if !f.HasSteps {
		f.open("Nothing shows which playbooks should run, or in which order. The file has a step for each as a comment.")
		return nil
	}
	f.found("Playbooks", "%s%s", strings.Join(paths, ", "), why)
	for _, s := range f.steps {
		if s.command.Playbook != nil && s.command.Origin == repo.InTerraform {
			f.open("%s runs %s too. Remove that provisioner once muster has taken over.", f.shown(s.command.File), filepath.Base(s.playbook.Path))
		}
		if names := f.unknownExtraVars(s.command); len(names) > 0 {
			f.open("%s passes %s with -e. Set extra_vars on the step for %s.", f.shown(s.command.File), prose.List(names, 5), filepath.Base(s.playbook.Path))
		}
	}
	return nil
}

// entryPlaybooks gives nothing unless the repository shows what is run.
func (f *fitting) entryPlaybooks() (playbooks []*repo.Playbook, why string) {
	entries := slices.DeleteFunc(slices.Clone(f.project.Entries), func(p *repo.Playbook) bool { return !isRoutine(p) })
	sole := func(wanted func(*repo.Playbook) bool) []*repo.Playbook {
		if found := slices.DeleteFunc(slices.Clone(entries), func(p *repo.Playbook) bool { return !wanted(p) }); len(found) == 1 {
			return found
		}
		return nil
	}
	run, by := f.runInTurn()
	site := sole(func(p *repo.Playbook) bool { return stem(p) == "site" })
	switch {
	case len(run) > 0 && (site == nil || by.Origin == repo.InTerraform || by.Origin == repo.InScript && slices.Contains(run, site[0])):
		return run, ", as in " + f.shown(by.File)
	case site != nil:
		return site, ""
	}
	for _, wanted := range []func(*repo.Playbook) bool{
		func(*repo.Playbook) bool { return true },
		func(p *repo.Playbook) bool { return stem(p) == "main" || stem(p) == "playbook" },
		func(p *repo.Playbook) bool { return len(p.Imports) > 1 },
	} {
		if found := sole(wanted); found != nil {
			return found, ""
		}
	}
	return nil, ""
}

// runInTurn lists the playbooks that the surest file runs, in its order, and gives
// the first of its commands.
func (f *fitting) runInTurn() (playbooks []*repo.Playbook, first repo.Command) {
	for _, c := range f.project.Commands {
		if c.Origin == repo.InTargets || !isRoutine(c.Playbook) {
			continue
		}
		if len(playbooks) == 0 {
			first = c
		}
		// A manual also shows how to run the parts of a playbook.
		covers := func(p *repo.Playbook) bool { return slices.Contains(p.WithImports(), c.Playbook) }
		if isBeside(c, first) && !slices.ContainsFunc(playbooks, covers) {
			parts := c.Playbook.WithImports()
			playbooks = append(slices.DeleteFunc(playbooks, func(p *repo.Playbook) bool { return slices.Contains(parts, p) }), c.Playbook)
		}
	}
	return playbooks, first
}

// isBeside reports whether two commands are of one procedure. Terraform's files count as one.
func isBeside(c, other repo.Command) bool {
	return c.File == other.File || c.Origin == repo.InTerraform && filepath.Dir(c.File) == filepath.Dir(other.File)
}

// newStep prefers a command that runs the whole playbook on all its hosts.
func (f *fitting) newStep(p *repo.Playbook) step {
	commands := slices.DeleteFunc(slices.Clone(f.project.Commands), func(c repo.Command) bool { return c.Playbook != p })
	isWhole := func(c repo.Command) bool { return c.Limit == "" && len(c.Tags)+len(c.SkipTags) == 0 }
	slices.SortStableFunc(commands, func(a, b repo.Command) int { return order(isWhole(a), isWhole(b)) })
	if len(commands) == 0 {
		return step{playbook: p}
	}
	return step{playbook: p, command: commands[0]}
}

// unknownExtraVars names the -e arguments that are not a file. Their values may be
// secret, or a manual's examples, so they are not copied.
func (f *fitting) unknownExtraVars(c repo.Command) (names []string) {
	for _, argument := range c.ExtraVars {
		if strings.HasPrefix(argument, "@") && repo.IsLiteral(argument) {
			continue
		}
		found := extraVarName.FindAllStringSubmatch(argument, -1)
		for _, match := range found {
			if f.knownExtraVars(c)[match[1]] == "" {
				names = append(names, match[1])
			}
		}
		if len(found) == 0 {
			names = append(names, unnamed)
		}
	}
	return names
}

// unnamed stands for the variables of an -e whose names cannot be told.
const unnamed = "variables"

// knownExtraVars has an expression for each -e argument that is an attribute in the state.
func (f *fitting) knownExtraVars(c repo.Command) map[string]string {
	known := map[string]string{}
	if f.lead().Reading == nil || !f.isInRoot(c) {
		return known
	}
	for name, value := range c.Values {
		for _, resource := range f.lead().Snapshot.Resources {
			if _, isText := resource.Attributes[value.Attribute].(string); isText && resource.Address == value.Resource {
				known[name] = "resource[" + hcltext.Quote(value.Resource) + "]." + value.Attribute
			}
		}
	}
	return known
}

var extraVarName = regexp.MustCompile(`(?:^|\s)(\w+)=`)

func (f *fitting) stepsText() string {
	text := "# Steps run in file order, on the events in `on`. A change in a playbook, or in\n# what `watch` lists, is an update.\n"
	var names, blocks []string
	for _, s := range f.steps {
		block := f.stepText(s, &names)
		if !f.HasSteps {
			block = hcltext.Comment(block)
		}
		blocks = append(blocks, block)
	}
	var unused []string
	for _, p := range f.project.Entries {
		if len(f.steps) == 0 && len(blocks) < 10 {
			s := f.newStep(p)
			s.hosts = literalLimit(s.command)
			blocks = append(blocks, hcltext.Comment(f.stepText(s, &names)))
		} else if !slices.ContainsFunc(f.steps, func(s step) bool { return s.playbook == p }) {
			unused = append(unused, f.written(p.Path))
		}
	}
	if len(unused) > 0 {
		blocks = append(blocks, hcltext.Comment("These playbooks have no step:\n  "+prose.Join(unused, "\n  ", 20)))
	}
	return text + strings.Join(blocks, "\n")
}

// stepText runs the playbook where it lies, so that its relative paths hold. names
// are those that other steps have.
func (f *fitting) stepText(s step, names *[]string) string {
	name := strings.Trim(notInName.ReplaceAllString(stem(s.playbook), "-"), "-.")
	name = cmp.Or(name[:min(len(name), 60)], "playbook")
	if slices.Contains(*names, name) {
		name += "-" + strconv.Itoa(len(*names)+1)
	}
	*names = append(*names, name)
	dir := f.workingDir(s)
	text := "step " + hcltext.Quote(name) + " {\n" + `on = ["create", "add", "update", "after_remove"]` + "\ntype = \"ansible\"\n" +
		"playbook = " + hcltext.Quote(relative(dir, s.playbook.Path)) + "\n"
	c := s.command
	if s.hosts != "" {
		text += "hosts = " + hcltext.Quote(s.hosts) + "\n"
	}
	if repo.IsLiteral(strings.Join(c.Tags, ",")) && c.Origin != repo.InManual {
		text += "tags = " + hcltext.Texts(c.Tags) + "\n"
	}
	text += f.extraVarsText(c)
	arguments, files := f.arguments(s, dir)
	if len(arguments) > 0 {
		text += "args = " + hcltext.Texts(arguments) + "\n"
	}
	if watched := f.watched(s.playbook, files); len(watched) > 0 {
		text += "watch = " + hcltext.Texts(watched) + "\n"
	}
	if dir != f.Dir {
		text += "options {\ncwd = " + f.setting(dir) + "\n}\n"
	}
	return hcltext.Format(text + "}\n")
}

func (f *fitting) extraVarsText(c repo.Command) (text string) {
	known := f.knownExtraVars(c)
	for _, name := range slices.Sorted(maps.Keys(known)) {
		text += name + " = " + known[name] + "\n"
	}
	for _, name := range f.unknownExtraVars(c) {
		text += "# " + name + " = ...\n"
	}
	if text == "" {
		return ""
	}
	return "extra_vars = {\n" + text + "}\n"
}

var notInName = regexp.MustCompile(`[^\w.-]+`)

// workingDir is where Ansible finds the project's ansible.cfg, else where the command is run.
func (f *fitting) workingDir(s step) string {
	if f.project.HasConfig {
		return f.project.Dir
	}
	return cmp.Or(s.command.Dir, f.project.Dir)
}

// arguments are the command's other flags, and the files that they name.
func (f *fitting) arguments(s step, dir string) (arguments, files []string) {
	c := s.command
	if c.Become {
		arguments = append(arguments, "--become")
	}
	own := f.flagLogin(s)
	if own.user != "" && own.user != f.login.user {
		arguments = append(arguments, "--user="+own.user)
	}
	if own.keyFile != "" && own.keyFile != f.login.keyFile {
		arguments = append(arguments, "--private-key="+relative(dir, own.keyFile))
	}
	if p := f.project; repo.IsProgram(p.VaultFile) && !p.Config.Has("defaults", "vault_password_file") {
		arguments = append(arguments, "--vault-password-file="+relative(dir, p.VaultFile))
	}
	if tags := strings.Join(c.SkipTags, ","); repo.IsLiteral(tags) && c.Origin != repo.InManual {
		arguments = append(arguments, "--skip-tags="+tags)
	}
	for _, argument := range c.ExtraVars {
		if name, isFile := strings.CutPrefix(argument, "@"); isFile && repo.IsLiteral(name) {
			path := ansiblecfg.LocalPath(cmp.Or(c.Dir, dir), name)
			arguments = append(arguments, "--extra-vars=@"+relative(dir, path))
			files = append(files, path)
		}
	}
	return arguments, files
}

// watched lists what a playbook reads. The whole folder would not do: a log or a
// fetched file in it would make each run the cause of another.
func (f *fitting) watched(playbook *repo.Playbook, paths []string) []string {
	for _, p := range playbook.WithImports() {
		if p != playbook {
			paths = append(paths, p.Path)
		}
		paths = append(paths, p.Reads...)
		for _, name := range []string{"roles", "tasks", "handlers", "templates", "files", "vars", "group_vars", "host_vars"} {
			paths = append(paths, filepath.Join(filepath.Dir(p.Path), name))
		}
	}
	for dir := range strings.SplitSeq(f.project.Config.Get("defaults", "roles_path"), ":") {
		if dir != "" {
			paths = append(paths, ansiblecfg.LocalPath(f.project.Dir, dir))
		}
	}
	slices.Sort(paths)
	var kept, watched []string
	for _, path := range paths {
		isCovered := slices.ContainsFunc(kept, func(dir string) bool { return repo.Within(dir, path) })
		if _, err := os.Stat(path); err == nil && !isCovered && repo.Within(f.repo.Dir, path) && !repo.Within(path, f.project.Dir) {
			kept = append(kept, path)
			watched = append(watched, f.written(path))
		}
	}
	return watched
}

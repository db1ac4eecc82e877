package state

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/muster/muster/inventory/state/internal/scan"
)

// readText reads a document that holds no JSON object: what `terraform output`
// prints without -json, or with the name of an output that is no map.
func readText(document []byte) (*Snapshot, error) {
	text := stripColour(string(scan.UTF8(document)))
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	text = strings.TrimRight(strings.ReplaceAll(text, "\r\n", "\n"), "\x00\x1a")
	if strings.Trim(text, blank) == "" {
		return nil, fmt.Errorf("%w: it is empty; %s, or else check the command that made it", ErrIncomplete, whenComplete)
	}
	body, line := skipToOutputs(text)
	if body == "" {
		return readBareText(text)
	}
	first, _, _ := strings.Cut(body, "\n")
	p := &printed{rest: body, line: line}
	if isAssignment(first) {
		outputs, err := p.outputs()
		if err != nil {
			return nil, err
		}
		for _, output := range outputs {
			if mentionsHosts(output.Value) {
				return outputSnapshot(outputs), nil
			}
		}
		// Variable files and many others have this form too.
		return nil, errors.New("these NAME = VALUE lines hold no address, host name or inventory; " + whatIsRead)
	}

	if first[0] == '[' || first[0] == '"' {
		s := scan.New(strings.NewReader(body), line)
		if value := s.Value(); s.Err() == nil {
			if err := checkTrailer(s.Rest(), s.Line()); err != nil {
				return nil, err
			}
			return namelessSnapshot(Output{Value: value})
		} else if errors.Is(s.Err(), scan.ErrCut) {
			return nil, explain(s.Err())
		}
	}
	output, err := p.output()
	if err == nil {
		err = checkTrailer(strings.NewReader(p.rest), p.line)
	}
	if err != nil {
		return nil, err
	}
	return namelessSnapshot(output)
}

// skipToOutputs returns the text from the first line that Terraform printed as
// an output, with that line's number, or "" if there is none.
func skipToOutputs(text string) (body string, line int) {
	line = 1
	// The log of an apply lists the outputs last, after much that looks like them.
	if before, after, found := strings.Cut("\n"+text, "\nOutputs:\n"); found && !strings.Contains(before, "<<EOT") &&
		isAssignment(strings.TrimSpace(after)) {
		text, line = after, strings.Count(before, "\n")+2
	}
	inMessage := false
	for ; text != ""; line++ {
		first, rest, _ := strings.Cut(text, "\n")
		trimmed := strings.TrimSpace(first)
		inMessage = inMessage || strings.HasPrefix(first, "Warning: ") || strings.HasPrefix(first, "Error: ")
		switch {
		case isSection(trimmed):
			return "", 0
		case inMessage && strings.HasPrefix(first, " "): // quoted source code
		case opensValue(trimmed), isAssignment(trimmed):
			return strings.TrimLeft(text, " \t"), line
		case isYAMLKey(trimmed):
			return "", 0
		}
		text = rest
	}
	return "", 0
}

// readBareText reads what `output -raw` prints. Only an inventory or addresses
// will do, since any text at all could be an output.
func readBareText(text string) (*Snapshot, error) {
	var kept strings.Builder
	for line := range strings.Lines(text) {
		if !isWrapperLine(line) {
			kept.WriteString(line)
		}
	}
	complaint := ""
	for line := range strings.Lines(text) {
		line = strings.TrimLeft(line, "│ ")
		if strings.HasPrefix(line, "Error: ") || complaint == "" && strings.HasPrefix(line, "Warning: ") {
			complaint = line
		}
	}
	bare := kept.String()
	switch {
	case strings.Contains(complaint, "No outputs found"), strings.Contains(text, "The state file either has no outputs defined"):
		return nil, errors.New(`this is Terraform's warning "No outputs found", and no output: it found no state, or a state without outputs; ` +
			"check the directory and the workspace")
	case strings.HasPrefix(complaint, "Error: "):
		return nil, errors.New("this is an error message from Terraform, and no output; run the command by itself to read it")
	case isHostList(bare):
		return namelessSnapshot(Output{Value: strings.TrimSpace(bare)})
	case isInventory(bare):
		return namelessSnapshot(Output{Value: bare})
	case complaint != "":
		return nil, errors.New("this is a warning from Terraform, and no output; run the command by itself to read it")
	case strings.Contains(text, `{"@level":`):
		return nil, errors.New("this is the log that `terraform plan -json` or `apply -json` prints; " + whatIsRead)
	case strings.HasPrefix(strings.TrimSpace(text), "<"):
		return nil, fmt.Errorf("an HTML or XML page, %w", errNotTerraform)
	}
	return nil, errNotTerraform
}

// isWrapperLine knows the lines that Terragrunt, CI wrappers and Terraform's own
// boxed warnings add. Around JSON any line will do, but text has no brackets to
// say where it ends.
func isWrapperLine(line string) bool {
	for _, prefix := range []string{
		"╷", "│", "╵", "::debug::", "::set-output ", "::group::", "::endgroup::", "::warning", "::notice", "##[", "[command]",
		"[terragrunt] ", "time=", "INFO[", "WARN[", "DEBU[", "[INFO] ", "[WARN] ", "[DEBUG] ", "Acquiring state lock", "Releasing state lock",
	} {
		if strings.HasPrefix(line, prefix) {
			return true
		}
	}
	clock, rest, _ := strings.Cut(line, " ")
	level, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
	switch strings.Trim(level, "[]") {
	case "INFO", "WARN", "DEBUG", "TRACE":
		return strings.Count(clock, ":") >= 2
	}
	return isJSONLog(line)
}

// isHostList knows IP addresses and dotted DNS names, between spaces or commas.
func isHostList(text string) bool {
	found := false
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r <= ' ' }) {
		_, err := netip.ParseAddrPort(word)
		if found = err == nil || isHostAddress(word) || isDottedName(word); !found {
			return false
		}
	}
	return found
}

func isDottedName(word string) bool {
	labels := strings.Split(word, ".")
	for _, label := range labels {
		if label == "" || nameLength(label) != len(label) {
			return false
		}
	}
	return len(labels) > 1 && labels[len(labels)-1][0] > '9'
}

// isInventory knows the text of an Ansible inventory by one telling line.
func isInventory(text string) bool {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		host, variables, _ := strings.Cut(line, " ")
		variables = strings.TrimSpace(variables)
		if isSection(line) || isYAMLKey(line) || strings.HasPrefix(line, "{") && strings.Contains(text, `"hosts"`) ||
			isHostList(host) && strings.HasPrefix(variables[nameLength(variables):], "=") ||
			strings.HasPrefix(variables, "ansible_") && strings.Contains(variables, "=") {
			return true
		}
	}
	return false
}

// isSection knows the [group] lines of an INI inventory.
func isSection(line string) bool {
	name, rest, closed := strings.Cut(line, "]")
	name, opened := strings.CutPrefix(name, "[")
	rest = strings.TrimSpace(rest)
	return opened && closed && name != "" && nameLength(name) > 0 && strings.Trim(name, "0123456789.") != "" &&
		!strings.ContainsAny(name, ` ,"`) && (rest == "" || rest[0] == '#' || rest[0] == ';')
}

// isYAMLKey knows the lines that every YAML inventory has, quoted as yamlencode does or not.
func isYAMLKey(line string) bool {
	key, value, found := strings.Cut(line, ":")
	key, value = strings.Trim(key, `"`), strings.TrimSpace(value)
	return found && (key == "hosts" || key == "children" || key == "all") && (value == "" || value[0] == '{' || value[0] == '#')
}

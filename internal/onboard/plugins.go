package onboard

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/hcltext"
	"github.com/muster/muster/internal/repo"
)

func pluginName(p repo.Plugin) string { return p.Name[strings.LastIndexByte(p.Name, '.')+1:] }

// onlyDeclares reports whether today's inventory is the Ansible provider's plugin alone.
func (f *fitting) onlyDeclares() bool {
	return len(f.today.Scripts)+len(f.today.Static.Hosts) == 0 &&
		!slices.ContainsFunc(f.today.Plugins, func(p repo.Plugin) bool { return pluginName(p) != "terraform_provider" })
}

// tagKey matches the key of a keyed group that is all the tags, or one of them.
var tagKey = regexp.MustCompile(`^(?:ec2_)?(?:tags|labels)(?:\.(\w+)|\[['"](.+)['"]\])?$`)

// pluginSettings translates the part of a cloud plugin's file that needs no
// cloud to understand: the groups by tag, and the kind of address. exclude may be empty.
func pluginSettings(plugins []repo.Plugin, exclude string) (text string) {
	var groupBy []string
	var address, groups string
	for _, p := range plugins {
		for _, keyed := range p.KeyedGroups {
			if expr := keyedGroup(p, keyed); expr != "" {
				groupBy = append(groupBy, expr)
			}
		}
		if from, _ := p.Compose["ansible_host"].(string); strings.HasPrefix(strings.TrimPrefix(from, "ec2_"), "private_ip") {
			address = "address = \"private\"\n"
		}
		if pluginName(p) == "aws_ec2" {
			groups = "\ngroup \"aws_ec2\" {\nwhere = startswith(host.type, \"aws_\")\n}\n"
		}
	}
	if text = address; len(groupBy) > 0 {
		text += "group_by = " + hcltext.List(groupBy) + "\n"
	}
	if exclude != "" {
		text += "exclude = " + exclude + "\n"
	}
	if text+groups == "" {
		return ""
	}
	return "\n# From the plugin's file.\n" + strings.TrimPrefix(text+groups, "\n")
}

// pluginExclusion translates aws_ec2's filters on tags. isWhole is false if the
// plugins leave machines out in any other way.
func pluginExclusion(plugins []repo.Plugin) (exclude string, isWhole bool) {
	var conditions []string
	for _, p := range plugins {
		for option, value := range p.Others {
			if !strings.HasSuffix(option, "filters") || value == nil {
				continue
			}
			filters, isMap := value.(map[string]any)
			if option != "filters" || !isMap || pluginName(p) != "aws_ec2" {
				return "", false
			}
			for _, name := range slices.Sorted(maps.Keys(filters)) {
				tag, isTag := strings.CutPrefix(name, "tag:")
				values := plainValues(filters[name])
				switch {
				case name == "instance-state-name" && slices.Contains(values, "running"):
				case !isTag || values == nil || len(plugins) > 1:
					return "", false
				default:
					conditions = append(conditions, "!contains("+hcltext.Texts(values)+", lookup(host.tags, "+hcltext.Quote(tag)+`, ""))`)
				}
			}
		}
	}
	return strings.Join(conditions, " || "), true
}

// plainValues is nil unless a filter's values are texts with no wildcard or template.
func plainValues(value any) (texts []string) {
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	for _, item := range items {
		text, _ := item.(string)
		if text == "" || strings.ContainsAny(text, `*?{\`) {
			return nil
		}
		texts = append(texts, text)
	}
	return texts
}

// keyedGroup follows Ansible's _add_host_to_keyed_groups. It is empty for a key that is no tag.
func keyedGroup(p repo.Plugin, keyed repo.KeyedGroup) string {
	match := tagKey.FindStringSubmatch(strings.TrimSpace(keyed.Key))
	if match == nil {
		return ""
	}
	separator := *cmp.Or(keyed.Separator, new("_"))
	prefix := keyed.Prefix + separator
	if keyed.Prefix == "" && !*cmp.Or(p.LeadingSeparator, new(true)) {
		prefix = ""
	}
	literal := func(text string) string { return strings.Trim(hcltext.Quote(text), `"`) }
	if tag := match[1] + match[2]; tag != "" {
		return `try("` + literal(prefix) + "${host.tags[" + hcltext.Quote(tag) + `]}", null)`
	}
	return `[for name, value in host.tags : "` + literal(prefix) + "${name}" + literal(separator) + `${value}"]`
}

package kube

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/yaml"
)

// Overlay is the part of a Pod that differs from muster's own.
type Overlay map[string]any

// ParseOverlay reads YAML or JSON. Its error's text is meant to follow the word "pod".
func ParseOverlay(text string) (Overlay, error) {
	var overlay object
	documents := yaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text)))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		var next object
		if err == nil {
			err = yaml.UnmarshalStrict(document, &next)
		}
		switch {
		case err != nil:
			return nil, fmt.Errorf(`must be the YAML of a Pod, as in file("pod.yaml"): %w`, err)
		case next != nil && overlay != nil:
			return nil, errors.New("has several YAML documents, and takes one Pod")
		case next != nil:
			overlay = next
		}
	}
	if kind := overlay["kind"]; kind != nil && kind != "Pod" {
		return nil, fmt.Errorf("is a %v, and must be a Pod", kind)
	}
	delete(overlay, "kind")
	delete(overlay, "apiVersion")
	return overlay, checkOverlay(overlay)
}

func checkOverlay(overlay object) error {
	for _, name := range slices.Sorted(maps.Keys(overlay)) {
		if name != "metadata" && name != "spec" {
			return fmt.Errorf("has %s at its top, where a Pod has metadata and spec", name)
		}
	}
	main := find(field(overlay, "spec", "containers"), "name", container)
	for _, fixed := range []struct {
		value        any
		name, reason string
	}{
		{field(overlay, "metadata", "name"), "metadata.name", "muster names each pod"},
		{field(overlay, "metadata", "namespace"), "metadata.namespace", "set namespace in the runner block"},
		{field(overlay, "spec", "restartPolicy"), "spec.restartPolicy", "a pod is never restarted"},
		{main["image"], "the container's image", "set image in the runner block"},
		{main["command"], "the container's command", "muster starts the step in the container"},
		{main["args"], "the container's args", "muster starts the step in the container"},
	} {
		if fixed.value != nil {
			return fmt.Errorf("may not set %s: %s", fixed.name, fixed.reason)
		}
	}
	return nil
}

// merge lays one object over another, and changes neither. As in kubectl's patches,
// null removes a field, and lists of named things are merged item by item.
func merge(under, over object) object {
	merged := object{}
	maps.Copy(merged, under)
	for name, value := range over {
		switch value := value.(type) {
		case nil:
			delete(merged, name)
		case object:
			below, _ := merged[name].(object)
			merged[name] = merge(below, value)
		case []any:
			below, _ := merged[name].([]any)
			merged[name] = mergeList(name, below, value)
		default:
			merged[name] = value
		}
	}
	return merged
}

// mergeList knows the lists that muster's own Pod has.
func mergeList(name string, under, over []any) []any {
	key := map[string]string{"containers": "name", "env": "name", "volumes": "name", "volumeMounts": "mountPath"}[name]
	if key == "" {
		return over
	}
	merged := slices.Clone(under)
	for _, item := range over {
		identity, named := field(item, key).(string)
		at := slices.IndexFunc(under, func(old any) bool { return field(old, key) == identity })
		switch {
		case !named || at < 0:
			merged = append(merged, item)
		case name == "containers":
			merged[at] = merge(under[at].(object), item.(object))
		default:
			// A volume or a variable has one source.
			merged[at] = item
		}
	}
	return merged
}

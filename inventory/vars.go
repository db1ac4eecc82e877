package inventory

// Vars are Ansible variables. A value is nil, a bool, a string, an
// encoding/json Number, a []any or map[string]any of values, a Jinja or a
// Secret. A string is literal text in every format.
type Vars map[string]any

// Jinja is text that the operator asked Ansible to evaluate.
type Jinja string

// Secret marks a value as sensitive. Encoders write Value; everything else
// prints Masked.
type Secret struct{ Value any }

// Masked is shown in place of a Secret.
const Masked = "(sensitive)"

// String keeps a secret out of messages and logs.
func (Secret) String() string { return Masked }

// GoString keeps a secret out of %#v.
func (Secret) GoString() string { return Masked }

// MarshalJSON keeps a secret out of any JSON that is not an inventory.
func (Secret) MarshalJSON() ([]byte, error) { return []byte(`"` + Masked + `"`), nil }

// HasSecrets reports whether a Secret stands at any depth.
func (v Vars) HasSecrets() bool { return holdsSecret(map[string]any(v)) }

func holdsSecret(value any) bool {
	switch value := value.(type) {
	case Secret:
		return true
	case []any:
		for _, item := range value {
			if holdsSecret(item) {
				return true
			}
		}
	case map[string]any:
		for _, item := range value {
			if holdsSecret(item) {
				return true
			}
		}
	}
	return false
}

// Reveal returns the value with every Secret, at any depth, unwrapped.
func Reveal(value any) any {
	return MapLeaves(value, func(leaf any) any {
		if secret, ok := leaf.(Secret); ok {
			return Reveal(secret.Value)
		}
		return leaf
	})
}

// MapLeaves copies a value, passing everything but lists and maps through
// change. A Secret is a leaf.
func MapLeaves(value any, change func(leaf any) any) any {
	switch value := value.(type) {
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = MapLeaves(item, change)
		}
		return items
	case Vars:
		return MapLeaves(map[string]any(value), change)
	case map[string]any:
		items := make(map[string]any, len(value))
		for key, item := range value {
			items[key] = MapLeaves(item, change)
		}
		return items
	}
	return change(value)
}

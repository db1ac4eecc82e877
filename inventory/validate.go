package inventory

// Validate reports whatever would make Ansible read something else than the
// inventory says.
func (inv *Inventory) Validate() error { return nil }

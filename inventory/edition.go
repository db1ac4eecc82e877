package inventory

// Edition is a version of the rules by which a state becomes an inventory. When
// a release corrects what is derived from a state, it adds an edition and keeps
// the earlier ones. Reading one state by two editions then shows which
// differences are only the upgrade's. The zero value means LatestEdition.
type Edition int

// The editions.
const (
	FirstEdition Edition = 1
	// LatestEdition reads more types, power states, addresses and logins, keeps the owner's
	// words and names, and gives Evidence.
	LatestEdition Edition = 2
)

// Package access keeps the API's tokens and the page's sessions in the state directory.
// Nothing is cached, so what one process changes holds for the next request of another.
package access

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// Role is what a token may do.
type Role string

// Each role may do all that the one before it may.
const (
	Viewer   Role = "viewer"
	Approver Role = "approver"
	Operator Role = "operator"
)

// Roles lists them from the least to the greatest.
func Roles() []Role { return []Role{Viewer, Approver, Operator} }

// Includes reports whether r may do what needs the other role. It is false if either is unknown.
func (r Role) Includes(needed Role) bool {
	rank := slices.Index(Roles(), needed)
	return rank >= 0 && slices.Index(Roles(), r) >= rank
}

// Token is what is known of one, which is all but its secret.
type Token struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Pipelines is empty for a token that has them all.
	Pipelines []string  `json:"pipelines"`
	Created   time.Time `json:"created"`
	// Expires is zero for never.
	Expires time.Time `json:"expires,omitzero"`
}

// Sees reports whether the token may know of a pipeline. What belongs to none, and so has
// an empty name, is only for a token that has them all.
func (t Token) Sees(pipeline string) bool {
	return t.Role.Includes(Viewer) && (len(t.Pipelines) == 0 || slices.Contains(t.Pipelines, pipeline))
}

// HasExpired reports whether the token's time is over.
func (t Token) HasExpired() bool { return !t.Expires.IsZero() && !time.Now().Before(t.Expires) }

var validName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._@+-]{0,63}$`) })

// Check says what is wrong with a token that is asked for.
func (t Token) Check() error {
	switch {
	case !validName().MatchString(t.Name):
		return fmt.Errorf("a token's name is up to 64 letters, digits and . _ @ + -, and starts with a letter or digit; %q is not", t.Name)
	case !t.Role.Includes(Viewer):
		return fmt.Errorf("the role is viewer, approver or operator, not %q", t.Role)
	case slices.Contains(t.Pipelines, ""):
		return errors.New("a pipeline's name is empty; name none for a token that has them all")
	case strings.EqualFold(t.Name, Admin) && (t.Name != Admin || t.Role != Operator || len(t.Pipelines) > 0 || !t.Expires.IsZero()):
		return errors.New("admin is always an operator of every pipeline, and does not expire; choose another name")
	}
	return nil
}

// The prefix lets people and scanners tell what a stray secret is for.
func newSecret() string { return "muster_" + rand.Text() + rand.Text() }

// hashOf needs no salt and no slowness, since the secrets are long and random. For the
// same reason, the time that it takes to compare two hashes gives nothing away.
func hashOf(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

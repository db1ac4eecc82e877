package ssh

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// ErrHostKey matches every refusal of a host key. Nothing has been sent to
// such a machine, not even the user's name.
var ErrHostKey = errors.New("wrong host key")

// KeyChangedError means that a machine shows another key than its pin.
type KeyChangedError struct {
	Host, Identity string
	// HasIncarnation means that the state says it is still the same machine.
	// Otherwise it may have been replaced.
	HasIncarnation bool
	// Fingerprint is the new key's.
	Fingerprint string

	endpoint, pinned string
}

func (e *KeyChangedError) Error() string {
	text := fmt.Sprintf("the host key of %s has changed from %s to %s", e.Host, e.pinned, e.Fingerprint)
	if !e.HasIncarnation {
		return text + ", and the state does not tell whether the machine was replaced"
	}
	return text + ", though the state says that it is the same machine; if the new key is right, add it to known_hosts for " + e.endpoint
}

// Is makes the error an ErrHostKey.
func (e *KeyChangedError) Is(target error) bool { return errors.Is(ErrHostKey, target) }

// keyCheck judges the key that one machine shows in one handshake.
type keyCheck struct {
	login   login
	options *Options
	known   *knownHosts
	// listing is what known_hosts has under the HostKeyAlias, or else the address.
	listing listing
	// byAddress is what it has under the address of a machine with an alias.
	byAddress listing
	pinned    pin
	// outdated means that known_hosts lists an earlier machine at this address.
	outdated bool
	// doubtful means that the pin may be that of another machine with this address.
	doubtful bool
	// current means that the pins already say all that this handshake could.
	current bool
}

func (p *Pool) newKeyCheck(l login) (*keyCheck, error) {
	files := l.settings.knownHostsFiles
	if p.options.KnownHosts != "" {
		files = []string{p.options.KnownHosts}
	}
	known, err := p.knownHosts.load(files, p.options.KnownHosts != "" && p.options.Strict)
	if err != nil {
		return nil, err
	}
	c := &keyCheck{login: l, options: &p.options, known: known, listing: known.lookUp(l.knownAs())}
	if l.HostKeyAlias != "" {
		c.byAddress = known.lookUp(l.endpoint())
	}
	return c, p.options.Pins.view(func(set *pinSet) {
		c.pinned, _ = set.find(l.pin(""))
		if c.pinned.Key == "" && l.pinnedByAddress {
			c.pinned, _ = set.find(pin{Identity: l.endpoint(), Incarnation: l.Incarnation, Endpoint: l.endpoint()})
		}
		c.doubtful = l.network != "" && set.isDoubtful(c.pinned)
		c.current = c.pinned == l.pin(c.pinned.Key) && set.isLatest(c.pinned)
		former := set.formerKeys(l.pin(""))
		c.outdated = slices.ContainsFunc(c.listing.keys, func(listed knownhosts.KnownKey) bool {
			return slices.Contains(former, keyText(listed.Key))
		})
	})
}

// knownAs is the host and port by which the machine is looked up in known_hosts.
// An alias stands for both, which is how ssh writes port 22.
func (l login) knownAs() string {
	if l.HostKeyAlias == "" {
		return l.endpoint()
	}
	if _, _, err := net.SplitHostPort(l.HostKeyAlias); err == nil && strings.HasPrefix(l.HostKeyAlias, "[") {
		return l.HostKeyAlias
	}
	return net.JoinHostPort(l.HostKeyAlias, "22")
}

// algorithms asks first for the kinds of key that can be verified, since a
// server has several and shows one.
func (c *keyCheck) algorithms() []string {
	var wanted []string
	if c.listing.hasAuthority || c.byAddress.hasAuthority {
		wanted = []string{ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01, ssh.CertAlgoECDSA521v01,
			ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01}
	}
	var kinds []string
	for _, listed := range c.listing.keys {
		kinds = append(kinds, listed.Key.Type())
	}
	if kind, _, found := strings.Cut(c.pinned.Key, " "); found && (len(kinds) == 0 || slices.Contains(kinds, kind) || c.outdated) {
		kinds = slices.Insert(kinds, 0, kind)
	}
	for _, listed := range c.byAddress.keys {
		kinds = append(kinds, listed.Key.Type())
	}
	for _, kind := range append(kinds, ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521, ssh.KeyAlgoRSA) {
		if slices.Contains(wanted, kind) {
			continue
		}
		if kind == ssh.KeyAlgoRSA {
			wanted = append(wanted, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		}
		wanted = append(wanted, kind)
	}
	return wanted
}

// verify pins the key if it is acceptable.
func (c *keyCheck) verify(shown ssh.PublicKey) error {
	key := shown
	verdict := c.vouch(shown)
	if certificate, ok := shown.(*ssh.Certificate); ok {
		key = certificate.Key
		if verdict != nil && c.vouch(key) != nil {
			return fmt.Errorf("%w: the certificate of %s is not valid: %w", ErrHostKey, c.login, verdict)
		}
	} else if verdict != nil {
		if err := c.withoutVoucher(key, verdict); err != nil {
			return err
		}
	}
	latest := c.login.pin(keyText(key))
	if c.current && latest == c.pinned {
		return nil
	}
	return c.options.Pins.change(func(set *pinSet) { set.put(latest) })
}

// vouch is nil if known_hosts has the key, or the authority of the certificate.
func (c *keyCheck) vouch(shown ssh.PublicKey) error {
	verdict := c.known.check(c.login.knownAs(), &net.TCPAddr{}, shown)
	if verdict == nil || c.login.HostKeyAlias == "" {
		return verdict
	}
	// The entry for the address may be about another machine, so it counts only where nothing contradicts it.
	key := shown
	if certificate, ok := shown.(*ssh.Certificate); ok {
		key = certificate.Key
	}
	agrees := c.pinned.Key == keyText(key) || len(c.listing.keys) == 0 && (c.pinned.Key == "" || c.doubtful)
	if agrees && c.known.check(c.login.endpoint(), &net.TCPAddr{}, shown) == nil {
		return nil
	}
	return verdict
}

// withoutVoucher judges a key that known_hosts does not have.
func (c *keyCheck) withoutVoucher(key ssh.PublicKey, verdict error) error {
	fingerprint := ssh.FingerprintSHA256(key)
	var revoked *knownhosts.RevokedError
	if errors.As(verdict, &revoked) {
		return fmt.Errorf("%w: %s shows %s, which %s:%d revokes", ErrHostKey, c.login, fingerprint, revoked.Revoked.Filename, revoked.Revoked.Line)
	}
	accepted := c.pinned.Accepted == fingerprint
	// The first release did not look under an alias, so a pin may be newer than the entry there.
	outdated := c.outdated || c.login.HostKeyAlias != "" && c.pinned.Key == keyText(key)
	if len(c.listing.keys) > 0 && (c.options.Strict || !outdated) {
		listed := c.listing.keys[0]
		return fmt.Errorf("%w: %s shows %s, but %s:%d has %s; if the new key is right, correct that line",
			ErrHostKey, c.login, fingerprint, listed.Filename, listed.Line, ssh.FingerprintSHA256(listed.Key))
	}
	if c.options.Strict {
		return fmt.Errorf("%w: %s shows %s, which is not in %s; with host_keys = \"strict\" it must be added there first",
			ErrHostKey, c.login, fingerprint, cmp.Or(c.options.KnownHosts, c.login.settings.knownHostsFiles[0]))
	}
	if c.pinned.Key == "" || c.pinned.Key == keyText(key) || accepted {
		return nil
	}
	if c.doubtful {
		c.options.Log.Warn("replacing a pin that was taken from another machine with the same address", "host", c.login.String(), "key", fingerprint)
		return nil
	}
	changed := &KeyChangedError{
		Host: cmp.Or(c.login.Name, c.login.Address), Identity: c.pinned.Identity, HasIncarnation: c.login.Incarnation != "",
		Fingerprint: fingerprint, endpoint: knownhosts.Normalize(c.login.knownAs()), pinned: "an unreadable pin",
	}
	if pinned, _, _, _, err := ssh.ParseAuthorizedKey([]byte(c.pinned.Key)); err == nil {
		changed.pinned = ssh.FingerprintSHA256(pinned)
	}
	return changed
}

func keyText(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

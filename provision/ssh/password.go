package ssh

import (
	"errors"

	"golang.org/x/crypto/ssh"
)

// keysBeforePassword leaves the password the last of sshd's default six tries.
const keysBeforePassword = 5

var (
	errPasswordRefused = errors.New("the password was refused")
	errOtherQuestion   = errors.New("it asks for more than a password, such as a one-time code, and muster cannot answer that")
)

// passwordLogin gives a password once in one handshake, by whichever method the
// server takes. A second refusal would only count against the account.
type passwordLogin struct {
	password string
	given    bool
}

func (p *passwordLogin) methods() []ssh.AuthMethod {
	if p.password == "" {
		return nil
	}
	return []ssh.AuthMethod{ssh.PasswordCallback(p.give), ssh.KeyboardInteractive(p.answer)}
}

func (p *passwordLogin) give() (string, error) {
	if p.given {
		return "", errPasswordRefused
	}
	p.given = true
	return p.password, nil
}

// answer takes a single question whose answer is hidden for the password prompt.
func (p *passwordLogin) answer(_, _ string, questions []string, shown []bool) ([]string, error) {
	switch {
	case len(questions) == 0:
		return nil, nil
	case len(questions) > 1 || shown[0]:
		return nil, errOtherQuestion
	}
	password, err := p.give()
	return []string{password}, err
}

package backend

import (
	"strings"

	"github.com/muster/muster/internal/prose"
	"github.com/muster/muster/internal/textfile"
	"github.com/muster/muster/internal/urlsecret"
	"github.com/muster/muster/inventory"
)

// Excerpt makes one short line, fit for a log, of what a server or a program
// said. It leaves out these secrets, and the credentials of any URL.
func Excerpt(text string, secrets ...string) string {
	const longest = 600
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "(hidden)")
		}
	}
	text = urlsecret.Hide(textfile.WithoutColour(text))
	text = strings.Join(strings.Fields(strings.NewReplacer("╷", "", "│", "", "╵", "").Replace(text)), " ")
	return inventory.Printable(prose.Clip(text, longest))
}

package backend

import (
	"regexp"
	"strings"
	"sync"

	"github.com/muster/muster/internal/textfile"
	"github.com/muster/muster/inventory"
)

var (
	// A URL's user and query are where passwords and signatures go.
	urlUser  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(://)[^/\s]*@`) })
	urlQuery = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(://[^\s?"]*)\?[^\s"]*`) })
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
	text = urlUser().ReplaceAllString(textfile.WithoutColour(text), "$1")
	text = urlQuery().ReplaceAllString(text, "$1")
	text = strings.Join(strings.Fields(strings.NewReplacer("╷", "", "│", "", "╵", "").Replace(text)), " ")
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "..."
	}
	return inventory.Printable(text)
}

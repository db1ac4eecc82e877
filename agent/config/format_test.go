package config_test

import (
	"testing"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/test/lab"
)

func TestFormatKeepsHowAFileIsSaved(t *testing.T) {
	for saved, want := range map[string]string{
		"a=1\r\nb=<<E\r\n x\r\nE\r\n":         "a = 1\r\nb = <<E\r\n x\r\nE\r\n",
		"\uFEFFa=1":                           "\uFEFFa = 1\n",
		"a=1 # caf\xe9\n":                     "a = 1 # caf\xe9\n",
		"\xff\xfea\x00=\x001\x00\r\x00\n\x00": "\uFEFFa = 1\r\n",
		"\uFEFFa = 1\r\n":                     "",
		"":                                    "",
	} {
		formatted, err := config.Format(write(t, t.TempDir(), "site.hcl", saved))
		lab.Must(t, err)
		equal(t, saved, string(formatted), want)
	}
}

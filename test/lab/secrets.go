package lab

import (
	"math/rand/v2"
	"regexp"
	"strings"
)

// RandomSecret has that many characters, of a kind that the generator picks: a
// number, punctuation, Unicode, words, several lines, or nearly all quotes. It
// neither starts nor ends in white space.
func RandomSecret(random *rand.Rand, length int) string {
	const word = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	const punctuation = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"
	const unicode = "éüßñ\u00a0\u00adЖяλ中文\u200b\u2028🔑😀"
	kinds := []string{
		"123456789",
		word + punctuation + punctuation,
		word + unicode + unicode + `"'\&`,
		word + `          '":`,
		word + punctuation + unicode + "  \t\n\n\n",
		`Qn""''\\&<`,
	}
	alphabet := []rune(kinds[random.IntN(len(kinds))])
	secret := make([]rune, length)
	for i := range secret {
		secret[i] = alphabet[random.IntN(len(alphabet))]
		if (i == 0 || i == length-1) && strings.TrimSpace(string(secret[i])) == "" {
			secret[i] = 'Z'
		}
	}
	return string(secret)
}

// PiecesOf gives parts of a secret that no quoting changes, and that are too long to
// turn up by chance: the starts and ends of its runs of letters and digits, and some
// from their middles. The secret itself is the first.
func PiecesOf(secret string) []string {
	const size = 8
	pieces := []string{secret}
	for _, run := range regexp.MustCompile(`[A-Za-z0-9]{8,}`).FindAllString(secret, -1) {
		for start := 0; start+size < len(run); start += 5 * size {
			pieces = append(pieces, run[start:start+size])
		}
		pieces = append(pieces, run[len(run)-size:])
	}
	return pieces
}

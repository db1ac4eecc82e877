package decode

import (
	"io"
	"strings"
	"testing"
)

func TestAStreamIsRefusedPastItsLimit(t *testing.T) {
	for length, refused := range map[int]bool{1 << 20: false, 1<<20 + 1: true} {
		_, err := io.Copy(io.Discard, &limited{r: strings.NewReader(strings.Repeat(" ", length)), name: "it", limit: 1 << 20})
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "limit of 1 MiB") {
			t.Errorf("%d bytes: %v", length, err)
		}
	}
}

package secret

import (
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/muster/muster/inventory"
)

func TestDiffHidesASecretAndTheOneBefore(t *testing.T) {
	var m Masker
	m.Add([]string{"new-password", "-----BEGIN-----\nnewbody\nab\n-----END-----"})
	got := m.Diff(
		"user=app\npassword=old-password\nport=80\n-----BEGIN-----\noldbody\ncd\n-----END-----\nby hand",
		"user=app\npassword=new-password\nport=80\n-----BEGIN-----\nnewbody\nab\n-----END-----\n")
	want := strings.ReplaceAll("@@ -1,8 +1,7 @@\n user=app\n-X\n+password=X\n port=80\n X\n-X\n-X\n+X\n+X\n X\n-by hand\n\\ No newline at end of file\n",
		"X", inventory.Masked)
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestDiffHidesTheOldValueOfASettingThatHasMoved(t *testing.T) {
	var m Masker
	m.Add([]string{"new-password"})
	got := m.Diff("a=1\nb=2\n  password=old-password\nc=3\n", "password=new-password\na=1\nb=2\n")
	want := strings.ReplaceAll("@@ -1,4 +1,3 @@\n+password=X\n a=1\n b=2\n-X\n-c=3\n", "X", inventory.Masked)
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestDiffLeadsFromTheOldTextToTheNew(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	heading := regexp.MustCompile(`^@@ -(\d+),(\d+) `)
	for range 500 {
		var before, after []string
		for i := range random.IntN(60) {
			line := strconv.Itoa(i%7) + "\n"
			if random.IntN(12) > 0 {
				before = append(before, line)
			}
			if random.IntN(12) > 0 {
				after = append(after, line)
			}
		}
		diff := new(Masker).Diff(strings.Join(before, ""), strings.Join(after, ""))
		patched, at := "", 0
		for line := range strings.Lines(diff) {
			if numbers := heading.FindStringSubmatch(line); numbers != nil {
				first, _ := strconv.Atoi(numbers[1])
				for ; at < first-1; at++ {
					patched += before[at]
				}
				continue
			}
			if line[0] != '+' && before[at] != line[1:] {
				t.Fatalf("line %d of %q is not as in\n%s", at+1, before, diff)
			}
			if line[0] != '+' {
				at++
			}
			if line[0] != '-' {
				patched += line[1:]
			}
		}
		if patched+strings.Join(before[at:], "") != strings.Join(after, "") {
			t.Fatalf("%q does not become %q by\n%s", before, after, diff)
		}
	}
}

package urlsecret

import (
	"strings"
	"testing"
)

func TestHideDropsTheUserAndQueryOfEveryURL(t *testing.T) {
	got := Hide(`Get "https://me:pw@a.test/state?sig=x": see http://b.test/?q=1 or mail me@a.test`)
	if want := `Get "https://a.test/state": see http://b.test/ or mail me@a.test`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestRemoveKeepsWhatTheURLNeeds(t *testing.T) {
	for address, want := range map[string]string{
		"postgres://me:pw@db.test/state?sslmode=disable": "postgres://me@db.test/state?sslmode=disable",
		"s3://bucket/key?region=eu&Secret_Key=x":         "s3://bucket/key?region=eu",
		"https://a.test/state?X-Amz-Signature=x&token=y": "https://a.test/state",
		"s3://bucket/key?z=1&endpoint=http://a.test":     "s3://bucket/key?z=1&endpoint=http://a.test",
	} {
		if got, err := Remove(address); got != want || err != nil {
			t.Errorf("%s: got %s (%v), want %s", address, got, err, want)
		}
	}
	if _, err := Remove("https://me:CANARY@a.test/%zz"); err == nil || strings.Contains(err.Error(), "CANARY") {
		t.Errorf("a malformed URL gave the error %v", err)
	}
}

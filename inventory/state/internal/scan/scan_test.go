package scan

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

func samples() []string {
	return []string{
		`{"id":"i-1","skip":[1,-2.5e+3,0,true,false,null,{}],"tags":{"a\n\u00e9":"é\"\\\/"},"":[[],[[]]],"last":10}`,
		"{\r\n\t\"a\" : [ 1 , { \"id\" : \"\\ud83d\\ude00 \\ud83d\" } ] ,\n                  \"id\":  7\n}",
		"{\n  \"x\": {\n    \"y\": [\n      \"a string that is longer than a word\"\n    ]\n  },\n  \"id\": null\n}",
		`{"a":` + strings.Repeat(`[{"k":`, 40) + `1` + strings.Repeat(`}]`, 40) + `,"id":2}`,
		`[01]`, `[1.]`, `[-]`, `[1e]`, `[+1]`, `[tru]`, `[nulll]`, `[truefalse]`, `[1 2]`, `[1,]`, `[,1]`, `[1}`, `{"a":1]`,
		`{"a":1,}`, `{"a"}`, `{a:1}`, `{"a":"\x"}`, `["\u12g4"]`, "[\"a\tb\"]", "[\"a\x00\"]", "[1\x00]", "[\"\xff\"]", `[NaN]`,
		"[{\"\xff\":\"\xff\"}]",
	}
}

// agree holds each way of scanning to jsontext's verdict and encoding/json's
// values. The shift moves the text across the edge of the first window.
func agree(t *testing.T, text []byte, shift int) {
	t.Helper()
	valid := jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	scanned := func(way string, read func(*Scanner)) {
		t.Helper()
		s := New(io.MultiReader(strings.NewReader(strings.Repeat(" ", shift)), bytes.NewReader(text)), 1)
		if shift > 0 {
			s.source = fullReads{s.source}
		}
		read(s)
		rest, _ := io.ReadAll(s.Rest())
		if got := s.Err() == nil && len(bytes.Trim(rest, " \t\r\n")) == 0; got != valid {
			t.Fatalf("%s of %q shifted by %d: valid is %v (%v), and jsontext says %v", way, text, shift, got, s.Err(), valid)
		}
	}
	var value any
	var copied bytes.Buffer
	scanned("Skip", (*Scanner).Skip)
	scanned("Copy", func(s *Scanner) { s.Copy(&copied) })
	if !utf8.Valid(text) {
		valid = false // a stray byte may be skipped, but not read
	}
	scanned("Value", func(s *Scanner) { value = s.Value() })
	sieved := map[string]any{}
	if bytes.HasPrefix(text, []byte("{")) && utf8.Valid(text) {
		var sieve Sieve
		sieve.Add("id")
		scanned("MembersThrough", func(s *Scanner) {
			for name := range s.MembersThrough(&sieve) {
				key := string(name)
				sieved[key] = s.Value()
			}
		})
	}
	if !valid {
		return
	}
	var want any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&want); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(value, want) {
		t.Fatalf("Value of %q shifted by %d = %#v, want %#v", text, shift, value, want)
	}
	if object, ok := want.(map[string]any); ok && text[0] == '{' && !reflect.DeepEqual(sieved["id"], object["id"]) {
		t.Fatalf("MembersThrough of %q gave the id %#v", text, sieved["id"])
	}
	if !bytes.Equal(copied.Bytes(), bytes.TrimSpace(text)) {
		t.Fatalf("Copy of %q shifted by %d wrote %q", text, shift, copied.Bytes())
	}
}

// fullReads makes a window end where the test means it to.
type fullReads struct{ io.Reader }

func (r fullReads) Read(p []byte) (int, error) {
	n, err := io.ReadFull(r.Reader, p)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = io.EOF
	}
	return n, err
}

func TestAgreesWithJSONTextWhereverTheWindowEnds(t *testing.T) {
	for _, text := range samples() {
		agree(t, []byte(text), 0)
		for edge := range len(text) + 1 {
			agree(t, []byte(text), firstWindow-edge)
		}
	}
}

func TestSharedValueAgreesWithValue(t *testing.T) {
	const text = `[{"a":"1"},{"a":"1"},7,{"a":"1"},{"a":"2"},{"a":"2","b":{}},{"a":"2"},{},{},{"a":"2"},{"a":"2"]`
	scanned := func(shift int, read func(*Scanner) any) (values []any, failure string) {
		s := New(fullReads{strings.NewReader(strings.Repeat(" ", shift) + text)}, 1)
		for range s.Items {
			values = append(values, read(s))
		}
		return values, s.Err().Error()
	}
	for edge := range len(text) + 1 {
		got, gotFailure := scanned(firstWindow-edge, (*Scanner).SharedValue)
		want, wantFailure := scanned(firstWindow-edge, (*Scanner).Value)
		if !reflect.DeepEqual(got, want) || gotFailure != wantFailure {
			t.Fatalf("with the window's edge at %d: %v (%s), want %v (%s)", edge, got, gotFailure, want, wantFailure)
		}
	}
	if values, _ := scanned(0, (*Scanner).SharedValue); reflect.ValueOf(values[0]).Pointer() != reflect.ValueOf(values[1]).Pointer() {
		t.Error("a repeated object was decoded again")
	}
}

func TestAgreesWithJSONTextOnDamagedDocuments(t *testing.T) {
	const alphabet = "{}[]\",:\\ \n01-.etfnu\x00\x1f!#\x7f\xc3"
	random := rand.New(rand.NewPCG(1, 2))
	for range 4000 {
		text := []byte(samples()[random.IntN(4)])
		at, c := random.IntN(len(text)), alphabet[random.IntN(len(alphabet))]
		switch random.IntN(3) {
		case 0:
			text[at] = c
		case 1:
			text = append(text[:at], text[at+1:]...)
		default:
			text = append(text[:at+1], text[at:]...)
			text[at] = c
		}
		agree(t, text, random.IntN(2)*(firstWindow-random.IntN(len(text))))
	}
}

func TestEveryByteAtEveryPlaceInAString(t *testing.T) {
	for c := range 256 {
		for at := range 9 {
			agree(t, []byte(`["`+strings.Repeat("a", at)+string([]byte{byte(c)})+`n and more"]`), 0)
		}
	}
}

func FuzzScanner(f *testing.F) {
	for i, text := range samples() {
		f.Add([]byte(text), uint8(i))
	}
	f.Fuzz(func(t *testing.T, text []byte, edge uint8) {
		if len(text) > MaxDepth { // only depth is judged differently
			t.Skip()
		}
		agree(t, text, 0)
		agree(t, text, firstWindow-int(edge))
	})
}

func TestAStringLongerThanTheWindowArrivesByteByByte(t *testing.T) {
	want := strings.Repeat("line é\n", 3*fullWindow/8)
	text, _ := json.Marshal(want)
	s := New(iotest.OneByteReader(bytes.NewReader(text)), 1)
	if got := s.Text(); got != want || s.Err() != nil {
		t.Fatalf("got %d bytes of %d, and the error %v", len(got), len(want), s.Err())
	}
}

func TestErrorsGiveTheLine(t *testing.T) {
	s := New(strings.NewReader("[\n"+strings.Repeat("  \"item\",\n", 20_000)+"  oops\n]"), 5)
	s.Skip()
	if want := "line 20006: invalid JSON: expected a value"; s.Err() == nil || s.Err().Error() != want {
		t.Fatalf("got %v, want %s", s.Err(), want)
	}
}

func TestDepthIsLimitedOnEveryPath(t *testing.T) {
	for way, read := range map[string]func(*Scanner){"Skip": (*Scanner).Skip, "Value": func(s *Scanner) { s.Value() }} {
		for _, depth := range []int{MaxDepth, MaxDepth + 1} {
			s := New(strings.NewReader(strings.Repeat("[", depth)+strings.Repeat("]", depth)), 1)
			if read(s); (s.Err() == nil) != (depth == MaxDepth) {
				t.Errorf("%s at depth %d: %v", way, depth, s.Err())
			}
		}
	}
}

func TestADecodedValueIsLimited(t *testing.T) {
	s := New(strings.NewReader("["+strings.Repeat("1,", fullWindow)+"1]"), 1)
	if s.value(firstWindow); !errors.Is(s.Err(), errTooLarge) {
		t.Fatalf("got %v", s.Err())
	}
}

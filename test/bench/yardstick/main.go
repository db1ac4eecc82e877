// Yardstick reads a document in one of two ways that muster is compared with.
// It is a program of its own so that it starts with nothing else linked in.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/go-json-experiment/json/jsontext"
	tfjson "github.com/hashicorp/terraform-json"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: yardstick scan|decode FILE")
		os.Exit(2)
	}
	if err := read(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "yardstick:", err)
		os.Exit(1)
	}
}

func read(how, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	switch how {
	case "scan":
		return scan(file)
	case "decode":
		return json.NewDecoder(file).Decode(new(tfjson.State))
	}
	return fmt.Errorf("there is no way to read called %q", how)
}

// scan checks the syntax and keeps nothing.
func scan(r io.Reader) error {
	decoder := jsontext.NewDecoder(r, jsontext.AllowDuplicateNames(true))
	for {
		if _, err := decoder.ReadToken(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

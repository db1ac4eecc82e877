package provision

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
)

func (a *attempt) result(ctx context.Context, exit Exit) (result Result, err error) {
	if a.step.StoreResult {
		if exit.OutputLost {
			return Result{}, errors.New("the script passed, but the host could not store its result: is the disk full?")
		}
		if len(exit.Stdout) >= MaxResult {
			a.output.note("only the last MiB of the output is kept as the result")
			// The line that was cut may start with the end of a secret.
			if _, whole, _ := bytes.Cut(exit.Stdout, []byte("\n")); len(whole) > 0 {
				exit.Stdout = whole
			}
		}
		result.Stdout = strings.TrimRight(string(exit.Stdout), "\r\n")
	}
	if name := a.step.StructuredResultFile; name != "" {
		result.Structured, err = a.structuredResult(ctx)
		if err != nil {
			return Result{}, fmt.Errorf("structured_result_file %s: %w", name, started{err})
		}
	}
	return result, nil
}

func (a *attempt) structuredResult(ctx context.Context) (any, error) {
	var content []byte
	giveUp := time.Now().Add(a.patience())
	err := persist(ctx, func() time.Time { return giveUp }, func() (err error) {
		content, err = a.readAsJob(ctx, a.step.StructuredResultFile)
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(content) >= MaxResult {
		return nil, errors.New("the file must be smaller than 1 MiB")
	}
	var value any
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	_, end := decoder.Token()
	if err != nil || !errors.Is(end, io.EOF) {
		// The decoder's own message would quote the content, which may be secret.
		return nil, errors.New("the file does not hold one JSON value")
	}
	return value, nil
}

// readAsJob reads a file in a job of its own, since only the step's user, in
// the step's folder, is sure to reach it.
func (a *attempt) readAsJob(ctx context.Context, name string) ([]byte, error) {
	id := a.id + ".result"
	job := Job{
		Script: `case $FILE in "~/"*) FILE=$HOME/${FILE#??} ;; esac; [ -f "$FILE" ] || exit 2; cat <"$FILE"`,
		Env:    map[string]string{"FILE": name}, Dir: a.step.Dir, User: a.step.User, Group: a.step.Group,
		KeepStdout: true, Timeout: time.Minute,
	}
	if err := a.ex.Start(ctx, id, job); err != nil {
		return nil, err
	}
	exit, err := a.ex.Attach(ctx, id, 0, io.Discard)
	if err != nil {
		return nil, err
	}
	if err := a.ex.Discard(ctx, id); err != nil {
		return nil, err
	}
	if exit.Code == 2 {
		return nil, errors.New("the step left no such file that its user can read")
	}
	if exit.Code != 0 || exit.OutputLost {
		return nil, errors.New("the file cannot be read")
	}
	return exit.Stdout, nil
}

package funcs

import (
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/muster/muster/internal/homedir"
	"github.com/muster/muster/internal/limits"
	"github.com/muster/muster/internal/metered"
	"github.com/muster/muster/internal/textfile"
)

// folder is where relative paths start.
type folder string

// Resolve makes a path absolute, starting at dir or, for ~, at the home folder.
func Resolve(dir, path string) (string, error) { return folder(dir).resolve(path) }

func (f folder) resolve(path string) (string, error) {
	path, err := homedir.Expand(path)
	if err != nil || filepath.IsAbs(path) {
		return path, err
	}
	return filepath.Abs(filepath.Join(string(f), path))
}

// through reads a file and passes its content on.
func (f folder) through(change textFunc) textFunc {
	return func(path string) (string, error) {
		path, err := f.resolve(path)
		if err != nil {
			return "", err
		}
		content, err := limits.ReadFile(path)
		if err != nil {
			return "", err
		}
		return change(string(content))
	}
}

// digest hashes a file of any size.
func (f folder) digest(start func() hash.Hash) textFunc {
	return func(path string) (string, error) {
		path, err := f.resolve(path)
		if err != nil {
			return "", err
		}
		file, err := os.Open(path)
		if err != nil {
			return "", err
		}
		defer file.Close()
		// A device may have no end.
		if info, err := file.Stat(); err == nil && info.Mode()&fs.ModeDevice != 0 {
			return f.through(digest(start))(path)
		}
		sum := start()
		_, err = io.Copy(sum, file)
		return hex.EncodeToString(sum.Sum(nil)), err
	}
}

func (f folder) text(path string) (string, error) {
	return f.through(func(content string) (string, error) {
		// As in Terraform, the file is not decoded: a script or a key keeps every byte.
		if err := textfile.Check(path, 1, []byte(content)); err != nil {
			return "", fmt.Errorf("%w, or use filebase64", err)
		}
		return content, nil
	})(path)
}

func (f folder) exists() function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		path, err := f.resolve(args[0].AsString())
		if err == nil {
			_, err = os.Stat(path)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return cty.False, nil
		}
		return cty.True, err
	}, nil, param("path", cty.String))
}

// template makes templatefile, which can call the given functions but not itself.
func (f folder) template(functions map[string]function.Function) function.Function {
	functions = maps.Clone(functions)
	return define(func(args []cty.Value) (cty.Value, error) {
		if !isMapping(args[1]) {
			return cty.NilVal, function.NewArgErrorf(1, "must be a map")
		}
		text, err := f.text(args[0].AsString())
		if err != nil {
			return cty.NilVal, err
		}
		expr, diags := metered.ParseTemplate([]byte(text), args[0].AsString())
		if diags.HasErrors() {
			return cty.NilVal, diags
		}
		value, diags := metered.Value(expr, &hcl.EvalContext{Variables: args[1].AsValueMap(), Functions: functions})
		if diags.HasErrors() {
			return cty.NilVal, diags
		}
		return value, nil
	}, nil, param("path", cty.String), param("vars", cty.DynamicPseudoType))
}

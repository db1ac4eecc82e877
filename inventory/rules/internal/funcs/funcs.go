// Package funcs has the functions that expressions can call, and the
// conversions between their values and Ansible variables.
package funcs

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/muster/muster/internal/homedir"
)

// Table returns every function. Paths start at dir. Terraform's timestamp and
// uuid are left out, since the same input must give the same inventory.
//
// The CIDR, hash and YAML functions are not those of go-cty-funcs and
// go-cty-yaml. Those give other results, which would change stored digests.
func Table(dir string) map[string]function.Function {
	files := folder(dir)
	table := map[string]function.Function{
		"abs": stdlib.AbsoluteFunc, "ceil": stdlib.CeilFunc, "floor": stdlib.FloorFunc, "log": stdlib.LogFunc,
		"max": stdlib.MaxFunc, "min": stdlib.MinFunc, "parseint": stdlib.ParseIntFunc, "pow": stdlib.PowFunc,
		"signum": stdlib.SignumFunc, "sum": sum(),

		"chomp": stdlib.ChompFunc, "format": stdlib.FormatFunc, "formatlist": stdlib.FormatListFunc,
		"indent": stdlib.IndentFunc, "join": stdlib.JoinFunc, "lower": stdlib.LowerFunc,
		"regex": regex(), "regexall": stdlib.RegexAllFunc, "replace": replace(),
		"split": stdlib.SplitFunc, "strrev": stdlib.ReverseFunc, "substr": stdlib.SubstrFunc,
		"title": stdlib.TitleFunc, "trim": stdlib.TrimFunc, "trimprefix": stdlib.TrimPrefixFunc,
		"trimspace": stdlib.TrimSpaceFunc, "trimsuffix": stdlib.TrimSuffixFunc, "upper": stdlib.UpperFunc,
		"startswith": textTest(strings.HasPrefix), "endswith": textTest(strings.HasSuffix),
		"strcontains": textTest(strings.Contains),
		"formatdate":  stdlib.FormatDateFunc, "timeadd": stdlib.TimeAddFunc,

		"alltrue": truth(true), "anytrue": truth(false), "chunklist": stdlib.ChunklistFunc,
		"coalesce": coalesce(), "coalescelist": stdlib.CoalesceListFunc, "compact": stdlib.CompactFunc,
		"concat": stdlib.ConcatFunc, "contains": stdlib.ContainsFunc, "distinct": distinct(),
		"element": stdlib.ElementFunc, "flatten": stdlib.FlattenFunc, "index": index(), "keys": stdlib.KeysFunc,
		"length": length(), "lookup": lookup(), "merge": stdlib.MergeFunc, "one": one(),
		"range": stdlib.RangeFunc, "reverse": stdlib.ReverseListFunc, "slice": stdlib.SliceFunc,
		"sort": stdlib.SortFunc, "values": stdlib.ValuesFunc, "zipmap": stdlib.ZipmapFunc,
		"setintersection": stdlib.SetIntersectionFunc, "setproduct": stdlib.SetProductFunc,
		"setsubtract": stdlib.SetSubtractFunc, "setunion": stdlib.SetUnionFunc,
		"matchkeys": matchKeys(), "transpose": transpose(),

		"tobool": stdlib.MakeToFunc(cty.Bool), "tonumber": stdlib.MakeToFunc(cty.Number),
		"tostring": stdlib.MakeToFunc(cty.String), "tolist": stdlib.MakeToFunc(cty.List(cty.DynamicPseudoType)),
		"tomap": stdlib.MakeToFunc(cty.Map(cty.DynamicPseudoType)),
		"toset": stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType)),
		"try":   try(), "can": tryfunc.CanFunc,

		"base64encode": onText(infallible(encodeBase64)), "base64decode": onText(decodeBase64),
		"csvdecode": stdlib.CSVDecodeFunc, "jsondecode": stdlib.JSONDecodeFunc, "jsonencode": jsonEncode(),
		"yamldecode": yamlDecode(), "yamlencode": yamlEncode(), "urlencode": onText(infallible(url.QueryEscape)),
		"md5": onText(digest(md5.New)), "sha1": onText(digest(sha1.New)),
		"sha256": onText(digest(sha256.New)), "sha512": onText(digest(sha512.New)),

		"cidrcontains": cidrContains(), "cidrhost": cidrHost(), "cidrsubnet": cidrSubnet(),
		"cidrnetmask": onText(cidrNetmask),

		"abspath": onText(files.resolve), "basename": onText(infallible(filepath.Base)),
		"dirname": onText(infallible(filepath.Dir)), "pathexpand": onText(homedir.Expand),
		"file": onText(files.text), "fileexists": files.exists(),
		"filebase64": onText(files.through(infallible(encodeBase64))),
		"filemd5":    onText(files.digest(md5.New)),
		"filesha256": onText(files.digest(sha256.New)),

		"env": env(), "jinja": jinja(),
		"sensitive": remark(func(value cty.Value) cty.Value { return value.Mark(Sensitive) }),
		"nonsensitive": remark(func(value cty.Value) cty.Value {
			bare, _ := value.UnmarkDeep()
			return bare
		}),
		"issensitive": remark(func(value cty.Value) cty.Value { return cty.BoolVal(value.ContainsMarked()) }),
	}
	table["templatefile"] = files.template(table)
	return table
}

// define makes a function whose result has whatever type impl gives it.
func define(impl func(args []cty.Value) (cty.Value, error), rest *function.Parameter, params ...function.Parameter) function.Function {
	return function.New(&function.Spec{
		Params:   params,
		VarParam: rest,
		Type:     function.StaticReturnType(cty.DynamicPseudoType),
		Impl:     func(args []cty.Value, _ cty.Type) (cty.Value, error) { return impl(args) },
	})
}

func param(name string, kind cty.Type) function.Parameter {
	return function.Parameter{Name: name, Type: kind}
}

// anything is a parameter that is passed as it is: null, unknown or sensitive.
func anything(name string) function.Parameter {
	return function.Parameter{
		Name: name, Type: cty.DynamicPseudoType,
		AllowNull: true, AllowUnknown: true, AllowDynamicType: true, AllowMarked: true,
	}
}

func remark(change func(cty.Value) cty.Value) function.Function {
	return define(func(args []cty.Value) (cty.Value, error) { return change(args[0]), nil }, nil, anything("value"))
}

func env() function.Function {
	fallback := param("default", cty.String)
	return define(func(args []cty.Value) (cty.Value, error) {
		value, set := os.LookupEnv(args[0].AsString())
		if !set && len(args) > 1 {
			value = args[1].AsString()
		}
		return cty.StringVal(value).Mark(Sensitive), nil
	}, &fallback, param("name", cty.String))
}

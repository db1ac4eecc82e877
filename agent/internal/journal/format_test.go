package journal

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/test/lab"
)

// filled gives a value with no field left zero, so that a field which the stored
// form lacks is missed.
func filled[T any]() *T {
	value := new(T)
	fill(reflect.ValueOf(value).Elem(), "")
	return value
}

func fill(value reflect.Value, name string) {
	switch target := value.Addr().Interface().(type) {
	case *time.Time:
		*target = time.Unix(int64(len(name)), 0).UTC()
		return
	case *inventory.Host:
		target.Name = name
		return
	case *inventory.Group:
		target.Name = name
		return
	}
	switch value.Kind() {
	case reflect.String:
		value.SetString(name)
		if name == "Result" {
			value.SetString(plan.Failed)
		}
	case reflect.Bool:
		value.SetBool(true)
	case reflect.Int, reflect.Int64:
		value.SetInt(int64(len(name)))
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(value.Elem(), name)
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(value.Index(0), name)
	case reflect.Map:
		item := reflect.New(value.Type().Elem()).Elem()
		fill(item, name)
		value.Set(reflect.MakeMap(value.Type()))
		value.SetMapIndex(reflect.ValueOf(name), item)
	case reflect.Struct:
		for field, inner := range value.Fields() {
			fill(inner, field.Name)
		}
	}
}

func TestEveryFieldIsStored(t *testing.T) {
	j := Open(t.TempDir(), Name{})
	same := func(what string, got, want any, err error) {
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("the %s came back as %+v, %v; want %+v", what, got, err, want)
		}
	}

	record := filled[plan.Record]()
	lab.Must(t, j.SaveRecord(record))
	loadedRecord, err := j.LoadRecord()
	same("record", loadedRecord, record, err)

	run := filled[plan.Run]()
	run.ID = "1"
	run.Kind = plan.RepairRun
	tasks := run.Steps[0].Tasks
	tasks[0].Batch = 1
	run.Steps[0].Tasks = append([]*plan.Task{{Result: plan.Queued}}, tasks...)
	lab.Must(t, j.SaveRun(run))
	loadedRun, err := j.Run("1")
	same("run", loadedRun, run, err)

	finding := filled[gate.Finding]()
	finding.Kind = gate.Holding
	lab.Must(t, j.SaveFinding(*finding))
	loadedFinding, err := j.Finding()
	same("finding", loadedFinding, *finding, err)
}

func TestValidJSONCanBeDamagedToo(t *testing.T) {
	const run = `{"version":2,"id":"1","result":"running","steps":[{"result":"running","tasks":[{"result":"queued"}]}]}` + "\n"
	for content, file := range map[string]string{
		`{"version":1,"phase":"held"}`:  findingFile,
		`{"version":1,"groups":[null]}`: recordFile,
		`{"version":2,"members":null}`:  recordFile,
		`{"version":2}`:                 keyFile,
		`{"version":1,"steps":[null]}`:  "runs/1/" + runFile,

		strings.Replace(run, `"id":"1"`, `"id":"../x"`, 1):                "runs/1/" + runFile,
		strings.Replace(run, `"queued"`, `"done"`, 1):                     "runs/1/" + runFile,
		strings.Replace(run, `"queued"`, `"queued","batch":3`, 1):         "runs/1/" + runFile,
		run + `{"tasks":[{"step":0,"task":1,"now":{}}]}` + "\n":           "runs/1/" + runFile,
		run + `{"pending":{"a":null}}` + "\n":                             "runs/1/" + runFile,
		run + `{"steps":{"0":{"result":"passed","tasks":[null]}}}` + "\n": "runs/1/" + runFile,
		run + `{"tas` + "\n" + `{"dropped":["a"]}` + "\n":                 "runs/1/" + runFile,
	} {
		j := Open(t.TempDir(), Name{})
		lab.Must(t, writeFile(j.path(file), []byte(content)))
		if err := j.Verify(); err == nil || !strings.Contains(err.Error(), file+": damaged") {
			t.Errorf("%s gave %v", content, err)
		}
	}
}

package ansible_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/muster/muster/provision/ansible"
)

func TestSlicesForecastsAreJoinedWhereTheyAgree(t *testing.T) {
	change := func(diff string, hosts ...string) ansible.TaskForecast {
		return ansible.TaskForecast{Task: "Write", Hosts: hosts, Files: []ansible.FileDiff{{Path: "motd", Diff: diff}}}
	}
	odd := ansible.Forecast{Changes: []ansible.TaskForecast{change("+a", "n1", "n3")}}
	even := ansible.Forecast{Changes: []ansible.TaskForecast{change("+a", "n2"), change("+b", "n4")}}
	want := []ansible.TaskForecast{change("+a", "n1", "n2", "n3"), change("+b", "n4")}
	if got := even.Plus(odd).Changes; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestSlicesTakeAsLongAsTheSlowest(t *testing.T) {
	if both := (ansible.Pace{Took: time.Minute}).Beside(ansible.Pace{Took: time.Hour}); both.Took != time.Hour {
		t.Errorf("they took %s", both.Took)
	}
}

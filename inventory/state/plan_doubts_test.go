package state_test

import "testing"

func TestAPlanSaysWhatItGuessesAndWhichAddressesGo(t *testing.T) {
	equal(t, "guessed", read(t, handWrittenPlan, everything()).Planned.Guessed, map[string][]string{"vm.resized": {"ip"}})
	planned := read(t, `{"format_version":"1.2","planned_values":{},"resource_changes":[
		{"address":"vm.gone","type":"vm","name":"gone","change":{"actions":["delete"],
			"before":{"size":2,"nic":[{"ip":"10.0.0.1/24","net":"10.0.0.0/24"}],"note":"at 10.0.0.2"}}},
		{"address":"vm.stays","type":"vm","name":"stays","change":{"actions":["update"],"before":{"ip":"10.0.0.3"}}}]}`, everything()).Planned
	equal(t, "vacated", planned.Vacated, map[string]string{"10.0.0.1": "vm.gone"})
}

func TestAnUnknownItemIsAssumedFromTheOneWithItsName(t *testing.T) {
	planned := read(t, `{"format_version":"1.2","planned_values":{},"output_changes":{"hosts":{"actions":["update"],
		"before":[{"name":"a","ip":"10.0.0.1"},{"name":"b","ip":"10.0.0.2"}],
		"after":[{"name":"new"},{"name":"b"}],"after_unknown":[{"ip":true},{"ip":true}]}}}`, everything()).Planned
	equal(t, "assumed", planned.AssumedOutputs["hosts"].Value, any([]any{object{"name": "new"}, object{"name": "b", "ip": "10.0.0.2"}}))
}

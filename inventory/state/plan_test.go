package state_test

import (
	"testing"

	"github.com/muster/muster/inventory/state"
)

// It has what terraform_data cannot show: a tainted instance, an attribute that
// an update leaves unknown, a deposed object and a data source.
const handWrittenPlan = `{"format_version":"1.2",
"planned_values":{"root_module":{"resources":[
	{"address":"vm.resized","type":"vm","name":"resized","values":{"size":"large"}},
	{"address":"vm.tainted","type":"vm","name":"tainted","values":{"size":"small"}},
	{"address":"vm.renamed","type":"vm","name":"renamed","values":{"ip":"10.0.0.3"}}]}},
"resource_changes":[
	{"address":"vm.resized","type":"vm","name":"resized","change":{"actions":["update"],"after_unknown":{"ip":true}}},
	{"address":"vm.resized","type":"vm","name":"resized","deposed":"00ab","change":{"actions":["delete"]}},
	{"address":"vm.tainted","type":"vm","name":"tainted","change":{"actions":["create","delete"]}},
	{"address":"vm.renamed","previous_address":"vm.before","type":"vm","name":"renamed","change":{"actions":["no-op"]}},
	{"address":"vm.forgotten","type":"vm","name":"forgotten","change":{"actions":["forget"]}}],
"prior_state":{"format_version":"1.0","values":{"root_module":{"resources":[
	{"address":"data.image.x","mode":"data","type":"image","name":"x","values":{"id":"1"}},
	{"address":"vm.resized","type":"vm","name":"resized","values":{"size":"small","ip":"10.0.0.1"}},
	{"address":"vm.tainted","type":"vm","name":"tainted","tainted":true,"values":{"size":"small","ip":"10.0.0.2"}},
	{"address":"vm.before","type":"vm","name":"before","values":{"ip":"10.0.0.3"}},
	{"address":"vm.forgotten","type":"vm","name":"forgotten","values":{"ip":"10.0.0.4"}}]}}}}`

func TestAPlanGivesTheStateBeforeAndAfter(t *testing.T) {
	prior := read(t, handWrittenPlan, everything())
	equal(t, "kind", prior.Kind, state.KindPlan)
	equal(t, "before", addresses(prior), []string{"data.image.x", "vm.before", "vm.forgotten", "vm.resized", "vm.tainted"})
	equal(t, "tainted before", prior.Tainted, []string{"vm.tainted"})
	equal(t, "after", prior.Planned.Resources, []state.Resource{
		{Address: "data.image.x", Type: "image", Name: "x", Data: true, Attributes: object{"id": "1"}},
		{Address: "vm.renamed", Type: "vm", Name: "renamed", PreviousAddress: "vm.before", Attributes: object{"ip": "10.0.0.3"}},
		{Address: "vm.resized", Type: "vm", Name: "resized", Attributes: object{"size": "large", "ip": "10.0.0.1"}},
		{Address: "vm.tainted", Type: "vm", Name: "tainted", Pending: true, Attributes: object{"size": "small"}},
	})
	equal(t, "tainted after", len(prior.Planned.Tainted), 0)
	equal(t, "types after", prior.Planned.Types, map[string]state.TypeSummary{"vm": {Count: 3}})
}

package config

import (
	"fmt"
	"slices"

	"github.com/rowmill/rowmill/refresh/plan"
	"github.com/rowmill/rowmill/refresh/spec"
)

// checkRenames reports a renamed_from that names a dataset which is still defined, or which another dataset is also
// renamed from.
func (l *loader) checkRenames() {
	takenBy := map[string]string{}
	for _, d := range l.config.written {
		if d.RenamedFrom == "" {
			continue
		}
		at := d.def.node.find("renamed_from")
		if old := l.config.Datasets[d.RenamedFrom]; old != nil {
			d.def.failOnce(at, "renamed_from names %q, which is still defined at %s; remove one of the two", old.Name, place(old.File, old.Line))
		} else if other, taken := takenBy[d.RenamedFrom]; taken {
			d.def.failOnce(at, "%q and %q are both renamed from %q", other, d.Name, d.RenamedFrom)
		}
		takenBy[d.RenamedFrom] = d.Name
	}
}

// checkSharedTables refuses datasets that would remove or change each other's rows.
func (l *loader) checkSharedTables() {
	var tables []spec.TableName
	sharing := map[spec.TableName][]madeDataset{}
	for _, d := range l.config.written {
		if d.Into.Name == "" || !d.def.usable("strategy") || d.def.has("constants") && !d.def.usable("constants") {
			continue
		}
		if sharing[d.Into] = append(sharing[d.Into], d); len(sharing[d.Into]) == 2 {
			tables = append(tables, d.Into)
		}
	}
	for _, table := range tables {
		checkSharedTable(sharing[table])
	}
}

func checkSharedTable(datasets []madeDataset) {
	for _, clash := range clashesAmong(datasets) {
		d, other := clash.dataset, clash.other
		d.def.failOnce(d.def.node.find("into"), "%q and %q (%s) both go into %s, and %s", d.Name, other.Name, other.def.node, d.Into, clash.reason)
	}
}

// clash is a dataset that cannot share its table with an earlier one.
type clash struct {
	dataset, other madeDataset
	reason         string
}

// clashesAmong compares datasets that go into one table.
func clashesAmong(datasets []madeDataset) (clashes []clash) {
	if !slices.ContainsFunc(datasets, func(d madeDataset) bool { return !d.onlyAdds() }) {
		return nil
	}
	first := datasets[0]
	columns, _ := first.describeConstants()
	owners := map[string]madeDataset{}
	for _, d := range datasets {
		own, values := d.describeConstants()
		other, shared := owners[values]
		switch {
		case own != columns:
			clashes = append(clashes, clash{d, first, "their constants must have the same names and types"})
		case shared && (!d.onlyAdds() || !other.onlyAdds()):
			clashes = append(clashes, clash{d, other, `each would change the other's rows; give them different constants, such as { origin = "{source}" }, or different tables`})
		case !shared:
			owners[values] = d
		}
	}
	return clashes
}

func (d madeDataset) onlyAdds() bool {
	return plan.TraitsOf(d.Strategy).OnlyAdds
}

func (d madeDataset) describeConstants() (columns, values string) {
	for _, constant := range d.Constants {
		columns += fmt.Sprintf("%q %s,", constant.Name, constant.Value.Type)
		values += fmt.Sprintf("%q,", constant.Value.Text)
	}
	return columns, values
}

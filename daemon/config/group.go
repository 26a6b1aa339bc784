package config

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/rowmill/rowmill/daemon/schedule"
	"github.com/rowmill/rowmill/refresh/spec"
)

func (d decoder) readGroup(name string, n *node) {
	if earlier := d.groupsAt[name]; earlier != nil {
		d.failAt(n, "it is already defined at %s", earlier)
		return
	}
	d.groupsAt[name] = n
	removeCleared(n, keysOf(reflect.TypeFor[groupKeys]()))
	keys := builtInGroup
	d.table(n, "", reflect.ValueOf(&keys).Elem())
	d.hideEndpointSecrets(n.fields["notify"])

	withoutVariables := func(key, sql string) string {
		if action := warehouseAction.FindString(sql); action != "" {
			d.failAt(n.find(key), "%s cannot use %s, since a group's SQL has no variables; name the table itself", key, action)
		}
		return sql
	}
	zone := d.readZone(n, keys.Timezone)
	group := Group{
		Group: spec.Group{
			Name:   name,
			Checks: readChecks(keys.Checks, withoutVariables),
			Before: withoutVariables("before", keys.Before),
			After:  withoutVariables("after", keys.After),
			Notify: d.readNotification(n.fields["notify"], keys.Notify),
		},
		StaleAfter: keys.StaleAfter,
		File:       n.file, Line: n.line,
	}
	if at := n.fields["schedule"]; at != nil && !at.unusable {
		group.Schedule = d.readSchedule(at, "schedule", keys.Schedule, zone)
	}
	// These are completed once the members are known.
	group.Hash, group.Fingerprint = fmt.Sprintf("%x %q", n.sum(false), name), string(n.sum(true))
	d.config.writtenGroups[name] = group
}

// readMembership returns the name of the definition's group, or "". It refuses the keys that a member cannot have.
func (def *definition) readMembership() string {
	if !def.has("group") {
		return ""
	}
	def.only("schedule", false, "cannot be set on a member of a group, which is refreshed on the group's schedule")
	def.only("max_rows", false, "cannot be set on a member of a group, since a group commits all of its rows at once")
	if !def.usable("group") {
		return ""
	}
	name := def.keys.Group
	if def.groupsAt[name] == nil && !def.incomplete {
		def.fail("group", "no group is named %q%s", name, def.nameHint(name, maps.Keys(def.groupsAt)))
	}
	return name
}

// checkGroups refuses a group that no definition names, or whose name a dataset has.
func (l *loader) checkGroups(definitions []*definition) {
	for _, def := range slices.Clone(definitions) {
		definitions = append(definitions, def.overrides...)
	}
	// A definition with a fault may have meant to name any group, so no group is then reported as empty.
	named, allKnown := map[string]bool{}, !l.incomplete
	for _, def := range definitions {
		named[def.keys.Group] = true
		allKnown = allKnown && (!def.has("group") || def.usable("group") && l.groupsAt[def.keys.Group] != nil)
	}
	for name, n := range l.groupsAt {
		d := decoder{loader: l}.about("group", name)
		if dataset := l.config.Datasets[name]; dataset != nil {
			d.failAt(n, "the dataset defined at %s has the same name, and commands take either; rename one", place(dataset.File, dataset.Line))
		}
		if !named[name] && allKnown {
			d.failAt(n, "it has no dataset; add group = %q to those that belong to it", name)
		}
	}
}

// assemble sets the config's Datasets and Groups. It changes none of the datasets that it is given.
func (c *Config) assemble(datasets []madeDataset) {
	c.Datasets, c.Groups = make(map[string]*Dataset, len(datasets)), map[string]*Group{}
	for name, group := range c.writtenGroups {
		c.Groups[name] = &group
	}
	for _, d := range datasets {
		c.Datasets[d.Name] = d.Dataset
		if group := c.Groups[d.Group]; group != nil {
			group.Members = append(group.Members, d.Name)
		}
	}
	for _, group := range c.Groups {
		slices.Sort(group.Members)
		c.hashGroup(group)
	}
}

// hashGroup makes the hashes of a group and its members change together, since one job refreshes them all.
func (c *Config) hashGroup(group *Group) {
	definition := []byte(group.Hash)
	for _, name := range group.Members {
		definition = append(definition, c.Datasets[name].Hash...)
	}
	group.Hash = publicHash(definition)
	group.Fingerprint = privateHash([]byte(group.Fingerprint + group.Hash))
	for _, name := range group.Members {
		member := *c.Datasets[name]
		member.Hash = publicHash([]byte(member.Hash + group.Hash))
		member.Fingerprint = privateHash([]byte(member.Fingerprint + group.Fingerprint))
		c.Datasets[name] = &member
	}
}

// scheduleOf returns a dataset's schedule, or else its group's. It is nil if the dataset is refreshed only on request.
func (c *Config) scheduleOf(d *Dataset) *schedule.Schedule {
	return cmp.Or(d.Schedule, c.writtenGroups[d.Group].Schedule)
}

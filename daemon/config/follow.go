package config

import (
	"maps"
	"slices"

	"github.com/rowmill/rowmill/daemon/schedule"
)

// eachMinute is when the catalog of a followed pattern is read. The text is valid, so there is no error.
var eachMinute, _ = schedule.Parse("@every 1m", "")

// readFollow reads "follow". For a dataset that follows a log, it also removes the settings that cannot apply.
func (def *definition) readFollow(d *Dataset) {
	if d.Follow = def.keys.Follow; !d.Follow {
		return
	}
	d.Group, d.Undo, d.UndoWhileSmall = "", 0, false
	if at := def.node.find("deletes").fields["schedule"]; d.DeletesSchedule != nil && !def.inherited["deletes"] {
		def.failAt(at, "deletes.schedule cannot be used with follow, which applies each delete as it commits")
	}
	d.DeletesSchedule = nil
}

// Followed returns the enabled datasets that follow a log, by their source's name. Each list is sorted by name. A
// source is present even with no datasets if a pattern may yet give it some.
func (c *Config) Followed() map[string][]*Dataset {
	followed := map[string][]*Dataset{}
	for _, p := range c.Patterns {
		if p.Follows {
			followed[p.Source] = nil
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Datasets)) {
		if d := c.Datasets[name]; d.Follow && d.Enabled {
			followed[d.Source] = append(followed[d.Source], d)
		}
	}
	return followed
}

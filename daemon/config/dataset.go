package config

import (
	"cmp"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/rowmill/rowmill/daemon/schedule"
	"github.com/rowmill/rowmill/refresh/plan"
	"github.com/rowmill/rowmill/refresh/spec"
)

// build validates the definition, and returns what all of its datasets have in common. selection is the key that says
// what is read, such as "query" or "tables". It is "" if that key has a fault.
func (def *definition) build() (d Dataset, selection string) {
	selection = def.readSelection(&d.Selection)
	d.Group = def.readMembership()
	if !def.has("strategy") {
		def.fail("", "it needs a strategy: %s", english.WordSeries(plan.Strategies(), "or"))
	}
	def.only("page_by", def.has("page_size"), "has no effect without page_size")
	if selection != "" && def.usable("strategy") {
		def.checkStrategy(selection, d.Placed)
	}
	def.readColumns(&d.Dataset)
	def.checkGrant()
	def.readSchedules(&d)
	def.readWarehouseSQL(&d.Dataset)

	k := &def.keys
	d.Records, d.Paging, d.ForEach = k.Records, k.Paging, def.readForEach()
	d.Key, d.PrimaryKey, d.CursorType, d.CursorFormat = k.Key, k.PrimaryKey, k.CursorType, k.CursorFormat
	d.PageSize, d.PageBy = k.PageSize, k.PageBy
	// page_by = "offset" pages by offset, but page_by = ["offset"] pages by a column of that name.
	if def.has("page_by") && strings.EqualFold(def.node.find("page_by").text, "offset") {
		d.PageBy, d.PageByOffset = nil, true
	}
	d.Strategy, d.Indexes, d.Adopt, d.Grant = k.Strategy, k.Indexes, k.Adopt, k.Grant
	d.InitialCursor, d.Lookback, d.SettleLag = k.InitialCursor.Text, k.Lookback, k.SettleLag
	d.MaxWindow, d.MaxRows, d.Restate = k.MaxWindow, k.MaxRows, k.Restate
	d.OnBadValue, d.OnNewColumn = k.OnBadValue, k.OnNewColumn
	d.MaxShrink, d.Undo, d.UndoMaxAge = (*float64)(k.MaxShrink), k.Undo, k.UndoMaxAge
	d.UndoWhileSmall = !def.has("undo")
	d.Deliver = def.readDelivery(def.node.fields["deliver"], k.Deliver)
	d.Notify = def.readNotification(def.node.fields["notify"], k.Notify)
	d.Timeout, d.IdleTimeout = k.Timeout, k.IdleTimeout
	d.Enabled, d.Description, d.Tags, d.Retries = k.Enabled, k.Description, k.Tags, k.Retries
	def.readFiles(&d.Dataset)
	def.readFollow(&d)
	d.Definition, d.File, d.Line = def.name, def.node.file, def.node.line
	return d, selection
}

func (def *definition) readSchedules(d *Dataset) {
	k := &def.keys
	// "start" and "timezone" are allowed without a schedule, so that a user can comment the schedule out.
	d.StartScheduled = k.Start == "scheduled"

	zone := def.readZone(def.node, k.Timezone)
	if def.usable("schedule") {
		d.Schedule = def.readSchedule(def.node.fields["schedule"], "schedule", k.Schedule, zone)
	}
	if def.usable("reconcile") {
		d.Reconcile = def.readSchedule(def.node.fields["reconcile"], "reconcile", k.Reconcile, zone)
	}
	d.StaleAfter = cmp.Or(k.StaleAfter, def.config.writtenGroups[d.Group].StaleAfter)
	if def.usable("deletes") {
		d.Deletes = spec.DeleteRemove
		if !def.keepsVersions() {
			d.Deletes = cmp.Or(k.Deletes.Mode, spec.DeleteRemove)
		}
		if at := def.node.fields["deletes"].fields["schedule"]; at != nil {
			d.DeletesSchedule = def.readSchedule(at, "deletes.schedule", k.Deletes.Schedule, zone)
		}
	}
}

// daily is the schedule of a dataset that reconciles by default. The text is valid, so there is no error.
var daily, _ = schedule.Parse("@every 24h", "")

// reconcilesByDefault reports whether a dataset is reconciled daily although its definition does not say so.
func (def *definition) reconcilesByDefault(d *Dataset) bool {
	if def.has("reconcile") || def.cleared["reconcile"] || def.config.scheduleOf(d) == nil && !d.Follow {
		return false
	}
	p, err := plan.For(&d.Dataset, spec.KindRefresh)
	return err == nil && p.ReconcilesByDefault(def.traits[d.Source])
}

func (def *definition) checkGrant() {
	if !def.usable("grant") {
		return
	}
	roles := def.node.fields["grant"]
	def.distinct(roles, "grant")
	for _, role := range roles.items {
		if err := checkIdentifier(role.text); err != nil {
			def.failAt(role, "grant: %v", err)
		}
	}
}

// readZone returns the "timezone" of a TOML table, or "" if that is not valid.
func (d decoder) readZone(table *node, zone string) string {
	_, err := schedule.Zone(zone)
	if err == nil {
		return zone
	}
	if at := table.fields["timezone"]; at != nil && !at.unusable {
		d.failAt(at, "timezone: %v", err)
	}
	return ""
}

func (d decoder) readSchedule(at *node, key, text, zone string) *schedule.Schedule {
	parsed, err := schedule.Parse(text, zone)
	if err != nil {
		d.failAt(at, "%s: %v", key, err)
	}
	return parsed
}

func (def *definition) readWarehouseSQL(d *spec.Dataset) {
	k := &def.keys
	d.Transform = def.warehouseSQL("transform", k.Transform)
	if def.usable("transform") && !strings.Contains(d.Transform, "{{fetched}}") {
		def.fail("transform", "transform must select from {{fetched}}, or what was read would be lost")
	}
	d.Before, d.After = def.warehouseSQL("before", k.Before), def.warehouseSQL("after", k.After)
	d.Checks = readChecks(k.Checks, def.warehouseSQL)
}

// readChecks passes each check through readSQL. It returns nil if there is none.
func readChecks(written map[string]string, readSQL func(key, sql string) string) (checks map[string]string) {
	for _, name := range sortedKeys(written) {
		// An empty check switches off the one of that name in [defaults].
		if strings.TrimSpace(written[name]) == "" {
			continue
		}
		if checks == nil {
			checks = map[string]string{}
		}
		checks[name] = readSQL(subkey("checks", name), written[name])
	}
	return checks
}

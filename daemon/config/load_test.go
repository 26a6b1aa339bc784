package config_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/files/dir"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/spec"
)

const sources = `
[source.shop]
url = "postgres://db/shop"
[source.tenant_a]
url = "postgres://db/a"
[source.tenant_b]
url = "postgres://db/b"
[source.api]
url = "https://api.test"
`

type files map[string]string

// picky is a source that refuses the word "refused".
type picky struct{ drivers.Source }

func (picky) Close() error { return nil }

func (picky) Traits() drivers.Traits { return drivers.Traits{} }

func (picky) Check(s drivers.Selection) error {
	if s.Records == "refused" {
		return &drivers.SettingError{Key: "records", Err: errors.New("the driver refuses it")}
	}
	return nil
}

func options(env map[string]string) config.Options {
	open := func(s drivers.Settings) (drivers.Source, error) {
		if strings.Contains(s.URL, "refused") {
			return nil, &drivers.SettingError{Key: "url", Err: errors.New("cannot use " + s.URL)}
		}
		return picky{}, nil
	}
	return config.Options{
		Drivers: []drivers.Driver{
			{Name: "postgres", Schemes: []string{"postgres"}, Open: open},
			{Name: "mysql", Schemes: []string{"mysql"}, Open: open},
			{Name: "http", Schemes: []string{"http", "https"}, Open: open},
			dir.Driver,
		},
		LookupEnv: func(name string) (string, bool) { value, ok := env[name]; return value, ok },
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func contains(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("got %.500q, want it to hold %q", got, want)
	}
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func folder(t testing.TB, content files) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range content {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

func load(t testing.TB, dir string, env map[string]string) *config.Config {
	t.Helper()
	loaded, err := config.Load(dir, options(env))
	must(t, err)
	return loaded
}

func loadText(t *testing.T, text string, env map[string]string) *config.Config {
	t.Helper()
	return load(t, folder(t, files{"a.toml": sources, "b.toml": text}), env)
}

func loadError(t *testing.T, dir string) string {
	t.Helper()
	_, err := config.Load(dir, options(nil))
	if err == nil {
		t.Fatal("the configuration was accepted")
	}
	return strings.ReplaceAll(err.Error(), dir+"/", "")
}

func TestEveryKey(t *testing.T) {
	c := load(t, "testdata/every-key.toml", map[string]string{"ERP_PASSWORD": "p@ss/word"})
	dir, _ := filepath.Abs("testdata")

	erp, billing := c.Sources["erp"], c.Sources["billing"]
	equal(t, "driver", erp.Driver.Name, "mysql")
	equal(t, "settings", erp.Settings, drivers.Settings{
		Name: "erp", URL: "erp:p@ss/word@tcp(db.internal:3306)/erp", Dir: dir,
		MaxConnections: 8, MaxIdleConnections: 8, ConnectionLifetime: 90 * time.Minute, ConnectionIdleTime: 5 * time.Minute,
	})
	equal(t, "ssh", *erp.SSH, config.SSH{Host: "bastion:22", User: "sync", KeyFile: "/keys/id", KnownHosts: "/keys/hosts"})
	equal(t, "oauth2", *billing.Auth.OAuth2, drivers.OAuth2{
		TokenURL: "https://id.example.com/token", ClientID: "rowmill", ClientSecret: "s3cret-value", Scopes: []string{"read"},
	})
	equal(t, "headers", billing.Headers, map[string]string{"Accept": "application/json", "X-Api-Version": "2"})
	equal(t, "rate", billing.RateLimit, drivers.Rate{Count: 100, Per: 10 * time.Second})

	orders := c.Datasets["orders"]
	contains(t, orders.Text.String(), "${NOT_EXPANDED}")
	value := func(as pgcopy.Type, text string) drivers.Param {
		return drivers.Param{Value: drivers.Value{Type: as, Text: text}}
	}
	equal(t, "orders", orders.Dataset, spec.Dataset{
		Name: "orders", Source: "erp", Strategy: spec.Upsert, Into: spec.TableName{Schema: "sales", Name: "ORDERS.eu"},
		Selection: drivers.Selection{
			Text: orders.Text, Key: "updated_at", PrimaryKey: []string{"shop", "id"},
			PageSize: 5000, PageByOffset: true, Placed: drivers.CursorValue,
			Params: map[string]drivers.Param{
				"region": value(pgcopy.Text, "größe"), "count": value(pgcopy.Int8, "9007199254740993"),
				"rate": value(pgcopy.Numeric, "0.10000000000000000001"), "big": value(pgcopy.Numeric, "1000"),
				"open": value(pgcopy.Bool, "true"), "day": value(pgcopy.Date, "2026-01-31"),
				"local": value(pgcopy.Timestamp, "2026-01-31 08:00:00.5"), "clock": value(pgcopy.Time, "08:30:00"),
				"ids": {List: []drivers.Value{drivers.IntValue(1), drivers.TextValue("two")}}, "none": {List: []drivers.Value{}},
			},
		},
		Constants: []spec.Constant{{Name: "Area", Value: drivers.IntValue(7)}, {Name: "origin", Value: drivers.TextValue("erp")}},
		Indexes:   [][]string{{"customer_id"}, {"shop", "updated_at"}}, Adopt: true, RenamedFrom: "old_orders",
		InitialCursor: "2026-01-31 08:00:00+00", Lookback: 48 * time.Hour, SettleLag: 5 * time.Minute, MaxRows: 100000,
		Deletes: spec.DeleteMark, Columns: map[string]spec.Override{"note": {Type: "jsonb", Name: "notes"}, "email": {Mask: spec.MaskHash}}, SnakeCase: true,
		OnlyColumns: []string{"shop", "id", "note", "email"}, MaskKey: "sixteen-bytes-ok", Grant: []string{"analyst"},
		OnBadValue: spec.BadValueReject, OnNewColumn: spec.NewColumnIgnore,
		Transform: "select *, '{{1,2},{3,4}}'::int[] as grid from {{fetched}}",
		Checks:    map[string]string{"total": "select 1 from {{table}} where total < 0"},
		Before:    "set local work_mem = '64MB'", After: "analyze {{table}}", MaxShrink: new(0.125),
		UndoMaxAge: 7 * 24 * time.Hour, Timeout: 10 * time.Minute,
		Deliver: &spec.Endpoint{
			URL: "https://hooks.example.com/rows", Method: "POST", Headers: map[string]string{"X-Key": "deliver-key"}, RowsPerRequest: 1000,
		},
	})
	equal(t, "the rest",
		fmt.Sprintln(orders.Schedule, orders.DeletesSchedule, orders.StartScheduled, orders.Enabled, orders.Description, orders.Tags, orders.Retries, orders.Line),
		"0 6 * * * (Europe/Berlin) @weekly (Europe/Berlin) true false Costs $5, or ${PRICE} [sales] 1 14\n")

	invoices := c.Datasets["invoices"]
	equal(t, "invoices", invoices.Dataset, spec.Dataset{
		Name: "invoices", Source: "billing", Strategy: spec.AddNewByKey, Into: spec.TableName{Schema: "billing", Name: "invoices"},
		Selection: drivers.Selection{
			Request: &drivers.Request{
				Method: "POST", Path: "/invoices/main", Query: map[string]string{"limit": "100", "after": "{{page_cursor}}"},
				Body: `{"to":"{{window_end}}","filter":[{"from":"{{window_start}}"},"<&>",1.50,"2026-01-31T08:00:00Z"]}`,
			},
			Records: ".data[]", Paging: drivers.Paging{Token: ".next"}, CursorType: drivers.CursorTimestamp,
			Placed: drivers.WindowStart | drivers.WindowEnd | drivers.PageCursor,
		},
		InitialCursor: "2026-01-01", Lookback: time.Hour, MaxWindow: 7 * 24 * time.Hour,
		OnBadValue: spec.BadValueFail, OnNewColumn: spec.NewColumnAdd, Undo: 3, UndoWhileSmall: true, UndoMaxAge: 7 * 24 * time.Hour, IdleTimeout: time.Hour,
	})
	equal(t, "defaults", fmt.Sprint(invoices.Schedule == nil, invoices.Enabled, invoices.Retries), "true true 5")
}

func TestAFileAsPeopleSaveItMeansTheSame(t *testing.T) {
	clean := readFile(t, "testdata/every-key.toml")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	must(t, err)
	read := func(name, text string) string {
		d := load(t, folder(t, files{name: text}), map[string]string{"ERP_PASSWORD": "x"}).Datasets["orders"]
		return fmt.Sprint(d.Text, d.Line, d.Hash)
	}
	for name, text := range (files{
		"crlf.toml": strings.ReplaceAll(clean, "\n", "\r\n"), "bom.toml": "\uFEFF" + clean, "UTF16.TOML": utf16,
		"case.toml": strings.Replace(clean, `"upsert"`, `"Upsert"`, 1),
	}) {
		equal(t, name, read(name, text), read("clean.toml", clean))
	}
}

func TestLinksAndKubernetesLayout(t *testing.T) {
	dir := folder(t, files{
		"..2026_01_31/a.toml":     sources,
		"..2026_01_31/sub/d.toml": "[dataset.d]\nsource = 'shop'\nstrategy = 'replace'\nquery_file = 'd.sql'",
		"..2026_01_31/sub/d.sql":  "\uFEFFselect\r\n1",
		".hidden.toml":            "broken", "a.toml~": "broken", "#a.toml#": "broken", "a.toml.bak": "broken",
	})
	for link, target := range (files{
		"..data": "..2026_01_31", "a.toml": "..data/a.toml", "again.toml": "a.toml", "sub": "..data/sub", "loop": ".", ".#a.toml": "lock",
	}) {
		must(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	d := load(t, dir, nil).Datasets["d"]
	equal(t, "file", d.File, filepath.Join(dir, "sub/d.toml"))
	equal(t, "query", d.Text.String(), "select\n1")
}

func TestDefaultsApplyWhereTheyCan(t *testing.T) {
	c := loadText(t, `
[defaults]
source   = "shop"
strategy = "upsert"
key      = "updated_at"
lookback = "2h"
max_rows = 10
schedule = "@daily"
deletes  = { schedule = "@weekly" }
checks   = { a = "select 1", b = "select 2" }

[dataset.keyed]
table  = "t"
checks = { b = "", c = "select 3" }

[dataset.whole]
sources  = ["tenant_a"]
table    = "t"
strategy = "replace"
schedule = ""
`, nil)
	describe := func(d *config.Dataset) string {
		return fmt.Sprintf("%s %q %s %d %q %t %v", d.Source, d.Key, d.Lookback, d.MaxRows, d.Deletes, d.Schedule != nil, d.Checks)
	}
	equal(t, "keyed", describe(c.Datasets["keyed"]), `shop "updated_at" 2h0m0s 10 "remove" true map[a:select 1 c:select 3]`)
	equal(t, "whole", describe(c.Datasets["whole.tenant_a"]), `tenant_a "" 1h0m0s 0 "" false map[a:select 1 b:select 2]`)
}

func TestSchedulesCanBeLeftOut(t *testing.T) {
	d := loadText(t, `
[dataset.d]
source   = "shop"
table    = "orders"
strategy = "upsert"
deletes  = { mode = "mark" }
# schedule = "0 6 * * *"
timezone = "Europe/Berlin"
start    = "scheduled"
`, nil).Datasets["d"]
	if d.Schedule != nil || d.DeletesSchedule != nil || d.Deletes != "mark" {
		t.Errorf("got the schedules %v and %v, and deletes %q", d.Schedule, d.DeletesSchedule, d.Deletes)
	}
}

func TestFleets(t *testing.T) {
	c := loadText(t, `
[dataset.copy]
source       = "shop"
tables       = ["ORDERS", 'sales."Line.Items"']
strategy     = "replace"
renamed_from = "old"

[dataset.all]
sources   = ["tenant_*", "tenant_a"]
tables    = ["users"]
strategy  = "upsert"
into      = "fleet.all_{table}"
constants = { tenant = "{source}" }
tags      = ["x"]

[dataset.log]
sources  = ["tenant_?"]
query    = "select 1"
strategy = "add-all"
into     = "fleet.log"
`, nil)
	var got []string
	for _, name := range slices.Sorted(maps.Keys(c.Datasets)) {
		d := c.Datasets[name]
		got = append(got, fmt.Sprintf("%s|%s|%s|%s|%v|%v|%s", name, d.Source, d.Table, d.Into, d.Constants, d.Tags, d.RenamedFrom))
	}
	equal(t, "datasets", got, []string{
		"all.tenant_a.users|tenant_a|users|fleet.all_users|[{tenant tenant_a}]|[x all]|",
		"all.tenant_b.users|tenant_b|users|fleet.all_users|[{tenant tenant_b}]|[x all]|",
		"copy.ORDERS|shop|ORDERS|shop.orders|[]|[copy]|old.ORDERS",
		`copy.sales.Line.Items|shop|sales."Line.Items"|shop.Line.Items|[]|[copy]|old.sales.Line.Items`,
		"log.tenant_a|tenant_a||fleet.log|[]|[log]|",
		"log.tenant_b|tenant_b||fleet.log|[]|[log]|",
	})
}

func TestAVariablesValueStaysText(t *testing.T) {
	c := loadText(t, `
[dataset.d]
source   = "api"
strategy = "replace"
request  = { query = { q = "${Q}" }, body = '{"q": "${Q}", "n": ${N}}' }
`, map[string]string{"Q": `"{{cursor_value}}${N}`, "N": "5"})
	d := c.Datasets["d"]
	equal(t, "variables", d.Placed, 0)
	equal(t, "body", d.Request.Body, "{\"q\": \"\\\"{{`{{`}}cursor_value}}${N}\", \"n\": 5}")
}

func TestNoEnvChecksAllThatItCan(t *testing.T) {
	const text = `
[source.s]
url             = "${URL}"
password        = "${file:absent}"
max_connections = "${N}"
[dataset.d]
source   = "s"
table    = "t"
schedule = "${WHEN}"
deliver  = { url = "${HOOK}" }
`
	lenient := options(nil)
	lenient.NoEnv = true
	c, err := config.Load(folder(t, files{"a.toml": text + `strategy = "replace"`}), lenient)
	must(t, err)
	equal(t, "table", c.Datasets["d"].Into.String(), "s.d")
	_, err = config.Load(folder(t, files{"a.toml": text + `strategy = "add-new-by-key"`}), lenient)
	contains(t, fmt.Sprint(err), `needs a "key"`)
}

func BenchmarkLoad(b *testing.B) {
	for _, count := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			var text strings.Builder
			for i := range count {
				fmt.Fprintf(&text, "[dataset.d%d]\nsource = 'shop'\nquery = 'select * from t%[1]d'\nstrategy = 'add-new-by-key'\nkey = 'id'\nschedule = '0 6 * * *'\n", i)
			}
			dir := folder(b, files{"a.toml": sources, "b.toml": text.String()})
			for b.Loop() {
				load(b, dir, nil)
			}
		})
	}
}

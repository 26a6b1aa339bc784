package main

import (
	"strings"
	"testing"

	"github.com/rowmill/rowmill/internal/testserver"
)

func TestDiscoverSaysThatALogCouldBeFollowed(t *testing.T) {
	s := newFollowSite(t, itemsSchema, "# none")
	const advice = "# This source's log could be followed. "
	file := s.discoverInto("shop", ">")
	if !strings.Contains(file, advice) {
		t.Fatal(file)
	}
	s.awaitIn(s.source, `select pubname::text from pg_publication union all select slot_name from pg_replication_slots where database = current_database()`)

	s.write("conf.d/tables.toml", strings.Replace(file, `schedule = "@hourly"`, "follow = true", 1))
	s.run("check --connect", 0)
	s.asOwner(`create view names as select name from items`)
	if file := s.discoverInto("shop --new", ">>"); !strings.Contains(file, "public.names") || strings.Count(file, advice) != 1 {
		t.Fatal(file)
	}
}

func TestDiscoverSaysWhatKeepsALogFromBeingFollowed(t *testing.T) {
	t.Parallel()
	source := testserver.Postgres(t)
	source.Exec(itemsSchema)
	s := newBareSite(t, source.URL)
	file := s.discoverInto("shop", ">")
	for _, text := range []string{"once this is put right:\n# - wal_level is", "\n#     alter system set wal_level = logical;\n", "\n# - max_slot_wal_keep_size"} {
		if !strings.Contains(file, text) {
			t.Errorf("no %q in:\n%s", text, file)
		}
	}
	s.run("check", 0)
}

func TestDiscoverSucceedsThoughTheLogCannotBeAskedAbout(t *testing.T) {
	s := newFollowSite(t, itemsSchema+`; reset role; revoke execute on function pg_control_system from public`, "# none")
	s.run("discover shop", 0, "# It is not known whether", "permission denied", "[dataset.shop]")
}

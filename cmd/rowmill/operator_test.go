package main

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// operator is the site as the manual's operator role sees it: from a folder with no config, and with only the warehouse's URL.
// The schema must exist.
func (s *site) operator() (_ *site, role string) {
	s.t.Helper()
	manual, err := os.ReadFile("../../docs/production.md")
	s.must(err)
	role = s.warehouse.Name + "_operator"
	names := strings.NewReplacer("reader", s.warehouse.Name+"_reader", "operator_role", role)
	s.warehouse.Exec(names.Replace(regexp.MustCompile("(?s)create role reader;[^`]*").FindString(string(manual))))
	s.warehouse.Exec("alter role " + role + " login password 'let-me-in'")
	env := []string{"ROWMILL_WAREHOUSE=" + s.loginURL(role, "let-me-in")}
	return &site{t: s.t, dir: s.t.TempDir(), env: env, warehouse: s.warehouse, source: s.source}, role
}

func TestABatchRecordsWhoRevertedIt(t *testing.T) {
	s := newSite(t, dataset("items", "items", "add-new-by-key", "key = 'id'"))
	s.run("refresh items", 0)
	s.want(`select id from rowmill.batches where reverted_by is null and reverted_at is null`, "1")
	s.run("revert 1", 0)
	s.want(`select id from rowmill.batches where reverted_by = session_user and reverted_at between finished_at and now()`, "1")
	s.run("replay 1", 0)
	s.run("batches items", 0, "and replayed since")

	t.Log("it is the role that asked, and not that of the daemon which did the work")
	operator, role := s.operator()
	operator.run("revert 1", 1, "the role that owns the schema rowmill", "in SQL with rowmill.revert")
	s.warehouse.Exec("set local session authorization " + role + "; select rowmill.revert(1)")
	s.daemon()
	s.await(`select reverted_by from rowmill.batches where status = 'reverted'`, role)
	operator.run("batches items", 0, "reverted by "+role+" at 20").omits("replayed")
}

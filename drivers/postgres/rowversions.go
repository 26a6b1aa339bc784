package postgres

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgversion"
	"github.com/rowmill/rowmill/drivers/sqlsource"
)

// isSuitedSQL has a row if the table $1 takes up from $2 to $3 bytes, and the role may read its xmin, which a grant of columns does not allow.
const isSuitedSQL = `
select 1 from pg_catalog.to_regclass($1::text) root
where pg_catalog.has_table_privilege(root, 'select') and (
  select pg_catalog.sum(pg_catalog.pg_table_size(relid)) from (select root union select relid from pg_catalog.pg_partition_tree(root)) tree (relid)
) between $2::text::bigint and $3::text::bigint`

// Stamp implements sqlsource.VersionedConn.
func (c *conn) Stamp(ctx context.Context, table string, minSize, maxSize int64) (drivers.Stamp, error) {
	if c.majorVersion() < 12 || c.inspectSQL == "" {
		return drivers.Stamp{}, nil
	}
	stamp, err := c.stamp(ctx, table, minSize, maxSize)
	if isUnavailable(err) {
		return drivers.Stamp{}, nil
	}
	return stamp, err
}

func (c *conn) stamp(ctx context.Context, table string, minSize, maxSize int64) (stamp drivers.Stamp, err error) {
	isSuited, err := c.lookUp(ctx, isSuitedSQL, table, strconv.FormatInt(minSize, 10), strconv.FormatInt(maxSize, 10))
	if err != nil || len(isSuited) == 0 {
		return stamp, err
	}
	// Planning a read locks the partitions. It counts as a read, after which the session keeps its snapshot.
	plan, err := c.aboutTable(ctx, table, "explain (format yaml, costs off) select xmin from "+table)
	if err != nil || !scansOnlyHere(plan[0][0]) {
		return stamp, err
	}
	found, err := c.lookUp(ctx, pgversion.StampSQL, table)
	if err != nil {
		return stamp, err
	}
	stamp.Signature = found[0][0]
	stamp.Horizon, stamp.Next, err = parseTwo(found[0][1:])
	return stamp, err
}

var planNode = regexp.MustCompile(`Node Type: "(.*)"`)

// scansOnlyHere reports whether a plan reads plain tables of this server. The rows of a distributed table carry other servers' transaction ids.
func scansOnlyHere(plan string) bool {
	nodes := planNode.FindAllStringSubmatch(plan, -1)
	isOther := func(node []string) bool { return !slices.Contains([]string{"Seq Scan", "Append", "Gather"}, node[1]) }
	return len(nodes) > 0 && !slices.ContainsFunc(nodes, isOther)
}

// CountRows implements sqlsource.VersionedConn.
func (c *conn) CountRows(ctx context.Context, table string, subset drivers.Subset) (all, inSubset int64, err error) {
	found, err := c.aboutTable(ctx, table, "select pg_catalog.count(*), pg_catalog.count(*) filter (where "+pgversion.Condition(subset)+") from "+table)
	if err != nil {
		return 0, 0, err
	}
	return parseTwo(found[0])
}

// DigestKeys implements sqlsource.VersionedConn.
func (c *conn) DigestKeys(ctx context.Context, table string, subset drivers.Subset, buckets drivers.Buckets) ([]string, error) {
	found, err := c.aboutTable(ctx, table, pgversion.DigestSQL(buckets, "from "+table+" where "+pgversion.Condition(subset)))
	return slices.Concat(found...), err
}

// aboutTable runs a query with the checks of the snapshot that a read of a dataset's table gets.
func (c *conn) aboutTable(ctx context.Context, table, sql string) ([][]string, error) {
	return sqlsource.TextsOf(ctx, plain{c}, sqlsource.Statement{SQL: sql, Table: table, Known: []drivers.Column{}})
}

func parseTwo(texts []string) (first, second int64, err error) {
	first, firstErr := strconv.ParseInt(texts[0], 10, 64)
	second, secondErr := strconv.ParseInt(texts[1], 10, 64)
	return first, second, errors.Join(firstErr, secondErr)
}

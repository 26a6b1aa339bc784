package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/jackc/pgx/v5"
	"github.com/spf13/cobra"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/daemon/jobs"
	"github.com/rowmill/rowmill/refresh"
	"github.com/rowmill/rowmill/refresh/spec"
)

func (a *app) verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify DATASET…",
		Short: "Compare tables with their sources, in full",
		Long: `Compare tables with their sources, in full. It says what it compared, counts the rows that are missing, extra,
different or doubled, and says which of those the dataset's strategy allows. The exit status is 1 if there are others.
A group's datasets are compared one by one, and repaired together.`,
		Example: `  rowmill verify orders
  rowmill verify --all
  rowmill verify orders --repair`,
	}
	selected := a.selectionFlags(cmd)
	repair := cmd.Flags().Bool("repair", false, "mend the differences instead, as a batch that can be reverted; this also loads rows that were reverted or skipped")
	a.jsonFlag(cmd)
	cmd.Args = selected.required
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		conf, names, err := a.configured(selected, args...)
		if err != nil {
			return err
		}
		if *repair {
			return a.doJobs(cmd.Context(), conf, jobs.Request{Kind: jobs.Repair, Names: names})
		}
		reports, failed := a.verifyAll(cmd.Context(), conf, names)
		if a.json && len(reports) > 0 {
			// One dataset's report stands alone only if the command line names just that dataset.
			var asked string
			if len(args) == 1 && selected.isEmpty(nil) {
				asked = args[0]
			}
			if err := printByDataset(a, asked, reports); err != nil {
				return err
			}
		}
		if failed == nil && slices.ContainsFunc(slices.Collect(maps.Values(reports)), refresh.Report.Differs) {
			return errReported
		}
		return failed
	}
	return cmd
}

// verifyAll compares each dataset in turn. One that cannot be compared does not keep the others from it.
func (a *app) verifyAll(ctx context.Context, conf *config.Config, names []string) (reports map[string]refresh.Report, failed error) {
	reports = map[string]refresh.Report{}
	for _, name := range names {
		var report refresh.Report
		err := a.betweenRefreshes(ctx, conf, name, func(engine *refresh.Engine, conn *pgx.Conn, member refresh.Member, request refresh.Request) (err error) {
			report, err = engine.Verify(ctx, conn, member, request)
			return err
		})
		switch {
		case err != nil && (len(names) == 1 || ctx.Err() != nil):
			return reports, fmt.Errorf("%s: %w", name, err)
		case err != nil:
			a.explain(a.errs, fmt.Errorf("%s: %w", name, err))
			failed = errReported
		default:
			reports[name] = report
			if !a.json {
				a.printReport(name, report)
			}
			if !a.json && report.Differs() && refuseDisabled(conf, name) == nil {
				fmt.Fprintf(a.out, "To mend it: rowmill verify %s --repair\n", spec.ShellWord(name))
			}
		}
	}
	return reports, failed
}

func (a *app) printReport(name string, report refresh.Report) {
	verdict := "the table differs from the source"
	switch {
	case report.Matches() && report.Extent == "":
		verdict = "the table matches the source"
	case report.Matches():
		verdict = "the table matches the part of the source that was read"
	case !report.Differs():
		verdict = "the table differs from the source only as its definition allows"
	}
	fmt.Fprintf(a.out, "%s: %s (%s read)\n", name, verdict, plural(report.Read, "row"))
	fmt.Fprintf(a.out, "  compared %s with %s of the table, in %s\n",
		printable(cmp.Or(report.Extent, "all its rows")), plural(report.Compared, "row"), plural(int64(len(report.Columns)), "column"))
	if len(report.Uncompared) > 0 {
		fmt.Fprintf(a.out, "  not compared, since the result lacks them: %s\n", printable(english.WordSeries(report.Uncompared, "and")))
	}

	allowed := report.Allowed
	a.printFinding(report.Missing, "missing row", "")
	a.printFinding(report.Extra, "extra row", "")
	a.printFinding(report.Different, "different row", "")
	a.printFinding(report.Doubled, "doubled row", "")
	a.printFinding(allowed.Extra, "extra row", allowed.Reason)
	a.printFinding(allowed.Different, "different row", allowed.Reason)
	if allowed.Rejected > 0 {
		fmt.Fprintf(a.out, "  %s, allowed by on_bad_value; see rowmill.rejects\n", plural(allowed.Rejected, "rejected row"))
	}
	if allowed.Mended > 0 {
		fmt.Fprintf(a.out, "  %s, allowed by on_bad_value\n", plural(allowed.Mended, "mended row"))
	}
}

// printFinding counts and names rows. allowedBecause is empty for a difference that is not allowed.
func (a *app) printFinding(finding refresh.Finding, noun, allowedBecause string) {
	if finding.Count == 0 {
		return
	}
	heading := plural(finding.Count, noun)
	if allowedBecause != "" {
		heading += ", allowed because " + allowedBecause
	}
	fmt.Fprintf(a.out, "  %s\n", heading)
	for _, example := range finding.Examples {
		fmt.Fprintf(a.out, "    %s\n", printable(example))
	}
	if rest := finding.Count - int64(len(finding.Examples)); rest > 0 {
		fmt.Fprintf(a.out, "    and %s more\n", humanize.Comma(rest))
	}
}

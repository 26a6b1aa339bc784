package discover

import (
	"context"
	"strings"
	"time"

	"github.com/rowmill/rowmill/drivers"
)

// logPatience is how long a source is given to say whether its log can be followed.
const logPatience = 10 * time.Second

// FollowAdvice is a comment that says whether a source's server and login allow follow = true, and what they lack if not.
// It is empty if the source has no log, or if the config already follows it. It changes nothing at the source.
func FollowAdvice(ctx context.Context, source drivers.Source, request Request) string {
	log := drivers.LogOf(source)
	_, isFollowed := request.Config.Followed()[request.Source]
	if log == nil || isFollowed {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, logPatience)
	defer cancel()
	// The slot's real name comes from the warehouse, which is not asked here.
	faults, err := log.Check(ctx, "rowmill_discover", nil)

	var f file
	switch {
	case err != nil:
		f.comment("It is not known whether this source's log could be followed:")
		faults = []error{err}
	case len(faults) > 0:
		f.comment("This source's log could be followed, with follow = true, once this is put right:")
	default:
		f.comment("This source's log could be followed. To get each change as it commits, write follow = true in place of schedule.")
		f.comment(`Views keep a schedule, and a followed table takes no key. "rowmill check --connect" then says if a table needs more.`)
	}
	for _, fault := range faults {
		for line := range strings.SplitSeq("- "+strings.ReplaceAll(request.Config.Redact(fault.Error()), "\n", "\n  "), "\n") {
			f.comment("%s", line)
		}
	}
	return f.String()
}

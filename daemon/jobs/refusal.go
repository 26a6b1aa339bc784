package jobs

import (
	"context"
	"time"

	"github.com/rowmill/rowmill/refresh/rows"
)

// longestRefusal is the most bytes of a config's error that are stored. The error has a line for each fault.
const longestRefusal = 4000

// refusal is why a daemon would not reload its config, and when.
type refusal struct {
	text string
	at   time.Time
}

// RefuseConfig notes why the config that was last read is not in force. The text must hold no secret. Offer tells the warehouse.
func (p *Process) RefuseConfig(text string) {
	p.refusal.Store(&refusal{rows.Shorten(text, longestRefusal), time.Now()})
}

// AcceptConfig takes back RefuseConfig.
func (p *Process) AcceptConfig() { p.refusal.Store(nil) }

// sendRefusal stores the refusal with the process, or clears it, unless the warehouse is up to date. The caller holds p.offering.
func (p *Process) sendRefusal(ctx context.Context) error {
	current := p.refusal.Load()
	if current == p.sentRefusal {
		return nil
	}
	var (
		text *string
		age  *time.Duration
	)
	if current != nil {
		text, age = &current.text, new(time.Since(current.at))
	}
	err := p.exec(ctx, `update rowmill.process set config_error = $2, config_refused_at = now() - $3::interval where id = $1`, p.ID, text, age)
	if err == nil {
		p.sentRefusal = current
	} else {
		// The statement may have gone through, so whatever is current next must be sent.
		p.sentRefusal = &refusal{}
	}
	return err
}

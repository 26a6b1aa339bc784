package httpapi

import (
	"context"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/files"
)

// withFiles is a session that reads files as well as replies, through the same client.
type withFiles struct {
	session
	*files.Session
}

func (s withFiles) Describe(ctx context.Context, query drivers.Query) (drivers.Shape, error) {
	return s.session.Describe(ctx, query)
}

func (s withFiles) Read(ctx context.Context, query drivers.Query) (drivers.Rows, error) {
	if query.Files != "" {
		return s.Session.Read(ctx, query)
	}
	return s.session.Read(ctx, query)
}

func (s withFiles) Explain(ctx context.Context, query drivers.Query) (string, error) {
	if query.Files != "" {
		return s.Session.Explain(ctx, query)
	}
	return s.session.Explain(ctx, query)
}

func (s withFiles) Close() error { return s.Session.Close() }

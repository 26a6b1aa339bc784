package sqlsource

import (
	"context"
	"errors"
	"io"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/redact"
)

type source struct {
	engine  Engine
	dialect *Dialect
	pool    *pool
	secrets *redact.Set
}

// New returns the Source for an engine. It connects to nothing.
func New(settings drivers.Settings, engine Engine) drivers.Source {
	secrets := &redact.Set{SpareWords: true}
	secrets.Add(engine.Secrets...)
	secrets.Add(settings.Password)
	s := &source{engine, engine.Dialect.withDefaults(), newPool(settings, engine.Connect), secrets}
	if engine.Transactions != nil {
		return listingSource{s}
	}
	return s
}

func (s *source) Traits() drivers.Traits { return s.engine.Traits }

func (s *source) Begin(ctx context.Context) (drivers.Session, error) {
	lease, err := s.pool.begin(ctx)
	if err != nil {
		return nil, s.fault(ctx, err)
	}
	return &session{source: s, lease: lease}, nil
}

func (s *source) ConnectEarly(ctx context.Context) { s.pool.connectEarly(ctx) }

func (s *source) Close() error {
	s.pool.drain()
	return nil
}

// fault prepares an error to leave the package.
func (s *source) fault(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, io.EOF):
		// A connection that ends must never be taken for a result that ends.
		err = drivers.Retryable(errors.New("the connection was closed: " + err.Error()))
	case s.engine.Classify != nil:
		err = s.engine.Classify(err)
	}
	return s.secrets.Hide(err)
}

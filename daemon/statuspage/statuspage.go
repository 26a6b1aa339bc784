// Package statuspage serves the daemon's read-only web pages: a list of the datasets, a page for each with its batches,
// the groups, and the changes of columns. For example, /dataset?name=orders shows the batches of "orders".
//
// The pages are rendered from the templates in the folder assets, and load nothing from other hosts. A script keeps an
// open page up to date by fetching it again, and the pages also work without it.
package statuspage

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rowmill/rowmill/drivers"
)

const (
	// readTimeout is how long a page may wait for the warehouse.
	readTimeout = 10 * time.Second
	// An open page is fetched again every updateEvery. Its script waits for patience, which is longer than readTimeout
	// so that an unresponsive warehouse is not mistaken for an unresponsive daemon.
	updateEvery = 5 * time.Second
	patience    = readTimeout + 2*time.Second

	policy = "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

//go:embed assets
var assets embed.FS

// Options say how to serve the pages.
type Options struct {
	// Warehouse is read through one connection at a time, so that the pages cannot use up the pool.
	Warehouse *pgxpool.Pool
	Version   string
	// Redact hides secrets in descriptions and errors.
	Redact func(string) string
	// DefinedAt gives the file and line of a dataset's definition, or "" if this daemon has none.
	DefinedAt func(dataset string) string
	// Hosts are the domain names by which the pages may be asked for, with commas between.
	Hosts string
}

type site struct {
	Options
	templates *template.Template
	turn      chan struct{}
}

// New returns the handler for "/" and all below it. Its links are relative, so a proxy may put it under a prefix.
func New(options Options) http.Handler {
	s := &site{Options: options, turn: make(chan struct{}, 1)}
	s.templates = template.Must(template.New("").Funcs(formats).Funcs(template.FuncMap{"redact": s.Redact}).ParseFS(assets, "assets/*.html"))

	routes := http.NewServeMux()
	routes.Handle("GET /{$}", s.page("overview.html", s.overview))
	routes.Handle("GET /dataset", s.page("dataset.html", s.history))
	routes.Handle("GET /groups", s.page("groups.html", s.groups))
	routes.Handle("GET /changes", s.page("changes.html", s.changes))
	for _, name := range []string{"style.css", "live.js", "icon.svg"} {
		routes.HandleFunc("GET /"+name, func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, assets, "assets/"+name) })
	}
	known := knownHosts(options.Hosts)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-store")
		if !known.has(r.Host) {
			http.Error(w, unknownHost, http.StatusForbidden)
			return
		}
		routes.ServeHTTP(w, r)
	})
}

// frame is what every template is given.
type frame struct {
	Version            string
	Now                time.Time
	Query              query
	Interval, Patience time.Duration
	Notices            notices
	// Page is the template's own data, such as an overview, a history or a refusal.
	Page any
}

// Reloads reports whether a browser without scripts is to reload the page.
func (f frame) Reloads() bool { return f.Query.Get("live") != "0" }

// refusal is a request that gets no page.
type refusal struct {
	status        int
	Title, Reason string
}

func (r refusal) Error() string { return r.Reason }

func (s *site) page(name string, read func(context.Context, query) (any, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
		defer cancel()
		f := frame{Version: s.Version, Query: query{r.URL.Query()}, Interval: updateEvery, Patience: patience}
		err := s.inTurn(ctx, func() (err error) {
			if f.Notices, err = s.notices(ctx); err != nil {
				return err
			}
			f.Page, err = read(ctx, f.Query)
			return err
		})
		if err == nil {
			s.render(w, http.StatusOK, name, f)
			return
		}
		refused, ok := errors.AsType[refusal](err)
		if !ok {
			refused = refusal{http.StatusServiceUnavailable, "The warehouse cannot be read", drivers.Describe(err)}
		}
		f.Page = refused
		s.render(w, refused.status, "refusal.html", f)
	})
}

// inTurn lets one request at a time read the warehouse.
func (s *site) inTurn(ctx context.Context, read func() error) error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
		return read()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *site) render(w http.ResponseWriter, status int, name string, f frame) {
	f.Now = time.Now()
	var page bytes.Buffer
	if err := s.templates.ExecuteTemplate(&page, name, f); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = page.WriteTo(w)
}

// query is a page's parameters.
type query struct{ url.Values }

// With returns a link to the same page with some parameters changed, as in With("page", "2"). An empty value removes
// the parameter.
func (q query) With(changes ...string) string {
	changed := url.Values{}
	for name := range q.Values {
		changed.Set(name, q.Get(name))
	}
	for i := 0; i < len(changes); i += 2 {
		changed.Set(changes[i], changes[i+1])
	}
	for name := range changed {
		if changed.Get(name) == "" {
			changed.Del(name)
		}
	}
	return "?" + changed.Encode()
}

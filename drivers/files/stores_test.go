package files_test

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/files/dir"
	"github.com/rowmill/rowmill/drivers/files/s3"
	"github.com/rowmill/rowmill/drivers/files/sftp"
	"github.com/rowmill/rowmill/drivers/httpapi"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/internal/testserver"
)

func TestMain(m *testing.M) {
	os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	testserver.Main(m)
}

// place is a store that a test can write to.
type place struct {
	*testing.T
	driver   drivers.Driver
	settings drivers.Settings
	put      func(name, content string)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got the error %v, want one with %q", err, words)
	}
}

func inFolder(t *testing.T) (place, string) {
	folder := t.TempDir()
	return place{t, dir.Driver, drivers.Settings{URL: "dir:" + folder}, func(name, content string) {
		path := filepath.Join(folder, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(content), 0o600))
	}}, folder
}

func onOpenSSH(t *testing.T) (place, testserver.SSH) {
	p, folder := inFolder(t)
	server := testserver.OpenSSH(t)
	p.driver = sftp.Driver
	p.settings = drivers.Settings{Dir: t.TempDir(), URL: fmt.Sprintf("sftp://%s@%s%s?key_file=%s&known_hosts=hosts", server.User, server.Address, folder, server.KeyFile)}
	p.trust(server.Address, server.HostKey)
	return p, server
}

func (p place) trust(address, key string) {
	must(p.T, os.WriteFile(filepath.Join(p.settings.Dir, "hosts"), []byte(testserver.KnownHost(address, key)), 0o600))
}

func onMinIO(t *testing.T) place {
	endpoint := testserver.MinIO(t)
	client := awss3.New(awss3.Options{
		Region: "us-east-1", BaseEndpoint: &endpoint, UsePathStyle: true,
		Credentials: credentials.NewStaticCredentialsProvider(testserver.MinIOKeyID, testserver.MinIOSecret, ""),
	})
	_, err := client.CreateBucket(t.Context(), &awss3.CreateBucketInput{Bucket: aws.String("partner")})
	must(t, err)
	put := func(key, content string) {
		_, err := client.PutObject(t.Context(), &awss3.PutObjectInput{Bucket: aws.String("partner"), Key: &key, Body: strings.NewReader(content)})
		must(t, err)
	}
	put("outbox-old/a.csv", "id\n0\n")
	put("outbox/empty.csv/", "")
	address := fmt.Sprintf("s3://%s@partner/outbox?endpoint=%s", url.UserPassword(testserver.MinIOKeyID, testserver.MinIOSecret), endpoint)
	return place{t, s3.Driver, drivers.Settings{URL: address}, func(name, content string) { put("outbox/"+name, content) }}
}

type session interface {
	drivers.Session
	drivers.FileSession
}

func (p place) connect() (session, error) {
	source, err := p.driver.Open(p.settings)
	must(p.T, err)
	begun, err := source.Begin(p.Context())
	if err != nil {
		return nil, err
	}
	p.Cleanup(func() { must(p.T, errors.Join(begun.Close(), source.Close())) })
	return begun.(session), nil
}

func (p place) begin() session {
	p.Helper()
	s, err := p.connect()
	must(p.T, err)
	return s
}

func (p place) list(s session, pattern string, want ...string) []drivers.File {
	p.Helper()
	listed, err := s.ListFiles(p.Context(), drivers.Selection{Files: pattern}, nil)
	must(p.T, err)
	var names []string
	for _, file := range listed {
		names = append(names, file.Name)
	}
	if slices.Sort(names); !slices.Equal(names, want) {
		p.Fatalf("%s matches %q, want %q", pattern, names, want)
	}
	return listed
}

func (p place) start(s session, listed []drivers.File) (drivers.Rows, error) {
	return s.Read(p.Context(), drivers.Query{Selection: drivers.Selection{Files: "*"}, OnlyFiles: listed})
}

// drain returns each row as its values with "|" between them.
func drain(rows drivers.Rows, err error) (lines []string, _ error) {
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for err == nil {
		var buf pgcopy.Buffer
		err = rows.Next(&buf)
		for i := range buf.Len() {
			var values []string
			for at, column := range rows.Columns() {
				values = append(values, pgcopy.Format(column.Type, buf.Row(i).Field(at)))
			}
			lines = append(lines, strings.Join(values, "|"))
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return lines, err
}

func (p place) reads(s session, listed []drivers.File, want ...string) {
	p.Helper()
	got, err := drain(p.start(s, listed))
	must(p.T, err)
	if slices.Sort(got); !slices.Equal(got, want) {
		p.Fatalf("read %q, want %q", got, want)
	}
}

func wantChanged(t *testing.T, err error) {
	t.Helper()
	wantError(t, err, `.csv": it changed while it was being read`)
	if !drivers.IsRetryable(err) {
		t.Fatalf("not retryable: %v", err)
	}
}

// conforms holds a store that can list its files to the contract.
func (p place) conforms() {
	const odd = "2026/ü +%20&<>?#'.CSV"
	for i, name := range []string{"a.csv", odd, "2026/01/b.csv", "b.tsv", ".a.csv", "~$a.csv", ".trash/c.csv"} {
		p.put(name, fmt.Sprintf("id\n%d\n", i))
	}
	s := p.begin()
	p.list(s, "*.csv", "a.csv")
	p.list(s, "*.{csv,tsv}", "a.csv", "b.tsv")
	p.list(s, "2026/*/b.csv", "2026/01/b.csv")
	p.list(s, ".a.csv", ".a.csv")
	p.list(s, "2026")
	p.list(s, "missing/*.csv")
	p.reads(s, p.list(s, "**/*.csv", "2026/01/b.csv", odd, "a.csv"), "0|a.csv", "1|"+odd, "2|2026/01/b.csv")

	p.Log("a file that has grown starts with the same bytes")
	before := p.list(s, "a.csv", "a.csv")[0]
	digest, err := s.DigestFile(p.Context(), before, before.Size)
	must(p.T, err)
	p.put("a.csv", "id\n0\n"+strings.Repeat("12345\n", 100_000))
	grown := p.list(s, "a.csv", "a.csv")
	start, err := s.DigestFile(p.Context(), grown[0], before.Size)
	must(p.T, err)
	rows, err := drain(p.start(s, grown))
	if err != nil || len(rows) != 100_001 || start != digest || grown[0].LooksLike(before) {
		p.Fatalf("read %d rows of %+v, which starts as %s and not %s: %v", len(rows), grown, start, digest, err)
	}

	p.Log("a file that is no longer as it was listed is not read")
	for _, content := range []string{"id\n", "id\n3\n4\n5\n6\n"} {
		p.put("c.csv", "id\n3\n4\n")
		listed := p.list(s, "c.csv", "c.csv")
		p.put("c.csv", content)
		_, err = drain(p.start(s, listed))
		wantChanged(p.T, err)
	}
}

func TestAFolder(t *testing.T) {
	t.Parallel()
	p, folder := inFolder(t)
	p.conforms()

	t.Log("a link may not lead out of the folder")
	_, outside := inFolder(t)
	must(t, os.WriteFile(filepath.Join(outside, "private.csv"), nil, 0o600))
	must(t, os.Symlink("b.tsv", filepath.Join(folder, "latest.tsv")))
	p.list(p.begin(), "*.tsv", "b.tsv", "latest.tsv")
	must(t, os.Symlink(filepath.Join(outside, "private.csv"), filepath.Join(folder, "out.tsv")))
	_, err := p.begin().ListFiles(t.Context(), drivers.Selection{Files: "*.tsv"}, nil)
	wantError(t, err, "out.tsv: path escapes")

	p.settings.URL += "/missing"
	_, err = p.connect()
	wantError(t, err, "cannot open the folder")
}

func TestALocalFileThatChangesBetweenThePasses(t *testing.T) {
	t.Parallel()
	p, _ := inFolder(t)
	s := p.begin()
	p.put("a.csv", "id\n1\n2\n")
	rows, err := p.start(s, p.list(s, "a.csv", "a.csv"))
	p.put("a.csv", "id\n1\n2\n3\n")
	if got, err := drain(rows, err); err != nil || len(got) != 2 {
		t.Fatalf("a file that grew gave %q, %v", got, err)
	}
	for _, content := range []string{"id\n4\n5\n6\n7\n", "id\nx\ny\nz\n\n\n", "id\n"} {
		p.put("a.csv", "id\n1\n2\n3\n")
		s = p.begin()
		rows, err = p.start(s, p.list(s, "a.csv", "a.csv"))
		p.put("a.csv", content)
		_, err = drain(rows, err)
		wantChanged(t, err)
	}
}

func TestOpenSSH(t *testing.T) {
	t.Parallel()
	p, server := onOpenSSH(t)
	p.conforms()

	missing := p
	missing.settings.URL = strings.Replace(p.settings.URL, "?", "/missing?", 1)
	_, err := missing.connect()
	wantError(t, err, "/missing: file does not exist")

	p.trust(server.Address, server.OtherKey)
	_, err = p.connect()
	wantError(t, err, "its host key is not the one at")
	p.trust("other.example.com:2222", server.HostKey)
	_, err = p.connect()
	wantError(t, err, "its host key is not in")
}

func TestMinIO(t *testing.T) {
	t.Parallel()
	p := onMinIO(t)
	p.conforms()

	p.settings.Password = "wrong-secret"
	_, err := p.connect()
	wantError(t, err, "SignatureDoesNotMatch")
	p.settings = drivers.Settings{URL: strings.Replace(p.settings.URL, "@partner", "@missing", 1)}
	_, err = p.connect()
	wantError(t, err, "bucket missing: NoSuchBucket")
}

func TestHTTP(t *testing.T) {
	t.Parallel()
	p, folder := inFolder(t)
	var downloads, made atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer token":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/report.csv":
			w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
			fmt.Fprintf(w, "id\n%s\n", r.FormValue("year"))
		case r.URL.Path == "/packed.csv" || r.URL.Path == "/packed.csv.gz":
			w.Header().Set("Content-Encoding", "gzip")
			packed := gzip.NewWriter(w)
			fmt.Fprint(packed, "id\n7\n")
			packed.Close()
		case r.URL.Path == "/cut.csv" && made.Add(1) == 1:
			w.Header().Set("Content-Length", "100")
			fmt.Fprint(w, "id\n1")
		case r.URL.Path == "/cut.csv":
			fmt.Fprint(w, "id\n12\n")
		default:
			if r.Header.Get("If-Modified-Since") == "" {
				downloads.Add(1)
			}
			http.FileServer(http.Dir(folder)).ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	p.driver, p.settings = httpapi.Driver, drivers.Settings{URL: server.URL, Auth: drivers.Auth{Bearer: "token"}}
	p.put("a b.csv", "id\n1\n")
	must(t, os.Chtimes(filepath.Join(folder, "a b.csv"), time.Time{}, time.Now().Add(-time.Hour)))
	s := p.begin()
	p.list(s, "missing.csv")
	p.reads(s, p.list(s, "cut.csv", "cut.csv"), "12|cut.csv")
	for _, name := range []string{"packed.csv", "packed.csv.gz"} {
		p.reads(s, p.list(s, name, name), "7|"+name)
	}
	downloads.Store(0)
	first := p.list(s, "a b.csv", "a b.csv")
	p.reads(s, first, "1|a b.csv")

	t.Log("a stored file is downloaded again only if it has changed, or is to be read")
	s = p.begin()
	again, err := s.ListFiles(t.Context(), drivers.Selection{Files: "a b.csv"}, &first[0])
	if err != nil || !slices.Equal(again, first) || downloads.Load() != 1 {
		t.Fatalf("listed %+v after %d downloads, want %+v: %v", again, downloads.Load(), first, err)
	}
	p.reads(s, again, "1|a b.csv")
	_, err = s.ListFiles(t.Context(), drivers.Selection{Files: "a b.csv?year=2026"}, &first[0])
	if err != nil || downloads.Load() != 3 {
		t.Fatalf("another address made it %d downloads: %v", downloads.Load(), err)
	}

	t.Log("a reply that is made for each request has no time, and its query is not part of its name")
	report := p.list(s, "report.csv?year=2026", "report.csv")
	if !report[0].Modified.IsZero() {
		t.Errorf("listed %+v", report)
	}
	p.reads(s, report, "2026|report.csv")
}

func TestWhatCannotWorkIsRefusedBeforeConnecting(t *testing.T) {
	for _, c := range []struct {
		driver           drivers.Driver
		url, files, want string
	}{
		{dir.Driver, "dir:", "", "must name a folder"},
		{dir.Driver, "dir:in", "", "needs a pattern"},
		{dir.Driver, "dir:in", "../*.csv", `no ".."`},
		{dir.Driver, "dir:in", "/data/*.csv", "below the source's url"},
		{dir.Driver, "dir:in", "prices/", "names a folder"},
		{dir.Driver, "dir:in", "[a.csv", "not closed"},
		{sftp.Driver, "sftp://files.example.com/in", "", "sftp://user@"},
		{sftp.Driver, "sftp://ann@files.example.com/in", "", "needs ?key_file"},
		{sftp.Driver, "sftp://ann:secret@files.example.com/in?keyfile=id", "", `unknown parameter "keyfile"`},
		{s3.Driver, "s3://minio.example.com:9000/bucket", "", "must name a bucket"},
		{s3.Driver, "s3://KEY@bucket", "", "needs both"},
		{s3.Driver, "s3://bucket?endpoint=minio:9000", "", "endpoint must be a URL"},
		{httpapi.Driver, "https://example.com", "*.csv", "cannot list"},
	} {
		source, err := c.driver.Open(drivers.Settings{URL: c.url})
		if err == nil {
			err = source.Check(drivers.Selection{Files: c.files})
		}
		wantError(t, err, c.want)
	}
}

func TestMoreFilesThanSurveysAreKeptForAreAllRead(t *testing.T) {
	p, _ := inFolder(t)
	const count, width = 300, 100
	header := "id"
	for i := range width {
		header += fmt.Sprint(",c", i)
	}
	var names, want []string
	for i := range count {
		// Only the last file makes the ids text.
		id := fmt.Sprint(1000 + i)
		if i == count-1 {
			id = "last"
		}
		names, want = append(names, id+".csv"), append(want, id+strings.Repeat("|7", width)+"|"+id+".csv")
		p.put(id+".csv", header+"\n"+id+strings.Repeat(",7", width)+"\n")
	}
	s := p.begin()
	p.reads(s, p.list(s, "*", names...), want...)
}

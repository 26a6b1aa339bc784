package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/rowmill/rowmill/internal/testserver"
)

// receive puts a file into the folder "in", as if it had arrived a while ago.
func (s *site) receive(name, content string) {
	s.t.Helper()
	s.write("in/"+name, content)
	s.must(os.Chtimes(filepath.Join(s.dir, "in", name), time.Time{}, time.Now().Add(-time.Hour)))
}

// loadsFiles takes a source "partner" from discover to a revert. put gives it a file.
func (s *site) loadsFiles(put func(name, content string)) {
	put("prices_2026-01.csv", "sku;price\n007;1,50\n008;2,25\n")
	put("notes.pdf", "")
	proposed := s.run("discover partner", 0, "proposed 1 dataset", "Left out notes.pdf").stdout.String()
	s.write("conf.d/prices.toml", proposed+"settle_lag = '10ms'\n")
	s.run("discover partner --new", 0, "proposed 0 datasets")
	s.run("check --connect", 0)
	s.run("preview prices", 0, `"prices_2026-01.csv": csv, delimiter ";"`, `decimal ","; 2 rows`, "numeric")
	s.run("refresh prices", 0, "2 inserted")

	put("prices_2026-02.csv", "price,sku\n3.00,009\n")
	s.run("refresh prices", 0, "1 row read")
	s.run("verify prices", 0, "matches")
	s.want(`select sku, price, _rowmill_file from partner.prices order by 1`, "007|1.50|prices_2026-01.csv", "008|2.25|prices_2026-01.csv", "009|3.00|prices_2026-02.csv")
	s.run("revert 2", 0)
	s.want(`select count(*) from partner.prices`, "2")
}

func TestFilesFromAFolder(t *testing.T) {
	s := newSite(t, "[source.partner]\nurl = 'dir:../in'")
	s.run("check --connect", 1, "cannot open the folder")
	s.loadsFiles(s.receive)
}

func TestFilesFromOpenSSH(t *testing.T) {
	s := newSite(t, "")
	server := testserver.OpenSSH(t)
	// The server is reached through a bastion, which is another one.
	bastion := testserver.OpenSSH(t, "PermitOpen "+server.Address)
	s.write("conf.d/datasets.toml", fmt.Sprintf("[source.partner]\nurl = 'sftp://%s@%s%s/in?key_file=%s&known_hosts=../hosts'\n"+
		"ssh = { host = '%s', user = '%[1]s', key_file = '%[6]s', known_hosts = '../hosts' }", server.User, server.Address, s.dir, server.KeyFile, bastion.Address, bastion.KeyFile))
	s.write("hosts", testserver.KnownHost(bastion.Address, bastion.HostKey))
	s.run("check --connect", 1, "sftp "+server.Address+": its host key is not in")
	s.write("hosts", testserver.KnownHost(bastion.Address, bastion.HostKey)+testserver.KnownHost(server.Address, server.HostKey))
	s.loadsFiles(s.receive)
}

func TestFilesFromMinIO(t *testing.T) {
	s := newSite(t, "[source.partner]\nurl = 's3://partner'")
	var faults strings.Builder
	execute(t.Context(), &app{out: &faults, errs: &faults}, []string{"check", "--no-env", "--conf", filepath.Join(s.dir, "conf.d")})
	if strings.Contains(faults.String(), `built with the tag "lite"`) {
		t.Skip(faults.String())
	}
	endpoint := testserver.MinIO(t)
	s.write("conf.d/datasets.toml", fmt.Sprintf("[source.partner]\nurl = 's3://%s@partner/outbox?endpoint=%s'\npassword = '%s'", testserver.MinIOKeyID, endpoint, testserver.MinIOSecret))
	s.env = append(s.env, "AWS_EC2_METADATA_DISABLED=true")
	client := s3.New(s3.Options{
		Region: "us-east-1", BaseEndpoint: &endpoint, UsePathStyle: true,
		Credentials: credentials.NewStaticCredentialsProvider(testserver.MinIOKeyID, testserver.MinIOSecret, ""),
	})
	s.run("check --connect", 1, "NoSuchBucket")
	_, err := client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: aws.String("partner")})
	s.must(err)
	s.loadsFiles(func(name, content string) {
		_, err := client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: aws.String("partner"), Key: aws.String("outbox/" + name), Body: strings.NewReader(content)})
		s.must(err)
	})
}

func TestAFileFromHTTP(t *testing.T) {
	s := newSite(t, "")
	server := httptest.NewServer(http.FileServer(http.Dir(filepath.Join(s.dir, "in"))))
	t.Cleanup(server.Close)
	s.write("conf.d/datasets.toml", fmt.Sprintf("[source.web]\nurl = '%s'\n[dataset.rates]\nsource = 'web'\nfiles = 'rates.csv?token=open-sesame'\nstrategy = 'replace'", server.URL))
	if printed := s.run("refresh rates", 1, "no file matches").printed.String(); strings.Contains(printed, "open-sesame") {
		t.Errorf("the token is shown: %s", printed)
	}
	s.receive("rates.csv", "code,rate\nUSD,1.10\n")
	s.run("refresh rates", 0, "1 inserted")
	s.run("refresh rates", 0, "no change")
	s.run("verify rates", 0, "matches")
	s.run("discover web", 2, "by hand")
}

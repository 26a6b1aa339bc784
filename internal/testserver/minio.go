package testserver

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/rowmill/rowmill/daemon/localpg/child"
)

// The access key of every MinIO. The secret has the characters that real ones have, and that a URL must escape.
const (
	MinIOKeyID  = "rowmill"
	MinIOSecret = "minio/secret+key"
)

// MinIO runs an S3 server for this test, and returns its URL. It has no buckets, and speaks to no other host.
func MinIO(t testing.TB) string {
	t.Helper()
	program, dir := Program(t, "minio", "minio"), t.TempDir()
	endpoint := "http://" + Listener(t, dir, func(port int) *exec.Cmd {
		cmd := exec.Command(program, "server", "--quiet", "--address", child.Address(port), "--certs-dir", filepath.Join(dir, "certs"), filepath.Join(dir, "data"))
		cmd.Env = []string{
			"HOME=" + dir, "MINIO_ROOT_USER=" + MinIOKeyID, "MINIO_ROOT_PASSWORD=" + MinIOSecret,
			"MINIO_UPDATE=off", "MINIO_CALLHOME_ENABLE=off", "MINIO_BROWSER=off",
		}
		return cmd
	})
	// It listens before it can serve.
	for deadline := time.Now().Add(startTimeout); ; time.Sleep(25 * time.Millisecond) {
		reply, err := http.Get(endpoint + "/minio/health/cluster")
		require(t, err)
		require(t, reply.Body.Close())
		if reply.StatusCode == http.StatusOK {
			return endpoint
		}
		if time.Now().After(deadline) {
			t.Fatalf("MinIO is not ready: %s", reply.Status)
		}
	}
}

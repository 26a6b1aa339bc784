package testserver

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// SparkPassword is the only password that Spark takes, from any user.
const SparkPassword = "thrift-Passw0rd"

const sparkPasswordCheck = `
import javax.security.sasl.AuthenticationException;

public class PasswordCheck implements org.apache.hive.service.auth.PasswdAuthenticationProvider {
	public void Authenticate(String user, String password) throws AuthenticationException {
		if (!password.equals("` + SparkPassword + `")) throw new AuthenticationException("wrong password");
	}
}
`

// sparkOptions keep the server on loopback, in a zone that is not UTC, and quick at small queries.
// Without -Xrs the JVM would survive the signal that it gets when the test binary dies.
var sparkOptions = []string{
	"-Xms1g", "-Xmx1g", "-Xrs", "-XX:MetaspaceSize=256m", "-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote",
	"-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=192m", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Duser.timezone=Asia/Kolkata",
	"--add-opens=java.base/sun.nio.ch=ALL-UNNAMED", "--add-opens=java.base/java.nio=ALL-UNNAMED", "--add-opens=java.base/java.net=ALL-UNNAMED",
	"--add-opens=java.base/sun.util.calendar=ALL-UNNAMED", "--add-opens=java.base/java.lang.invoke=ALL-UNNAMED",
	"-Dspark.master=local[2]", "-Dspark.ui.enabled=false", "-Dspark.driver.host=127.0.0.1", "-Dspark.driver.bindAddress=127.0.0.1",
	"-Dspark.sql.catalogImplementation=in-memory", "-Dspark.log.level=WARN", "-Dspark.sql.shuffle.partitions=1", "-Dspark.sql.leafNodeDefaultParallelism=1",
	"-Dspark.sql.adaptive.enabled=false", "-Dspark.sql.codegen.wholeStage=false", "-Dspark.sql.codegen.factoryMode=NO_CODEGEN",
	"-Dspark.sql.artifact.isolation.enabled=false", "-Dspark.sql.thriftServer.interruptOnCancel=true",
	"-Dspark.sql.ui.explainMode=simple", "-Dspark.sql.lightweightPlanChangeValidation=false", "-Dspark.sql.dataFrameQueryContext.enabled=false",
	"-Dspark.sql.constraintPropagation.enabled=false", "-XX:MaxJavaStackTraceDepth=32", "-XX:+UseTransparentHugePages",
}

// Spark runs Spark's Thrift server for this test, and returns its host:port. It takes
// some ten seconds to start. Settings are Hive's, are added to the usual ones, and may be nil.
//
// It needs a JDK, and conda-forge's pyspark in $ROWMILL_TEST_SERVERS/spark. It uses the
// binary transport, since the HTTP one listens on every interface.
func Spark(t testing.TB, settings map[string]string, javaOptions ...string) string {
	t.Helper()
	jars, dir := sparkJars(t), t.TempDir()
	require(t, os.WriteFile(filepath.Join(dir, "PasswordCheck.java"), []byte(sparkPasswordCheck), 0o600))
	library, _ := filepath.Glob(filepath.Join(jars, "spark-hive-thriftserver*"))
	compile := exec.Command(Program(t, "spark", "javac"), "-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", library[0], filepath.Join(dir, "PasswordCheck.java"))
	if output, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("javac: %v\n%s", err, output)
	}

	hive := map[string]string{
		"hive.server2.thrift.bind.host": "127.0.0.1", "hive.server2.transport.mode": "binary",
		"hive.server2.authentication": "CUSTOM", "hive.server2.custom.authentication.class": "PasswordCheck",
		"hive.server2.enable.doAs": "false", "hive.server2.logging.operation.enabled": "false",
		"hive.server2.long.polling.timeout": "2000", "hive.exec.scratchdir": filepath.Join(dir, "scratch"),
	}
	maps.Copy(hive, settings)
	java := Program(t, "spark", "java")
	return Listener(t, dir, func(port int) *exec.Cmd {
		cmd := exec.Command(java, sparkOptions...)
		cmd.Args = append(cmd.Args, javaOptions...)
		cmd.Args = append(cmd.Args, "-Djava.io.tmpdir="+dir, "-cp", dir+":"+sparkClassPath(t, jars), "org.apache.spark.sql.hive.thriftserver.HiveThriftServer2")
		hive["hive.server2.thrift.port"] = strconv.Itoa(port)
		for name, value := range hive {
			cmd.Args = append(cmd.Args, "--hiveconf", name+"="+value)
		}
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8", "SPARK_LOCAL_IP=127.0.0.1", "SPARK_LOCAL_HOSTNAME=localhost"}
		return cmd
	})
}

// Java looks for each class in one jar after another, and Spark has nearly 300.
var (
	// busyJars have most of the classes that are used, and come first.
	busyJars = regexp.MustCompile(`^(scala-(library|reflect)|spark-(catalyst|sql|core|common|hive|unsafe)|hadoop-client|hive-(exec|service|common)|log4j|janino|jackson|parquet)`)
	// idleJars serve machine learning, cluster managers and stores that a Thrift server on one machine never uses.
	idleJars = regexp.MustCompile(`^(spark-(mllib|graphx|kubernetes|yarn|connect|pipelines|repl)|kubernetes|vertx|breeze|spire|algebra|cats|arpack|blas|lapack|` +
		`JLargeArrays|JTransforms|scala-compiler|derby|datanucleus|rocksdb|leveldb|netty-(codec-(native|classes|dns|http[23]|socks)|tcnative|resolver-dns))`)
)

func sparkClassPath(t testing.TB, folder string) string {
	t.Helper()
	jars, err := filepath.Glob(filepath.Join(folder, "*.jar"))
	require(t, err)
	var first, rest []string
	for _, jar := range jars {
		switch name := filepath.Base(jar); {
		case busyJars.MatchString(name):
			first = append(first, jar)
		case !idleJars.MatchString(name):
			rest = append(rest, jar)
		}
	}
	return strings.Join(slices.Concat(first, rest), ":")
}

// sparkJars finds pyspark where it is installed alone, or along with Python.
func sparkJars(t testing.TB) string {
	t.Helper()
	root, err := filepath.Abs(filepath.Join(os.Getenv(serversVariable), "spark"))
	require(t, err)
	for _, place := range []string{"", "lib/python*/site-packages"} {
		if found, _ := filepath.Glob(filepath.Join(root, place, "pyspark/jars/spark-hive-thriftserver*")); len(found) > 0 {
			return filepath.Dir(found[0])
		}
	}
	require(t, fmt.Errorf("pyspark is %w in $%s/spark", ErrNotInstalled, serversVariable))
	return ""
}

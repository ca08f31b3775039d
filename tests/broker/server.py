"""Apache Kafka itself, on loopback, for the tests, the benchmarks and the demo."""

import base64
import hashlib
import os
import random
import shutil
import signal
import socket
import subprocess
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

HERE = Path(__file__).parent
TOOLS = {"java": "openjdk-17-jre-headless", "mvn": "maven", "openssl": "openssl"}
USERNAME, PASSWORD = "scorer", "only-for-this-test-broker"
LISTENERS = ("PLAINTEXT", "SASL_SSL", "SSL", "MANAGED", "CONTROLLER")
START_SECONDS = 180
# Below those that the system hands out, so none is taken before its server starts, or while it restarts.
PORTS = range(20_000, 32_000)
# A small heap and one collector thread leave the cores to the workers.
JAVA = ["java", "-Xmx512m", "-XX:+UseSerialGC", f"-Dlog4j2.configurationFile={HERE / 'log4j2.properties'}"]


def what_to_install():
    """A sentence that says what is missing, or None."""
    missing = [package for tool, package in TOOLS.items() if shutil.which(tool) is None]
    if missing:
        return f"Kafka needs Java 17, Maven and OpenSSL. On Debian: apt-get install {' '.join(missing)}"
    return None


def class_path():
    """Kafka's jars, which Maven fetches the first time."""
    pom = HERE / "pom.xml"
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "streamens"
    jars = cache / f"kafka-{hashlib.sha256(pom.read_bytes()).hexdigest()[:12]}"
    if not (jars / "complete").exists():
        fetch = ["mvn", "-B", "-q", "-f", pom, "dependency:copy-dependencies", f"-DoutputDirectory={jars}"]
        subprocess.run(fetch, check=True)
        (jars / "complete").touch()
    return str(jars / "*")


def free_ports(count):
    free = []
    for port in random.SystemRandom().sample(PORTS, 100):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            free.append(port)
    return free[:count]


def make_certificate(directory):
    """A self-signed certificate for 127.0.0.1. Returns its file and its key's."""
    certificate, key = directory / "certificate.pem", directory / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(
        [*request.split(), *names, "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
    return certificate, key


def new_cluster_id():
    return base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")


class Broker:
    """One KRaft node. `controllers` are the ports of its cluster's nodes, if it is not alone.

    It listens in plain at `address`, for SCRAM over TLS at `secure_address`, for client certificates at
    `certificate_address`, and for OAUTHBEARER or PLAIN over TLS at `managed_address`.
    """

    def __init__(self, directory, node=1, controllers=None, ports=None):
        self.directory, self.node = Path(directory), node
        *ports, controller = ports or free_ports(5)
        controllers = controllers or [controller]
        self.port = ports[0]
        addresses = [f"127.0.0.1:{port}" for port in (*ports, controller)]
        self.address, self.secure_address, self.certificate_address, self.managed_address, _ = addresses
        self.certificate, self.key = make_certificate(self.directory)
        (self.directory / "keystore.pem").write_text(self.key.read_text() + self.certificate.read_text())
        self.properties = self.directory / "server.properties"
        self.properties.write_text(
            (HERE / "server.properties")
            .read_text()
            .format(
                directory=self.directory,
                node=node,
                listeners=",".join(map("{}://{}".format, LISTENERS, addresses)),
                voters=",".join(f"{number}@127.0.0.1:{port}" for number, port in enumerate(controllers, 1)),
                nodes=len(controllers),
                in_sync=len(controllers) // 2 + 1,
                username=USERNAME,
                password=PASSWORD,
            )
        )
        self.java = JAVA
        self.process = None

    def __enter__(self):
        self.format(new_cluster_id())
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()

    def format(self, cluster_id):
        user = f"SCRAM-SHA-512=[name={USERNAME},password={PASSWORD}]"
        self.tool(
            "kafka.tools.StorageTool",
            *("format", f"--cluster-id={cluster_id}", "--config", self.properties, "--add-scram", user),
        )

    def tool(self, main_class, *arguments):
        """Run one of Kafka's own command-line tools, and return what it printed."""
        command = [*JAVA, "-XX:TieredStopAtLevel=1", "-cp", class_path(), main_class, *arguments]
        done = subprocess.run(command, capture_output=True, timeout=START_SECONDS)
        if done.returncode:
            raise RuntimeError(f"{main_class} failed: {done.stderr.decode()}")
        return done.stdout

    def launch(self):
        with (self.directory / "broker.log").open("a") as output:
            command = [*self.java, "-cp", class_path(), "kafka.Kafka", self.properties]
            # In a session of its own, so that Ctrl-C reaches the workers while they still have a broker.
            self.process = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True)

    def start(self):
        self.launch()
        try:
            self.await_coordinators()
        except BaseException:
            self.stop()
            raise

    def stop(self):
        """As a crash would."""
        self.process.kill()
        self.process.wait()

    @contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            os.waitpid(self.process.pid, os.WUNTRACED)
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def await_listening(self):
        log, deadline = self.directory / "broker.log", time.monotonic() + START_SECONDS
        while not self._listening():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"Kafka did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.2)

    def await_coordinators(self):
        from kafka import KafkaConsumer, KafkaProducer, TopicPartition

        self.await_listening()
        patience = dict.fromkeys(["bootstrap_timeout_ms", "max_block_ms"], START_SECONDS * 1000)
        with KafkaProducer(bootstrap_servers=self.address, transactional_id="ready", **patience) as producer:
            producer.init_transactions()
        with KafkaConsumer(bootstrap_servers=self.address, group_id="ready") as consumer:
            consumer.committed(TopicPartition("ready", 0), timeout_ms=START_SECONDS * 1000)

    def _listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

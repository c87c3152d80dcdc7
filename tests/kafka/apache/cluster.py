"""Apache Kafka on loopback, in KRaft mode. It needs Java 17 and Maven, and no Python package."""

import hashlib
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

HERE = Path(__file__).parent
HOST = "127.0.0.1"
START_PATIENCE_S = 300

# These brokers are small and short-lived, so they start fast instead of running fast.
_JAVA = ["java", "-Xmx320m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
_SMALL = {
    "num.network.threads": 1,
    "num.io.threads": 2,
    "background.threads": 2,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
    "log.index.size.max.bytes": 1 << 20,
    "group.coordinator.threads": 1,
    "group.initial.rebalance.delay.ms": 0,
    "offsets.topic.num.partitions": 3,
    "transaction.state.log.num.partitions": 1,
}


@cache
def classpath():
    """Maven fetches the jars on first use."""
    digest = hashlib.sha256((HERE / "pom.xml").read_bytes()).hexdigest()[:12]
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    jars = caches / "vitalmend" / f"kafka-{digest}"
    if missing := [tool for tool in ("java", "mvn") if not shutil.which(tool)]:
        raise SystemExit(f"Apache Kafka needs Java 17 and Maven: {missing[0]} is not on the PATH")
    if not jars.is_dir():
        jars.parent.mkdir(parents=True, exist_ok=True)
        draft = tempfile.mkdtemp(dir=jars.parent)
        fetch = ["dependency:copy-dependencies", f"-DoutputDirectory={draft}"]
        subprocess.run(["mvn", "-q", "-B", "-f", HERE / "pom.xml", *fetch], check=True)
        Path(draft).rename(jars)
    return f"{jars}/*"


def java(main_class, *arguments, log_level="warn", classes=None):
    """The command that runs one of Kafka's programs."""
    path = os.pathsep.join(filter(None, [classpath(), classes]))
    logging = [
        f"-Dorg.slf4j.simpleLogger.defaultLogLevel={log_level}",
        "-Dorg.slf4j.simpleLogger.showDateTime=true",
    ]
    return [*_JAVA, *logging, "-cp", path, main_class, *map(str, arguments)]


def free_ports(count):
    """Below the range of outgoing connections, so none takes the port of a broker that is down."""
    ports, candidate = [], 10_000 + os.getpid() * 37 % 20_000
    while len(ports) < count:
        candidate += 1
        with socket.socket() as probe:
            try:
                probe.bind((HOST, candidate))
            except OSError:
                continue
        ports.append(candidate)
    return ports


class Cluster:
    """A context manager. Each node is a broker and a controller, and they are numbered from 1.

    `listeners` gives the security protocol of each listener besides PLAINTEXT.
    """

    def __init__(self, size=3, *, port=None, listeners=None, settings=None, classes=None):
        self.nodes = list(range(1, size + 1))
        self._protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        ports = iter(free_ports(size * len(self._protocols)))
        self._ports = {name: {n: next(ports) for n in self.nodes} for name in self._protocols}
        if port is not None:
            self._ports["PLAINTEXT"][1] = port
        self._settings, self._classes = settings or {}, classes
        self.processes = {}

    def address(self, listener="PLAINTEXT"):
        return ",".join(f"{HOST}:{port}" for port in self._ports[listener].values())

    def __enter__(self):
        with ExitStack() as stack:
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="kafka-")))
            stack.callback(lambda: self.kill(*self.processes))
            for node in self.nodes:
                self._configure(node)
            self._format()
            self.start(*self.nodes)
            self._running = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._running.close()

    def start(self, *nodes):
        """Start those that are down, and wait until they take clients."""
        starting = [node for node in nodes if node not in self.processes]
        for node in starting:
            command = java("kafka.Kafka", self._properties(node), classes=self._classes)
            # The one line at this level that is wanted says that the broker has started.
            command.insert(1, "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info")
            with self._log(node).open("wb") as log:
                self.processes[node] = subprocess.Popen(command, stdout=log, stderr=log)
        deadline = time.monotonic() + START_PATIENCE_S
        for node in starting:
            while "Kafka Server started" not in (log := self._log(node).read_text()):
                if self.processes[node].poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"broker {node} did not start:\n{log[-3000:]}")
                time.sleep(0.2)

    def stop(self, *nodes):
        """A controlled shutdown, in which a broker first hands its partitions over."""
        self._end(nodes, signal.SIGTERM)

    def kill(self, *nodes):
        self._end(nodes, signal.SIGKILL)

    @contextmanager
    def frozen(self, *nodes):
        """Their connections stay open, and nothing is answered."""
        for node in nodes:
            self.processes[node].send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            for node in nodes:
                self.processes[node].send_signal(signal.SIGCONT)

    def log_files(self, topic):
        """The segments of a topic, on every broker."""
        return list(self.folder.glob(f"*/{topic}-*/*.log*"))

    def _end(self, nodes, how):
        for node in nodes:
            self.processes[node].send_signal(how)
        for node in nodes:
            self.processes.pop(node).wait()

    def _log(self, node):
        return self.folder / f"{node}.out"

    def _properties(self, node):
        return self.folder / f"{node}.properties"

    def _configure(self, node):
        replicas, voters = len(self.nodes), self._ports["CONTROLLER"].items()
        listeners = (f"{name}://{HOST}:{ports[node]}" for name, ports in self._ports.items())
        settings = {
            "node.id": node,
            "process.roles": "broker,controller",
            "log.dirs": self.folder / str(node),
            "listeners": ",".join(listeners),
            "listener.security.protocol.map": ",".join(map(":".join, self._protocols.items())),
            "inter.broker.listener.name": "PLAINTEXT",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": ",".join(f"{n}@{HOST}:{port}" for n, port in voters),
            "offsets.topic.replication.factor": replicas,
            "transaction.state.log.replication.factor": replicas,
            "transaction.state.log.min.isr": min(2, replicas),
            **_SMALL,
            **self._settings,
        }
        self._properties(node).write_text("".join(f"{k}={v}\n" for k, v in settings.items()))

    def _format(self):
        """One node's empty storage is copied to the others, since each JVM takes seconds."""
        storage = ["format", "--cluster-id", "vitalmendLoopbackKafkA", "-c", self._properties(1)]
        command = java("kafka.tools.StorageTool", *storage, classes=self._classes)
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        for node in self.nodes[1:]:
            identity = (
                shutil.copytree(self.folder / "1", self.folder / str(node)) / "meta.properties"
            )
            shared = re.sub(r"(node|directory)\.id=.*\n", "", identity.read_text())
            identity.write_text(f"{shared}node.id={node}\n")

"""Real RabbitMQ, Redis and PostgreSQL on private loopback ports, as fixtures.

They run in containers if DOCKER_HOST names an engine, else from this machine's own programs, and
failing those in the default engine's containers.

VOUCHLINE_TEST_SERVERS           "containers" or "local", to choose
VOUCHLINE_TEST_RABBITMQ_IMAGE    another image; likewise for REDIS and POSTGRESQL
VOUCHLINE_TEST_RABBITMQ_PROGRAM  the path of another local program; likewise
VOUCHLINE_TEST_NETWORK_MODE      the containers' network mode
"""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

import pika
import pika.adapters.thread_safe_connection
import psutil
import psycopg
import pytest
import redis

from tests.certificates import make_certificates
from vouchline.store.sealing import KeyFile

PATIENCE_SECONDS = 180  # ample on a busy machine, and spent only by a test that fails
USER = "vouchline"


def eventually(condition, seconds=PATIENCE_SECONDS, tolerating=()):
    """Poll until `condition()` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(*tolerating):
            if outcome := condition():
                return outcome
        time.sleep(0.1)
    outcome = condition()
    assert outcome, f"still false after {seconds} seconds"
    return outcome


def free_port():
    """Below the ports that the system hands out, so that it stays free over a restart."""
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", 10000 + secrets.randbelow(20000)))
            return probe.getsockname()[1]


class MissingServer(Exception):
    pass


class Server:
    """It keeps its port and its data when it is stopped and started again.

    A local one also speaks TLS, as "localhost", at `tls_url` with `certificates`.
    """

    def __init__(self):
        self.port, self.tls_port, self.password = free_port(), free_port(), secrets.token_hex(12)
        self.certificates = None

    def __enter__(self):
        with ExitStack() as resources:
            self.runner = resources.enter_context(_choose_runner(self))
            self.start()
            self._resources = resources.pop_all()
        return self

    def __exit__(self, *_):
        self._resources.close()

    def option(self, name):
        return os.environ.get(f"VOUCHLINE_TEST_{type(self).__name__.upper()}_{name}")

    def start(self):
        self.runner.start()
        errors = (OSError, pika.exceptions.AMQPError, psycopg.OperationalError, redis.RedisError)
        eventually(lambda: self.runner.check() or self.answers(), tolerating=errors)

    def stop(self):
        """As a crash would, with no time to save anything."""
        self.runner.stop()

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()


class RabbitMQ(Server):
    """Meshes on one broker share its queues, so run one at a time."""

    image, inner_port = "rabbitmq:4.1", 5672
    program, places, account = "rabbitmq-server", "usr/lib/rabbitmq/bin", "rabbitmq"
    crash_signal, container_command = signal.SIGKILL, None

    @property
    def url(self):
        return f"amqp://{USER}:{self.password}@127.0.0.1:{self.port}/"

    @property
    def tls_url(self):
        return f"amqps://{USER}:{self.password}@localhost:{self.tls_port}/"

    @property
    def container_environment(self):
        return {"RABBITMQ_DEFAULT_USER": USER, "RABBITMQ_DEFAULT_PASS": self.password}

    def connect(self):
        return pika.adapters.thread_safe_connection.Connection(pika.URLParameters(self.url))

    def answers(self):
        socket.create_connection(("127.0.0.1", self.port), 5).close()
        self.connect().close()
        return True

    def control(self, *arguments):
        """Run rabbitmqctl on a local server."""
        if not isinstance(self.runner, _Program):
            pytest.skip("needs a local RabbitMQ")
        command = [self.runner.path.with_name("rabbitmqctl"), *arguments]
        assert self.runner.spawn(command).wait() == 0, self.runner.log.read_text()

    def prepare(self, local):
        folder, tls, mapper_port = local.folder, self.certificates, free_port()
        (folder / "plugins").write_text("[].")
        (folder / "rabbitmq.conf").write_text(
            f"listeners.tcp.1 = 127.0.0.1:{self.port}\n"
            f"listeners.ssl.1 = 127.0.0.1:{self.tls_port}\n"
            f"ssl_options.certfile = {tls.cert}\n"
            f"ssl_options.keyfile = {tls.key}\n"
            f"default_user = {USER}\n"
            f"default_pass = {self.password}\n"
            f"max_message_size = {16 << 20}\n"  # as 4.x has it; 3.x allows more
        )
        local.environment |= {
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": str(mapper_port),
            "RABBITMQ_CONF_ENV_FILE": os.devnull,
            "RABBITMQ_CONFIG_FILE": f"{folder}/rabbitmq.conf",
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_ENABLED_PLUGINS_FILE": f"{folder}/plugins",
            "RABBITMQ_LOG_BASE": str(folder),
            "RABBITMQ_MNESIA_BASE": f"{folder}/data",
            "RABBITMQ_NODENAME": "test@localhost",
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": (
                "+sbwt none +sbwtdcpu none +sbwtdio none "
                "-kernel inet_dist_use_interface {127,0,0,1}"
            ),
        }
        local.spawn(["epmd"])  # or Erlang starts its own, which outlives the tests
        return [local.path]


class Redis(Server):
    image, inner_port = "redis:7.4", 6379
    program, places, account = "redis-server", "usr/bin", "redis"
    crash_signal = signal.SIGKILL

    @property
    def url(self):
        return f"redis://:{self.password}@127.0.0.1:{self.port}"

    @property
    def tls_url(self):
        return f"rediss://:{self.password}@localhost:{self.tls_port}"

    @property
    def container_environment(self):
        return {}

    @property
    def container_command(self):
        return ["redis-server", "--save", "", "--requirepass", self.password]

    def connect(self):
        return redis.Redis.from_url(self.url, socket_timeout=30)

    def answers(self):
        with self.connect() as client:
            return client.ping()

    def prepare(self, local):
        tls = self.certificates
        return [
            *(local.path, *self.container_command[1:], "--bind", "127.0.0.1", "--port", self.port),
            *("--tls-port", self.tls_port, "--tls-auth-clients", "no"),
            *("--tls-cert-file", tls.cert, "--tls-key-file", tls.key),
        ]


class PostgreSQL(Server):
    image, inner_port = "postgres:17", 5432
    program, places, account = "postgres", "usr/lib/postgresql/*/bin", "postgres"
    crash_signal, container_command = signal.SIGQUIT, None  # SIGKILL would orphan its children

    @property
    def url(self):
        return f"postgresql://{USER}:{self.password}@127.0.0.1:{self.port}/postgres"

    @property
    def tls_url(self):
        return self.url.replace("127.0.0.1", "localhost") + "?sslmode=verify-full"

    @property
    def container_environment(self):
        return {"POSTGRES_USER": USER, "POSTGRES_PASSWORD": self.password}

    def connect(self):
        return psycopg.connect(self.url, autocommit=True, connect_timeout=30)

    def answers(self):
        self.connect().close()
        return True

    def new_database(self):
        """The URL of an empty one."""
        name = f"test_{secrets.token_hex(6)}"
        with self.connect() as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url.removesuffix("postgres") + name

    def prepare(self, local):
        (local.folder / "password").write_text(self.password)
        initdb = [local.path.with_name("initdb"), "-D", "data", "-U", USER, "--pwfile", "password"]
        status = local.spawn([*initdb, "-A", "scram-sha-256", "-E", "UTF8", "--no-sync"]).wait()
        assert status == 0, local.log.read_text()
        return [
            *(local.path, "-D", "data", "-h", "127.0.0.1", "-p", self.port, "-k", "", "-l"),
            f"--ssl_cert_file={self.certificates.cert}",
            f"--ssl_key_file={self.certificates.key}",
            "--max_connections=200",
        ]


class _Program:
    """Runs a server from this machine's own program; under its own account, if we are root."""

    def __init__(self, server, path, folder):
        self.path, self.folder, self.log = path, folder, folder / "output"
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "LANG": "C.UTF-8"}
        self._account = server.account if os.geteuid() == 0 else None
        self._crash_signal = server.crash_signal
        self._spawned = []
        server.certificates = make_certificates(folder)
        for file in [folder, *folder.iterdir()] if self._account else []:
            shutil.chown(file, self._account)

    def spawn(self, command):
        with self.log.open("a") as log:
            options = {"cwd": self.folder, "env": self.environment, "user": self._account}
            self._spawned.append(
                subprocess.Popen(
                    map(str, command), stdout=log, stderr=log, start_new_session=True, **options
                )
            )
        return self._spawned[-1]

    def start(self):
        self.process = self.spawn(self.command)

    def check(self):
        assert self.process.poll() is None, self.log.read_text()

    def stop(self):
        self._end(self.process)

    def close(self):
        for process in reversed(self._spawned):
            self._end(process)

    def cpu_seconds(self):
        parent = psutil.Process(self.process.pid)
        return sum(sum(each.cpu_times()[:4]) for each in [parent, *parent.children(True)])

    def _end(self, process):
        if process.poll() is None:
            family = psutil.Process(process.pid).children(recursive=True)
            os.killpg(process.pid, self._crash_signal)
            process.wait()
            eventually(lambda: not any(map(_is_alive, family)))


def _is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def _program(server, path):
    with tempfile.TemporaryDirectory(prefix=f"vouchline-{server.program}-") as folder:
        program = _Program(server, Path(path), Path(folder))
        try:
            program.command = server.prepare(program)
            yield program
        finally:
            program.close()


class _Container:
    def __init__(self, container):
        self._container = container

    def start(self):
        self._container.reload()
        if self._container.status != "running":
            self._container.start()

    def check(self):
        self._container.reload()
        assert self._container.status == "running", self._container.logs().decode()

    def stop(self):
        self._container.stop(timeout=0)


@contextmanager
def _container(server):
    from testcontainers.core.container import DockerContainer

    image = server.option("IMAGE") or server.image
    container = DockerContainer(
        image, command=server.container_command, env=server.container_environment
    )
    # `with_bind_ports` cannot name an address, and would publish on every interface.
    container.ports[f"{server.inner_port}/tcp"] = ("127.0.0.1", server.port)
    if mode := os.environ.get("VOUCHLINE_TEST_NETWORK_MODE"):
        container.with_kwargs(network_mode=mode)
    with container:
        yield _Container(container.get_wrapped_container())


def _choose_runner(server):
    named = "containers" if os.environ.get("DOCKER_HOST") else None
    chosen = os.environ.get("VOUCHLINE_TEST_SERVERS", named)
    # Debian keeps the real programs off the path, and puts wrappers for its own service on it.
    debians = max(Path("/").glob(f"{server.places}/{server.program}"), default=None)
    path = server.option("PROGRAM") or debians or shutil.which(server.program)
    if chosen != "containers" and path:
        return _program(server, path)
    if chosen != "local" and _engine_answers():
        return _container(server)
    raise MissingServer(f"needs a container engine, or {server.program} installed")


@cache
def _engine_answers():
    from docker.errors import DockerException
    from testcontainers.core.docker_client import DockerClient

    try:
        return DockerClient().client.ping()
    except (DockerException, OSError):
        return False


def _serve(kind):
    try:
        with kind() as server:
            yield server
    except MissingServer as missing:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(missing))


@pytest.fixture(scope="session")
def rabbitmq():
    yield from _serve(RabbitMQ)


@pytest.fixture(scope="session")
def redis_server():
    yield from _serve(Redis)


@pytest.fixture(scope="session")
def postgresql():
    yield from _serve(PostgreSQL)


@pytest.fixture
def postgresql_store(postgresql, tmp_path):
    """The settings of an empty store: `Verifier.open(**postgresql_store)`."""
    KeyFile(tmp_path / "operator.key").create()
    return {"store": postgresql.new_database(), "key_file": tmp_path / "operator.key"}

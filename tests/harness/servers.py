"""Private MariaDB, MySQL and RabbitMQ servers for tests."""

import getpass
import os
import random
import shutil
import signal
import socket
import subprocess
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path

import pymysql
import pytest

from tests.harness.waiting import eventually

SBIN = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin"])
MYSQLD = os.environ.get("BAREMETAL_HA_MYSQLD")
# From 32768 on, Linux may give a port to any socket before the test has bound it.
PORTS = range(30000, 32768)

_claims = []


def free_port(kind=socket.SOCK_STREAM):
    """A port that no other test gets for as long as this process lives."""
    for port in random.SystemRandom().sample(PORTS, 100):
        with suppress(OSError), socket.socket(type=kind) as probe, ExitStack() as on_failure:
            claim = on_failure.enter_context(socket.socket(socket.AF_UNIX))
            claim.bind(f"\0baremetal-ha-test-port-{port}")
            probe.bind(("127.0.0.1", port))
            _claims.append(on_failure.pop_all())
            return port
    raise OSError(f"No port is free in {PORTS}.")


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def require(program, package, path=SBIN):
    """The program's path. Without it the test is skipped, which CI does not allow."""
    if found := shutil.which(program, path=path):
        return found
    return pytest.skip(f"{program} is not installed (Debian package {package})")


class Daemon:
    def __init__(self, command, log, env=None):
        with Path(log).open("a") as output:
            self.process = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=os.environ | {key: str(value) for key, value in (env or {}).items()},
                start_new_session=True,
            )
        self.log = Path(log)

    def signal(self, number):
        if self.process.poll() is None:
            os.killpg(self.process.pid, number)

    def kill(self):
        self.signal(signal.SIGKILL)
        self.process.wait()

    def wait_until(self, condition):
        def ready():
            assert self.process.poll() is None, self.log.read_text()
            return condition()

        try:
            return eventually(ready, timeout=120)
        except AssertionError:
            self.kill()
            raise


class MariaDB:
    def __init__(self, home):
        self.home, self.port = home, free_port()
        self._server = require("mariadbd", "mariadb-server")
        self._common = ["--no-defaults", f"--datadir={home}/data", f"--user={getpass.getuser()}"]
        # As it starts, a server deletes the temporary tables in that folder, even another's.
        self._common += [f"--tmpdir={home}"]
        # A killed server loses nothing that it has written, so it need not wait for the disk.
        self._common += ["--debug-no-sync", "--innodb-flush-method=nosync"]
        install = [require("mariadb-install-db", "mariadb-server"), *self._common, "--skip-test-db"]
        installed = subprocess.run(install, capture_output=True, text=True)
        assert installed.returncode == 0, installed.stdout + installed.stderr
        self.start()

    def start(self):
        options = ["--bind-address=127.0.0.1", f"--port={self.port}", "--skip-grant-tables"]
        options += [f"--socket={self.home}/s", "--max-connections=1000"]
        self.daemon = Daemon([self._server, *self._common, *options], self.home / "mariadb.log")
        self.daemon.wait_until(lambda: listening(self.port))

    def stop(self):
        self.daemon.kill()

    def new_database(self):
        """Return the URL of an empty database."""
        name = f"test_{uuid.uuid4().hex}"
        with pymysql.connect(host="127.0.0.1", port=self.port, user="root") as connection:
            connection.cursor().execute(f"CREATE DATABASE {name}")
        return f"mysql+pymysql://root@127.0.0.1:{self.port}/{name}"


class MySQL(MariaDB):
    """Stands in for MariaDB where $BAREMETAL_HA_MYSQLD names MySQL's server program."""

    def __init__(self, home):
        self.home, self.port = home, free_port()
        files = ["--no-defaults", f"--datadir={home}/data", f"--user={getpass.getuser()}"]
        self._command = [MYSQLD, *files]
        # MariaDB installs a program of that name too.
        version = subprocess.check_output([MYSQLD, "--version"], text=True)
        assert "MariaDB" not in version, f"$BAREMETAL_HA_MYSQLD must name MySQL, not {version}"
        subprocess.run([*self._command, "--initialize-insecure"], check=True, capture_output=True)
        self.start()

    def start(self):
        # With --skip-grant-tables, MySQL would not listen on a port.
        options = ["--bind-address=127.0.0.1", f"--port={self.port}", "--mysqlx=off"]
        options += [f"--socket={self.home}/s", "--max-connections=1000"]
        # Each test makes fifty tables, which these would slow down.
        options += ["--innodb-flush-log-at-trx-commit=2", "--innodb-doublewrite=off"]
        options += ["--skip-log-bin", "--performance-schema=off", "--innodb-file-per-table=off"]
        self.daemon = Daemon([*self._command, *options], self.home / "mysql.log")
        self.daemon.wait_until(lambda: "ready for connections" in self.daemon.log.read_text())


class PortMapper(Daemon):
    """Erlang's, through which the nodes of one RabbitMQ cluster find each other."""

    def __init__(self, home):
        self.port = free_port()
        super().__init__(["epmd", "-address", "127.0.0.1", "-port", self.port], home / "epmd.log")
        self.wait_until(lambda: listening(self.port))


class RabbitMQ:
    def __init__(self, home, name=None, shared_mapper=None, settings=()):
        # The script on the PATH switches to the system's rabbitmq user.
        self._server = require("rabbitmq-server", "rabbitmq-server", "/usr/lib/rabbitmq/bin")
        self.home, self.port, self._shared_mapper = home, free_port(), shared_mapper
        self._name = name or f"test{self.port}"
        self.url = f"rabbit://guest:guest@127.0.0.1:{self.port}/"
        (home / "rabbitmq.conf").write_text(
            f"listeners.tcp.1 = 127.0.0.1:{self.port}\n"
            "distribution.listener.interface = 127.0.0.1\n" + "".join(f"{s}\n" for s in settings)
        )
        (home / "plugins").write_text("[].\n")
        self.start()

    def start(self):
        home, self._mapper = self.home, self._shared_mapper or PortMapper(self.home)
        self._environment = {
            "HOME": home,
            "ERL_EPMD_PORT": self._mapper.port,
            "RABBITMQ_DIST_PORT": free_port(),
            "RABBITMQ_NODENAME": f"{self._name}@localhost",
            "RABBITMQ_LOGS": "-",
            "RABBITMQ_CONF_ENV_FILE": "/dev/null",
            "RABBITMQ_CONFIG_FILE": home / "rabbitmq.conf",
            "RABBITMQ_MNESIA_BASE": home / "data",
            "RABBITMQ_LOG_BASE": home / "data",
            "RABBITMQ_ENABLED_PLUGINS_FILE": home / "plugins",
        }
        self.daemon = Daemon([self._server], home / "rabbitmq.log", self._environment)
        self.daemon.wait_until(lambda: listening(self.port))

    def control(self, *words):
        command = [Path(self._server).with_name("rabbitmqctl"), "--silent", *words]
        environment = os.environ | {key: str(value) for key, value in self._environment.items()}
        return subprocess.check_output(command, env=environment, text=True, timeout=120)

    def stop(self):
        self.daemon.kill()
        if not self._shared_mapper:
            self._mapper.kill()

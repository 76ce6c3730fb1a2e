"""Private MariaDB and RabbitMQ servers for tests."""

import getpass
import os
import shutil
import signal
import socket
import subprocess
import uuid
from pathlib import Path

import pymysql
import pytest

from tests.harness.waiting import eventually

SBIN = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin"])


def free_port(kind=socket.SOCK_STREAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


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
        # A killed server loses nothing that it has written, so it need not wait for the disk.
        self._common += ["--debug-no-sync", "--innodb-flush-method=nosync"]
        install = [require("mariadb-install-db", "mariadb-server"), *self._common, "--skip-test-db"]
        subprocess.run(install, check=True, capture_output=True)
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


class RabbitMQ:
    def __init__(self, home):
        # The script on the PATH switches to the system's rabbitmq user.
        self._server = require("rabbitmq-server", "rabbitmq-server", "/usr/lib/rabbitmq/bin")
        self.home, self.port, self._mapper_port = home, free_port(), free_port()
        self.url = f"rabbit://guest:guest@127.0.0.1:{self.port}/"
        (home / "rabbitmq.conf").write_text(
            f"listeners.tcp.1 = 127.0.0.1:{self.port}\n"
            "distribution.listener.interface = 127.0.0.1\n"
        )
        (home / "plugins").write_text("[].\n")
        self.start()

    def start(self):
        home = self.home
        mapper = ["epmd", "-address", "127.0.0.1", "-port", self._mapper_port]
        self._mapper = Daemon(mapper, home / "epmd.log")
        self._mapper.wait_until(lambda: listening(self._mapper_port))
        environment = {
            "HOME": home,
            "ERL_EPMD_PORT": self._mapper_port,
            "RABBITMQ_DIST_PORT": free_port(),
            "RABBITMQ_NODENAME": f"test{self.port}@localhost",
            "RABBITMQ_LOGS": "-",
            "RABBITMQ_CONF_ENV_FILE": "/dev/null",
            "RABBITMQ_CONFIG_FILE": home / "rabbitmq.conf",
            "RABBITMQ_MNESIA_BASE": home / "data",
            "RABBITMQ_LOG_BASE": home / "data",
            "RABBITMQ_ENABLED_PLUGINS_FILE": home / "plugins",
        }
        self.daemon = Daemon([self._server], home / "rabbitmq.log", environment)
        self.daemon.wait_until(lambda: listening(self.port))

    def stop(self):
        self.daemon.kill()
        self._mapper.kill()

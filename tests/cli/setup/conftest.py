import bcrypt
import pytest

from baremetal_ha.cli import installation
from baremetal_ha.cli.setup import command, network, user_command  # noqa: F401
from tests.harness.commands import run  # noqa: F401

LOOPBACK = network.Link("lo", network.IPv4Interface("127.0.0.1/8"))
SERVERS = network.Link(
    "eno1", network.IPv4Interface("192.0.2.1/24"), gateway=network.IPv4Address("192.0.2.254")
)


@pytest.fixture(autouse=True)
def quick_hashes(monkeypatch):
    salt = bcrypt.gensalt
    monkeypatch.setattr(bcrypt, "gensalt", lambda: salt(4))


@pytest.fixture
def etc(tmp_path, monkeypatch):
    """Where the other commands look. `setup` was imported first, and adds its --root itself."""
    monkeypatch.delenv(installation.IGNORE)
    folder = tmp_path / "root/etc/baremetal-ha"
    for name in ("CONFIG", "CLOUDS", "ANSWERS"):
        monkeypatch.setattr(installation, name, folder / getattr(installation, name).name)
    monkeypatch.setattr(installation, "STATE", tmp_path / "root/var/lib/baremetal-ha")
    return folder


@pytest.fixture
def setup(run, etc, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setattr(network, "links", lambda: [SERVERS, LOOPBACK])
    return lambda flags="--yes": run(f"setup --root {tmp_path}/root {flags}")

import pytest

from baremetal_ha.cli.main import main
from baremetal_ha.db.queries.nodes import NODES


class Enroller:
    def __init__(self, deployment, capsys):
        self.deployment, self.api, self._capsys = deployment, deployment.api, capsys

    def enroll(self, *words, **files):
        """`a_csv="..."` saves and names the file a.csv."""
        paths = [self.deployment.home / name.replace("_", ".") for name in files]
        for path, content in zip(paths, files.values(), strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        status = main(["enroll", f"--url={self.api.url}", *map(str, [*words, *paths])])
        out, error = self._capsys.readouterr()
        return status, out + error.replace(f"{self.deployment.home}/", "")

    def stored(self):
        return {node.name: node for node in self.deployment.db.read(NODES.select)}

    def macs(self, name):
        return sorted(port["address"] for port in self.api.get("/v1/ports", node=name)["ports"])


@pytest.fixture
def enroller_of(capsys):
    return lambda deployment: Enroller(deployment, capsys)


@pytest.fixture
def enroller(deploy, enroller_of):
    return enroller_of(deploy(api={"disallowed_enrollment_boot_modes": "bios"}))

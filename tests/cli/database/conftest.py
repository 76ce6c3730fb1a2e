import pytest

from baremetal_ha.cli.main import main
from tests.harness.deployment import Deployment


@pytest.fixture
def fresh(tmp_path_factory):
    """A deployment with no schema, and nothing running."""
    made = []

    def make_one(**options):
        made.append(Deployment(tmp_path_factory.mktemp("fresh"), **options))
        return made[-1]

    yield make_one
    for deployment in made:
        deployment.stop()


@pytest.fixture
def db_command(capsys):
    """Run `baremetal-ha db ...` with a deployment's options. Return what it printed."""

    def run(deployment, *words, fails=False):
        capsys.readouterr()
        status = main(["db", *map(str, words), f"--config-file={deployment.home}/test.conf"])
        printed = capsys.readouterr()
        assert status == int(fails), printed
        return printed.err if fails else printed.out

    return run

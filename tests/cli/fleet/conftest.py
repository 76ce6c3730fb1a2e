from functools import partial
from pathlib import Path

import pytest

from tests.harness import fleet as harness
from tests.harness.commands import run  # noqa: F401


class Fleet:
    def __init__(self, deployment, rack, command):
        self.deployment, self.api, self.rack, self._run = deployment, deployment.api, rack, command
        self.enroll = partial(harness.enroll, self.api, rack)

    def run(self, line, *more):
        return self._run(f"{line} --url {self.api.url}", *more)

    def results(self, line):
        return {
            row["name"]: (row["result"], row["note"]) for row in self.run(f"{line} --json").json
        }


@pytest.fixture
def open_fleet(deploy, rack, run):  # noqa: F811
    Path("baseline.yaml").write_text(harness.BASELINE)

    def start(*services, **options):
        usual = harness.QUICK | {"conductor": {"automated_clean": False}}
        return Fleet(deploy(*services, **usual | options), rack, run)

    return start


@pytest.fixture
def fleet(open_fleet):
    return open_fleet()

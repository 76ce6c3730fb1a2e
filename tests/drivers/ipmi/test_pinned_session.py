"""PinnedSession overrides private methods, which any release of pyghmi may change."""

import inspect
import tomllib
from importlib.metadata import version
from pathlib import Path

from pyghmi.ipmi.private.session import Session

from baremetal_ha.drivers.ipmi.pinned_session import PinnedSession


def test_pyghmi_is_pinned_to_the_version_that_is_tested():
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
    assert f"pyghmi=={version('pyghmi')}" in project["dependencies"]


def test_each_override_replaces_a_method_of_the_same_parameters():
    overrides = {name: m for name, m in vars(PinnedSession).items() if inspect.isfunction(m)}
    assert len(overrides) >= 8
    for name, ours in overrides.items():
        theirs = inspect.signature(getattr(Session, name)).parameters
        assert len(inspect.signature(ours).parameters) == len(theirs), name

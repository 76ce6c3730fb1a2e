from tests.harness.commands import run  # noqa: F401
from tests.scenarios.recovery.conftest import cloud, simulated, stepped  # noqa: F401

from tests.harness.commands import run  # noqa: F401
from tests.recovery.conftest import world  # noqa: F401
from tests.scenarios.recovery.conftest import cloud, simulated, stepped  # noqa: F401

"""What the use cases behind the Instance HA API share."""

from collections.abc import Callable
from typing import TypeVar

from baremetal_ha.cloud.clients import Cloud
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.db.database import Tx
from baremetal_ha.model.caller import Caller
from baremetal_ha.policy.enforcer import Policy
from baremetal_ha.policy.rules.instance_ha import PREFIX
from baremetal_ha.recovery.engine.wake import wake_engines

T = TypeVar("T")


class UseCase:
    def __init__(self, runtime: Runtime, policy: Policy, cloud: Cloud) -> None:
        self._runtime = runtime
        self._conf = runtime.conf
        self._db = runtime.db
        self._policy = policy
        self._cloud = cloud

    def _require(self, caller: Caller, rule: str) -> None:
        self._policy.require(caller, f"{PREFIX}:{rule}")

    def _write_and_wake(self, work: Callable[[Tx], T]) -> T:
        result = self._db.write(work)
        wake_engines(self._runtime.bus)
        return result

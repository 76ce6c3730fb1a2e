from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from baremetal_ha.drivers.interfaces.base import Interface
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.json import JsonObject


@dataclass(frozen=True)
class Passthru:
    description: str
    http_methods: tuple[str, ...]
    run: Callable[[NodeTask, JsonObject], Any]
    # The API answers 202 without the result.
    is_async: bool = False
    # Whether a call with these arguments is sure to leave a running machine alone.
    harmless: Callable[[JsonObject], bool] = lambda arguments: False

    def may_stop_machine(self, http_method: str, arguments: JsonObject) -> bool:
        return http_method != "GET" and not self.harmless(arguments)


class VendorInterface(Interface):
    kind = "vendor"

    def methods(self) -> Mapping[str, Passthru]:
        return {}

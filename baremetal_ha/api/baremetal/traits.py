from typing import Any, Final

from baremetal_ha.api.fields import Field, Object
from baremetal_ha.api.types import ListOf, Text
from baremetal_ha.api.versions import Version
from baremetal_ha.model.capabilities import is_trait


class Trait(Text):
    _HINT = "a standard trait, or CUSTOM_ followed by capitals, digits and underscores"

    def __init__(self) -> None:
        super().__init__(255, 1, "[A-Z0-9_]+", self._HINT)

    def parse(self, value: Any, version: Version) -> Any:
        if not is_trait(super().parse(value, version)):
            raise ValueError(f"It must be {self._HINT}")
        return value


TRAITS: Final = Object(Field("traits", ListOf(Trait()), required=True))

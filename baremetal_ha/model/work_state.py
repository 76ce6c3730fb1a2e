"""The base of what built-in tasks store with their work, and how that becomes JSON."""

from typing import Any, ClassVar, Final, Self

from cattrs.preconf.json import make_converter

from baremetal_ha.model.json import JsonObject

_CONVERTER: Final = make_converter()


class WorkState:
    """A subclass is a frozen dataclass. A work holds at most one value of each.

    The key and the field names are stored, so renaming one needs a migration.
    """

    key: ClassVar[str]

    def __init_subclass__(cls, *, key: str, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.key = key

    @classmethod
    def from_json(cls, stored: JsonObject) -> Self:
        return _CONVERTER.structure(stored, cls)

    def to_json(self) -> JsonObject:
        stored: JsonObject = _CONVERTER.unstructure(self)
        return stored


def as_stored(*states: WorkState) -> JsonObject:
    return {state.key: state.to_json() for state in states}

"""The firmware versions and BIOS settings that the machines of one model should have."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, Final

from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.record import Record

MOST_MODELS: Final = 200
MOST_ENTRIES: Final = 1000
LONGEST_NAME: Final = 255
LONGEST_TEXT: Final = 2000
_IMAGE_KEYS: Final = ("version", "url", "checksum", "wait")
_PASSWORD: Final = re.compile(r"(password|passwd|passphrase|pwd)\d*$", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Baseline(Record):
    model: str
    # By component: its version, and perhaps the url, checksum and wait of its image.
    firmware: JsonObject = field(default_factory=dict, repr=False)
    # The value of each setting, as text.
    bios: JsonObject = field(default_factory=dict)


def folded(name: str) -> str:
    """Names are compared whatever their letter case and spacing."""
    return " ".join(name.split()).casefold()


def parse_baselines(document: Any) -> list[Baseline]:
    """`document` maps each model to its `firmware` and its `bios`."""
    models = _mapping(document, "The baseline", "models to their firmware and bios")
    if len(models) > MOST_MODELS:
        raise Invalid(f"The baseline has more than {MOST_MODELS} models.")
    return [_baseline(model, wanted) for model, wanted in models.items()]


def as_document(baselines: Collection[Baseline]) -> JsonObject:
    return {each.model: {"firmware": each.firmware, "bios": each.bios} for each in baselines}


def _baseline(model: str, wanted: Any) -> Baseline:
    where = f"Model {model}"
    parts = _with_keys(wanted, where, ("firmware", "bios"))
    images = _mapping(parts.get("firmware"), f"{where}: firmware", "components to versions")
    settings = _mapping(parts.get("bios"), f"{where}: bios", "settings to values")
    if not (images or settings):
        raise Invalid(f"{where} has neither firmware nor bios settings.")
    if secret := next(filter(_PASSWORD.search, settings), None):
        raise Invalid(f"{where}: {secret} is a password, which no BMC shows. Remove it.")
    return Baseline(
        model=model,
        firmware={_component(name, where): _image(name, images[name], where) for name in images},
        bios={name: _text(value, f"{where}: {name}") for name, value in settings.items()},
    )


def _component(name: str, where: str) -> str:
    kind, _, adapter = (part.strip() for part in name.partition(":"))
    if folded(name) in ("bios", "bmc"):
        return folded(name)
    if folded(kind) == "nic" and adapter:
        return f"nic:{adapter}"
    raise Invalid(f"{where}: a firmware component is bios, bmc or nic:NAME, not {name}.")


def _image(name: str, image: Any, model: str) -> JsonObject:
    where = f"{model}: firmware {name}"
    given = _with_keys(image, where, _IMAGE_KEYS) if isinstance(image, dict) else {"version": image}
    if given.get("version") in (None, ""):
        raise Invalid(f"{where} needs a version.")
    return {key: _text(value, f"{where}: {key}") for key, value in given.items()}


def _with_keys(value: Any, where: str, keys: tuple[str, ...]) -> JsonObject:
    given = _mapping(value, where, f"{', '.join(keys)} to their values")
    if unknown := [name for name in given if folded(name) not in keys]:
        raise Invalid(f"{where} has the key {unknown[0]}. It may have: {', '.join(keys)}.")
    return {folded(name): item for name, item in given.items()}


def _mapping(value: Any, where: str, what: str) -> JsonObject:
    if not isinstance(value, dict | None):
        raise Invalid(f"{where} must map {what}, one `name: value` a line.")
    if len(value or ()) > MOST_ENTRIES:
        raise Invalid(f"{where} has more than {MOST_ENTRIES} entries.")
    found: dict[str, tuple[str, Any]] = {}
    for typed, item in (value or {}).items():
        name = " ".join(typed.split())
        if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
            raise Invalid(f"{where} has a name that is not 1 to {LONGEST_NAME} plain characters.")
        if folded(name) in found:
            raise Invalid(f"{where} names {name} twice.")
        found[folded(name)] = name, item
    return dict(found.values())


def _text(value: Any, where: str) -> str:
    if value is None:
        raise Invalid(f'{where} has no value. For empty text, write "".')
    # As a number, the version 2.10 would have become 2.1.
    if not isinstance(value, str | int) or len(str(value)) > LONGEST_TEXT:
        raise Invalid(f"{where} must be text of at most {LONGEST_TEXT} characters.")
    return str(value).strip()

"""A file within a JSON body."""

import base64
from typing import Any

from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.upload import Upload
from baremetal_ha.schemas.fields import Field, Object
from baremetal_ha.schemas.types import Text
from baremetal_ha.schemas.versions import Version


class _Base64(Text):
    def __init__(self) -> None:
        super().__init__(max_length=2**31)

    def parse(self, value: Any, version: Version) -> Any:
        text = super().parse(value, version)
        try:
            return base64.b64decode(text, validate=True)
        except ValueError:
            raise ValueError("It must be in Base64") from None


FILE = Object(
    Field("name", Text(min_length=1), required=True),
    Field("content", _Base64(), required=True, hidden=True),
)


def uploaded(parsed: JsonObject) -> Upload:
    return Upload(parsed["name"], parsed["content"])

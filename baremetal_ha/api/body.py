"""Reads a request body, within the limits."""

import json
from itertools import accumulate
from typing import Any, Final

import webob

from baremetal_ha.model.errors import Invalid, TooLarge

_CHUNK: Final = 64 * 1024
# The server cuts off anything longer, whatever the options say.
LONGEST_BODY: Final = 64 * 1024 * 1024
LIMITS: Final = (
    "max_json_body_size",
    "max_json_body_size_provision",
    "max_json_body_size_inspection",
)
# Decoded, each `{},` takes some 30 times its size.
MAX_PUNCTUATION: Final = 250_000


def read_body(request: webob.Request, limit_kib: int) -> bytes:
    limit = limit_kib * 1024
    too_large = TooLarge(f"The request body is larger than the limit of {limit_kib} KiB.")
    if (request.content_length or 0) > limit:
        raise too_large
    try:
        body: bytes = request.environ["wsgi.input"].read(limit + 1)
    except (OSError, ValueError):
        raise Invalid("The request body broke off, or its chunks are malformed.") from None
    if len(body) > limit:
        raise too_large
    if len(body) < (request.content_length or 0):
        raise Invalid("The request body is shorter than its Content-Length.")
    return body


def discard_rest(stream: Any) -> None:
    """A client that is still sending would see a broken pipe instead of our answer."""
    try:
        for _ in range(LONGEST_BODY // _CHUNK):
            if not stream.read(_CHUNK):
                return
    except (OSError, ValueError):
        return


def decode_json(body: bytes, max_depth: int) -> Any:
    if len(body) > MAX_PUNCTUATION and _has_too_many_values(body):
        raise TooLarge(
            f"The request body has too many values: over {MAX_PUNCTUATION:,} commas and opening "
            "brackets."
        )
    try:
        value = json.loads(body)
        check_depth(value, max_depth, "The request body")
        # Python reads NaN, 1e999 and half a surrogate pair, which no database stores.
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except RecursionError:
        raise _too_deep("The request body", max_depth) from None
    except UnicodeError:
        raise Invalid("The request body is not valid Unicode. Send JSON in UTF-8.") from None
    except ValueError as error:
        raise Invalid(f"The request body is not valid JSON: {error}.") from None
    return value


def _has_too_many_values(body: bytes) -> bool:
    """Piece by piece, since no other thread can run during a count."""
    pieces = (body[start : start + _CHUNK] for start in range(0, len(body), _CHUNK))
    counts = (sum(map(piece.count, b",[{")) for piece in pieces)
    return any(count > MAX_PUNCTUATION for count in accumulate(counts))


def check_depth(value: Any, max_depth: int, what: str) -> None:
    level = [value]
    for _ in range(max_depth):
        level = [
            child
            for item in level
            if isinstance(item, dict | list)
            for child in (item.values() if isinstance(item, dict) else item)
        ]
    if any(isinstance(item, dict | list) for item in level):
        raise _too_deep(what, max_depth)


def _too_deep(what: str, max_depth: int) -> Invalid:
    return Invalid(f"{what} is nested deeper than the limit of {max_depth} levels.")

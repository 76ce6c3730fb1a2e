"""The flags that choose a period."""

import argparse
import re
from datetime import UTC, datetime, timedelta
from typing import Final

_UNITS: Final = {"m": "minutes", "min": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_FORMS: Final = "2026-01-31, '2026-01-31 14:00' (UTC), or 30m, 12h, 7d or 4w ago"


def add_period(parser: argparse.ArgumentParser, since: str) -> None:
    """`since` tells the default."""
    parser.add_argument("--since", type=moment, metavar="TIME", help=f"{_FORMS} (default: {since})")
    parser.add_argument(
        "--until", type=moment, metavar="TIME", help="the period ends just before this time"
    )


def moment(text: str, end: str | None = None) -> str:
    """A time ago counts back from `end`, or from now."""
    ago = re.fullmatch(rf"([0-9]{{1,5}}) ?({'|'.join(_UNITS)})( ago)?", text.strip().lower())
    try:
        if ago:
            start = datetime.fromisoformat(end) if end else datetime.now(UTC)
            return (start - timedelta(**{_UNITS[ago[2]]: int(ago[1])})).isoformat()
        parsed = datetime.fromisoformat(text.strip())
    except (ValueError, OverflowError):
        raise argparse.ArgumentTypeError(f"{text!r} is no time. Write {_FORMS}") from None
    return (parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)).isoformat()

"""TLS contexts are slow to build and hold about 0.7 MB of CAs each, so calls share them."""

import time
from collections.abc import Callable
from functools import lru_cache
from ssl import SSLContext
from typing import Final, ParamSpec, cast

P = ParamSpec("P")

# Seconds for which a CA file that has been replaced may still be trusted.
TRUST_KEPT_FOR: Final = 60
MOST_CONTEXTS: Final = 1024


def shared_for_a_minute(build: Callable[P, SSLContext]) -> Callable[P, SSLContext]:
    """The first call of each minute drops all the contexts of the one before."""

    @lru_cache(maxsize=1)
    def cache_of(_period: int) -> Callable[P, SSLContext]:
        return cast(Callable[P, SSLContext], lru_cache(MOST_CONTEXTS)(build))

    def shared(*args: P.args, **named: P.kwargs) -> SSLContext:
        return cache_of(int(time.monotonic() // TRUST_KEPT_FOR))(*args, **named)

    return shared

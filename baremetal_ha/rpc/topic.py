"""A topic is a class. Its public methods are the RPC methods, for server, client and manual.

The classes here only declare them. `api.rpc` has the subclasses that carry them out.
"""

import inspect
from collections.abc import Callable
from typing import Any, ClassVar


class PublicTopic:
    topic: ClassVar[str]
    # A new method or optional argument raises the minor number.
    version: ClassVar[str]
    # The microversion whose bodies the arguments and results follow.
    api_version: ClassVar[tuple[int, int]]

    @classmethod
    def methods(cls) -> dict[str, Callable[..., Any]]:
        """In the order of their declaration. The first parameter of each is `self`."""
        declared = vars(cls).items()
        return {
            name: each for name, each in declared if inspect.isfunction(each) and name[0] != "_"
        }

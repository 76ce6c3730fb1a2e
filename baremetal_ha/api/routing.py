"""The controllers that pecan dispatches to, and what they declare about their routes."""

import re
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, field
from functools import cache, partial
from types import MethodType
from typing import Any, Final, TypeVar

import pecan
from pecan.secure import secure

from baremetal_ha.api.call import ApiCall, Response
from baremetal_ha.schemas.fields import Object
from baremetal_ha.schemas.types import Type
from baremetal_ha.schemas.versions import ALWAYS, Version

Handler = Callable[..., Response]
H = TypeVar("H", bound=Handler)

_public_names: Final[Callable[[type], list[str]]] = cache(
    lambda kind: [name for name in dir(kind) if name[0] != "_"]
)
_NOT_A_CHILD: Final = re.compile(r"/(?=[_=/]|index(?:/|$))")


@dataclass(frozen=True)
class Route:
    method: str
    handler: Handler  # takes the ApiCall, then the path's values in order
    _: KW_ONLY
    since: Version = ALWAYS
    too_old: int = 404  # the answer before `since`
    unversioned: bool = False  # runs as the latest microversion, whichever was asked for
    public: bool = False  # no authentication
    # Whether the rate limit must let the request through. It is counted only if it then fails.
    urgent: Callable[[ApiCall], bool] | None = None
    query: Object = field(default_factory=Object)
    body_limit: str = "max_json_body_size"  # an option of [api]
    # The rest only describes the route, for the OpenAPI document.
    body: Type | None = None
    returns: Type | None = None
    status: int = 200


def always(call: ApiCall) -> bool:
    return True


def expose(method: str, **options: Any) -> Callable[[Handler], Handler]:
    """Serves a method at the path segment of its name. `index` is the controller's own path."""

    def declare(handler: Handler) -> Handler:
        generic = _generic()
        when(generic, method, **options)(handler)
        return generic

    return declare


def when(exposed: Handler, method: str, **options: Any) -> Callable[[H], H]:
    """Serves another HTTP method at the path of an exposed one."""

    def declare(handler: H) -> H:
        _add(exposed, Route(method, handler, **options), bound=False)
        return handler

    return declare


def _generic() -> Handler:
    def other_method(self: object, *rest: str) -> Response:
        raise pecan.request.exchange.refusal([] if rest else vars(other_method)["routes"])

    vars(other_method)["routes"] = []
    return pecan.expose(generic=True, content_type=None)(other_method)  # type: ignore[no-any-return]


def _add(generic: Any, route: Route, *, bound: bool) -> None:
    # pecan runs this check before it reads the body, and its `before` hooks only after.
    @secure(lambda: pecan.request.exchange.admit(route))  # type: ignore[untyped-decorator]
    def handle(self: object) -> Any:
        return pecan.request.exchange.run(route.handler if bound else partial(route.handler, self))

    generic.routes.append(route)
    for method in ("GET", "HEAD") if route.method == "GET" else (route.method,):
        generic.when(method, content_type=None)(handle)


class Controller:
    """A branch of an API's tree. Its public attributes that are controllers are its children.

    Any other segment is a value, such as a record's name. It leads to `_item`, a controller or an
    exposed method, and each handler from there on gets it as an argument.
    """

    _item: Any = None
    _value = "ident"  # the value's name in the OpenAPI document

    def __init__(self, *routes: Route, **children: Any) -> None:
        """`routes` are served at the controller's own path."""
        vars(self).update(children)
        if routes:
            index = _generic()
            for route in routes:
                _add(index, route, bound=True)
            vars(self)["index"] = MethodType(index, self)

    def __dir__(self) -> list[str]:
        """Only what can be a child, since pecan sorts this list at each segment of each request."""
        return [name for name in vars(self) if name[0] != "_"] + _public_names(type(self))

    def _checked(self, call: ApiCall, value: str) -> str:
        return value

    @pecan.expose()  # type: ignore[untyped-decorator]
    def _lookup(self, segment: str, *rest: str) -> tuple[Any, tuple[str, ...]] | None:
        if not (self._item and (value := segment.removeprefix("="))):
            return None
        pecan.request.exchange.found(value, self._checked, is_last=not rest)
        return self._item, rest

    @pecan.expose(content_type=None)  # type: ignore[untyped-decorator]
    def _default(self, *rest: str) -> Response:
        raise pecan.request.exchange.refusal([])


def guarded(path: str) -> str:
    """pecan follows any attribute, so a node named `index` or `_lookup` gets a prefix."""
    return _NOT_A_CHILD.sub("/=", path)


def routes_of(branch: Any, path: str = "") -> Iterator[tuple[str, Route]]:
    """Every route under a controller, with its path."""
    if not isinstance(branch, Controller):
        yield from ((path or "/", route) for route in getattr(branch, "routes", ()))
        return
    for name in dir(branch):
        yield from routes_of(getattr(branch, name), path if name == "index" else f"{path}/{name}")
    yield from routes_of(branch._item, f"{path}/{{{branch._value}}}")

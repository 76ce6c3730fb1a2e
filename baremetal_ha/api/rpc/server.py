"""Listens on the public topics. Every API service does, and the broker picks one for each call."""

import inspect
import json
import logging
import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace, UnionType
from typing import Any, Final, get_args, get_origin

import oslo_messaging

from baremetal_ha.api.body import decode_json
from baremetal_ha.api.rpc.conductor import ConductorEndpoint
from baremetal_ha.api.rpc.endpoints import EngineEndpoint, NetworkingEndpoint
from baremetal_ha.cluster.broker import BrokerBus
from baremetal_ha.cluster.bus import Listener, answer, unwrap
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.model import audit, errors, request_ids
from baremetal_ha.model.audit import Actor, Source
from baremetal_ha.model.json import JsonObject
from baremetal_ha.policy.enforcer import Policy
from baremetal_ha.rpc.topic import PublicTopic
from baremetal_ha.schemas.fields import Field
from baremetal_ha.schemas.records import NodeIdent
from baremetal_ha.schemas.types import Text

LOG = logging.getLogger(__name__)

_REQUEST_ID: Final = re.compile(r"req-[0-9a-f-]{36}")
_PROVISIONING: Final = ("do_node_deploy", "do_node_clean", "do_node_service")
_LIMITS: Final = dict.fromkeys(_PROVISIONING, "max_json_body_size_provision") | {
    "continue_inspection": "max_json_body_size_inspection"
}


class RpcServer:
    def __init__(self, runtime: Runtime, policy: Policy) -> None:
        self._runtime = runtime
        kinds = (ConductorEndpoint, EngineEndpoint, NetworkingEndpoint)
        self._topics = [kind(runtime, policy) for kind in kinds]
        self._listeners: list[Listener] = []

    def start(self) -> None:
        bus = self._runtime.bus
        assert isinstance(bus, BrokerBus)
        for topic in self._topics:
            host = self._runtime.conf.host
            target = oslo_messaging.Target(topic=topic.topic, server=host, version=topic.version)
            handlers = {name: partial(self._handle, topic, name) for name in topic.methods()}
            self._listeners.append(bus.listen(target, SimpleNamespace(target=target, **handlers)))

    def stop(self) -> None:
        # Each takes up to a second to notice.
        with ThreadPoolExecutor(len(self._topics)) as pool:
            for listener in self._listeners:
                pool.submit(listener.stop)

    def _handle(
        self, topic: PublicTopic, name: str, context: JsonObject, /, **arguments: Any
    ) -> Any:
        offered = str(context.get("global_request_id") or context.get("request_id"))
        with request_ids.scope(offered if _REQUEST_ID.fullmatch(offered) else request_ids.new()):
            # Only the broker has authenticated the caller, so the name is the caller's own word.
            audit.sign(Actor(str(context.get("user_name") or "an RPC client"), Source.RPC))
            try:
                reply = answer(partial(self._run, topic, name, context, arguments), {})
            except Exception:
                LOG.exception("RPC %s failed", name)
                message = f"The call failed unexpectedly. See {request_ids.current()} in the log."
                reply = {"error": "Error", "message": message}
            LOG.info("RPC %s.%s: %s", topic.topic, name, reply.get("error", "done"))
        # Raised afresh, since the library sends the caller an error's traceback and its causes.
        try:
            return unwrap(reply)
        except errors.Error:
            raise oslo_messaging.ExpectedException from None

    def _run(
        self, topic: PublicTopic, name: str, context: JsonObject, arguments: JsonObject
    ) -> Any:
        expires = context.get("expires")
        if isinstance(expires, int | float) and self._runtime.clock.now().timestamp() > expires:
            raise errors.Unavailable("The call came too late to be carried out.")
        signature = inspect.signature(method := getattr(topic, name))
        try:
            signature.bind(**arguments)
        except TypeError as error:
            takes = ", ".join(signature.parameters) or "nothing"
            raise errors.Invalid(f"{name} takes {takes}: {error!s:.200}.") from None
        limits, option = self._runtime.conf.api, _LIMITS.get(name, "max_json_body_size")
        if len(text := json.dumps(arguments).encode()) > (most := limits[option] * 1024):
            raise errors.TooLarge(f"The arguments exceed {most} bytes, by [api] {option}.")
        # An argument that is a whole body lies one level deeper here than over HTTP.
        for key, value in decode_json(text, limits.max_json_body_depth + 1).items():
            if not isinstance(value, kinds := _classes(signature.parameters[key].annotation)):
                wanted = " or ".join(kind.__name__ for kind in kinds)
                raise errors.Invalid(f"'{key}' must be {wanted}, not {type(value).__name__}.")
            if key.endswith(("_id", "driver_name", "driver_method")):
                form = NodeIdent() if key == "node_id" else Text(min_length=1)
                arguments[key] = Field(key, form).parse(value, topic.api_version)
        return method(**arguments)


def _classes(annotation: Any) -> tuple[type, ...]:
    choices = get_args(annotation) if isinstance(annotation, UnionType) else (annotation,)
    return tuple(get_origin(choice) or choice for choice in choices)

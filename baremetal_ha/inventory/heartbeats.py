"""Lookups and heartbeats. They only write rows, so any API process answers them itself."""

import hmac
import logging
import secrets
import ssl
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Final
from urllib.parse import urlsplit

from baremetal_ha.cluster import plugins
from baremetal_ha.cluster.conductors import ConductorClient
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.conductor import unknown_machines
from baremetal_ha.conductor.operations.kinds import KINDS
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import operations
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.ports import PORTS
from baremetal_ha.drivers.agent.view import node_for_lookup
from baremetal_ha.drivers.boot.steps import on_fast_track
from baremetal_ha.model import agent
from baremetal_ha.model.errors import Invalid, NotFound
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.states import State
from baremetal_ha.model.steps import Kind

LOG = logging.getLogger(__name__)

TOKEN_WITHHELD: Final = "******"
_AGENT_STATES: Final = frozenset(
    state
    for kind in (Kind.CLEAN, Kind.DEPLOY, Kind.SERVICE, Kind.INSPECT, Kind.RESCUE)
    for state in (KINDS[kind].working, KINDS[kind].waiting, KINDS[kind].held)
)
_FAST_TRACK_STATES: Final = frozenset({State.ENROLL, State.MANAGEABLE, State.AVAILABLE})


@dataclass(frozen=True)
class Heartbeat:
    callback_url: str
    agent_token: str | None = field(default=None, repr=False)
    agent_version: str | None = None
    agent_verify_ca: str | None = None
    agent_status: str | None = None
    agent_status_message: str | None = None


class AgentRequests:
    def __init__(self, runtime: Runtime) -> None:
        self._db = runtime.db
        self._conf = runtime.conf
        self._conductors = ConductorClient(runtime)

    def look_up(
        self, macs: Sequence[str], node_uuid: str | None, *, with_token: bool
    ) -> JsonObject:
        def find(tx: Tx) -> JsonObject:
            node = self._identify(tx, macs, node_uuid)
            unknown_machines.recognised(tx, macs)
            return self.introduce(tx, node, with_token=with_token and self._expects_agent(node))

        try:
            # Anybody can ask, so a miss must not take the write lock.
            self._db.read(lambda tx: self._identify(tx, macs, node_uuid))
        except NotFound:
            if node_uuid is None:
                unknown_machines.note_lookup(self._db, macs)
            raise
        return self._db.write(find)

    def introduce(self, tx: Tx, node: Node, *, with_token: bool) -> JsonObject:
        """What an agent is told of its node. Only the first to ask is shown the token."""
        token = TOKEN_WITHHELD if agent.TOKEN in node.driver_internal_info else None
        if with_token and not token:
            token = secrets.token_urlsafe()
            info = node.driver_internal_info | {agent.TOKEN: token}
            node = NODES.update(tx, node, driver_internal_info=info)
        return {"node": node_for_lookup(node), "config": self._agent_config(node, token)}

    def heartbeat(self, ident: str, beat: Heartbeat) -> None:
        self._db.read(lambda tx: self._authenticated(tx, ident, beat))
        self._check_endpoint(beat)
        self._db.write(lambda tx: self._record(tx, self._authenticated(tx, ident, beat), beat))

    def _identify(self, tx: Tx, macs: Sequence[str], node_uuid: str | None) -> Node:
        if node_uuid is None:
            owners = {port.node_uuid for port in PORTS.select(tx, address=list(macs))}
            if len(owners) > 1:
                LOG.warning("A lookup's addresses belong to several nodes: %s", sorted(owners))
            node_uuid = owners.pop() if len(owners) == 1 else None
        node = NODES.find(tx, uuid=node_uuid) if node_uuid else None
        if node is None or (self._conf.api.restrict_lookup and not self._expects_agent(node)):
            # Both cases get the same answer, so that a stranger learns nothing.
            raise NotFound("No node that expects an agent matches the lookup.")
        return node

    def _expects_agent(self, node: Node) -> bool:
        state = node.provision_state
        idles = state in _FAST_TRACK_STATES and on_fast_track(self._conf, node)
        return state in _AGENT_STATES or idles

    def _agent_config(self, node: Node, token: str | None) -> JsonObject:
        conf = self._conf
        skips = plugins.declared("management", node.management_interface, "skips_bmc_detection")
        return {
            "heartbeat_timeout": conf.api.ramdisk_heartbeat_timeout,
            "agent_token": token,
            "agent_token_required": True,
            "agent_md5_checksum_enable": conf.agent.allow_md5_checksum,
            "agent_skip_bmc_detect": bool(skips),
            "disable_deep_image_inspection": False,
            "enable_bios_bootloader_install": conf.agent.enable_bios_bootloader_install,
            "permitted_image_formats": conf.conductor.permitted_image_formats,
            "tls_min_version": conf.agent.tls_minimum_version,
        }

    def _authenticated(self, tx: Tx, ident: str, beat: Heartbeat) -> Node:
        node = NODES.get(tx, ident)
        info = node.driver_internal_info
        if not beat.agent_token:
            raise Invalid("A heartbeat needs the agent_token that the lookup gave.")
        if not hmac.compare_digest(beat.agent_token.encode(), info.get(agent.TOKEN, "").encode()):
            raise Invalid(f"The agent_token is not that of node {ident}.")
        if info.get(agent.URL, beat.callback_url) != beat.callback_url:
            raise Invalid(f"The callback_url is not the one that the agent of node {ident} gave.")
        return node

    def _check_endpoint(self, beat: Heartbeat) -> None:
        schemes = ("https",) if self._conf.agent.require_tls else ("https", "http")
        try:
            url = urlsplit(beat.callback_url)
            sound = url.hostname and url.hostname.encode("idna") and url.port != 0
        except ValueError:
            sound = False
        if not sound or url.scheme not in schemes or url.username or url.query:
            raise Invalid(f"callback_url must have the form {' or '.join(schemes)}://HOST:PORT.")
        if beat.agent_verify_ca:
            try:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
                context.load_verify_locations(cadata=beat.agent_verify_ca)
            except (ssl.SSLError, TypeError, ValueError):
                raise Invalid("agent_verify_ca is not a certificate in PEM form.") from None

    def _record(self, tx: Tx, node: Node, beat: Heartbeat) -> None:
        if not self._expects_agent(node):
            return
        has_projects = self._conf.auth_strategy == "keystone"
        heard = {
            agent.URL: beat.callback_url,
            agent.GUARDED: has_projects and bool(node.owner or node.lessee),
            agent.VERSION: beat.agent_version,
            agent.CERTIFICATE: beat.agent_verify_ca,
            agent.STATUS: beat.agent_status,
            agent.STATUS_MESSAGE: beat.agent_status_message,
            agent.LAST_HEARTBEAT: tx.now.isoformat(),
        }
        info = node.driver_internal_info | {key: value for key, value in heard.items() if value}
        NODES.update(tx, node, driver_internal_info=info)
        if operation := operations.provisioning(tx, node.uuid):
            # A heartbeat extends the deadline only if the step waits for the agent.
            at_work = operation.checkpoint.get(agent.AWAITS_AGENT)
            timeout = self._conf.conductor[KINDS[operation.kind].timeout_option]
            operations.wake(tx, operation, timeout if at_work else None)
            self._conductors.wake(tx, node)

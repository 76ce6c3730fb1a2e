"""What a node's `driver_internal_info` records about the agent that runs on it."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Final

from baremetal_ha.model.json import JsonObject

TOKEN: Final = "agent_secret_token"
TOKEN_IN_IMAGE: Final = "agent_secret_token_pregenerated"
URL: Final = "agent_url"
VERSION: Final = "agent_version"
CERTIFICATE: Final = "agent_verify_ca"
LAST_HEARTBEAT: Final = "agent_last_heartbeat"
STATUS: Final = "agent_status"
STATUS_MESSAGE: Final = "agent_status_message"
# A project may have chosen the ramdisk, so the address guard applies to the URL.
GUARDED: Final = "agent_url_guarded"
# In a checkpoint: the step waits for the agent, so a heartbeat extends its deadline.
AWAITS_AGENT: Final = "awaits_agent"

_OF_ONE_BOOT: Final = {URL, GUARDED, CERTIFICATE, LAST_HEARTBEAT, STATUS, STATUS_MESSAGE}


@dataclass(frozen=True)
class AgentContact:
    url: str
    token: str = field(repr=False)
    certificate: str | None
    last_heartbeat: datetime
    guarded: bool = False


def agent_contact(info: JsonObject) -> AgentContact | None:
    """How to reach the agent, once it has sent a heartbeat since the node last booted."""
    if not (info.get(URL) and info.get(TOKEN) and info.get(LAST_HEARTBEAT)):
        return None
    heard = datetime.fromisoformat(info[LAST_HEARTBEAT])
    return AgentContact(info[URL], info[TOKEN], info.get(CERTIFICATE), heard, GUARDED in info)


def after_power_cut(info: JsonObject) -> JsonObject:
    """Forget the agent that a power-off or reboot ended.

    A token inside a mounted boot image stays, because the next agent reads the same image.
    """
    gone = _OF_ONE_BOOT if info.get(TOKEN_IN_IMAGE) else _OF_ONE_BOOT | {TOKEN}
    return {key: value for key, value in info.items() if key not in gone}


def without_agent(info: JsonObject) -> JsonObject:
    return after_power_cut({key: value for key, value in info.items() if key != TOKEN_IN_IMAGE})

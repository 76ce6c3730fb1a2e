"""Which servers move, in what order, and in what state each is left. Pure decisions."""

import re
import statistics
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Final

from oslo_utils import strutils

from baremetal_ha.cloud.compute import Migration, Server, ServerGroup
from baremetal_ha.cloud.errors import CloudError, CloudFault, CloudRefused
from baremetal_ha.conf import Config
from baremetal_ha.model.move import VMove
from baremetal_ha.model.recovery import Notification
from baremetal_ha.model.segment import Host, Segment, Storage

MAX_PRIORITY: Final = 100
# In verify intervals.
LONGEST_PAUSE: Final = 10
# In first pauses.
LONGEST_BACKOFF: Final = 24
LOCAL_DISK: Final = "its disk is on the host's own storage"
# In these states of a live migration, the guest may run on the destination already.
SWITCHING_OVER: Final = ("running", "running (post-copy)", "post-migrating")
NO_ROOM: Final = "No valid host was found."
_FINAL_REFUSAL: Final = re.compile(
    r"not supported|NotSupported|vTPM|accelerator|\bshares?\b", re.IGNORECASE
)
# Flavors with these claim more than one provider has, or need the scheduler's own filters.
_SCHEDULED_SPECS: Final = (
    "hw:numa",
    "hw:cpu_policy",
    "hw:mem_page",
    "pci_passthrough:",
    "resources",
    "trait",
    "accel:",
    "capabilities:",
)
_EVACUABLE: Final = frozenset({"active", "stopped", "error"})
_NOTHING_TO_RUN: Final = frozenset(
    {"building", "shelved", "shelved_offloaded", "soft-delete", "deleted"}
)


def ha_enabled(server: Server, key: str) -> bool:
    return bool(strutils.bool_from_string(server.metadata.get(key, "")))


def priority(server: Server, key: str) -> int:
    try:
        return max(-MAX_PRIORITY, min(MAX_PRIORITY, int(server.metadata.get(key, "0"))))
    except ValueError:
        return 0


def left_behind(server: Server, conf: Config) -> str | None:
    """Why the options leave this server out of a recovery, if they do."""
    options = conf.host_failure
    if options.ignore_instances_in_error_state and server.vm_state == "error":
        return "it is in error, and ignore_instances_in_error_state is set"
    key = options.ha_enabled_instance_metadata_key
    if not (options.evacuate_all_instances or ha_enabled(server, key)):
        return f"its metadata does not set {key}"
    return None


def immovable(server: Server) -> str | None:
    """Why a reset and an evacuation would do harm, such as bringing a deleted server back."""
    if server.task_state in ("deleting", "soft-deleting"):
        return "The server is being deleted."
    if server.vm_state in _NOTHING_TO_RUN:
        return f"The server is {server.vm_state}, so there is nothing to run."
    return None


def pinned(server: Server, policy: str | None = None) -> str | None:
    """Why no evacuation of this server is tried, if so. It restarts on its own host."""
    if "hw:tpm_version" in server.extra_specs:
        return "Nova evacuates no server that has a vTPM"
    if server.vm_state == "resized" or (server.task_state or "").startswith("resize_"):
        return "it is in a resize, and an evacuation would lose its way back"
    return "its affinity group ties it to this host" if policy == "affinity" else None


def may_rebuild(server: Server, segment: Segment, conf: Config) -> bool:
    """An owner who has set the key decides, either way."""
    key = conf.host_failure.rebuild_metadata_key
    return ha_enabled(server, key) if key in server.metadata else segment.rebuild


def may_run_elsewhere(destination: str) -> str:
    return (
        f"It was being live-migrated to {destination}, and may run there although Nova does not "
        "say so. Look at that hypervisor before you start or evacuate it."
    )


def plan_moves(
    recovery: Notification,
    host: Host,
    segment: Segment,
    servers: Iterable[Server],
    groups: Iterable[ServerGroup],
    to_run: Collection[str],
    conf: Config,
) -> list[VMove]:
    """In the order of their restart. The servers in `to_run` end up running, though stopped now."""
    options = conf.host_failure
    group_of = {member: group for group in groups for member in group.members}

    def rank(server: Server) -> tuple[int, bool, bool]:
        return (
            -priority(server, options.priority_metadata_key),
            not ha_enabled(server, options.ha_enabled_instance_metadata_key),
            wanted_state(server) != "active",
        )

    def plan(server: Server) -> VMove:
        group = group_of.get(server.id)
        local = server.has_host_disk and host.known_storage(segment) is Storage.LOCAL
        rebuild = local and may_rebuild(server, segment, conf)
        stays = pinned(server, group.policy if group else None)
        stays = stays or (LOCAL_DISK if local and not rebuild else None)
        # The move itself sees to a server that has nothing to run, or that may run elsewhere.
        if immovable(server) or server.task_state == "migrating":
            stays = None
        wanted = wanted_state(server) if stays else None
        return VMove(
            work_uuid=recovery.uuid,
            instance_uuid=server.id,
            instance_name=server.name,
            project_id=server.project_id,
            source_host=recovery.host_name,
            priority=priority(server, options.priority_metadata_key),
            server_group=group.id if group else None,
            wanted_state="active" if server.id in to_run else wanted,
            stays_because=stays,
            message=stays and f"It waits for its own host: {stays}.",
            rebuild=rebuild,
        )

    return [plan(server) for server in sorted(servers, key=rank) if not left_behind(server, conf)]


def mind_prepared_folder(move: VMove, server: Server, live_migration: Migration | None) -> VMove:
    """The destination of a live migration makes an empty disk, which would pass Nova's check."""
    if not (server.has_host_disk and live_migration and live_migration.status == "preparing"):
        return move
    why = f"a live migration may have left an empty copy of its disk on {live_migration.dest_host}"
    wanted = move.wanted_state or wanted_state(server)
    return replace(
        move, stays_because=why, message=f"It waits for its own host: {why}.", wanted_state=wanted
    )


def wanted_state(server: Server) -> str:
    if server.vm_state == "error":
        return "error"
    if server.task_state == "powering-on":
        return "active"
    running = server.vm_state == "active" or (server.vm_state == "resized" and not server.shut_down)
    # A paused or suspended server has lost its memory; it must not start afresh unasked.
    return "active" if running and server.task_state != "powering-off" else "stopped"


def is_evacuable(server: Server) -> bool:
    return server.vm_state in _EVACUABLE


def is_final_refusal(error: CloudError) -> bool:
    """Whether no later attempt and no other destination would fare better."""
    if isinstance(error, CloudRefused) and error.status == 403:
        return True
    return isinstance(error, CloudRefused | CloudFault) and bool(_FINAL_REFUSAL.search(str(error)))


def found_no_room(failure: str) -> bool:
    return NO_ROOM in failure


def needs_scheduler(server: Server, move: VMove) -> bool:
    """Whether only Nova's scheduler can tell that a host suits this server."""
    special = any(key.startswith(_SCHEDULED_SPECS) for key in server.extra_specs)
    return special or move.server_group is not None


def backoff(failures: int, first_pause: float) -> float:
    return first_pause * min(1 << min(failures - 1, LONGEST_BACKOFF), LONGEST_BACKOFF)


def needs_reset(server: Server, wanted: str | None) -> bool:
    if server.vm_state == "stopped" and wanted == "active":
        return True
    return not is_evacuable(server) or server.task_state is not None


def needs_lock(server: Server, move: VMove, wanted: str) -> bool:
    """A lock costs Nova as much as the evacuation, and a server in a rebuild refuses most actions.

    So it is for a server that needs more than one request: a reset, a stop, or a second attempt.
    """
    return (
        bool(move.attempts)
        or wanted != "active"
        or needs_reset(server, wanted)
        or server.vm_state != "active"
    )


def pause_for(ages: Sequence[float], verify_interval: float) -> float:
    """Seconds until the next look at moves of these ages. A slow Nova is asked less often."""
    return min(
        max(statistics.median_low(ages) / 4, verify_interval), LONGEST_PAUSE * verify_interval
    )


def next_to_start(
    moves: Sequence[VMove], window: int, busy_groups: Collection[str], *, by_tier: bool
) -> list[VMove]:
    """Of the moves that have not ended, those to start now. `moves` is in restart order."""
    under_way = [move for move in moves if move.in_flight]
    groups = {*busy_groups, *(move.server_group for move in under_way if move.server_group)}
    tier = max((move.priority for move in moves if move.dest_host is None), default=0)
    chosen: list[VMove] = []
    for move in (move for move in moves if move.on_source):
        if len(under_way) + len(chosen) >= window or (by_tier and move.priority < tier):
            break
        # Members that are scheduled at once can be sent to one host, against their policy.
        if move.server_group not in groups:
            chosen.append(move)
            groups.update(filter(None, [move.server_group]))
    return chosen

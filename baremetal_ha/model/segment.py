"""Failover segments and their hosts."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from baremetal_ha.model.part_health import HardwareResponse
from baremetal_ha.model.record import PublicRecord, Record


class RecoveryMethod(StrEnum):
    AUTO = "auto"
    RESERVED_HOST = "reserved_host"
    AUTO_PRIORITY = "auto_priority"
    RH_PRIORITY = "rh_priority"


@dataclass(frozen=True, kw_only=True)
class Segment(PublicRecord):
    name: str
    service_type: str
    recovery_method: RecoveryMethod
    description: str | None = None
    enabled: bool = True

    # Record what would have been done, and do nothing.
    observe: bool = False
    # Recoveries wait, and go on when the segment is resumed.
    paused: bool = False
    # None leaves it to `[host_failure] fence_on_silence`.
    fence_on_silence: bool | None = None
    # A host with no link is evacuated only on an operator's word that it is off.
    require_confirmation: bool = False
    # The brake. None leaves it to `[host_failure] max_down_percent`.
    max_down_percent: int | None = None
    # Return a recovered host to service, unless it has failed more than `flap_limit` times
    # within `[host_failure] flap_window`.
    auto_release: bool = False
    flap_limit: int = 2
    # Rebuild a server from its image when no other host can see its disk.
    rebuild: bool = False
    # The operator's word that the hosts share their instance storage.
    shared_storage: bool = False
    # An alarm is raised while so many hosts could not fail together. 0 turns the check off.
    survive_failures: int = 1
    # What follows, beside the alarm, when a host's BMC reports a failing part.
    on_hardware_warning: HardwareResponse = HardwareResponse.ALARM
    on_hardware_critical: HardwareResponse = HardwareResponse.ALARM


@dataclass(frozen=True, kw_only=True)
class RoomCheck(Record):
    """The latest check of a segment's room, which was made at `created_at`."""

    segment_uuid: str
    # How many hosts could fail together. It counts no further than the segment asks.
    survived: int
    # Servers that would wait for their own host, however much room there is.
    pinned: int


@dataclass(frozen=True, kw_only=True)
class SegmentWatch(Record):
    """Tells an engine that starts how long nobody has watched the segment."""

    segment_uuid: str
    # The latest heartbeat that an engine has seen, by Nova's clock.
    heard_at: datetime


class Absence(StrEnum):
    POWER_LOST = "power lost"
    SILENT = "silent"
    # No engine was watching, so the host may have been gone.
    UNSEEN = "unseen"


class Storage(StrEnum):
    SHARED = "shared"
    LOCAL = "local"


class Maintenance(StrEnum):
    """Why this service, rather than an operator, put a host on maintenance."""

    PROCESS = "process failure"
    FAILURE = "host failure"
    FENCE_TEST = "fence test"
    DRAIN = "drain"


@dataclass(frozen=True, kw_only=True)
class Host(PublicRecord):
    name: str
    type: str
    control_attributes: str
    segment_uuid: str
    reserved: bool = False
    on_maintenance: bool = False
    # Whoever changes `on_maintenance` for an operator sets this to None.
    maintenance_cause: Maintenance | None = None
    # A drain has disabled its compute service, and no release has followed.
    draining: bool = False
    # The project that enrolled the host.
    project_id: str | None = None

    node_uuid: str | None = None
    # False once an operator has removed the link, so that an equal name does not restore it.
    link_by_name: bool = True
    # Why the link is not to be trusted.
    link_suspended: str | None = None
    # It was suspended because the host and its BMC disagreed, so another link may be wrong too.
    link_contradicted: bool = False
    # What has shown that the node is this host's machine. None while the link is unverified.
    link_proof: str | None = None
    fence_tested_at: datetime | None = None

    # Where its servers' disks are: the operator's word, and what Nova's last check found.
    storage: Storage | None = None
    storage_seen: Storage | None = None
    # An address from which it sends notices of a crash dump.
    address: str | None = None
    dump_noticed_at: datetime | None = None
    # The recovery that leaves it powered on until its dump is written.
    dumping_for: str | None = None

    down_since: datetime | None = None
    # The next three are kept from when it goes down until its servers have been seen to.
    # Its last heartbeat before that, by Nova's clock.
    last_heard: datetime | None = None
    absence: Absence | None = None
    back_since: datetime | None = None
    # It went down in an outage, and is left alone until this time, which is set at the end.
    in_outage: bool = False
    excused_until: datetime | None = None

    # The recovery that has taken this spare.
    claimed_by: str | None = None
    # What detection has already acted on. Cleared when the host is well again.
    noticed: str | None = None

    @property
    def failed(self) -> bool:
        return self.on_maintenance and self.maintenance_cause is Maintenance.FAILURE

    @property
    def watched(self) -> bool:
        """Whether its failure starts a recovery. A stopped process does not prevent that."""
        return not self.on_maintenance or self.maintenance_cause is Maintenance.PROCESS

    def known_storage(self, segment: Segment) -> Storage | None:
        """Nova's check is left out, because it can pass by mistake."""
        return self.storage or (Storage.SHARED if segment.shared_storage else None)


class ProtectionState(StrEnum):
    """Whether a host could be fenced now."""

    BEING_FENCED = "being fenced"
    FENCED = "fenced"
    MAINTENANCE = "maintenance"
    LINK_SUSPENDED = "link suspended"
    DOWN = "down"
    BMC_UNREACHABLE = "bmc unreachable"
    NOT_LINKED = "not linked"
    PROTECTED = "protected"

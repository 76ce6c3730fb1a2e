from dataclasses import dataclass
from typing import Literal

EVERY_RESET_TYPE = ("On", "ForceOff", "GracefulShutdown", "GracefulRestart", "ForceRestart", "Nmi")


@dataclass
class Quirks:
    """How a BMC misbehaves. Any switch may be changed while the BMC runs.

    A count is used up as it takes effect, so that tests need not depend on time.
    """

    # Any BMC.
    silent: bool = False
    latency: float = 0
    not_ready_replies: int = 0  # Commands get iDRAC's SYS518, and are not carried out.
    failing_reads: int = 0  # GET gets 500.
    plain_errors: bool = False  # A refusal is {"error": "text"}.

    # Power. With math.inf the machine stays PoweringOff until someone calls power_off().
    powering_off_seconds: float = 0
    ignores_power_off: bool = False
    ignores_shutdown: bool = False
    power_on_conflicts: int = 0
    power_on_conflict_status: int = 409  # Fujitsu's is 400.
    redundant_reset_status: int | None = None
    # The BMC says Off whatever the machine does, as OpenBMC does just after its own reset.
    reads_off: bool = False
    # ForceOff gets this status and words that explain nothing, and is not carried out.
    power_off_refusal: int | None = None
    # What the chassis shows: no power state, the same as the system, the truth, or always On.
    chassis_power: Literal["none", "system", "true", "on"] = "none"
    # The chassis is an enclosure that holds another system too.
    shared_chassis: bool = False
    starts_with_mains: bool = False
    # How many the BMC lists. The default is one for each feed.
    power_supplies: int | None = None
    reset_types: tuple[str, ...] = EVERY_RESET_TYPE
    reset_types_listed: Literal["inline", "action-info", "nowhere"] = "inline"

    # Which If-Match a PATCH needs when the ETag is W/"7". "empty" sends an empty ETag.
    if_match: Literal["anything", "weak", "strong", "absent", "empty"] = "anything"

    # Logins.
    offers_sessions: bool = True
    accepts_basic_auth: bool = True
    session_location_header: bool = True
    max_sessions: int | None = None
    bad_login_status: int = 401  # iLO's is 400.
    locks_after_bad_logins: int | None = None
    lockout_seconds: float = 300
    password_lengths: tuple[int, int] = (8, 20)
    password_by_action: bool = False  # Redfish takes it only through ChangePassword.
    # What becomes of a new password. A refusal quotes it; "ignored" is answered with success.
    new_password: Literal["taken", "refused", "ignored"] = "taken"

    # Connections.
    drops_reused_connections: bool = False
    lost_requests: int = 0  # A command's connection is dropped before it is carried out.
    lost_replies: int = 0  # It is dropped afterwards.

    # Boot.
    boot_only_once: bool = False
    boot_needs_every_field: bool = False
    boot_in_settings: bool = False
    boot_change_resets_mode: bool = False

    # Virtual media.
    media_under: Literal["manager", "system"] = "manager"
    media_types: tuple[str, ...] = ("CD", "DVD")
    media_needs_protocol: bool = False
    media_needs_credentials: bool = False
    media_refuses_optional_fields: bool = False
    media_by_patch: bool = False
    media_first_slot_is_local: bool = False
    inserts_failing_after_eject: int = 0

    # Tasks. With math.inf a flash runs until someone calls finish_flash().
    flash_seconds: float = 0
    flash_status: int = 202  # The flash starts, whatever the answer says.
    flash_fails: bool = False
    flash_changes_nothing: bool = False
    flash_needs_reboot: bool = False
    flash_needs: tuple[str, ...] = ()  # Parameters that the standard leaves optional.
    # Properties of the update service: "SimpleUpdate", "MultipartHttpPushUri", "HttpPushUri".
    takes_images_by: tuple[str, ...] = ("SimpleUpdate",)
    largest_image: int | None = None
    push_refusal: int | None = None
    flash_starts_at_reboot: bool = False  # Its task stays in Starting until then.
    silent_during_flash: bool = False
    unknown_task_reads: int = 0
    web_page_task_reads: int = 0  # A task's URL gives 200 and a page that says to wait.
    forgets_finished_tasks: bool = False
    ignored_bios_settings: tuple[str, ...] = ()
    refused_bios_settings: tuple[str, ...] = ()  # The refusal quotes the value.
    raid_needs_reboot: bool = False
    raid_changes_nothing: bool = False
    raid_unknown_properties: tuple[str, ...] = ()

    # IPMI. Roles are 2 (user), 3 (operator) and 4 (administrator).
    ipmi_cipher_suites: tuple[int, ...] = (3, 17)
    ipmi_highest_role: int = 4
    ipmi_most_sessions: int | None = None
    ipmi_busy_replies: int = 0
    ipmi_supermicro: bool = False  # Under UEFI its disk has another number.

    def use(self, count: str) -> bool:
        """Whether the named count had anything left, of which one is now taken."""
        left: int = getattr(self, count)
        if left > 0:
            setattr(self, count, left - 1)
        return left > 0

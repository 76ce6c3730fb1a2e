"""Virtual media."""

from collections.abc import Sequence
from typing import Final
from urllib.parse import urlsplit

from sushy.exceptions import HTTPError
from sushy.resources.manager.virtual_media import VirtualMedia

from baremetal_ha.drivers.bmc.errors import NoAnswer
from baremetal_ha.drivers.redfish.bmc import Bmc
from baremetal_ha.drivers.redfish.documents import dig, text, texts
from baremetal_ha.model.errors import BmcError, Invalid, Unsupported
from baremetal_ha.model.json import JsonObject

INSERT: Final = "#VirtualMedia.InsertMedia"
MEDIA_TYPES: Final = {"cdrom": ("CD", "DVD"), "floppy": ("Floppy",), "disk": ("USBStick",)}
# sushy names HTTP and HTTPS by itself, when a BMC asks.
PROTOCOLS: Final = {"nfs": "NFS", "cifs": "CIFS", "smb": "CIFS"}


def describe(bmc: Bmc) -> list[JsonObject]:
    return [
        {
            "media_types": texts(slot, "MediaTypes"),
            "inserted": bool(slot.get("Inserted")),
            "image": slot.get("Image") or "",
        }
        for slot in slots_for(bmc)
    ]


def insert(bmc: Bmc, media_type: str, url: str) -> None:
    """Always ejects and inserts: a slot can show the URL of an image that it has let go."""
    fitting = slots_for(bmc, [media_type])
    slots = [slot for slot in fitting if not _holds_other(slot, [media_type])]
    # What the machine is to boot from matters more than a disk that was left in its slot.
    slots = slots or (fitting if media_type == "cdrom" else [])
    if not slots:
        raise Unsupported(f"BMC {bmc.name} has no virtual {media_type} that is free.")
    # Beside slots with the action, one without it belongs to the BMC's own web console.
    slots = [slot for slot in slots if dig(slot, "Actions", INSERT)] or slots
    for slot in slots:
        _eject(bmc, slot)
    for last in bmc.retries():
        refusals = []
        for slot in slots:
            try:
                _insert(bmc, slot, url)
                return
            except HTTPError as refusal:
                refusals.append(refusal)
        # 400 is a slot that takes no remote image. These are slots that are still ejecting.
        passing = [each for each in refusals if each.status_code in (409, 500, 503)]
        if last or not passing:
            raise (passing or refusals)[0]


def eject(bmc: Bmc, media_types: Sequence[str] | None) -> None:
    for slot in slots_for(bmc, media_types):
        if not (media_types and _holds_other(slot, media_types)):
            _eject(bmc, slot)


def slots_for(
    bmc: Bmc, media_types: Sequence[str] | None = None, system: JsonObject | None = None
) -> list[JsonObject]:
    if unknown := set(media_types or ()) - set(MEDIA_TYPES):
        raise Invalid(f"A media type is one of {', '.join(MEDIA_TYPES)}, not {unknown.pop()!r}.")
    system = system or bmc.system()
    slots = list(bmc.members(system, "VirtualMedia")) or [
        slot for manager in bmc.managers(system) for slot in bmc.members(manager, "VirtualMedia")
    ]
    if not media_types:
        return slots
    typed = [slot for slot in slots if set(media_types) & _types_of(slot)]
    # MediaTypes is optional, and a slot without it may take anything.
    return typed or [slot for slot in slots if not slot.get("MediaTypes")]


def _types_of(slot: JsonObject) -> set[str]:
    listed = set(texts(slot, "MediaTypes"))
    return {name for name, theirs in MEDIA_TYPES.items() if listed.intersection(theirs)}


def _holds_other(slot: JsonObject, media_types: Sequence[str]) -> bool:
    """A slot that takes CDs and disks does not say which it holds, but the image's name does."""
    takes = _types_of(slot) or set(MEDIA_TYPES)
    name = text(slot, "Image", limit=4096).partition("?")[0].lower()
    holds = {"cdrom"} if name.endswith(".iso") else set()
    holds = takes & ({"disk", "floppy"} if name.endswith(".img") else holds)
    return bool(holds) and holds.isdisjoint(media_types)


def _insert(bmc: Bmc, slot: JsonObject, url: str) -> None:
    path = slot["@odata.id"]
    try:
        if dig(slot, "Actions", INSERT):
            protocol = PROTOCOLS.get(urlsplit(url).scheme)
            VirtualMedia(bmc, path, json_doc=slot).insert_media(url, transfer_protocol=protocol)
        else:
            # sushy would ask for an Allow header, which not every BMC sends.
            bmc.patch(path, {"Image": url, "Inserted": True, "WriteProtected": True})
    except NoAnswer:
        if not bmc.read(path).get("Inserted"):
            raise
    # Some BMCs answer at once and fetch the image afterwards, or fail to.
    for last in bmc.retries():
        if bmc.read(path).get("Inserted") is not False:
            return
        if last:
            raise BmcError(
                f"BMC {bmc.name} took the image but has not mounted it. Check that it can reach "
                f"{urlsplit(url).hostname}."
            )


def _eject(bmc: Bmc, slot: JsonObject) -> None:
    # sushy's own eject hides most refusals.
    if not (slot.get("Inserted") or slot.get("Image")):
        return
    try:
        if target := dig(slot, "Actions", "#VirtualMedia.EjectMedia", "target"):
            bmc.post(target)
        else:
            bmc.patch(slot["@odata.id"], {"Image": None, "Inserted": False})
    except (HTTPError, NoAnswer):
        if bmc.read(slot["@odata.id"]).get("Inserted"):
            raise

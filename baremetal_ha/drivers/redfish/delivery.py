"""Gets a firmware image to a BMC: by pushing it, by serving it, or by naming its URL."""

import json
import logging
import re
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Final
from urllib.parse import urlsplit

import requests
from oslo_utils import netutils
from sushy.exceptions import HTTPError

from baremetal_ha.drivers.bmc.fields import Fields, is_url
from baremetal_ha.drivers.boot.addresses import files_url
from baremetal_ha.drivers.boot.plan import FIRMWARE, FIRMWARE_PLAN, Plan
from baremetal_ha.drivers.redfish.bmc import Bmc
from baremetal_ha.drivers.redfish.documents import count, dig, reason, same, text
from baremetal_ha.drivers.redfish.transport import Upload
from baremetal_ha.drivers.steps import StepRun
from baremetal_ha.images.checksums import Checksum
from baremetal_ha.images.sources import file_name, is_web_url, shown
from baremetal_ha.images.store import ImageRef, ImageStore
from baremetal_ha.model.errors import Invalid, Unavailable, Unsupported
from baremetal_ha.model.json import JsonObject
from baremetal_ha.outbound import authors

LOG = logging.getLogger(__name__)

# The conductor can read only the first three.
SCHEMES: Final = ("http", "https", "file", "nfs", "cifs", "ftp", "sftp", "scp", "tftp")
SOURCES: Final = ("auto", "push", "local", "http")
ALGORITHMS: Final = {40: "sha1", 64: "sha256", 128: "sha512"}
SIMPLE_UPDATE: Final = "UpdateService.SimpleUpdate"
MULTIPART: Final = "MultipartHttpPushUri"
PLAIN_PUSH: Final = "HttpPushUri"
APPLY_TIME: Final = "@Redfish.OperationApplyTime"
# These say that the BMC does not take an image in this way, and has started nothing.
WRONG_WAY: Final = (400, 404, 405, 413, 415, 501)


def read_image(entry: Fields) -> JsonObject:
    """The url, checksum and source of one entry in a step's arguments."""
    url, checksum = entry.text("url") or "", (entry.text("checksum") or "").strip().lower()
    source, local = entry.choice("source", SOURCES), url.startswith("file:///")
    if not (local or is_url(url)) or urlsplit(url).scheme not in SCHEMES:
        raise entry.invalid("url", f"must be a URL that starts with one of {', '.join(SCHEMES)}")
    if checksum and not (len(checksum) in ALGORITHMS and re.fullmatch("[0-9a-f]+", checksum)):
        raise entry.invalid("checksum", "must be a SHA-1, SHA-256 or SHA-512 digest")
    if not _can_fetch(url) and (checksum or source in ("push", "local")):
        name = "checksum" if checksum else "source"
        raise entry.invalid(name, "needs a url that the conductor can fetch: http, https or file")
    if local and source == "http":
        raise entry.invalid("source", "is http, but a BMC cannot fetch a file of the conductor")
    return {"url": url, "checksum": checksum, "source": source}


def fetch(run: StepRun, image: JsonObject) -> ImageRef:
    """Cache the image. Raises `Invalid` if it does not have its checksum."""
    url, digest = image["url"], image.get("checksum")
    store = ImageStore(run.conf, [url.strip()] if authors.chose_steps(run.operation) else ())
    ref = ImageRef(
        url,
        Checksum(ALGORITHMS[len(digest)], digest) if digest else None,
        version="" if digest and is_web_url(url) else store.sources.version(url),
        guarded=store.sources.is_guarded(url),
    )
    with store.open(ref):
        return ref


def ways(service: JsonObject) -> dict[str, str]:
    """The address of each way in which the update service takes an image, the best first."""
    if service.get("ServiceEnabled") is False:
        return {}
    offered = {
        MULTIPART: text(service, MULTIPART),
        SIMPLE_UPDATE: text(service, "Actions", f"#{SIMPLE_UPDATE}", "target"),
        # The standard leaves the form of this request to the vendor, so it comes last.
        PLAIN_PUSH: text(service, PLAIN_PUSH),
    }
    return {way: path for way, path in offered.items() if path}


def prepare(
    run: StepRun, bmc: Bmc, targets: Sequence[str], *, of_bmc: bool
) -> tuple[list[str], JsonObject]:
    """Fetch what must be fetched. Returns the addresses that `send` may use, and what it needs.

    `targets` are the paths by which the BMC may know the part, the usual one first.
    """
    image, service = run.args, bmc.require(bmc.root, "UpdateService")
    url, offered = image["url"], ways(service)
    source = image.get("source") or run.conf.redfish.firmware_source
    if not _can_fetch(url):
        source = "http"
    elif source == "http" and not is_web_url(url):
        source = "local"
    # Without a target, a BMC of several machines may flash them all.
    needs_target = not of_bmc and _has_several_machines(bmc)
    usable = {"auto": offered, "push": (MULTIPART, PLAIN_PUSH)}.get(source, (SIMPLE_UPDATE,))
    chosen = [way for way in offered if way in usable and not (way == PLAIN_PUSH and needs_target)]
    if len(chosen) > 1 and PLAIN_PUSH in chosen:
        chosen.remove(PLAIN_PUSH)
    if not chosen:
        raise Unsupported(
            f"BMC {bmc.name} offers no way to take {shown(url)} with the source {source}. It "
            f"offers: {', '.join(offered) or 'none'}."
        )
    # Only our own copy is sure to have the checksum.
    verified = source == "auto" and image.get("checksum") and _can_serve(run, bmc)
    serves = source == "local" or not (is_web_url(url) or source == "http") or verified
    ref = None
    try:
        ref = fetch(run, image) if serves or chosen != [SIMPLE_UPDATE] else None
    except (Unavailable, Invalid) as error:
        if image.get("checksum") or serves or SIMPLE_UPDATE not in chosen:
            raise Invalid(f"{error} Nothing was flashed.") from None
        if authors.chose_steps(run.operation):
            raise
        LOG.warning("Node %s: its BMC is left to fetch the image. %s", run.node.label, error)
        chosen = [SIMPLE_UPDATE]
    parameters = bmc.parameters(service, SIMPLE_UPDATE)
    allowed = dig(parameters, "Targets", "AllowableValues") or ()
    listed = (target for target in targets if any(same(target, each) for each in allowed))
    return [offered[way] for way in chosen], {
        "ways": {way: offered[way] for way in chosen},
        "ref": ref and ref.to_json(),
        "serves": bool(serves),
        "target": next(listed, targets[0]),
        "required": [name for name, each in parameters.items() if each.get("Required") is True]
        + (["Targets"] if needs_target else []),
        "needs_target": needs_target,
        "of_bmc": of_bmc,
    }


def send(run: StepRun, bmc: Bmc, prepared: JsonObject) -> requests.Response:
    """Try the next way only after a refusal that has started nothing."""
    sender = _Sender(run, bmc, prepared)
    methods = {MULTIPART: sender.multipart, SIMPLE_UPDATE: sender.simple, PLAIN_PUSH: sender.plain}
    *first, last = [way for way in methods if way in prepared["ways"]]
    for way in first:
        try:
            return methods[way](prepared["ways"][way])
        except _TooLarge as error:
            LOG.warning("Node %s: %s Trying %s.", run.node.label, error, last)
        except HTTPError as refusal:
            if refusal.status_code not in WRONG_WAY:
                raise
            why = bmc.redact(reason(refusal))
            LOG.warning("Node %s: %s was refused. %s. Trying %s.", run.node.label, way, why, last)
    return methods[last](prepared["ways"][last])


def withdraw(run: StepRun) -> None:
    if FIRMWARE_PLAN in run.node.driver_internal_info:
        run.note(**{FIRMWARE_PLAN: None})


class _TooLarge(Invalid):
    pass


@dataclass(frozen=True)
class _Sender:
    run: StepRun
    bmc: Bmc
    prepared: JsonObject

    def simple(self, path: str) -> requests.Response:
        run, url = self.run, self.run.args["url"]
        if self.prepared["serves"]:
            name = f"{FIRMWARE}{self._file_name}"
            plan = Plan({name: ImageRef.from_json(self.prepared["ref"])})
            url = plan.url(run.conf, run.node, name, for_bmc=True)
            run.note(**{FIRMWARE_PLAN: plan.to_json()})
        optional: JsonObject = {
            "Targets": [self.prepared["target"]],
            "TransferProtocol": urlsplit(url).scheme.upper(),
        }
        body = {"ImageURI": url} | {
            name: value for name, value in optional.items() if name in self.prepared["required"]
        }
        for _ in optional:
            try:
                return self.bmc.post(path, body)
            except HTTPError as refusal:
                body = _amended(body, optional, refusal)
        return self.bmc.post(path, body)

    def multipart(self, path: str) -> requests.Response:
        optional: JsonObject = {"Targets": [self.prepared["target"]], APPLY_TIME: "Immediate"}
        parameters = {"Targets": optional["Targets"]} if self.prepared["needs_target"] else {}
        if self.prepared["of_bmc"]:
            # Or it may wait for a restart of the BMC, which we do not ask for.
            parameters[APPLY_TIME] = "Immediate"
        for _ in optional:
            try:
                return self._push(path, parameters)
            except HTTPError as refusal:
                parameters = _amended(parameters, optional, refusal)
        return self._push(path, parameters)

    def plain(self, path: str) -> requests.Response:
        service = self.bmc.require(self.bmc.root, "UpdateService")
        when = text(service, "HttpPushUriOptions", "HttpPushUriApplyTime", "ApplyTime")
        if self.prepared["of_bmc"] and when not in ("", "Immediate"):
            at_once = {"HttpPushUriApplyTime": {"ApplyTime": "Immediate"}}
            self.bmc.patch(service["@odata.id"], {"HttpPushUriOptions": at_once})
        return self._push(path, None)

    @property
    def _file_name(self) -> str:
        """BMCs tell the kind of an image from the end of its name."""
        return re.sub(r"[^\w.-]", "_", file_name(self.run.args["url"]), flags=re.ASCII)[-100:]

    def _push(self, path: str, parameters: JsonObject | None) -> requests.Response:
        most = count(self.bmc.follow(self.bmc.root, "UpdateService"), "MaxImageSizeBytes")
        with ImageStore(self.run.conf).open(ImageRef.from_json(self.prepared["ref"])) as image:
            if most and image.size > most:
                raise _TooLarge(
                    f"The image has {image.size} bytes, and BMC {self.bmc.name} takes {most}."
                )
            upload = Upload(image.file, "application/octet-stream")
            if parameters is not None:
                boundary = secrets.token_hex(16)
                part = f"--{boundary}\r\nContent-Disposition: form-data; name="
                head = (
                    f'{part}"UpdateParameters"\r\nContent-Type: application/json\r\n\r\n'
                    f'{json.dumps(parameters)}\r\n{part}"UpdateFile"; '
                    f'filename="{self._file_name}"\r\nContent-Type: {upload.media_type}\r\n\r\n'
                )
                form, tail = f"multipart/form-data; boundary={boundary}", f"\r\n--{boundary}--\r\n"
                upload = Upload(image.file, form, head.encode(), tail.encode())
            return self.bmc.upload(path, upload)


def _amended(body: JsonObject, optional: JsonObject, refusal: HTTPError) -> JsonObject:
    """A 400 that names what is missing has started nothing. Any other refusal is raised."""
    extra = {name: value for name, value in optional.items() if name in str(refusal)}
    if refusal.status_code != 400 or extra.keys() <= body.keys():
        raise refusal
    return body | extra


def _has_several_machines(bmc: Bmc) -> bool:
    """A system counts unless it shows that it is a part, by having no boot and no power."""
    paths = bmc.paths(bmc.follow(bmc.root, "Systems"))
    with bmc.tolerant():
        parts = [each for each in bmc.each(paths) if not (each.get("Boot") or each.get("Actions"))]
    return len(paths) - len(parts) > 1


def _can_fetch(url: str) -> bool:
    return is_web_url(url) or url.startswith("file:")


def _can_serve(run: StepRun, bmc: Bmc) -> bool:
    """A service that listens on loopback alone is out of a real BMC's reach."""

    def is_local(host: str | None) -> bool:
        return host in ("localhost", "::1") or (
            netutils.is_valid_ipv4(host) and str(host).startswith("127.")
        )

    with suppress(Invalid):
        ours = urlsplit(files_url(run.conf, for_bmc=True)).hostname
        return is_local(bmc.host) or not is_local(ours)
    return False

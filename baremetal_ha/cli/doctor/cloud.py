"""Checks of Keystone, Nova and Placement."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from keystoneauth1 import exceptions, loading
from keystoneauth1.session import Session
from oslo_config import cfg

from baremetal_ha.cli.doctor.examination import Examination, Finding, Result, Skip
from baremetal_ha.cloud.errors import CloudError, translated
from baremetal_ha.cloud.nova import Nova
from baremetal_ha.cloud.placement import Placement
from baremetal_ha.cloud.session import load_session
from baremetal_ha.conf import Config
from baremetal_ha.model.errors import ConfigurationError, Error
from baremetal_ha.model.explanation import counted
from baremetal_ha.outbound.sessions import protect


def keystone(exam: Examination) -> Iterator[Finding]:
    conf, tried = exam.runtime.conf, False
    clients = [name for name in conf if isinstance(conf[name], cfg.ConfigOpts.GroupAttr)]
    for group in sorted(name for name in clients if "auth_section" in conf[name]):
        try:
            if session := _session(conf, group):
                tried = True
                yield from _log_in(exam, group, session)
        except Error as error:
            tried = True
            yield Finding(Result.FAILED, str(error), f"[{group}]")
    if not tried:
        raise Skip("No group of options has credentials for it.")


def _session(conf: Config, group: str) -> Session | None:
    if group != "keystone_authtoken":
        return load_session(conf, group)
    options = conf[group]
    try:
        auth = loading.load_auth_from_conf_options(conf, group)
    except (exceptions.ClientException, cfg.Error) as error:
        raise ConfigurationError(f"It cannot be used to log in: {error}") from error
    verify = not options.insecure and (options.cafile or True)
    client_certificate = (options.certfile, options.keyfile) if options.certfile else None
    session = Session(auth, verify=verify, cert=client_certificate)
    protect(session.session)
    return session if auth else None


def _log_in(exam: Examination, group: str, session: Session) -> Iterator[Finding]:
    get_access = getattr(session.auth, "get_access", None)
    if get_access is None:
        yield Finding(Result.SKIPPED, "Its auth_type does without Keystone.", f"[{group}]")
        return
    _watch(exam, session, "Keystone")
    with translated("Keystone", "issue a token"):
        access = get_access(session)
    roles = ", ".join(sorted(access.role_names)) or "no role"
    yield Finding(Result.OK, f"{access.username} logs in, and has {roles}.", f"[{group}]")
    if group == "keystone_authtoken":
        listed = access.service_catalog.get_endpoints()
        for service in (each for each in ("baremetal", "instance-ha") if not listed.get(each)):
            yield Finding(Result.WARNING, f"The catalog has no {service} endpoint for clients.")


def nova(exam: Examination) -> Iterator[Finding]:
    conf = exam.runtime.conf
    session = load_session(conf)
    if session is None:
        raise Skip("[nova] names no cloud, so hosts cannot be protected.")
    session.timeout = exam.timeout
    try:
        with translated("Keystone", "issue a token"):
            session.get_token()
    except CloudError:
        raise Skip("It needs a token from Keystone.") from None
    _watch(exam, session, "Nova")
    services = Nova(conf, session).services()
    session.session.hooks["response"].clear()
    exam.compute_hosts = {service.host for service in services}
    up = sum(service.up for service in services)
    listed = f"It lists {counted(len(services), 'compute service')}"
    if services and not up:
        yield Finding(Result.FAILED, f"{listed}, and none is up. No running host is fenced then.")
    else:
        yield Finding(Result.OK, f"{listed}, {up} up.")
    try:
        providers = counted(len(Placement(conf, session).providers()), "resource provider")
    except CloudError as error:
        yield Finding(Result.WARNING, f"{error} Capacity cannot be forecast.", "Placement")
    else:
        yield Finding(Result.OK, f"It lists {providers}.", "Placement")


def _watch(exam: Examination, session: Session, peer: str) -> None:
    """Bound each wait, and note the peer's clock from its answers."""

    def note(response: Any, **_: object) -> None:
        with suppress(KeyError, ValueError, TypeError):
            exam.clocks[peer] = parsedate_to_datetime(response.headers["Date"]) - datetime.now(UTC)

    session.timeout = exam.timeout
    session.session.hooks["response"].append(note)

"""Whether the broker takes a message, and carries a call to each conductor."""

import re
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, Final

from baremetal_ha.cli.doctor.examination import Examination, Finding, Result, Skip
from baremetal_ha.cluster.conductors import CONDUCTOR_TOPIC
from baremetal_ha.cluster.ring import RingCache
from baremetal_ha.conf import Config
from baremetal_ha.model.errors import Error
from baremetal_ha.model.member import Member, Role

DEFAULT_PORT: Final = 5672
QUORUM_OPTIONS: Final = ("rabbit_quorum_queue", "rabbit_transient_quorum_queue")


def broker(exam: Examination) -> Iterator[Finding]:
    runtime, ring_cache = exam.runtime, RingCache(exam.runtime, Role.CONDUCTOR)
    conductors = runtime.db.read(ring_cache.ring).members if exam.database_works else ()
    if not runtime.conf.transport_url:
        if len(conductors) < 2:
            raise Skip("There is none, and `baremetal-ha serve` needs none.")
        yield Finding(Result.FAILED, "Several conductors run, but transport_url is not set.")
        return
    yield from (found := list(_nodes(exam)))
    if all(finding.result is not Result.FAILED for finding in found):
        with ThreadPoolExecutor(16) as pool:
            yield from pool.map(partial(_ping, exam), conductors)


def _nodes(exam: Examination) -> Iterator[Finding]:
    """Each by itself, since the library would pick one by chance."""
    # Imported late, because it is slow to load and the embedded service does without it.
    import oslo_messaging

    from baremetal_ha.cluster.broker import messaging_config

    own = messaging_config(exam.runtime.conf)
    url = oslo_messaging.TransportURL.parse(own, exam.runtime.conf.transport_url)
    if len(url.hosts) < 2:
        yield _publish(exam, own, url)
        return
    findings = {}
    for host in url.hosts:
        one = oslo_messaging.TransportURL(own, url.transport, url.virtual_host, [host], url.query)
        findings[f"{host.hostname}:{host.port or DEFAULT_PORT}"] = _publish(exam, own, one)
    works = any(finding.result is Result.OK for finding in findings.values())
    for name, finding in findings.items():
        spared = works and finding.result is Result.FAILED
        yield replace(finding, subject=name, result=Result.WARNING if spared else finding.result)
    if unset := [name for name in QUORUM_OPTIONS if not own.oslo_messaging_rabbit[name]]:
        yield Finding(
            Result.WARNING,
            "Each queue lives on one of its nodes, and is lost with that node. Set "
            f"[oslo_messaging_rabbit] {' and '.join(unset)} to true.",
        )


def _publish(exam: Examination, conf: Config, url: Any) -> Finding:
    import oslo_messaging

    transport = oslo_messaging.get_rpc_transport(conf, url)
    # Nobody listens on this topic, so the broker drops the message.
    target = oslo_messaging.Target(topic="baremetal_ha.doctor")
    sent: Future[Any] = Future()

    def send() -> None:
        try:
            client = oslo_messaging.get_rpc_client(transport, target, retry=0)
            sent.set_result(client.cast({}, "ping"))
            transport.cleanup()
        except Exception as error:
            sent.set_exception(error)

    # The library may block for ever.
    threading.Thread(target=send, name="doctor", daemon=True).start()
    try:
        sent.result(exam.timeout)
    except Exception as error:
        reason = re.sub(r".* tries: ", "", str(error)) or f"no answer in {exam.timeout:g} s"
        for password in filter(None, (host.password for host in url.hosts)):
            reason = reason.replace(password, "***")
        return Finding(Result.FAILED, f"It takes no message: {reason.rstrip('.')}.")
    return Finding(Result.OK, "It takes messages.")


def _ping(exam: Examination, conductor: Member) -> Finding:
    try:
        exam.runtime.bus.call(CONDUCTOR_TOPIC, conductor.name, "ping")
    except Error as error:
        return Finding(Result.FAILED, f"{error} Compare its transport_url.", conductor.name)
    return Finding(Result.OK, "This conductor answers through it.", conductor.name)

"""Whether the broker takes a message, and carries a call to each conductor."""

import re
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from baremetal_ha.cli.doctor.examination import Examination, Finding, Result, Skip
from baremetal_ha.cluster.conductors import CONDUCTOR_TOPIC
from baremetal_ha.cluster.ring import RingCache
from baremetal_ha.model.errors import Error
from baremetal_ha.model.member import Member, Role


def broker(exam: Examination) -> Iterator[Finding]:
    runtime, ring_cache = exam.runtime, RingCache(exam.runtime, Role.CONDUCTOR)
    conductors = runtime.db.read(ring_cache.ring).members if exam.database_works else ()
    if not runtime.conf.transport_url:
        if len(conductors) < 2:
            raise Skip("There is none, and `baremetal-ha serve` needs none.")
        yield Finding(Result.FAILED, "Several conductors run, but transport_url is not set.")
        return
    yield (reached := _publish(exam))
    if reached.result is Result.OK:
        with ThreadPoolExecutor(16) as pool:
            yield from pool.map(partial(_ping, exam), conductors)


def _publish(exam: Examination) -> Finding:
    # Imported late, because it is slow to load and the embedded service does without it.
    import oslo_messaging

    from baremetal_ha.cluster.broker import messaging_config

    conf = exam.runtime.conf
    transport = oslo_messaging.get_rpc_transport(messaging_config(conf), conf.transport_url)
    hosts = oslo_messaging.TransportURL.parse(transport.conf, conf.transport_url).hosts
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
        for password in filter(None, (host.password for host in hosts)):
            reason = reason.replace(password, "***")
        return Finding(Result.FAILED, f"It takes no message: {reason.rstrip('.')}.")
    return Finding(Result.OK, "It takes messages.")


def _ping(exam: Examination, conductor: Member) -> Finding:
    try:
        exam.runtime.bus.call(CONDUCTOR_TOPIC, conductor.name, "ping")
    except Error as error:
        return Finding(Result.FAILED, f"{error} Compare its transport_url.", conductor.name)
    return Finding(Result.OK, "This conductor answers through it.", conductor.name)

import hmac
import socket

import pytest

from baremetal_ha.db.queries.recovery import HOSTS
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.errors import ConfigurationError
from baremetal_ha.recovery.reporting import alarms
from tests.harness.monitoring import Receiver, Scrape
from tests.harness.waiting import eventually


@pytest.fixture
def receiver():
    with Receiver() as listening:
        yield listening


@pytest.fixture
def hooked(open_office, receiver):
    def start(**options):
        hook = {"url": receiver.url, "secret": "key", "retry_interval": 0.05}
        office = open_office(alarm_webhook=hook, monitoring={"cache_time": 0}, **options)
        segment = office.segment()
        for name in ("c1", "c2"):
            office.host(segment, name)
        return office

    return start


def sound(office, host, message="It failed."):
    kind = AlarmKind.CRASH_LOOP
    office.deployment.db.write(lambda tx: alarms.sound(tx, kind, HOSTS.get(tx, host), message))


def dismiss(office, host):
    [alarm] = office.ha.get("/v1/alarms", host_name=host)["alarms"]
    office.ha.delete(f"/v1/alarms/{alarm['uuid']}")


def told(receiver):
    return [f"{event['alarm']['host_name']} {event['event']}" for event in receiver.taken]


def drained(office):
    eventually(lambda: Scrape(office.api)("webhook_backlog") == 0)


def test_no_alarm_is_lost_while_the_receiver_is_away_and_the_engine_dies(
    hooked, receiver, either_database, caplog
):
    office = hooked(**either_database)
    sound(office, "c2", "From before there was a webhook.")
    dismiss(office, "c2")
    receiver.answer = lambda event: None
    first = office.deployment.start("engine")
    sound(office, "c1", "Server <!channel> crashed.")
    sound(office, "c2")
    dismiss(office, "c1")
    eventually(lambda: len(receiver.posts) > 1)
    assert Scrape(office.api)("webhook_backlog") == 3

    # The receiver takes the first event, but the engine dies before it can note that.
    receiver.answer = lambda event: first.die() or 204
    eventually(lambda: receiver.taken)
    first.kill()
    for _ in range(2):
        office.deployment.start("engine")
    drained(office)

    assert told(receiver) == ["c1 raised", "c1 raised", "c2 raised", "c1 cleared"]
    event, again, *_ = receiver.taken
    assert event == again
    assert event["alarm"]["message"] == "Server <!channel> crashed."
    assert "<" not in event["text"] and event["alarm"]["segment_name"] == "rack"
    headers, body = receiver.posts[-1]
    signature = hmac.digest(b"key", body, "sha256").hex()
    assert headers["X-Baremetal-HA-Signature"] == f"sha256={signature}"
    assert "did not answer" in caplog.text and "t0ps3cret" not in caplog.text


def test_an_event_that_is_refused_holds_up_only_its_own_alarm(hooked, receiver):
    office = hooked()
    office.deployment.start("engine", alarm_webhook={"url": ""})
    office.deployment.start("engine")
    receiver.answer = lambda e: 400 if "raised for c1" in e["text"] else 204
    sound(office, "c1")
    dismiss(office, "c1")
    sound(office, "c2")
    eventually(lambda: told(receiver) == ["c2 raised"])

    receiver.answer = lambda event: 204
    drained(office)
    assert told(receiver) == ["c2 raised", "c1 raised", "c1 cleared"]


def test_a_receiver_that_never_finishes_its_answer_is_given_up(hooked, caplog):
    office = hooked()
    sound(office, "c1")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        hook = {"url": f"http://127.0.0.1:{listener.getsockname()[1]}/", "timeout": 1}
        office.deployment.start("conductor", alarm_webhook=hook)
        with listener.accept()[0] as call:
            eventually(lambda: call.sendall(b"H") or "did not answer in time" in caplog.text)


@pytest.mark.parametrize("url", ["hooks.example/t0ps3cret", "http:///t0ps3cret", "http://[/t0p"])
def test_a_malformed_address_stops_the_start_and_is_not_shown(office, url):
    with pytest.raises(ConfigurationError, match=r"url must be an http:// or https:// address\.$"):
        office.deployment.start("engine", alarm_webhook={"url": url})

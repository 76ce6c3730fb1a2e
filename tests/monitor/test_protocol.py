"""A sender and a receiver, with no network between them, on virtual time."""

import json
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from baremetal_ha import conf
from baremetal_ha.model.monitor import Monitor, MonitorListener
from baremetal_ha.monitor import news, protocol
from baremetal_ha.monitor.sender import Sender
from baremetal_ha.recovery.detection.monitors.receiver import Receiver
from tests.recovery.world import VirtualClock

CONF = conf.load()
KEYS = {name: name.encode() * 32 for name in "abc"}
SERVER = "0b0e7c2e-5f0a-4d1c-9a57-3c1f6f1f7a10"


class Wire:
    def __init__(self):
        self.clock, self.sent = VirtualClock(), []
        self.senders = {name: Sender(key, 1) for name, key in KEYS.items()}
        self.start_engine()
        self.run(3)

    def start_engine(self):
        self.receiver = Receiver(CONF, self.clock, self.clock.monotonic)
        self.receiver.learn(
            [
                Monitor(id=number, name=name, secrets={"in_use": key.hex()})
                for number, (name, key) in enumerate(KEYS.items(), 1)
            ]
        )

    def beat(self, name):
        # A host's clock has nothing to do with the engine's.
        return self.senders[name].beats(self.clock.monotonic() % 1000)[0]

    def deliver(self, name, datagram):
        if answer := self.receiver.take(datagram):
            self.senders[name].take_answer(answer, self.clock.monotonic() % 1000)
        return answer

    def run(self, seconds, hosts="abc"):
        for _ in range(seconds):
            self.clock.time += timedelta(seconds=1)
            for name in hosts:
                self.sent.append(self.beat(name))
                self.deliver(name, self.sent[-1])
            self.receiver.caught_up()

    @property
    def known(self):
        return self.receiver.contacts(), self.receiver.arrivals()

    @property
    def a(self):
        return self.receiver.contact("a")


def test_a_monitor_is_silent_once_it_has_missed_two_beats_while_others_beat():
    wire = Wire()
    wire.run(2, "bc")
    assert (wire.a.beating, wire.a.missed, wire.a.silent) == (True, True, False)
    wire.run(1, "bc")
    assert (wire.a.beating, wire.a.silent) == (False, True)


def test_nobody_is_silent_to_an_engine_that_hears_nobody_or_has_only_just_begun_to():
    wire = Wire()
    for seconds, hosts in ((60, ""), (20, "bc")):
        for _ in range(seconds):
            wire.run(1, hosts)
            assert wire.receiver.census().silent == set()
    wire.run(3, "bc")
    assert wire.receiver.census().silent == {"a"}


def test_nobody_is_silent_while_the_engines_own_socket_drops_beats():
    wire = Wire()
    for _ in range(5):
        wire.run(1, "bc")
        wire.receiver.caught_up(dropped=True)
    assert not wire.a.silent


def test_a_host_that_another_engine_hears_is_not_silent_until_that_one_has_gone():
    wire = Wire()
    wire.run(10, "bc")
    other = MonitorListener(name="other", addresses=[], heard="2", seen_at=wire.clock.now())
    wire.receiver.heed([other])
    assert (wire.a.beating, wire.a.silent) == (True, False)
    wire.run(7, "bc")
    wire.receiver.heed([other])
    assert wire.a.silent


@pytest.mark.parametrize("restarted", ["nothing", "monitor", "engine"])
def test_replayed_beats_change_nothing(restarted):
    wire = Wire()
    recorded = wire.sent[:]
    if restarted == "monitor":
        wire.senders["a"] = Sender(KEYS["a"], 1)
        wire.run(3)
    if restarted == "engine":
        wire.start_engine()
    wire.run(4, "bc")
    before = wire.known

    for datagram in recorded:
        wire.receiver.take(datagram)

    assert wire.known == before


def test_a_late_beat_shows_only_that_the_host_was_alive_when_it_was_sent():
    wire = Wire()
    wire.run(1, "bc")
    sent_at, (late, too_late) = wire.clock.now(), (wire.beat("a"), wire.beat("a"))
    wire.run(10, "bc")
    wire.receiver.take(late)
    assert sent_at - timedelta(seconds=0.1) < wire.a.alive_at <= sent_at
    assert (wire.a.beating, wire.a.steady) == (True, False)
    wire.run(25, "bc")
    wire.receiver.take(too_late)
    assert wire.a.silent


def test_a_replayed_answer_does_not_make_a_monitor_seem_late():
    wire = Wire()
    old = wire.deliver("a", wire.beat("a"))
    wire.start_engine()
    wire.run(60)

    assert wire.senders["a"].take_answer(old, wire.clock.monotonic() % 1000) is None
    wire.run(1)
    assert wire.clock.now() - wire.a.alive_at < timedelta(seconds=0.1)


def test_one_host_cannot_beat_for_another():
    wire = Wire()
    wire.run(3, "bc")
    beat = protocol.read_beat(KEYS["a"], wire.beat("a"))
    forged = protocol.write_beat(KEYS["b"], beat)
    forged = forged[:4] + protocol.digest(KEYS["a"]) + forged[12:]

    assert (wire.receiver.take(forged), wire.a.silent) == (None, True)


@given(st.data())
def test_a_damaged_or_made_up_datagram_changes_nothing_and_gets_no_answer(data):
    wire = Wire()
    wire.run(3, "bc")
    genuine, before = wire.beat("a"), wire.known
    start = data.draw(st.integers(0, len(genuine)))
    end = data.draw(st.integers(start, len(genuine)))
    damaged = genuine[:start] + data.draw(st.binary(max_size=1400)) + genuine[end:]

    if damaged != genuine:
        assert wire.receiver.take(damaged) is None
        assert wire.senders["a"].take_answer(damaged, 0) is None
        assert wire.known == before


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.just(SERVER),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=6,
)
near_news = st.fixed_dictionaries(
    {
        "state": st.just("running") | json_values,
        "facts": st.dictionaries(st.sampled_from(news.Facts._fields), json_values) | json_values,
        "events": st.lists(st.lists(json_values, min_size=3, max_size=5), max_size=2) | json_values,
    }
).map(lambda value: json.dumps(value).encode())


@given(near_news | st.binary(min_size=1) | st.just(b"[" * 1100))
def test_signed_news_is_either_refused_whole_or_of_the_right_shape(body):
    wire = Wire()
    wire.run(3, "bc")
    beat = protocol.read_beat(KEYS["a"], wire.beat("a"))._replace(news=body)

    wire.receiver.take(protocol.write_beat(KEYS["a"], beat))

    found = news.read_news(body)
    assert wire.a.beating == (found is not None and len(body) <= protocol.LONGEST_NEWS)
    if found:
        assert news.read_news(news.write_news(found)) == found
        assert all(each is None or type(each) in (bool, str) for each in found.facts)


def test_the_longest_news_fits_into_a_beat_and_its_answer_is_shorter_than_any_beat():
    wire = Wire()
    texts = dict.fromkeys(("system_uuid", "serial", "chassis_serial"), "x" * news.LONGEST_TEXT)
    sender = wire.senders["a"]
    sender.tell_facts(**texts, storage_id="f" * 16, storage_kind="x" * news.LONGEST_TEXT)
    sender.tell_state(news.State.REBOOTING)
    for number in range(50):
        server = f"{SERVER[:-2]}{number:02}"
        sender.tell_event(server, "WATCHDOG", "WATCHDOG_INJECTNMI", wire.clock.monotonic() % 1000)

    answer = wire.deliver("a", datagram := wire.beat("a"))

    assert len(wire.receiver.arrivals()[0].news.events) == news.MOST_EVENTS
    shortest = protocol.read_beat(KEYS["a"], datagram)._replace(news=b"")
    assert len(answer) < len(protocol.write_beat(KEYS["a"], shortest))


def test_a_crash_is_no_longer_told_once_the_guest_has_started_or_after_ten_minutes():
    sender = Sender(KEYS["a"], 1)

    def told(now):
        beat = protocol.read_beat(KEYS["a"], sender.beats(now)[0])
        return len(news.read_news(beat.news).events)

    for _ in range(2):
        sender.tell_event(SERVER, "IO_ERROR", "IO_ERROR_REPORT", 0)
    assert told(1) == 1
    sender.tell_start(SERVER)
    assert told(2) == 0
    sender.tell_event(SERVER, "IO_ERROR", "IO_ERROR_REPORT", 3)
    assert (told(600), told(604)) == (1, 0)


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("ha-1.example", ("ha-1.example", 15869)),
        ("192.0.2.1:7", ("192.0.2.1", 7)),
        ("[2001:db8::1]", ("2001:db8::1", 15869)),
        ("[::]:7", ("::", 7)),
        *((bad, None) for bad in ("", "2001:db8::1", "a:0", "a:70000", "a:b", "udp://a", "a\nb")),
    ],
)
def test_addresses(text, address):
    if address:
        assert protocol.parse_address(text) == address
    else:
        with pytest.raises(ValueError, match=r"is not"):
            protocol.parse_address(text)

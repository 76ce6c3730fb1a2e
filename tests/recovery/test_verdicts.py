"""Heartbeats and verdicts, on virtual time and with Nova's default of 10 s."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from baremetal_ha.cloud.compute import ComputeService
from baremetal_ha.model.power import Power
from baremetal_ha.recovery.detection import witnesses
from baremetal_ha.recovery.detection.heartbeats import Rhythm, advance
from baremetal_ha.recovery.detection.verdicts import (
    Action,
    Evidence,
    brake_reason,
    is_outage,
    judge_linked,
)
from baremetal_ha.recovery.detection.witnesses import Says

START = datetime(2026, 1, 1, tzinfo=UTC)
RHYTHM = Rhythm(timedelta(seconds=10), timedelta(seconds=5))
phases = st.integers(0, 9)


def at(second):
    return START + timedelta(seconds=second)


def watch(beats, seconds, unanswered=()):
    """Yield each second's pulse of host "a". `beats` has the seconds at which each host reports."""
    pulses = {}
    for second in (second for second in range(seconds) if second not in unanswered):
        services = [
            ComputeService(
                id=host,
                host=host,
                up=True,
                updated_at=at(max((t for t in times if t <= second), default=-1)),
            )
            for host, times in beats.items()
        ]
        pulses = advance(pulses, services, at(second), at(second), RHYTHM)
        yield second, pulses["a"]


@given(phases, phases)
def test_a_host_is_silent_25_s_after_its_last_heartbeat(own, other):
    beats = {"a": range(own, 30, 10), "b": range(other, 100, 10)}

    first = next(second for second, pulse in watch(beats, 100) if pulse.silent)

    assert first == beats["a"][-1] + 25


@given(phases, phases, phases, st.integers(20, 40), st.integers(15, 80))
def test_an_outage_of_the_broker_makes_nobody_silent(own, other, late, start, length):
    end = start + length
    beats = {
        "a": [*range(own, start, 10), *range(end + late, 200, 10)],
        "b": [*range(other, start, 10), *range(end, 200, 10)],
    }

    assert not any(pulse.silent for _, pulse in watch(beats, 200))


def test_silence_does_not_count_while_nova_does_not_answer():
    beats = {"a": [5], "b": range(0, 200, 10)}

    first = next(s for s, pulse in watch(beats, 200, unanswered=range(10, 100)) if pulse.silent)

    assert first == 125


def test_a_host_that_reports_more_slowly_than_the_option_says_is_judged_by_its_own_pace():
    beats = {"a": range(1, 400, 60), "b": range(0, 600, 10)}

    silent = [second for second, pulse in watch(beats, 600) if pulse.silent and second > 121]

    assert silent[0] == beats["a"][-1] + 2 * 59 + 5


def test_a_write_to_the_service_is_no_heartbeat():
    before = ComputeService(id="a", host="a", up=True, updated_at=at(0))
    after = ComputeService(id="a", host="a", up=False, forced_down=True, updated_at=at(1))

    pulses = advance(advance({}, [before], at(0), at(0), RHYTHM), [after], at(1), at(1), RHYTHM)

    assert pulses["a"].beats_since(at(0)) == 0


reasons = st.sampled_from([None, "a reason"])
evidence = st.builds(
    Evidence,
    testimonies=st.lists(
        st.builds(witnesses.Testimony, st.sampled_from(Says), st.just("So.")), max_size=4
    ).map(tuple),
    power=st.sampled_from([None, *Power]),
    **dict.fromkeys(("suspended", "planned", "outage", "excused", "link_in_doubt"), reasons),
    **dict.fromkeys(
        (
            "bmc_answers",
            "reading_due",
            "nobody_reports",
            "silence_suffices",
            "confirmed",
            "approved",
        ),
        st.booleans(),
    ),
)
FENCES = (Action.FENCE_OFF, Action.FENCE_RUNNING, Action.FENCE_FEEDS, Action.SPARE_DUMP)


@given(evidence)
def test_no_host_is_taken_on_one_witness_or_against_a_sign_of_life(seen):
    action = judge_linked(seen).action
    against = seen.saying(Says.DEAD, Says.LATE, Says.LOST, Says.DUMPING)

    if action in (*FENCES, Action.TRUST):
        assert not seen.saying(Says.ALIVE)
        assert seen.confirmed or len(against) + seen.silence_suffices >= 2
        assert seen.confirmed or seen.approved or not (seen.planned or seen.outage)
    if action in FENCES:
        assert not seen.suspended
    if action in (Action.FENCE_RUNNING, Action.FENCE_FEEDS):
        assert not (seen.link_in_doubt or seen.saying(Says.UNSURE, Says.LATE))


@given(phases, phases, st.integers(20, 60), st.integers(1, 60))
def test_a_bmc_that_reads_off_never_outweighs_a_host_that_reports(own, other, start, length):
    beats = {"a": range(own, 200, 10), "b": range(other, 200, 10)}

    for second, pulse in watch(beats, start + length):
        if second >= start:
            seen = witnesses.Observed(
                now=at(second), since=at(start), pulse=pulse, power=Power.OFF, power_since=at(start)
            )
            verdict = judge_linked(Evidence(testimonies=witnesses.hear(seen), power=Power.OFF))
            assert verdict.action in (Action.WATCH, Action.IGNORE)


def test_an_off_must_last_if_the_host_was_silent_well_before_it():
    beats = {"a": [5], "b": range(0, 400, 10)}

    def is_fenced(second, pulse):
        seen = witnesses.Observed(
            now=at(second), since=at(200), pulse=pulse, power=Power.OFF, power_since=at(200)
        )
        verdict = judge_linked(Evidence(testimonies=witnesses.hear(seen), power=Power.OFF))
        return verdict.action is Action.FENCE_OFF

    assert next(s for s, pulse in watch(beats, 400) if s >= 200 and is_fenced(s, pulse)) == 275


@pytest.mark.parametrize(("size", "outage_from"), [(2, 2), (3, 2), (4, 3), (40, 21)])
def test_an_outage_is_more_than_half_of_the_hosts_and_at_least_two(size, outage_from):
    assert not is_outage(1, 1)
    assert not is_outage(outage_from - 1, size)
    assert is_outage(outage_from, size)


@pytest.mark.parametrize(("size", "braked_from"), [(1, 1), (3, 1), (5, 1), (6, 2), (40, 8)])
def test_the_budget_is_a_fifth_of_the_segment_and_at_least_one(size, braked_from):
    assert brake_reason(braked_from - 1, size, 20) is None
    assert brake_reason(braked_from, size, 20)

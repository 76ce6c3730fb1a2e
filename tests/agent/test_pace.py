from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from baremetal_ha.drivers.agent.commands import Pace


def test_looks_take_turns_in_a_wave_and_are_prompt_again_after_it():
    now = datetime(2030, 1, 1, tzinfo=UTC)
    runtime = SimpleNamespace(clock=SimpleNamespace(now=lambda: now))
    conf = SimpleNamespace(agent=SimpleNamespace(command_poll_interval=1))
    pace = Pace(SimpleNamespace(runtime=runtime, conf=conf))

    pauses = [pace.book() for _ in range(4000)]
    assert [pauses[n] for n in (0, 20, 1000, 3999)] == pytest.approx([1, 2, 51, 60], abs=0.01)

    now += timedelta(seconds=60)
    assert pace.book() == 1
    now -= timedelta(days=1)
    assert pace.book() == 60

from types import SimpleNamespace

from baremetal_ha.cluster import right_of_way


def test_only_a_crowd_of_requests_waits_and_only_during_a_claim(monkeypatch):
    pauses, clock = [], SimpleNamespace(now=100.0)
    fake = SimpleNamespace(monotonic=lambda: clock.now, sleep=pauses.append)
    monkeypatch.setattr(right_of_way, "time", fake)
    way = right_of_way.RightOfWay()

    way.claim()
    clock.now += 0.5
    for _ in range(right_of_way.LANES + 1):
        way.enter()
    assert pauses == [right_of_way.CLAIM_SECONDS - 0.5]

    clock.now += right_of_way.CLAIM_SECONDS
    way.enter()
    assert (len(pauses), way.claimed) == (1, False)

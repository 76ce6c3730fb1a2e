import pytest
from hypothesis import given
from hypothesis import strategies as st

from baremetal_ha.recovery.segments.fit import Demand, Limit, Packer, Room
from baremetal_ha.recovery.segments.forecast import Forecast, Guest

HOSTS = [f"h{n}" for n in range(5)]


def segment(free, servers):
    """`free` is each host's memory, and `servers` each host's demands."""
    names = list(free)
    held = {name: servers.get(name, []) for name in names}
    return Forecast(
        guests={name: [Guest(in_failure=d, in_drain=d) for d in held[name]] for name in names},
        rooms={
            name: Room(
                host=name, free={"MEMORY_MB": n}, servers=frozenset(d.id for d in held[name])
            )
            for name, n in free.items()
        },
        watched=names,
        tiers=[names],
        in_service=names,
    )


def server(name, memory=1, **more):
    return Demand(id=name, name=name, resources={"MEMORY_MB": memory}, **more)


amounts = st.fixed_dictionaries({"MEMORY_MB": st.integers(1, 8), "VCPU": st.integers(1, 8)})
some_hosts = st.frozensets(st.sampled_from(HOSTS))


@given(
    needs=st.lists(st.tuples(amounts, st.booleans(), st.booleans()), max_size=10),
    free=st.lists(amounts, max_size=len(HOSTS)),
    allowed=some_hosts,
    without=some_hosts,
)
def test_each_server_gets_the_emptiest_host_that_takes_it(needs, free, allowed, without):
    group = frozenset(str(n) for n, (_, grouped, _) in enumerate(needs) if grouped)
    limit = Limit("is allowed", allowed)
    demands = [
        Demand(id=str(n), name="", resources=need, limits=(limit,) * limited)
        if not grouped
        else Demand(id=str(n), name="", resources=need, limits=(limit,) * limited, group=group)
        for n, (need, grouped, limited) in enumerate(needs)
    ]
    rooms = {host: Room(host=host, free=left) for host, left in zip(HOSTS, free, strict=False)}
    packer = Packer([list(rooms.values())])
    packer.fit(demands)  # An earlier question must leave nothing behind.

    result = packer.fit(demands, without)

    for demand in demands:
        able = [r for r in rooms.values() if r.host not in without and r.takes(demand)]
        if demand.id not in result.moves:
            assert not able
            continue
        chosen = rooms[result.moves[demand.id]]
        assert chosen in able
        assert chosen.memory == max(room.memory for room in able)
        rooms[chosen.host] = chosen.taking(demand)
    assert len(result.moves) + len(result.stranded) == len(demands)
    assert all(n >= 0 for room in rooms.values() for n in room.free.values())


def test_a_drain_that_fits_can_still_use_up_the_room_for_a_failure():
    before = segment({"a": 4, "b": 4, "c": 4}, {name: [server(name, 4)] for name in "abc"})
    assert before.shortfall(1) is None

    drain = before.drain("a")

    assert (drain.fit.moves, drain.fit.stranded) == ({"a": "b"}, [])
    assert str(drain.after.shortfall(1)) == (
        "If b fails, 1 server has nowhere to go: a (no host has room for it; the nearest lacks "
        "4 MEMORY_MB)."
    )


def test_a_server_that_cannot_move_needs_no_room():
    forecast = segment({"a": 0, "b": 0}, {"a": [server("x", pinned="it has a vTPM")]})
    assert (forecast.shortfall(1), forecast.count_pinned()) == (None, 1)


@pytest.mark.parametrize("hosts", [4, 100])
def test_two_failures_within_a_small_aggregate_are_found_among_any_number_of_hosts(hosts):
    free = {f"h{n}": 64 for n in range(hosts)} | {"gpu1": 8, "gpu2": 8}
    limit = Limit("has a GPU", frozenset({"gpu1", "gpu2"}))
    forecast = segment(free, {"gpu1": [server("plain"), server("x", limits=(limit,))]})
    assert forecast.shortfall(1) is None
    assert forecast.shortfall(2).hosts == ("gpu1", "gpu2")


@pytest.mark.parametrize("free", [100, 0])
def test_the_work_grows_in_step_with_the_hosts(monkeypatch, free):
    looks, lacks = [], Room.lacks
    monkeypatch.setattr(Room, "lacks", lambda *args: looks.append(1) or lacks(*args))

    def work(hosts):
        names = [f"h{n}" for n in range(hosts)]
        servers = {name: [server(f"{name}-{n}", 1 + n % 3) for n in range(10)] for name in names}
        forecast = segment(dict.fromkeys(names, free), servers)
        looks.clear()
        for name in names:
            forecast.failure(name)
        forecast.shortfall(2)
        return len(looks)

    assert work(300) <= 5 * work(60)

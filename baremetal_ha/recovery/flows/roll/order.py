"""Which host a roll takes next, and whether there is room for that. No I/O."""

from collections.abc import Collection, Sequence

from baremetal_ha.recovery.flows.drain import name_stranded
from baremetal_ha.recovery.segments.forecast import Forecast


def in_order(forecast: Forecast, hosts: Collection[str]) -> list[str]:
    """The emptiest first. Only the first host's servers have no rolled host to go to."""
    return sorted(hosts, key=lambda name: (len(forecast.guests.get(name, ())), name))


def obstacle(
    forecast: Forecast, hosts: Sequence[str], done: Collection[str], *, forced: bool
) -> str | None:
    """Why these hosts cannot be out at the same time, if so."""
    drain = forecast.drain(*hosts, prefer=done)
    if drain.fit.stranded:
        return f"Not all servers could move. {name_stranded(drain.fit.stranded)}"
    if not forced and (shortfall := drain.after.shortfall(1)):
        return f"That would leave no room for a failure. {shortfall}"
    return None

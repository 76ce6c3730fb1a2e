"""Which enrolled node is the machine that each monitor runs on. No I/O."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from baremetal_ha.model.identity import Identity
from baremetal_ha.model.machine import Machine
from baremetal_ha.model.monitor import Monitor


def match(monitors: Sequence[Monitor], machines: Sequence[Machine]) -> dict[str, str]:
    """Nodes' UUIDs by host name. A value that two hosts or two nodes give matches nothing."""
    hosts = {monitor.name: monitor.identity for monitor in monitors}
    nodes = {machine.node_uuid: found for machine in machines if (found := machine.reading)}
    hosts_with, nodes_with = _by_mark(hosts), _by_mark(nodes)
    # A node that was refused as another's duplicate has no reading, but its BMC gave that UUID.
    twins = nodes.keys() & {machine.refused_for for machine in machines}
    shared = {mark for twin in twins for mark in nodes[twin].uuid_keys()}
    # The UUID of such a node is not kept, so any UUID may be the one that it shares.
    any_shared = any(place.anonymous for machine in machines if (place := machine.place))
    matched = {}
    for monitor in monitors:
        own = hosts[monitor.name]
        choices = [] if any_shared or own.uuid_keys() & shared else [own.uuid_keys()]
        # The machines in one chassis may all give its serial number.
        if own.serial and own.serial != monitor.facts.get("chassis_serial"):
            choices.append({_serial_mark(own.serial)})
        for marks in choices:
            claimants = {name for mark in marks for name in hosts_with[mark]}
            found_in = {uuid for mark in marks for uuid in nodes_with[mark]}
            if len(claimants) == len(found_in) == 1 and _is_one(own, nodes[uuid := found_in.pop()]):
                matched[monitor.name] = uuid
                break
    return matched


def _is_one(own: Identity, read: Identity) -> bool:
    """A BMC may give the board's serial number for the system's, but that has another length.

    Two different numbers of one length are more likely two machines that share a UUID.
    """
    ours, theirs = ((each.serial or "").casefold() for each in (own, read))
    return own.confirms(read) and (ours == theirs or len(ours) != len(theirs))


def _by_mark(identities: Mapping[str, Identity]) -> defaultdict[str, set[str]]:
    owners = defaultdict[str, set[str]](set)
    for owner, identity in identities.items():
        serials = [_serial_mark(identity.serial)] if identity.serial else []
        for mark in (*identity.uuid_keys(), *serials):
            owners[mark].add(owner)
    return owners


def _serial_mark(serial: str) -> str:
    return f"serial {serial.casefold()}"

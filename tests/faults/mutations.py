"""Each takes one safeguard out of the forked services, to show that the checker notices."""

import sys
from dataclasses import replace

from baremetal_ha.cluster.membership import Membership
from baremetal_ha.conductor.operations import loop
from baremetal_ha.db.queries.operations import OPERATIONS
from baremetal_ha.drivers import task


def _swap(owner, name, replacement):
    """Wherever it was imported to. A safeguard that has been renamed raises."""
    original = getattr(owner, name)
    for holder in (owner, *(m for n, m in sys.modules.items() if n.startswith("baremetal_ha."))):
        if vars(holder).get(name) is original:
            setattr(holder, name, replacement)


def no_epoch_check():
    """A former owner goes on: neither its writes nor its commands are checked."""
    find_in = loop.Claim.find_in

    def whatever_the_epoch(claim, stored):
        ours = [operation for operation in stored if operation.id == claim.operation.id]
        return find_in(replace(claim, operation=ours[0]) if ours else claim, stored)

    def confirm(claim, tx, **changes):
        stored = OPERATIONS.select(tx, id=claim.operation.id)
        OPERATIONS.touch(tx, claim.find_in(stored), **changes)

    _swap(loop.Claim, "find_in", whatever_the_epoch)
    _swap(loop.Claim, "confirm", confirm)
    _swap(Membership, "check", lambda membership, session=None: None)


def no_hold():
    _swap(task, "refuse_if_held", lambda node: None)


def no_saved_intent():
    """Nothing is stored before a step acts."""
    _swap(loop.Claim, "save_checkpoint", lambda claim, checkpoint, tx: None)


MUTATIONS = {"epoch": no_epoch_check, "hold": no_hold, "intent": no_saved_intent}

"""baremetal-ha host power ..."""

import time
from typing import Final

from baremetal_ha.cli.exits import BAD_NEWS
from baremetal_ha.cli.operate.context import Context, Group
from baremetal_ha.cli.operate.work import POLL, add_timeout
from baremetal_ha.cli.output import complain
from baremetal_ha.cli.site import LOCAL_BAREMETAL_URL
from baremetal_ha.model.errors import Invalid, Unavailable
from baremetal_ha.model.power import PowerAction

NMI: Final = "nmi"
ACTIONS: Final = {
    "on": PowerAction.ON,
    "off": PowerAction.OFF,
    "shutdown": PowerAction.SOFT_OFF,
    "reboot": PowerAction.REBOOT,
    "soft-reboot": PowerAction.SOFT_REBOOT,
}


def declare(group: Group) -> None:
    summary = "Change the power of a host's machine, and wait for the effect."
    parser = group.add("power", _power, summary, host="the host's name or UUID")
    parser.add_argument("action", choices=[*ACTIONS, NMI])
    meaning = "do it although servers run on the host, or its link is suspended"
    parser.add_argument("--force", action="store_true", help=meaning)
    meaning = f"the Bare Metal API (default: the catalog's, or {LOCAL_BAREMETAL_URL})"
    parser.add_argument("--baremetal-url", metavar="URL", help=meaning)
    add_timeout(parser)


def _power(run: Context) -> int:
    host, api = run.api.get("hosts", run.args.host)["host"], run.site.baremetal
    if not host["node_uuid"]:
        raise Invalid(f"Host {host['name']} is linked to no node. Run `baremetal-ha host link`.")
    if host["link_suspended"] and not run.args.force:
        raise Invalid(
            f"The link of host {host['name']} is suspended, so node {host['node_uuid']} may be "
            "another machine. Correct the link, or give --force."
        )
    node = ("nodes", host["node_uuid"])
    route = (*node, "forced") if run.args.force else node
    if run.args.action == NMI:
        api.call("PUT", *route, "management", "inject_nmi", body={})
    else:
        api.call("PUT", *route, "states", "power", body={"target": ACTIONS[run.args.action]})
    deadline = time.monotonic() + run.args.timeout
    while (states := api.get(*node, "states"))["target_power_state"]:
        if time.monotonic() >= deadline:
            raise Unavailable(f"Host {host['name']} has not reached that power state yet.")
        time.sleep(POLL)
    if run.args.action != NMI and states["last_error"]:
        complain(states["last_error"])
        return BAD_NEWS
    run.out.record({"host": host["name"], "power": states["power_state"]})
    return 0

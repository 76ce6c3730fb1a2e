from typing import Final

from baremetal_ha.db.rows import Rows
from baremetal_ha.db.tables.switches import switch_links, switch_turns
from baremetal_ha.model.wiring import SwitchLink, SwitchLock

SWITCH_LINKS: Final = Rows(switch_links, SwitchLink, "switch link")
SWITCH_LOCKS: Final = Rows(switch_turns, SwitchLock, "switch lock")

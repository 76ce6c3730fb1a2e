from typing import Final

from baremetal_ha.db.rows import Rows
from baremetal_ha.db.tables.switches import switch_links, switch_turns
from baremetal_ha.model.wiring import SwitchLink, SwitchTurn

SWITCH_LINKS: Final = Rows(switch_links, SwitchLink, "switch link")
SWITCH_TURNS: Final = Rows(switch_turns, SwitchTurn, "switch turn")

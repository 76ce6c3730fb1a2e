"""Who may read the audit."""

from typing import Final

from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.db.queries import audit
from baremetal_ha.model.audit import Area, AuditEntry, AuditQuery
from baremetal_ha.model.caller import Caller
from baremetal_ha.policy.enforcer import Policy
from baremetal_ha.policy.rules.instance_ha import PREFIX

_RULES: Final = {Area.BAREMETAL: "baremetal:audit:get", Area.INSTANCE_HA: f"{PREFIX}:audit:index"}


class Audit:
    def __init__(self, runtime: Runtime, policy: Policy) -> None:
        self._db = runtime.db
        self._policy = policy

    def page(self, caller: Caller, query: AuditQuery) -> tuple[list[AuditEntry], list[Area]]:
        """The entries, and the areas that are left out because the caller may not see them."""
        areas = [area for area, rule in _RULES.items() if self._policy.allows(caller, rule)]
        if not areas:
            self._policy.require(caller, _RULES[Area.BAREMETAL])
        entries = self._db.read(lambda tx: audit.page(tx, query, areas))
        return entries, [area for area in Area if area not in areas]

from typing import Final

import sqlalchemy as sa

from baremetal_ha.db.rows import Condition, Rows
from baremetal_ha.db.tables.templates import deploy_templates, runbooks
from baremetal_ha.model.templates import DeployTemplate, Runbook

DEPLOY_TEMPLATES: Final = Rows(deploy_templates, DeployTemplate, "deploy template")
RUNBOOKS: Final = Rows(runbooks, Runbook, "runbook")


def runbooks_visible_to(project: str) -> Condition:
    return sa.or_(runbooks.c.owner == project, runbooks.c.public)

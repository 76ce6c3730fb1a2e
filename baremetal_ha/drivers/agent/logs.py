"""Keeps the ramdisk's logs, which are lost when the node reboots."""

import base64
import logging
from pathlib import Path
from typing import Final

from baremetal_ha.drivers.agent.commands import connect
from baremetal_ha.drivers.steps import Step, StepRun
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.errors import Error
from baremetal_ha.model.steps import Done, Resume, StepResult

LOG = logging.getLogger(__name__)
KEPT_PER_NODE: Final = 10


def store_logs(task: NodeTask, label: str, packed: str) -> None:
    """`packed` is a gzipped tar file in base64, which is stored without being opened."""
    folder, node = Path(task.conf.agent.deploy_logs_local_path), task.node
    path = folder / f"{node.uuid}_{task.runtime.clock.now():%Y%m%dT%H%M%S.%f}_{label}.tar.gz"
    content = base64.b64decode(packed)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(mode=0o600)
    path.write_bytes(content)
    LOG.info("Node %s: the ramdisk's logs are in %s", node.label, path)
    for old in sorted(folder.glob(f"{node.uuid}_*.tar.gz"))[:-KEPT_PER_NODE]:
        old.unlink(missing_ok=True)


def collect_logs(run: StepRun) -> None:
    wanted = ("always", "on_failure") if run.operation.failure else ("always",)
    client = connect(run)
    if client is None or run.conf.agent.deploy_logs_collect not in wanted:
        return
    try:
        store_logs(run, run.kind, str(client.ask("log.collect_system_logs")["system_logs"]))
    except (Error, OSError, KeyError, ValueError) as error:
        LOG.warning("Node %s: cannot keep the ramdisk's logs: %s", run.node.label, error)


class CollectLogs(Step):
    name = "collect_logs"
    resume = Resume.REPEAT

    def start(self, run: StepRun) -> StepResult:
        collect_logs(run)
        return Done()

"""Migrates back to a released host the servers that a drain or a recovery took from it."""

from dataclasses import dataclass

from taskflow.patterns import linear_flow

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.recovery import JOBS, VMOVES, created_since
from baremetal_ha.model.errors import Conflict
from baremetal_ha.model.host_failure import Staying
from baremetal_ha.model.move import MoveStatus, VMove
from baremetal_ha.model.recovery import Job, JobKind, Status, Work
from baremetal_ha.model.segment import Host
from baremetal_ha.model.work_state import WorkState
from baremetal_ha.recovery.engine.flow import JobFlow
from baremetal_ha.recovery.engine.task import Task
from baremetal_ha.recovery.moves import migration_rounds
from baremetal_ha.recovery.moves.migrate import MigrationPolicy
from baremetal_ha.recovery.run import Run, Stop, moves_of


@dataclass(frozen=True)
class ServersAway(WorkState, key="servers_away"):
    server_ids: list[str]


def find_servers(run: Run[Job]) -> None:
    if moves_of(run):
        return
    if not run.pulse(not_before=run.now).service.enabled:
        raise Stop(Status.FAILED, "The host's compute service is disabled, so it takes no servers.")
    found = filter(None, map(run.nova.server, run.work.get(ServersAway).server_ids))
    away = [server for server in found if server.host not in (None, run.work.host_name)]
    migration_rounds.add_moves(run, away, {})


def migrate_back(run: Run[Job]) -> None:
    def choose(move: VMove) -> str | None:
        return None if move.attempts else run.work.host_name

    migration_rounds.migrate(run, MigrationPolicy(), choose)
    moves = moves_of(run)
    back = sum(move.status is MoveStatus.SUCCEEDED for move in moves)
    text = f"{back} of {len(moves)} servers are back on the host."
    if failed := [move for move in moves if move.status is MoveStatus.FAILED]:
        raise Stop(Status.FAILED, f"{text} {migration_rounds.name_failures(failed)}")
    run.write(lambda tx: run.update(tx, message=text))


class BringBack(JobFlow):
    kind = JobKind.BRING_BACK
    rule = "os-hosts:drain"
    request = ServersAway
    tasks = linear_flow.Flow(kind).add(Task(find_servers), Task(migrate_back))

    def admit(self, tx: Tx, host: Host, job: Job) -> None:
        if host.on_maintenance or host.down_since:
            raise Conflict(f"Host {host.name} is not in service, so no server can come back.")

    def runs_beside(self, other: Work) -> bool:
        """The recovery that has waited for the release ends in a moment."""
        return other.has(Staying)

    def wind_down(self, run: Run[Job]) -> None:
        migration_rounds.abort_all(run, MigrationPolicy())


def servers_away(tx: Tx, release: Job) -> ServersAway:
    """Those that our moves took from the host between its previous return and this release."""
    returns = [JobKind.RELEASE, JobKind.HOST_ROLL]
    jobs = JOBS.select(tx, host_uuid=release.host_uuid, kind=returns, status=Status.FINISHED)
    ends = [job.updated_at for job in jobs if job.id != release.id and job.updated_at]
    recent = [created_since(VMOVES, max(ends))] if ends else []
    moves = VMOVES.select(tx, *recent, source_host=release.host_name, status=MoveStatus.SUCCEEDED)
    # A server that has been brought back to another host was only a visitor here.
    homeward = JOBS.select(tx, uuid={move.work_uuid for move in moves}, kind=JobKind.BRING_BACK)
    left_out = {job.uuid for job in homeward}
    taken = [move for move in moves if not (move.stays or move.work_uuid in left_out)]
    return ServersAway(list(dict.fromkeys(move.instance_uuid for move in taken)))

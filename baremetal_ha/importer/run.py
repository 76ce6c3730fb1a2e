"""One import, from the sources' snapshots to the report."""

import copy
from dataclasses import dataclass
from datetime import timedelta

from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.db.admin import encryption, foreign, schema
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import duplicates, machines
from baremetal_ha.db.queries.members import MEMBERS
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.recovery import HOSTS, SEGMENTS
from baremetal_ha.drivers.places import enter_machine
from baremetal_ha.drivers.registry import Drivers
from baremetal_ha.importer import ironic, masakari
from baremetal_ha.importer.mirror import Choices, Mirror
from baremetal_ha.importer.readings import copy_readings
from baremetal_ha.importer.records import Batch
from baremetal_ha.importer.report import Progress, Report
from baremetal_ha.model.errors import Conflict
from baremetal_ha.model.member import Role


class _Rehearsed(Exception):
    """Ends a dry run's transaction, so that nothing of it is stored."""


@dataclass
class Import:
    runtime: Runtime
    choices: Choices
    progress: Progress
    dry_run: bool = False

    def run(self, ironic_url: str | None, masakari_url: str | None) -> Report:
        """The records go in one transaction. What a cut-off run leaves, the next one completes."""
        schema.check(self.runtime.db)
        encryption.require_keys(self.runtime.db)
        report, batches = Report(), []
        if masakari_url:
            with foreign.snapshot(masakari_url, "Masakari", with_table="hosts") as source:
                batches += masakari.batches(source, report)
        if not ironic_url:
            return self._store(batches, report)[0]
        with foreign.snapshot(ironic_url, "Ironic", with_table="nodes") as source:
            self._refuse_two_owners(source, report)
            records = ironic.IronicRecords(source, Drivers(self.runtime), report)
            report, untouched = self._store(records.batches() + batches, report)
            nodes = {key: uuid for key, uuid in records.uuids["node"].items() if uuid in untouched}
            db = self.runtime.db
            copy_readings(source, nodes, db, report, self.progress, dry_run=self.dry_run)
        return report

    def _store(self, batches: list[Batch], so_far: Report) -> tuple[Report, set[str]]:
        def work(tx: Tx) -> tuple[Report, set[str]]:
            report = copy.deepcopy(so_far)
            mirror = Mirror(tx, self.choices, report, self.progress)
            mirror.apply(batches)
            self._find_duplicates(tx, mirror, report)
            _note_what_recovery_needs(tx, mirror.untouched, report)
            if self.dry_run:
                raise _Rehearsed(report, mirror.untouched)
            return report, mirror.untouched

        try:
            return self.runtime.db.write(work)
        except _Rehearsed as rehearsed:
            report, untouched = rehearsed.args
            return report, untouched

    def _find_duplicates(self, tx: Tx, mirror: Mirror, report: Report) -> None:
        """They are stored like any node, since only an operator knows which is the wrong one."""
        drivers = Drivers(self.runtime)
        with mirror.keeping_as_imported(NODES):
            entered = [node.uuid for node in NODES.select(tx) if enter_machine(tx, drivers, node)]
            marked = [node.uuid for node in NODES.select(tx, machines.duplicated_nodes())]
            for uuid in dict.fromkeys(entered + marked):
                duplicates.settle_around(tx, uuid)
            duplicates.clear_alarms_of_deleted_nodes(tx)
        for node in NODES.select(tx, machines.duplicated_nodes()):
            report.note(
                "node",
                node.label,
                "Another node is the same machine, so nothing automatic is done through either. "
                "`baremetal-ha alarm list` names the pairs. Correct or delete the wrong node.",
            )

    def _refuse_two_owners(self, source: foreign.Snapshot, report: Report) -> None:
        """Each would force the power back to what its own database says."""
        theirs = ironic.running_conductors(source, self.runtime.clock.now())
        if theirs and not self.dry_run and (ours := self.runtime.db.read(self._our_conductors)):
            raise Conflict(
                f"Ironic's conductor {theirs[0]} and our conductor {ours[0]} are both running, "
                "and would fight over the nodes' power. Stop one of them."
            )
        for name in theirs:
            report.note(
                "conductor",
                name,
                "Ironic is running. Stop it and import again before you start a conductor here, "
                "or power sync will put machines back as they were at this import.",
            )

    def _our_conductors(self, tx: Tx) -> list[str]:
        since = tx.now - timedelta(seconds=self.runtime.conf.cluster.lease_duration)
        members = MEMBERS.select(tx, role=Role.CONDUCTOR)
        return [each.name for each in members if each.session and each.renewed_at > since]


def _note_what_recovery_needs(tx: Tx, imported: set[str], report: Report) -> None:
    for segment in SEGMENTS.select(tx, observe=True):
        if segment.uuid in imported:
            report.note(
                "segment",
                segment.name,
                "It only observes, and recovers nothing until you run "
                "`baremetal-ha segment set NAME --no-observe`.",
            )
    for host in HOSTS.select(tx, node_uuid=None):
        if host.uuid in imported and not NODES.count(tx, name=host.name, owner=None):
            report.note(
                "host",
                host.name,
                "No ownerless node has its name, so it cannot be fenced until you run "
                "`baremetal-ha host link`.",
            )

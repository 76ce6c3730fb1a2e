"""Makes our records equal the source's, but leaves alone whatever was changed here."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Final

from baremetal_ha.conductor.operations.kinds import KIND_OF_BUSY_STATE
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.imports import IMPORTED, restore
from baremetal_ha.db.queries.recovery import HOSTS
from baremetal_ha.db.rows import Rows
from baremetal_ha.importer.records import Batch, CannotCarry, label_of
from baremetal_ha.importer.report import Outcome, Progress, Report
from baremetal_ha.model.errors import Conflict
from baremetal_ha.model.imported import Imported
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.record import PublicRecord
from baremetal_ha.model.segment import Host, Segment

_TIMES: Final = ("created_at", "updated_at")


@dataclass(frozen=True)
class Choices:
    # The source wins even over a change made here.
    overwrite: bool = False
    # Delete what an earlier import brought and the source no longer has.
    prune: bool = False


@dataclass(frozen=True)
class _Job:
    noun: str
    label: str
    run: Callable[[], Outcome]


class Mirror:
    def __init__(self, tx: Tx, choices: Choices, report: Report, progress: Progress) -> None:
        self._tx, self._choices, self._report, self._progress = tx, choices, report, progress
        self._imported = {(entry.kind, entry.record_uuid): entry for entry in IMPORTED.select(tx)}
        # The records that now equal the source's, and those of them that only imports have written.
        self._equal: set[str] = set()
        self.untouched: set[str] = set()

    def apply(self, batches: Sequence[Batch]) -> None:
        in_source = {uuid for batch in batches for uuid in (*batch.wanted, *batch.left_out)}
        ours = [{each.uuid: each for each in batch.rows.select(self._tx)} for batch in batches]
        deletions, copies = [], []
        for batch, stored in zip(batches, ours, strict=True):
            noun = batch.rows.noun
            for uuid, record in stored.items():
                if uuid not in in_source and self._entry(batch, uuid):
                    whole = getattr(record, batch.part_of) if batch.part_of else None
                    delete = partial(self._delete, batch, record, whole in in_source)
                    deletions.append(_Job(noun, label_of(vars(record)), delete))
            copies += [
                _Job(noun, label_of(values), partial(self._copy, batch, values, stored.get(uuid)))
                for uuid, values in batch.wanted.items()
            ]
        self._run([*reversed(deletions), *copies])

    @contextmanager
    def keeping_as_imported(self, rows: Rows[Any]) -> Iterator[None]:
        """What the import itself writes in this block is no change made here."""
        tx = self._tx
        entries = {each.record_uuid: each for each in IMPORTED.select(tx, kind=rows.table.name)}
        kept = {each.uuid for each in rows.select(tx) if _as_imported(each, entries.get(each.uuid))}
        yield
        for record in rows.select(tx):
            if record.uuid in kept:
                IMPORTED.update(tx, entries[record.uuid], record_version=record.version)

    def _run(self, jobs: list[_Job]) -> None:
        """One that fails is tried again: a later one may free the name or address that it needs."""
        total, done = len(jobs), 0
        while True:
            failed = []
            for job in jobs:
                try:
                    self._report.count(job.noun, job.run())
                    done += 1
                    self._progress("records", done, total)
                except (CannotCarry, Conflict) as why:
                    failed.append((job, str(why)))
            if len(failed) == len(jobs):
                break
            jobs = [job for job, _ in failed]
        for job, reason in failed:
            self._report.leave_out(job.noun, job.label, reason)

    def _copy(self, batch: Batch, values: JsonObject, ours: PublicRecord | None) -> Outcome:
        uuid, entry = values["uuid"], self._entry(batch, values["uuid"])
        changes = {k: v for k, v in values.items() if ours is None or getattr(ours, k) != v}
        differing = sorted(changes.keys() - _TIMES)
        whole = values.get(batch.part_of or "")
        if differing and whole and whole not in self._equal:
            raise CannotCarry("The record that it belongs to was left out.")
        if ours is None:
            if entry and not self._choices.overwrite:
                raise CannotCarry("It was deleted here. --overwrite brings it back.")
            if batch.rows.record is Segment:
                values = values | {"observe": True}
            self._remember(batch, restore(self._tx, batch.rows, values))
            return Outcome.CREATED
        if _as_imported(ours, entry):
            self._remember(batch, batch.rows.touch(self._tx, ours, **changes) if changes else ours)
        elif differing:
            self._refuse_overwriting(ours, differing)
            self._remember(batch, batch.rows.touch(self._tx, ours, **changes))
        self._equal.add(uuid)
        return Outcome.UPDATED if differing else Outcome.UNCHANGED

    def _refuse_overwriting(self, ours: PublicRecord, differing: list[str]) -> None:
        if not self._choices.overwrite:
            raise CannotCarry(
                f"It was changed here, and differs in {', '.join(differing)}. "
                "--overwrite takes the source's."
            )
        if isinstance(ours, Node) and (
            ours.reservation or ours.provision_state in KIND_OF_BUSY_STATE
        ):
            raise CannotCarry("It is busy here. Let its operation end.")
        if (isinstance(ours, Node) and ours.protected_host) or (
            isinstance(ours, Host) and ours.node_uuid
        ):
            raise CannotCarry("Recovery relies on it here. Run `baremetal-ha host unlink` first.")

    def _delete(self, batch: Batch, ours: PublicRecord, whole_is_in_source: bool) -> Outcome:
        entry = self._entry(batch, ours.uuid)
        if not (entry and _as_imported(ours, entry)):
            raise CannotCarry("The source no longer has it, but it was changed here, so it stays.")
        # Otherwise it may be from another deployment that was imported too.
        if not (whole_is_in_source or self._choices.prune):
            raise CannotCarry("The source no longer has it. --prune deletes it here.")
        if self._has_parts_here(ours):
            raise CannotCarry("The source no longer has it, but it has hosts here, so it stays.")
        batch.rows.delete(self._tx, ours)
        IMPORTED.delete(self._tx, entry)
        return Outcome.DELETED

    def _has_parts_here(self, ours: PublicRecord) -> bool:
        # A node needs no such test: a change to one of its parts is a change to the node.
        return isinstance(ours, Segment) and HOSTS.count(self._tx, segment_uuid=ours.uuid) > 0

    def _entry(self, batch: Batch, uuid: str) -> Imported | None:
        return self._imported.get((batch.rows.table.name, uuid))

    def _remember(self, batch: Batch, record: PublicRecord) -> None:
        marks: dict[str, Any] = {"record_id": record.id, "record_version": record.version}
        if entry := self._entry(batch, record.uuid):
            IMPORTED.update(self._tx, entry, **marks)
        else:
            kind = batch.rows.table.name
            IMPORTED.insert(self._tx, Imported(kind=kind, record_uuid=record.uuid, **marks))
        self._equal.add(record.uuid)
        self.untouched.add(record.uuid)


def _as_imported(ours: PublicRecord, entry: Imported | None) -> bool:
    return entry is not None and (entry.record_id, entry.record_version) == (ours.id, ours.version)

"""Records the SQL that a service sends, and asks SQLite how it would run each statement."""

import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass

import sqlalchemy as sa

from baremetal_ha.db.admin import schema


@dataclass(frozen=True)
class Statement:
    thread: str
    sql: str
    values: tuple

    def __repr__(self):
        short = re.sub(r"^SELECT .{50,}?FROM", "SELECT ...", self.sql, flags=re.S)
        return f"{self.thread}: {short}"

    @property
    def writes(self):
        return self.sql.startswith(("INSERT", "UPDATE", "DELETE"))

    def scans(self, db):
        """The tables that it walks from one end, and not from a key."""
        explain = f"EXPLAIN QUERY PLAN {self.sql}"
        plan = db.read(lambda tx: tx.sql.exec_driver_sql(explain, self.values).all())
        walked = (re.match(r"SCAN (\w+?)(_\d+)?\b", row.detail) for row in plan)
        return {match[1] for match in walked if match} & schema.declared_tables().tables.keys()


@contextmanager
def recording(*instances):
    """Yields a list that grows. It leaves out the reading of the ring, which goes by the clock."""
    statements = []

    def note(_connection, _cursor, sql, values, *_):
        if not sql.startswith(("BEGIN", "SELECT members.")):
            statements.append(Statement(threading.current_thread().name, sql, tuple(values)))

    engines = [instance.runtime.db.engine for instance in instances]
    for engine in engines:
        sa.event.listen(engine, "before_cursor_execute", note)
    try:
        yield statements
    finally:
        for engine in engines:
            sa.event.remove(engine, "before_cursor_execute", note)

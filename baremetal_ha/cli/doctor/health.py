"""What the account of health says, which `status`, the dashboard and the metrics read too."""

from collections.abc import Iterator
from typing import Final

from baremetal_ha.cli.doctor.examination import Examination, Finding, Result
from baremetal_ha.model.explanation import counted
from baremetal_ha.model.health import Part, Problem, Severity
from baremetal_ha.recovery.reporting.health import assess

_RESULTS: Final = {
    Severity.CRITICAL: Result.FAILED,
    Severity.WARNING: Result.WARNING,
    Severity.NOTICE: Result.WARNING,
}


def health(exam: Examination) -> Iterator[Finding]:
    """The checks of the disk and the services have told of those."""
    exam.require_database()
    conf, parts = exam.runtime.conf, (Part.RECOVERY, Part.NODES)
    found = exam.runtime.db.read(lambda tx: assess(tx, conf, parts))
    if found.more_nodes:
        yield Finding(Result.WARNING, f"{counted(found.more_nodes, 'more node')} need attention.")
    # The worst come last, where a long list leaves them on the screen.
    yield from map(finding, reversed(found.problems))
    if not found.problems:
        yield Finding(Result.OK, "No alarm is raised, and no server is known to be down.")


def finding(problem: Problem) -> Finding:
    return Finding(_RESULTS[problem.severity], problem.line, problem.subject)

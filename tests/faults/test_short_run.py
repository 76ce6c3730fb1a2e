"""One fault of each kind on the real processes. `tox -e faults` injects a thousand."""

from contextlib import ExitStack

import pytest

from tests.faults.cluster import SHORT_LEASES, Cluster
from tests.faults.faults import SINGLE_SERVER
from tests.faults.operators import QuickOperator
from tests.faults.runs import Run, plan

SEED = 1


@pytest.mark.long
@pytest.mark.timeout(600)
def test_one_fault_of_each_kind_breaks_no_guarantee(tmp_path_factory):
    with ExitStack() as stack:
        cluster = Cluster(stack, tmp_path_factory.mktemp("faults"), SHORT_LEASES)
        run = Run(cluster, SEED, provisioners=2, operators=1, operator=QuickOperator).start()
        run.inject(plan(SEED, SINGLE_SERVER, one_of_each=True))
        verdict = run.finish()
    assert not verdict.violations, str(verdict)
    assert len(verdict.timeline.of("ends")) == len(SINGLE_SERVER)
    assert verdict.work.keys() >= {"written", "erased", "evacuated", "recovered", "allocated"}

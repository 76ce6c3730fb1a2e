"""Operators' own tasks, found through entry points."""

import re
from pathlib import Path

import pytest

from baremetal_ha.db.queries.recovery import NOTIFICATIONS
from baremetal_ha.model.errors import ConfigurationError

PLUGIN = """
from baremetal_ha.recovery.run import Wait

def page(run):
    run.tell(f"Paged about {run.work.host_name}.")

def patient(run):
    if not run.work.memory.get("asked"):
        run.save(asked=True)
        raise Wait("The ticket system is slow.")

def broken(run):
    raise KeyError("a secret")

class helpdesk:
    answers = iter([False, True])
    open = lambda key, host: f"ticket for {host}"
    acknowledged = lambda ticket: ticket == "ticket for compute-1" and next(helpdesk.answers)
"""


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    [page] = Path(__file__).parents[3].glob("doc/**/recovery-tasks.md")
    example = re.search(r"```python\n(.*?)```", page.read_text(), re.DOTALL)[1]
    (tmp_path / "site_tasks.py").write_text(example + PLUGIN)
    (tmp_path / "site_tasks-1.dist-info").mkdir()
    (tmp_path / "site_tasks-1.dist-info/METADATA").write_text("Name: site_tasks\nVersion: 1\n")
    names = ("page", "patient", "broken", "open_ticket")
    entries = [f"{name} = site_tasks:{name}" for name in names]
    text = "\n".join(["[baremetal_ha.recovery_tasks]", *entries])
    (tmp_path / "site_tasks-1.dist-info/entry_points.txt").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)


def flows(text):
    return {"taskflow_driver_recovery_flows": {"host_auto_failure_recovery_tasks": text}}


def test_own_tasks_run_in_their_stages_after_the_fence(site, plugin):
    stages = (
        "pre:['page', 'disable_compute_service_task'],"
        "main:[prepare_HA_enabled_instances_task,patient,evacuate_instances_task],post:[broken]"
    )
    site.start(**flows(stages))
    server = site.add_server("compute-1")
    site.cut("compute-1")
    recovery = site.report("compute-1")

    assert site.ends(recovery, "error")["message"] == "A task failed with KeyError. See the log."

    site.assert_moved(server)
    assert site.said(recovery, "Paged about compute-1.") and site.said(recovery, "ticket system")
    shown = site.ha.get(f"/v1/notifications/{recovery}")["notification"]
    states = [task["state"] for task in shown["recovery_workflow_details"]]
    assert states == ["SUCCESS"] * 7 + ["FAILURE"]


def test_the_example_of_the_manual_has_memory_to_itself_on_a_linked_host(site, plugin):
    stages = "main:[prepare_HA_enabled_instances_task,evacuate_instances_task],post:[open_ticket]"
    site.start(**flows(f"pre:[disable_compute_service_task],{stages}"))
    site.cut("compute-1")
    recovery = site.report("compute-1")

    site.ends(recovery)

    assert site.said(recovery, "Nobody has") and site.said(recovery, "ticket is acknowledged")
    stored = site.deployment.db.read(lambda tx: NOTIFICATIONS.get(tx, recovery))
    assert stored.memory == {"ticket": "ticket for compute-1"}


@pytest.mark.parametrize(
    ("stages", "complaint"),
    [
        ("pre:[missing]", "names the task missing"),
        ("pre:[stop_instance_task]", "names the task stop_instance_task"),
        ("before:[page]", "the stage before"),
        ("pre:[page],post:[page]", "twice"),
        ("main:[evacuate_instances_task]", "needs prepare_HA_enabled_instances_task"),
    ],
)
def test_a_wrong_list_of_tasks_stops_the_start(deploy, plugin, stages, complaint):
    with pytest.raises(ConfigurationError, match=complaint):
        deploy("engine", **flows(stages))

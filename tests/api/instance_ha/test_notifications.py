import socket
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from tests.harness.clients import InstanceHaClient
from tests.harness.instance_ha import HOST_DOWN, fault, report_of

CRASH = {
    "event": "LIFECYCLE",
    "vir_domain_event": "STOPPED_FAILED",
    "instance_uuid": "1be26ba8-0b76-4b8c-9c1c-0b1a35a6c1d7",
}
PROCESS = {"event": "STOPPED", "process_name": "nova-compute"}


def test_a_notification_has_masakaris_fields(office):
    host = office.host(office.segment(), "c1")
    report = report_of("c1", time="2026-01-31T12:00:00.123+02:00")

    response = office.ha.send("POST", "/v1/notifications", report)

    shown = response.json()["notification"]
    assert response.status_code == 202
    assert office.ha.get("/v1/notifications") == {"notifications": [shown]}
    assert shown == {
        "id": 1,
        "notification_uuid": shown["notification_uuid"],
        "type": "COMPUTE_HOST",
        "status": "new",
        "payload": HOST_DOWN,
        "generated_time": "2026-01-31T10:00:00.123000",
        "source_host_uuid": host["uuid"],
        "failover_segment_uuid": host["failover_segment_id"],
        "message": None,
        "created_at": shown["created_at"],
        "updated_at": None,
        "deleted_at": None,
        "deleted": False,
    }


def test_bad_reports_are_refused_with_the_fields_name(office):
    office.host(office.segment(), "c1")
    for field, report in (
        ("event", report_of("c1", {})),
        ("event", report_of("c1", None)),
        ("event", report_of("c1", {"event": "stopped"})),
        ("process_name", report_of("c1", HOST_DOWN | {"process_name": "x"})),
        ("host_status", report_of("c1", HOST_DOWN | {"host_status": ["NORMAL"]})),
        ("process_name", report_of("c1", {"event": "STOPPED"}, "PROCESS")),
        ("instance_uuid", report_of("c1", CRASH | {"instance_uuid": "../x"}, "VM")),
        ("instance_uuid", report_of("c1", CRASH | {"instance_uuid": 7}, "VM")),
        ("type", report_of("c1", type="RACK")),
        ("payload", report_of("c1", "STOPPED")),
        ("generated_time", report_of("c1", time="noon")),
        ("generated_time", report_of("c1", time="0001-01-01T00:00:00+23:00")),
    ):
        status, message = fault(office.ha.send("POST", "/v1/notifications", report))
        assert (status, field in message) == (400, True), report


def test_a_duplicate_and_a_host_on_maintenance_get_409(office):
    segment = office.segment()
    office.host(segment, "c1")
    office.host(segment, "c2", on_maintenance=True)
    office.report("c1", CRASH, "VM")

    for report in (report_of("c1", CRASH, "VM"), report_of("c2")):
        assert office.ha.send("POST", "/v1/notifications", report).status_code == 409
    assert office.report("c1", CRASH | {"vir_domain_event": "STOPPED_DESTROYED"}, "VM")


def test_notifications_are_filtered(office):
    segment = office.segment()
    first, _ = office.host(segment, "c1"), office.host(segment, "c2")
    early = office.report("c1", time="2026-01-01T00:00:00")
    late = office.report("c2", PROCESS, "PROCESS", time="2026-02-01T00:00:00")

    def found(query):
        listed = office.ha.get("/v1/notifications", **query)["notifications"]
        return [notification["notification_uuid"] for notification in listed]

    assert found({"status": "new"}) == [late, early]
    assert found({"status": "finished"}) == []
    assert found({"type": "PROCESS"}) == found({"generated-since": "2026-01-15"}) == [late]
    assert found({"source_host_uuid": first["uuid"]}) == [early]
    assert found({"sort_key": "generated_time", "sort_dir": "asc"}) == [early, late]


def test_a_recovery_shows_its_tasks_and_moves_and_outlives_its_segment(office):
    segment = office.segment()
    office.host(segment, "c1")
    office.host(segment, "c2")
    server = office.cloud.add_server("c1", "web")
    office.deployment.start("engine")
    office.cloud.hosts["c1"].cut()
    uuid = office.report("c1")
    office.wait_for(uuid, "finished")
    office.ha.delete("/v1/segments/rack")
    path = f"/v1/notifications/{uuid}"

    old = office.ha.call("GET", path, headers={"OpenStack-API-Version": "instance-ha 1.0"})
    assert "recovery_workflow_details" not in old["notification"]
    tasks = office.ha.get(path)["notification"]["recovery_workflow_details"]
    assert {(task["state"], task["progress"]) for task in tasks} == {("SUCCESS", 1.0)}
    assert [task["name"] for task in tasks[-2:]] == [
        "evacuate_instances_task",
        "restart_in_place_task",
    ]
    assert any("web" in line["message"] for line in tasks[-2]["progress_details"])

    [move] = office.ha.get(f"{path}/vmoves", status="succeeded", type="evacuation")["vmoves"]
    assert office.ha.get(f"{path}/vmoves/{move['uuid']}") == {"vmove": move}
    assert (move["instance_uuid"], move["source_host"], move["dest_host"]) == (
        server.id,
        "c1",
        "c2",
    )
    assert office.ha.get(f"{path}/vmoves", status="failed") == {"vmoves": []}


def test_only_a_host_notification_has_vmoves(office):
    office.host(office.segment(), "c1")
    uuid = office.report("c1", CRASH, "VM")
    assert office.ha.send("GET", f"/v1/notifications/{uuid}/vmoves").status_code == 400
    assert office.ha.send("GET", "/v1/notifications/other/vmoves").status_code == 404


def test_two_apis_take_one_of_two_reports_with_the_broker_down(open_office, either_database):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        broker = f"rabbit://guest:guest@127.0.0.1:{deaf.getsockname()[1]}/"
        office = open_office(DEFAULT={"transport_url": broker}, **either_database)
        second = InstanceHaClient(office.deployment.start("api").service.instance_ha_url)
        segment, names = office.segment(), [f"c{number}" for number in range(5)]
        together = Barrier(2)

        def post(client, name):
            together.wait(60)
            return client.send("POST", "/v1/notifications", report_of(name)).status_code

        with ThreadPoolExecutor(2) as monitors:
            for name in names:
                office.host(segment, name)
                statuses = monitors.map(post, [office.ha, second], [name, name])
                assert sorted(statuses) == [202, 409]

    recoveries = office.ha.get("/v1/recoveries", sort_dir="asc")["recoveries"]
    assert [recovery["host_name"] for recovery in recoveries] == names


def test_every_list_sorts_by_each_key_that_it_offers(office):
    office.host(office.segment(), "c1")
    moves = f"notifications/{office.report('c1')}/vmoves"
    lists = ("segments", "segments/rack/hosts", "notifications", moves)
    for path in (*lists, "hosts", "recoveries", "jobs", "alarms"):
        refusal = fault(office.ha.send("GET", f"/v1/{path}?sort_key=x"))[1]
        offered = refusal.rstrip(".").partition("Allowed: ")[2].split(", ")
        assert "created_at" in offered
        [first] = office.ha.get(f"/v1/{path}", sort_key=offered).values()
        for record in first:
            marker = record.get("uuid") or record["id"]
            assert [*office.ha.get(f"/v1/{path}", sort_key=offered, marker=marker).values()] == [[]]

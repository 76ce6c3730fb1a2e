import pytest
import webob
from keystonemiddleware import auth_token
from novaclient import exceptions


def test_keystonemiddleware_accepts_a_token_until_it_expires(rig):
    def show_roles(environ, start_response):
        return webob.Response(environ["HTTP_X_ROLES"])(environ, start_response)

    app = auth_token.AuthProtocol(show_roles, rig.cloud.authtoken_options)
    rig.cloud.keystone.add_user("ada", roles=["member"])
    tokens = [rig.cloud.keystone.issue("ada") for _ in range(2)]

    def get(token):
        return webob.Request.blank("/", headers={"X-Auth-Token": token}).get_response(app)

    assert get(tokens[0]).text == "member,reader"
    rig.cloud.keystone.expire_tokens()
    assert get(tokens[1]).status_code == 401


def test_a_silent_host_goes_down_after_six_report_intervals(rig):
    rig.c1.hang()
    rig.wait(60)
    assert [service.state for service in rig.nova().services.list()] == ["up", "up"]
    rig.wait(1)
    assert [service.state for service in rig.nova().services.list()] == ["down", "up"]


def test_a_moved_server_is_active_before_its_host_changes(rig):
    server, nova = rig.cloud.add_server("c1"), rig.nova()
    with pytest.raises(exceptions.BadRequest, match="still in use"):
        nova.servers.evacuate(server.id)
    rig.fail_c1()
    nova.servers.evacuate(server.id)

    seen = []
    for _ in range(3):
        rig.wait(1)
        shown = nova.servers.get(server.id)
        [migration] = nova.migrations.list(instance_uuid=server.id)
        seen.append((shown.status, getattr(shown, "OS-EXT-SRV-ATTR:host"), migration.status))

    assert seen == [
        ("REBUILD", "c1", "pre-migrating"),
        ("ACTIVE", "c1", "pre-migrating"),
        ("ACTIVE", "c2", "done"),
    ]
    assert rig.cloud.compute.split_brains == []


def test_evacuating_a_hung_host_is_recorded_as_a_split_brain(rig):
    server = rig.cloud.add_server("c1")
    rig.c1.hang()
    rig.wait(61)
    rig.nova().servers.evacuate(server.id)
    rig.wait(3)
    assert rig.cloud.compute.split_brains == [server.id]


def test_from_2_95_an_evacuated_server_stays_stopped(rig):
    server = rig.cloud.add_server("c1")
    rig.fail_c1()
    rig.nova("2.95").servers.evacuate(server.id)
    rig.wait(3)
    assert (server.host, server.status) == ("c2", "SHUTOFF")


def test_the_late_check_fails_one_of_two_rivals(rig):
    rivals = [rig.cloud.add_server("c1") for _ in range(2)]
    rig.cloud.add_server_group("anti-affinity", rivals)
    rig.fail_c1()
    for server in rivals:
        rig.nova().servers.evacuate(server.id)
    rig.wait(3)
    assert [m.status for m in rig.cloud.compute.migrations] == ["done", "failed"]


def test_a_host_is_forced_up_only_after_it_restarted(rig):
    server, nova = rig.cloud.add_server("c1"), rig.nova()
    rig.fail_c1()
    nova.servers.evacuate(server.id)
    rig.wait(3)
    with pytest.raises(exceptions.BadRequest):
        nova.services.force_down(rig.c1.service_id, False)
    rig.c1.mend()
    rig.wait(1)
    nova.services.force_down(rig.c1.service_id, False)
    assert not rig.c1.forced_down


def test_servers_come_in_pages(rig):
    rig.cloud.nova.page_size = 2
    for _ in range(3):
        rig.cloud.add_server("c1")
    search = {"host": "c1", "all_tenants": True}
    assert len(rig.nova().servers.list(search_opts=search)) == 2
    assert len(rig.nova().servers.list(search_opts=search, limit=-1)) == 3
    assert rig.nova().servers.list(search_opts={"host": "c1"}) == []


def test_a_fault_can_strike_after_the_action(rig):
    server = rig.cloud.add_server("c1")
    rig.cloud.spoil(" lock", status=504, after_acting=True, times=1)
    with pytest.raises(exceptions.ClientException):
        rig.nova().servers.lock(server.id, reason="ours")
    assert (server.locked, server.locked_reason) == (True, "ours")
    assert [request.status for request in rig.cloud.requests(" lock")] == [504]


def test_nova_marks_the_guests_of_a_power_cut_stopped_some_time_after_the_host_is_back(rig):
    server, nova = rig.cloud.add_server("c1"), rig.nova()
    rig.cloud.timing.power_sync = 30
    rig.c1.cut()
    rig.wait(1)
    rig.c1.mend()
    rig.wait(20)
    assert (server.status, rig.cloud.compute.runs_on(server)) == ("ACTIVE", [])

    rig.wait(20)

    newest = nova.instance_action.list(server.id)[0]
    assert (server.status, newest.action, newest.user_id) == ("SHUTOFF", "stop", None)


def test_a_restart_of_nova_compute_leaves_the_guests_running(rig):
    server = rig.cloud.add_server("c1")
    rig.c1.restart_nova_compute()
    rig.wait(2)
    assert (server.status, rig.cloud.compute.runs_on(server)) == ("ACTIVE", ["c1"])


def test_a_cell_that_is_down_breaks_the_groups_that_have_a_member_in_it(rig):
    here, there = rig.cloud.add_server("c1"), rig.cloud.add_server("c2")
    group, _ = (rig.cloud.add_server_group("anti-affinity", [s]) for s in (here, there))
    nova = rig.nova()
    rig.cloud.nova.down_cell.add("c2")

    with pytest.raises(exceptions.ClientException, match="HTTP 500"):
        nova.server_groups.list(all_projects=True)
    assert nova.server_groups.get(group.id).members == [here.id]
    assert nova.servers.get(there.id).status == "UNKNOWN"

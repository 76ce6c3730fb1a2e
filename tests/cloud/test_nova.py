import pytest

from baremetal_ha import conf
from baremetal_ha.cloud.clients import Cloud
from baremetal_ha.cloud.errors import CloudBusy, CloudFault, CloudRefused, CloudUnavailable
from baremetal_ha.model.errors import ConfigurationError
from baremetal_ha.sim.cloud.cloud import SimCloud
from tests.harness.deployment import write_config


@pytest.fixture
def sim():
    with SimCloud() as cloud:
        cloud.add_host("c1")
        yield cloud


@pytest.fixture
def connect(tmp_path):
    return lambda options: Cloud(conf.load([str(write_config(tmp_path / "c", {"nova": options}))]))


def test_every_list_is_read_to_its_end_on_one_token(sim, connect):
    nova = connect(sim.nova_options).compute
    sim.nova.page_size = 2
    servers = [sim.add_server("c1") for _ in range(4)]
    for server in servers:
        sim.add_server_group("anti-affinity", [server])
        sim.compute.evacuate(server)

    ids = [server.id for server in servers]
    assert sorted(server.id for server in nova.servers_on("c1")) == sorted(ids)
    assert [record.server_id for record in nova.evacuations("c1")] == ids
    assert [group.members[0] for group in nova.server_groups()] == ids
    assert sim.keystone.tokens_issued("recovery") == 1


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        ({"status": 409}, CloudRefused),
        ({"status": 429}, CloudBusy),
        ({"status": 500}, CloudFault),
        ({"status": 503}, CloudBusy),
        ({"status": 504}, CloudUnavailable),
        ({"status": 0}, CloudUnavailable),
        ({"delay": 3600}, CloudUnavailable),
    ],
)
def test_a_write_is_sent_once_and_its_error_says_whether_it_may_have_worked(
    sim, connect, fault, error
):
    nova = connect(sim.nova_options).compute
    [service] = nova.services()
    sim.spoil("PUT", **fault)

    with pytest.raises(error, match="update the compute service") as raised:
        nova.update_service(service.id, forced_down=True, timeout=1 if "delay" in fault else None)

    assert raised.type is error
    assert len(sim.requests("PUT")) <= 1


def test_a_wrong_password_is_an_outage_and_is_not_shown(sim, connect):
    nova = connect(sim.nova_options | {"password": "hunter2"}).compute

    with pytest.raises(CloudUnavailable, match="401") as raised:
        nova.services()

    assert "hunter2" not in str(raised.value)


def test_no_cloud_and_a_misspelt_one_name_the_section(connect):
    with pytest.raises(CloudUnavailable, match=r"\[nova\]"):
        connect({}).compute.services()
    for options in ({"auth_type": "pasword"}, {"auth_type": "password"}):
        with pytest.raises(ConfigurationError, match=r"\[nova\]"):
            connect(options)


def test_the_credentials_of_a_masakari_conf_work(sim, tmp_path):
    def connect(options):
        return Cloud(conf.load([str(write_config(tmp_path / "c", {"DEFAULT": options}))]))

    names = {"name": "username", "password": "password", "tenant": "project_name"}
    options = {f"os_privileged_user_{key}": sim.nova_options[ours] for key, ours in names.items()}
    with pytest.raises(ConfigurationError, match="os_privileged_user_auth_url"):
        connect(options)
    options["os_privileged_user_auth_url"] = sim.nova_options["auth_url"]

    assert [service.host for service in connect(options).compute.services()] == ["c1"]
    for elsewhere in ({"os_region_name": "Mars"}, {"nova_catalog_admin_info": "x:nova:publicURL"}):
        with pytest.raises(CloudUnavailable, match="endpoint"):
            connect(options | elsewhere).compute.services()


def test_the_login_may_be_that_of_another_section(sim, tmp_path):
    options = {"nova": {"auth_section": "keystone_authtoken"}}
    path = write_config(tmp_path / "c", options | {"keystone_authtoken": sim.nova_options})

    assert Cloud(conf.load([str(path)])).compute.servers_on("c1") == []
    assert sim.keystone.tokens_issued("recovery") == 1


def test_a_cell_that_is_down_is_not_taken_for_an_empty_or_unknown_host(sim, connect):
    nova = connect(sim.nova_options).compute
    sim.add_host("c2")
    sim.add_server("c1")
    sim.nova.down_cell.add("c1")
    assert [service.host for service in nova.services()] == ["c2"]
    assert nova.servers_on("c2") == []
    for ask in (nova.servers_on, nova.services):
        with pytest.raises(CloudUnavailable, match="cell of host c1"):
            ask("c1")


def test_only_novas_own_404_means_that_a_server_is_deleted(sim, connect):
    nova, server = connect(sim.nova_options).compute, sim.add_server("c1")
    assert nova.server("0b7e2c7a-0000-4000-8000-000000000000") is None
    sim.spoil("GET .*/servers/", status=404)
    with pytest.raises(CloudUnavailable, match="other than Nova"):
        nova.server(server.id)


def test_hypervisors_are_read_past_a_page_without_a_next_link(sim, connect):
    sim.nova.page_size = 2
    for name in ("c2", "c3"):
        sim.add_host(name)
    sim.nova.without_service.add("c1")
    assert list(connect(sim.nova_options).compute.hypervisors().values()) == ["c2", "c3"]


@pytest.mark.parametrize("status", [403, 500, 0])
def test_keystones_failure_is_not_taken_for_novas(sim, connect, status):
    sim.spoil("POST .*/auth/tokens", status=status)
    with pytest.raises(CloudBusy, match="Keystone gave no token"):
        connect(sim.nova_options).compute.evacuate(sim.add_server("c1").id, None)

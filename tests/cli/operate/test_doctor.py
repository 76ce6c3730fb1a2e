from datetime import UTC, datetime, timedelta

import pytest

from baremetal_ha.db.queries.fence_states import FENCE_STATES
from tests.harness.deployment import write_config
from tests.harness.servers import free_port
from tests.harness.waiting import eventually


@pytest.fixture
def doctor(run, tmp_path):
    """Return the exit status, and the findings as lines."""

    def examine(deployment=None, *flags, **options):
        files = [deployment.home / "api-1.conf"] if deployment else []
        own = {} if deployment else {"DEFAULT": {"state_path": tmp_path / "state"}}
        files.append(write_config(tmp_path / "doctor.conf", own, options))
        result = run("doctor --json", *(f"--config-file={path}" for path in files), *flags)
        assert "hunter2" not in result.out + result.err
        lines = ("{result} {check} {subject}: {message}".format(**each) for each in result.json)
        return result.status, "\n".join(lines)

    return examine


def test_a_first_run_changes_nothing_and_a_mistake_is_a_finding(doctor, run, tmp_path):
    status, found = doctor(api={"prot": 1})
    assert status == 0 and not (tmp_path / "state").exists()
    assert "warning configuration None: [api] prot is not an option" in found
    assert "warning database None: There is no" in found
    assert doctor(None, "--strict")[0] == 3

    closed = f"127.0.0.1:{free_port()}"
    for options, finding in (
        ({"api": {"port": "many"}}, "failed configuration None: Value for option port"),
        ({"cluster": {"lease_duration": 1}}, "failed configuration conductor: [cluster] lease_"),
        ({"DEFAULT": {"auth_strategy": "keystone"}}, "failed configuration api: auth_strategy"),
        ({"database": {"connection": f"mysql://u:hunter2@{closed}/d"}}, "Connection refused"),
        ({"DEFAULT": {"transport_url": f"rabbit://u:hunter2@{closed}/"}}, "failed broker None"),
    ):
        status, found = doctor(**options)
        assert (status, finding in found) == (3, True), found
    assert doctor(None, "--service=engine", DEFAULT={"auth_strategy": "keystone"})[0] == 0

    absent = run("doctor --config-file absent.conf")
    assert absent.status == 3 and absent.out.startswith("FAILED   configuration  ")
    assert run("doctor --timeout nan").status == 2


def test_each_node_of_a_broker_cluster_is_tried(doctor, rabbitmq):
    dead = f"127.0.0.1:{free_port()}"
    options = {"DEFAULT": {"transport_url": rabbitmq.url.replace("//", f"//u:hunter2@{dead},")}}
    status, found = doctor(**options)
    assert status == 0, found
    assert f"warning broker {dead}: It takes no message" in found
    assert f"ok broker 127.0.0.1:{rabbitmq.port}: It takes messages" in found
    assert "rabbit_quorum_queue and rabbit_transient_quorum_queue to true" in found


def test_each_fence_is_read_now_through_its_conductor(open_office, doctor):
    # Left alone, the conductor would not look at a BMC again.
    office = open_office(conductor={"protected_poll_interval": 3600})
    d, segment = office.deployment, office.segment()
    for name in ("c1", "c2"):
        office.node(name)
        office.host(segment, name)
    office.host(segment, "c3")
    status, found = doctor(d)
    assert (status, "failed services engine: None is running" in found) == (3, True)

    d.start("engine")
    status, found = doctor(d)
    assert status == 0, found
    for expected in (
        "ok keystone [nova]: ",
        "ok nova None: It lists 3 compute services, 3 up.",
        "ok clock None: It is within 3 s of Nova.",
        "ok fences c2: Its BMC answers its conductor. It has had no fence test, and its link",
        "warning fences c3: Not linked. No node has its name.",
    ):
        assert expected in found

    office.api.edit("c2", **{"driver_info/redfish_password": "hunter2"})
    del office.cloud.hosts["c3"]
    status, found = doctor(d)
    assert status == 3 and "ok fences c1" in found
    assert "failed fences c2: BMC unreachable." in found
    assert "failed fences c3: Nova lists no compute service of this name." in found

    d.running("conductor")[0].kill()
    status, found = doctor(d, nova={"password": "hunter2"})
    assert "failed keystone [nova]: Keystone did not issue a token" in found
    assert "skipped nova" in found and "failed fences c1: No conductor has read" in found
    assert all(machine.is_on for machine in office.rack.machines.values())


def test_a_clock_that_differs_from_the_databases_fails(deploy, mariadb, doctor):
    url = mariadb.new_database()
    d = deploy(database={"connection": url})
    assert "ok clock None: It is within 3 s of the database." in doctor(d)[1]
    then = (datetime.now(UTC) - timedelta(hours=1)).timestamp()
    status, found = doctor(d, database={"connection": f"{url}?init_command=SET timestamp={then}"})
    assert status == 3 and "s ahead of the database. Check NTP" in found


def test_boot_files_are_fetched_and_what_nodes_lack_is_told_once(deploy, doctor, tmp_path):
    d = deploy()
    for name in ("kernel", "ramdisk", "loader"):
        (tmp_path / name).write_text("" if name == "ramdisk" else "content")
    own = {"deploy_kernel": f"{tmp_path}/kernel", "deploy_ramdisk": f"{tmp_path}/absent"}
    d.api.enroll("ipmi", name="own", driver_info=own, boot_interface="ipxe")
    for number in range(3):
        d.api.enroll("ipmi", name=f"n{number}", boot_interface="ipxe")
    status, found = doctor(
        d,
        conductor={"file_url_allowed_paths": tmp_path, "rescue_ramdisk": f"{tmp_path}/ramdisk"},
        pxe={"loader_file_paths": f"a.efi:{tmp_path}/loader,b.efi:{tmp_path}/absent"},
    )
    assert status == 3
    for expected in (
        f"ok boot files node own: {tmp_path}/kernel can be read.",
        "failed boot files node own: Cannot read the image",
        f"failed boot files [conductor] rescue_ramdisk: {tmp_path}/ramdisk is empty.",
        "Node n0 has no deploy_kernel and deploy_ramdisk.",
        "The same holds for 2 other nodes.",
        "ok boot files a.efi",
        "failed boot files b.efi",
        "warning boot files snponly.efi: Nodes need it",
        "Nodes are sent to http://127.0.0.1",
    ):
        assert expected in found, found


def test_each_conductor_is_called_through_the_broker(deploy, doctor):
    d = deploy(DEFAULT={"transport_url": "fake:/"})
    d.start("conductor", "apart", DEFAULT={"transport_url": ""})

    def once_one_answers():
        status, found = doctor(d, "--timeout=1")
        return "ok broker conductor-2" in found and (status, found)

    status, found = eventually(once_one_answers)
    assert status == 3 and "failed broker apart: apart did not answer" in found


def test_outlets_that_cannot_be_all_of_a_machines_feeds_are_named(open_office, doctor):
    office = open_office()
    segment, outlets = office.segment(), {}
    for name in ("short", "wrong"):
        office.node(name)
        office.host(segment, name)
        outlets[name] = office.rack.add_pdu().plug(office.rack[name])
    office.rack.add_pdu().plug(office.rack["short"], listed=False)
    outlets["wrong"].on = False
    for name in outlets:
        office.api.edit(name, driver_info=office.rack[name].driver_info())

    def counted(tx):
        return FENCE_STATES.count(tx, power_supplies=2)

    eventually(lambda: office.deployment.db.read(counted))
    _, found = doctor(office.deployment)
    assert "failed fences short: The machine has 2 power supplies, but pdu_outlets lists 1" in found
    assert "failed fences wrong: Its machine is on although every listed feed is off" in found

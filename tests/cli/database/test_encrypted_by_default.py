"""The first key, of one `serve` and of a cluster, and the key of a backup."""

import re
import shutil
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest

from baremetal_ha.cluster.encryption import EncryptionWatch, make_first_key
from baremetal_ha.db.admin import encryption, key_choice, schema
from baremetal_ha.db.keys import Key, KeyFile, Undecryptable
from baremetal_ha.model.errors import ConfigurationError
from tests.harness.deployment import write_config
from tests.harness.listener import SECRET
from tests.harness.processes import ServiceProcess
from tests.harness.waiting import eventually

OLD_SECRETS = (b"bmc-s3cret", b"drive-s3cret", b"gone-s3cret")


def test_serve_encrypts_what_the_first_release_stored_and_its_backup_restores(
    fresh, rack, tmp_path, db_command
):
    machine, old, restored = rack.add("a"), fresh(), fresh()
    machine.password = "bmc-s3cret"
    schema.upgrade(old.db, "0001")
    old.stop()
    rows = Path(__file__).with_name("first_release.sql").read_text()
    with closing(sqlite3.connect(file := old.home / "baremetal-ha.sqlite")) as raw:
        raw.executescript(
            re.sub(r"http://127[\d.:]+", machine.driver_info()["redfish_address"], rows)
            + "PRAGMA secure_delete = OFF;"
            + f"CREATE TABLE gone AS SELECT '{'gone-s3cret' * 9000}' AS password; DROP TABLE gone;"
        )
    assert all(each in file.read_bytes() for each in OLD_SECRETS)
    (log := tmp_path / "own.log").touch()
    log.chmod(0o644)

    logging = write_config(tmp_path / "log.conf", {"DEFAULT": {"log_file": log, "use_stderr": 1}})
    service = ServiceProcess("serve", tmp_path / "log", old.home / "test.conf", logging)
    try:
        service.ready().api.get("/v1/nodes/redfish-1/management/boot_device")
        stored = b"".join(path.read_bytes() for path in old.home.rglob("*") if path.is_file())
    finally:
        service.kill()
    assert not any(each in stored for each in OLD_SECRETS)
    assert {stat.S_IMODE(each.stat().st_mode) for each in (log, old.home / "keys")} == {0o600}

    said = db_command(old, "backup", bare := tmp_path / "bare")
    assert f"from {old.home / 'keys'}" in said and "--with-key" in said
    refusal = db_command(restored, "restore", bare, fails=True)
    assert f"{restored.home / 'keys'} does not exist" in refusal and "--key-file" in refusal
    db_command(old, "backup", whole := tmp_path / "whole", "--with-key")
    assert stat.S_IMODE((tmp_path / "whole.key").stat().st_mode) == 0o600
    db_command(restored, "restore", whole)
    for kind in ("api", "conductor"):
        restored.start(kind)
    restored.api.get("/v1/nodes/redfish-1/management/boot_device")


@pytest.fixture
def encrypted(deploy):
    site = deploy()
    make_first_key(site.running("api")[0].runtime)
    site.api.enroll(name="n", driver_info={"a_password": SECRET})
    return site


def test_no_new_key_is_made_beside_encrypted_rows(encrypted, db_command, tmp_path):
    [name] = encryption.keys_needed(encrypted.db)
    (encrypted.home / "keys").unlink()
    runtime = encrypted.start("api").runtime
    make_first_key(runtime)
    with pytest.raises(Undecryptable, match=f"key {name} .*keys does not exist"):
        EncryptionWatch(runtime, "serve").join()
    assert name in db_command(encrypted, "key", "add", fails=True)
    assert not (encrypted.home / "keys").exists()
    said = db_command(encrypted, "backup", tmp_path / "backup", "--with-key", fails=True)
    assert f"cannot be restored without key {name}" in said


@pytest.mark.parametrize("way", ["forget", "restore"])
def test_a_lost_key_costs_only_what_it_encrypted(encrypted, fresh, db_command, tmp_path, way):
    [name] = encryption.keys_needed(encrypted.db)
    db_command(encrypted, "backup", backup := tmp_path / "backup")
    assert "is not lost" in db_command(encrypted, "key", "forget", name, "--yes", fails=True)
    (encrypted.home / "keys").unlink()

    if way == "forget":
        site = encrypted
        assert "add --yes" in db_command(site, "key", "forget", name, fails=True)
        said = db_command(site, "key", "forget", name, "--yes")
    else:
        site = fresh()
        assert "--without-key" in db_command(site, "restore", backup, fails=True)
        said = db_command(site, "restore", backup, "--without-key")

    assert "give them their BMCs again: 1" in said
    make_first_key(runtime := site.start("api").runtime)
    EncryptionWatch(runtime, "serve").join()
    node = site.api.node("n")
    assert (node["driver_info"], node["maintenance"]) == ({}, True)
    assert (site.home / "keys").exists()


def test_beside_mariadb_stored_passwords_wait_for_a_folder_that_lasts(
    deploy, either_database, monkeypatch
):
    site = deploy(**either_database)
    site.api.enroll(driver_info={"a_password": SECRET})
    runtime, keys = site.running("api")[0].runtime, site.home / "keys"
    monkeypatch.setattr(key_choice, "has_others", lambda *_: False)

    make_first_key(runtime)
    assert keys.exists() == (runtime.db.engine.dialect.name == "sqlite")
    make_first_key(runtime)
    assert keys.exists()


def test_a_backups_keys_neither_replace_other_keys_nor_pass_for_them(
    encrypted, fresh, db_command, tmp_path
):
    target, backup, other = fresh(), tmp_path / "backup", tmp_path / "other"
    KeyFile([key := Key.generate()], key).write(other)
    for place, complaint in ((other, "holds other keys"), (backup, "Name another file")):
        assert complaint in db_command(encrypted, "backup", backup, "--key-file", place, fails=True)
    db_command(encrypted, "backup", backup, "--key-file", copy := tmp_path / "copy")
    assert "either" in db_command(target, "restore", backup, "--key-file", other, fails=True)
    assert not (target.home / "keys").exists()

    shutil.copy(other, target.home / "keys")
    copy.chmod(0o644)
    db_command(target, "restore", backup, "--key-file", copy)
    assert KeyFile.read(target.home / "keys").keys == [key, *KeyFile.read(copy, private=False).keys]


@pytest.fixture
def member(tmp_path):
    """Start a service with a state folder of its own, as its command does."""
    watches = []

    def start(cluster, kind, name, **options):
        def join(instance):
            watches.append(EncryptionWatch(instance.runtime, kind))
            watches[-1].join()
            watches[-1].start()

        url = cluster.db.engine.url.render_as_string(hide_password=False)
        return cluster.start(
            kind,
            name,
            join,
            DEFAULT={"state_path": tmp_path / name},
            database={"connection": url} | options,
            cluster={"renew_interval": 0.1},
        )

    yield start
    for watch in watches:
        watch.stop()


def test_a_cluster_without_a_key_raises_an_alarm_and_encrypts_once_all_have_one(
    fresh, member, either_database, db_command, tmp_path
):
    cluster = fresh(**either_database)
    schema.upgrade(cluster.db)
    member(cluster, "api", "a")
    member(cluster, "conductor", "b")
    node = cluster.api.enroll(driver_info={"a_password": SECRET})

    def alarm():
        return " ".join(each["message"] for each in cluster.ha.get("/v1/alarms")["alarms"])

    def give(name):
        (tmp_path / name).mkdir(exist_ok=True)
        shutil.copy(cluster.home / "keys", tmp_path / name / "draft").replace(
            tmp_path / name / "keys"
        )

    assert "No member has a key" in alarm()
    name = re.search(r"Added key (\w+)", db_command(cluster, "key", "add"))[1]
    give("b")
    eventually(lambda: alarm().endswith("Copy the key file to: api on a."))
    KeyFile([key := Key.generate()], key).write(tmp_path / "a" / "keys")
    eventually(lambda: "keys differ" in alarm())
    assert "first to: api on a" in db_command(cluster, "key", "use", name, fails=True)
    cluster.api.edit(node, instance_info={"password": SECRET})
    assert encryption.keys_needed(cluster.db) == []

    give("a")
    eventually(lambda: encryption.usage(cluster.db).keys() == {name})
    assert alarm() == ""
    cluster.api.move(node, "manage")
    with pytest.raises(Undecryptable, match=f"key {name}"):
        member(cluster, "api", "late")

    db_command(cluster, "key", "use", "none")
    cluster.api.edit(node, instance_info={"password": "other"})
    member(cluster, "api", "keyless")
    assert (encryption.keys_needed(cluster.db), alarm()) == ([], "")
    with pytest.raises(ConfigurationError, match="There is no key file"):
        member(cluster, "api", "mistyped", encryption_key_file=tmp_path / "absent")


def test_a_member_of_the_last_release_is_waited_for_but_not_for_ever(
    deploy, member, mariadb, tmp_path
):
    cluster = deploy("conductor", database={"connection": mariadb.new_database()})
    cluster.running("conductor")[0].stop()
    make_first_key(cluster.start("engine", "serve").runtime)
    assert not (cluster.home / "keys").exists()

    KeyFile([key := Key.generate()], key).write(tmp_path / "a" / "keys")
    for kind in ("api", "conductor"):
        member(cluster, kind, "a")
    cluster.api.enroll(driver_info={"a_password": SECRET})
    [alarm] = cluster.ha.get("/v1/alarms")["alarms"]
    assert alarm["message"].endswith("not started since the upgrade: conductor-1.")
    assert encryption.keys_needed(cluster.db) == []
    cluster.clock.advance(601)
    eventually(lambda: encryption.keys_needed(cluster.db) == [key.name])

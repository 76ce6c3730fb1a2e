import re
import stat
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from baremetal_ha.db.admin import encryption
from baremetal_ha.db.admin.schema import declared_tables
from baremetal_ha.db.keys import Key, KeyFile, Keyring, Undecryptable
from baremetal_ha.model.errors import ConfigurationError
from tests.harness.deployment import Deployment
from tests.harness.listener import RULE, SECRET
from tests.harness.records import make


def stored_text(deployment):
    def dump(tx):
        return [
            tx.sql.exec_driver_sql(f"SELECT * FROM {t}").all() for t in declared_tables().tables
        ]

    return str([list(map(tuple, rows)) for rows in deployment.db.read(dump)])


def test_passwords_are_encrypted_and_rotated_while_services_run(
    deploy, either_database, rack, tmp_path, db_command
):
    keys = tmp_path / "keys"
    KeyFile().write(keys)
    database = either_database.get("database", {}) | {"encryption_key_file": keys}
    cluster = deploy(database=database, fake={"deploy_delay": 600})
    api, info = cluster.api, rack.add("a").driver_info() | {"pdu_password": SECRET}
    node, busy = api.enroll("redfish", driver_info=info), api.enroll()
    step = {"interface": "bios", "step": "factory_reset", "args": {"password": SECRET}}
    make(api, "runbooks", steps=[step | {"order": 1}])
    make(api, "deploy_templates", steps=[step | {"priority": 1}])
    make(api, "volume/targets", node, properties={"auth_password": SECRET})
    api.post("/v1/inspection_rules", RULE)
    api.move(busy, "manage", "provide")
    settings = {"settings": [{"name": "AdminPassword", "value": SECRET}]}
    own = {"interface": "bios", "step": "apply_configuration", "args": settings, "priority": 10}
    api.ask(busy, "active", configdrive={"user_data": SECRET}, deploy_steps=[own])
    api.wait_for(busy, provision_state="deploying")
    assert SECRET in stored_text(cluster)

    def add():
        return re.search(r"Added key (\w+)", db_command(cluster, "key", "add"))[1]

    first = add()
    assert stat.S_IMODE(keys.stat().st_mode) == 0o600
    assert f"All are now under key {first}" in db_command(cluster, "key", "use", first)
    api.edit(node, instance_info={"password": SECRET})
    assert SECRET not in stored_text(cluster)
    for file in cluster.home.glob("*.sqlite*"):
        assert SECRET.encode() not in read_apart(file)

    second = add()
    assert "is in use" in db_command(cluster, "key", "remove", first, fails=True)
    both = KeyFile.read(keys)
    KeyFile(both.keys, both.find(second)).write(keys)
    assert "still need key" in db_command(cluster, "key", "remove", first, fails=True)
    db_command(cluster, "key", "use", second)
    db_command(cluster, "key", "remove", first)
    assert re.fullmatch(rf"KEY.*\n{second} +[1-9]\d* +in use\n", db_command(cluster, "key", "list"))
    api.move(node, "manage")

    # A member with the wrong file refuses to start, and one that runs answers 503.
    good = keys.read_text()
    KeyFile([key := Key.generate()], key).write(keys)
    stranger = cluster.start("api")
    with pytest.raises(Undecryptable, match=f"key {second} encrypted"):
        encryption.require_keys(stranger.runtime.db)
    refusal = api.session.get(f"{stranger.service.baremetal_url}/v1/nodes/{node}")
    assert (refusal.status_code, second in refusal.text) == (503, True)
    keys.write_text(good)
    cluster.skip_until(lambda: api.node(busy)["provision_state"] == "active", step=601)

    db_command(cluster, "key", "use", "none")
    assert "$1$" not in stored_text(cluster)


def read_apart(file):
    """Closing an SQLite file in this process would drop the services' locks on it."""
    return subprocess.check_output(["cat", file])


KEY = "MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5MDE="


@pytest.mark.parametrize(
    ("text", "mode", "complaint"),
    [
        (None, 0, "no key file .* `baremetal-ha db key add`"),
        ("# nothing\n", 0o600, "holds no key"),
        (f"{KEY}\n{KEY[4:]}\n", 0o600, "Line 2 of .* is neither"),
        ("pässword", 0o600, "Line 1 of"),
        (KEY, 0o644, "chmod 600"),
    ],
)
def test_a_bad_key_file_stops_the_start_and_is_not_shown(tmp_path, text, mode, complaint):
    path = Path(tmp_path, "keys")
    if text:
        path.write_text(text)
        path.chmod(mode)
    with pytest.raises(ConfigurationError, match=complaint) as refusal:
        Deployment(tmp_path, database={"encryption_key_file": path}).db.keyring.require_named_file()
    assert KEY[4:] not in str(refusal.value)


@pytest.fixture(scope="module")
def keyring(tmp_path_factory):
    path = tmp_path_factory.mktemp("keys") / "keys"
    path.touch(mode=0o600)
    path.write_text(f"\ufeff# saved on Windows\r\n\r\n {KEY} \r\n")
    return Keyring(path)


@given(text=st.text(min_size=1), place=st.integers(13, 40))
def test_text_comes_back_whole_or_not_at_all(keyring, text, place):
    stored = keyring.encrypt(text)
    assert keyring.decrypt(stored) == text
    assert keyring.encrypt(text) != stored
    with pytest.raises(Undecryptable):
        keyring.decrypt(stored[:place] + "AB"[stored[place] == "A"] + stored[place + 1 :])

import re
from itertools import product

import pytest

from tests.harness.instance_ha import fault

NEW = {"name": "rack", "recovery_method": "auto", "service_type": "compute"}


def at(version):
    return {"OpenStack-API-Version": f"instance-ha {version}"}


def test_a_segment_has_masakaris_fields(office):
    created = office.ha.send("POST", "/v1/segments", {"segment": NEW})

    segment = created.json()["segment"]
    assert created.status_code == 201
    assert office.ha.get(f"/v1/segments/{segment['uuid']}") == {"segment": segment}
    assert re.fullmatch(r"[-0-9]{10}T[:0-9]{8}\.[0-9]{6}", segment.pop("created_at"))
    assert segment == NEW | {
        "id": 1,
        "uuid": segment["uuid"],
        "description": None,
        "enabled": True,
        "updated_at": None,
        "deleted_at": None,
        "deleted": False,
    }


def test_update_changes_only_what_it_names(office):
    path = f"/v1/segments/{office.segment(description='old')['uuid']}"
    changed = office.ha.put(path, {"segment": {"recovery_method": "rh_priority"}})["segment"]
    assert (changed["recovery_method"], changed["description"]) == ("rh_priority", "old")
    assert changed["updated_at"] is not None
    assert office.ha.send("PUT", path, {"segment": {}}).status_code == 400


def test_enabled_is_written_from_1_2_and_shown_always(office):
    body = {"segment": NEW | {"enabled": "no"}}
    assert office.ha.send("POST", "/v1/segments", body, headers=at("1.1")).status_code == 400
    assert office.ha.send("POST", "/v1/segments", body, headers=at("1.2")).status_code == 201
    [shown] = office.ha.call("GET", "/v1/segments", headers=at("1.0"))["segments"]
    assert shown["enabled"] is False


def test_bad_segments_are_refused_with_the_fields_name(office):
    bad = {
        "name": ["", " a", "a\tb", "x" * 256, None, 7, []],
        "recovery_method": ["manual", None, {}],
        "description": ["bell\a", 7],
        "enabled": ["perhaps", None],
        "paused": [True],
    }
    for field, values in bad.items():
        for value in values:
            response = office.ha.send("POST", "/v1/segments", {"segment": NEW | {field: value}})
            status, message = fault(response)
            assert (status, field in message) == (400, True), (field, value)
    for body in ([], {}, {"segment": []}, {"segment": None}, {"segment": {"name": "a"}}):
        assert office.ha.send("POST", "/v1/segments", body).status_code == 400


def test_a_name_is_free_again_after_a_delete(office):
    segment = office.segment()
    assert office.ha.send("POST", "/v1/segments", {"segment": NEW}).status_code == 409
    assert office.ha.send("DELETE", f"/v1/segments/{segment['uuid']}").status_code == 204
    assert office.ha.send("GET", f"/v1/segments/{segment['uuid']}").status_code == 404
    assert office.segment()["uuid"] != segment["uuid"]


def test_lists_are_filtered_and_newest_first(office):
    office.segment("a")
    office.segment("b", enabled=False)
    office.segment("c", recovery_method="reserved_host", service_type="storage")

    def names(**query):
        return "".join(s["name"] for s in office.ha.get("/v1/segments", **query)["segments"])

    assert names(unknown="ignored") == "cba"
    assert names(enabled="False") == "b"
    assert names(recovery_method="auto") == "ba"
    assert names(recovery_method="none such") == ""
    assert names(service_type="storage") == "c"
    assert names(limit=0) == ""


def test_paging_by_two_keys_visits_each_segment_once_in_order(open_office, either_database):
    office = open_office(**either_database)
    rows = list(product([None, "x", "y"], [False, True], "ab"))
    for number, (description, enabled, _) in enumerate(rows):
        office.segment(str(number), description=description, enabled=enabled)

    for first, second, marker in product(["asc", "desc"], ["asc", "desc"], ["id", "uuid"]):
        wanted = sorted(range(len(rows)), reverse=first == "desc")
        wanted.sort(key=lambda n: rows[n][1], reverse=second == "desc")
        wanted.sort(key=lambda n: rows[n][0] or "", reverse=first == "desc")
        query = {"sort_key": ["description", "enabled"], "sort_dir": [first, second], "limit": 5}
        seen = []
        while page := office.ha.get("/v1/segments", **query)["segments"]:
            seen += [int(segment["name"]) for segment in page]
            query["marker"] = page[-1][marker]
        assert seen == wanted


def test_bad_list_parameters_get_400(office):
    for query in (
        {"limit": -1},
        {"limit": "many"},
        {"marker": "99"},
        {"marker": "9" * 40},
        {"sort_key": "paused"},
        {"sort_key": "deleted"},
        {"sort_dir": "up"},
        {"sort_dir": ["asc", "desc"]},
        {"enabled": "perhaps"},
    ):
        assert office.ha.send("GET", "/v1/segments", params=query).status_code == 400, query


@pytest.mark.parametrize("method", ["PUT", "DELETE"])
def test_a_segment_under_recovery_can_only_be_paused(office, method):
    segment = office.segment()
    office.host(segment, "c1")
    recovery = office.report("c1")
    path = f"/v1/segments/{segment['uuid']}"

    status, message = fault(office.ha.send(method, path, {"segment": {"name": "other"}}))

    assert (status, recovery in message) == (409, True)
    assert office.ha.put(f"{path}/settings", {"settings": {"paused": True}})["settings"]["paused"]


def test_settings_are_checked_and_kept_out_of_masakaris_shape(office):
    before = office.segment()
    path = "/v1/segments/rack/settings"
    office.ha.put(path, {"settings": {"max_down_percent": 50, "fence_on_silence": True}})
    office.ha.put(path, {"settings": {"fence_on_silence": None}})

    assert office.ha.get(path)["settings"] == {
        "observe": False,
        "paused": False,
        "fence_on_silence": None,
        "require_confirmation": False,
        "max_down_percent": 50,
        "auto_release": False,
        "flap_limit": 2,
        "rebuild": False,
        "shared_storage": False,
        "survive_failures": 1,
        "on_hardware_warning": "alarm",
        "on_hardware_critical": "alarm",
    }
    assert office.ha.get("/v1/segments/rack")["segment"].keys() == before.keys()
    for bad in ({"max_down_percent": 101}, {"paused": None}, {"name": "x"}, {}):
        assert office.ha.send("PUT", path, {"settings": bad}).status_code == 400

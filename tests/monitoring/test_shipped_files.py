"""The alert rules and the Grafana dashboard of etc/, run by promtool on a real scrape."""

import json
import re
from pathlib import Path

import pytest
import yaml

from baremetal_ha.db.queries.alarms import NAME, WEBHOOKS
from baremetal_ha.db.queries.recovery import HOSTS
from baremetal_ha.model.alarm import AlarmKind, Webhook
from baremetal_ha.recovery.reporting import alarms
from baremetal_ha.sim.cloud import SimCloud
from tests.harness.bad_night import BadNight
from tests.harness.monitoring import Scrape, promtool
from tests.harness.refusals import fault

ROOT = Path(__file__).parents[2]
RULES = ROOT / "etc/prometheus-alerts.yaml"
ALERTS = [rule for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]]
MINUTES = 65
RISING, GONE = f"0+9x{MINUTES}", None

# What makes each alert fire, and no other: a value for the series that have a name and labels.
CAUSES = {
    "ServersAtRisk": [("alarms", {"kind": "fence unproved"}, 1)],
    "HostFailed": [("host_failed", {"host": "compute-1"}, 1)],
    "Alarm": [("alarms", {"kind": "flapping"}, 1)],
    "RecoverySlow": [("recovery_age_seconds", {"kind": "COMPUTE_HOST"}, 901)],
    "SegmentPaused": [("segment_paused", {"segment": "lab"}, 1)],
    "HostsNotLinked": [("hosts", {"segment": "lab", "standing": "not linked"}, 2)],
    "NoMetrics": [("database_up", {}, GONE)],
    "ProcessDown": [("up", {"instance": "a"}, 0)],
    "DatabaseDown": [("database_up", {"instance": "a"}, 0)],
    "NoConductor": [("members", {"role": "conductor"}, 0), ("nodes_unserved", {}, 9)],
    "NoEngine": [("members", {"role": "engine"}, 0)],
    "MemberDown": [("member_died", {"name": "ctl-3"}, 1)],
    "ApiErrors": [("http_requests_total", {"instance": "a", "status": "503"}, RISING)],
    "WebhookStuck": [("webhook_delay_seconds", {}, 301)],
    "NodesUnserved": [("nodes_unserved", {}, 9)],
    "OperationsDelayed": [("operation_delay_seconds", {}, 301)],
    "OperationsFailing": [
        ("operations_ended_total", {"kind": "deploy", "outcome": "failed"}, RISING)
    ],
    "NodesFaulty": [("nodes_of_concern", {"concern": "fault"}, 1)],
}
HARMLESS = {
    "nothing": [],
    "no engine where no host is protected": [("members", {"role": "engine"}, 0), ("hosts", {}, 0)],
    "a member that left long ago": [("member_died", {}, 1), ("member_lease_age_seconds", {}, 4000)],
    "a failure, whose alarm has a rule of its own": [("alarms", {"kind": "host failed"}, 1)],
    "as many successes as failures": [("operations_ended_total", {}, RISING)],
    "a release that waits for a boot": [("recovery_age_seconds", {"kind": "release"}, 1500)],
    "clients' mistakes": [("http_requests_total", {"status": "404"}, RISING)],
}
# Turns the scrape of a bad night into that of a calm one.
CALM = [
    ("alarms", {}, 0),
    ("segment_paused", {}, 0),
    ("hosts", {"standing": "not linked"}, 0),
    ("member_died", {}, 0),
    ("host_failed", {}, 0),
    ("nodes_of_concern", {}, 0),
    ("nodes_unserved", {}, 0),
    ("operation_delay_seconds", {}, 0),
    ("recovery_age_seconds", {}, 0),
    ("webhook_delay_seconds", {}, 0),
]


def add_webhook_and_alarm(tx):
    WEBHOOKS.insert(tx, Webhook(name=NAME, owner="engine ctl-1"))
    for kind in (AlarmKind.FLAPPING, AlarmKind.HOST_FAILED):
        alarms.sound(tx, kind, HOSTS.find(tx, name="compute-1"), "It fails often.")


@pytest.fixture
def series(deploy):
    """Name, labels and value of everything that Prometheus would hold of two API processes."""
    with SimCloud() as cloud:
        d = deploy("api", monitoring={"cache_time": 0})
        BadNight(d, cloud, size=1)
    d.db.write(add_webhook_and_alarm)
    fault(d.api.send("GET", "/v1/nodes/absent"), 404)
    host = {"name": "unknown", "type": "COMPUTE", "control_attributes": "SSH"}
    assert d.ha.send("POST", "/v1/segments/lab/hosts", {"host": host}).status_code == 503
    scrape = Scrape(d.api)
    promtool("check", "metrics", input=scrape.text)
    samples = [(each.name, each.labels, each.value) for each in scrape.samples] + [("up", {}, 1)]
    return [
        (name, labels | {"job": "baremetal-ha", "instance": instance}, value)
        for name, labels, value in samples
        for instance in "ab"
    ]


def changed(series, changes):
    for metric, labels, new in changes:
        names = (metric, f"baremetal_ha_{metric}")
        hits = [name in names and labels.items() <= own.items() for name, own, _ in series]
        assert any(hits), f"the service has no {metric} with {labels}"
        series = [(*old[:2], new) if hit else old for old, hit in zip(series, hits, strict=True)]
    return series


def case(title, series, expected):
    """`expected` gives the labels of each query's results, whose values must be 1."""
    inputs = [
        {
            "series": f"{name}{{{','.join(f'{k}={json.dumps(v)}' for k, v in labels.items())}}}",
            "values": value if value == RISING else f"{value:f}+0x{MINUTES}",
        }
        for name, labels, value in series
        if value is not GONE
    ]
    queries = [
        {
            "expr": query,
            "eval_time": f"{MINUTES}m",
            "exp_samples": [{"labels": labels, "value": 1} for labels in results],
        }
        for query, results in expected.items()
    ]
    return {"name": title, "interval": "1m", "input_series": inputs, "promql_expr_test": queries}


def evaluate(folder, cases, *rule_files):
    (folder / "cases.json").write_text(json.dumps({"rule_files": rule_files, "tests": cases}))
    promtool("test", "rules", folder / "cases.json")


def test_each_alert_fires_once_for_its_cause_and_for_nothing_else(series, tmp_path):
    promtool("check", "rules", RULES)
    assert [f"BaremetalHa{name}" for name in CAUSES] == [rule["alert"] for rule in ALERTS]
    # The other series would only slow promtool down.
    named = set(re.findall(r"\w+", RULES.read_text()))
    calm = changed([each for each in series if each[0] in named], CALM)
    firing, cases = 'count by (alertname) (ALERTS{alertstate="firing"})', []
    for title, changes in (CAUSES | HARMLESS).items():
        alerts = [f'{{alertname="BaremetalHa{title}"}}'] if title in CAUSES else []
        cases.append(case(title, changed(calm, changes), {firing: alerts}))
    evaluate(tmp_path, cases, str(RULES))


def test_each_panel_has_data_and_the_labels_of_its_legend(series, tmp_path):
    dashboard = json.loads((ROOT / "etc/grafana-dashboard.json").read_text())
    busy = [
        (name, labels, RISING if name.endswith(("_total", "_bucket")) else value)
        for name, labels, value in series
    ]
    expected = {}
    for target in (each for panel in dashboard["panels"] for each in panel.get("targets", ())):
        query = target["expr"].replace("$job", "baremetal-ha").replace("$__rate_interval", "5m")
        # A fallback would hide a misspelt name.
        assert set(re.findall(r"(\w+){", query)) <= {name for name, _, _ in series}
        for label in re.findall(r"{{(\w+)}}", target.get("legendFormat", "")):
            query = f'{query} and on ({label}) {{{label}=~".+"}}'
        expected[f"group({query})"] = ["{}"]
    evaluate(tmp_path, [case("panels", busy, expected)])


def test_the_manual_has_each_metric_and_a_runbook_for_each_alarm_and_alert(series):
    headings = re.findall(r"^### (.+)", (ROOT / "doc/how-to/runbooks.md").read_text(), re.MULTILINE)
    own = [rule for rule in ALERTS if "$labels.kind" not in rule["annotations"]["runbook"]]
    assert sorted(headings) == sorted([*AlarmKind, *(rule["alert"] for rule in own)])
    for rule in own:
        assert rule["annotations"]["runbook"] == f"doc/how-to/runbooks.md#{rule['alert'].lower()}"
    for rule in (each for each in ALERTS if each not in own):
        assert set(re.search(r'~"(.+)"', rule["expr"])[1].split("|")) < set(AlarmKind)

    listed = set(re.findall(r"`(\w+)`", (ROOT / "doc/how-to/monitoring.md").read_text()))
    ours = (re.fullmatch(r"baremetal_ha_(.+?)(_bucket|_sum|_count)?", each[0]) for each in series)
    assert {match[1] for match in ours if match} <= listed

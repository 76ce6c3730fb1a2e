"""Asks everything that tells of health, and insists that all say the same."""

from collections import Counter

from baremetal_ha.cli.doctor.examination import Examination, Result
from baremetal_ha.cli.doctor.health import health as doctors_check
from tests.harness.monitoring import Scrape


class Readers:
    def __init__(self, deployment, run):
        self.ha, self._api, self._run = deployment.ha, deployment.api, run
        self._runtime = deployment.running("api")[0].runtime

    def command(self, line):
        return self._run(f"{line} --url {self.ha.url} --baremetal-url {self._api.url}")

    def explanation(self, host):
        return self.ha.get(f"/v1/hosts/{host}/explanation")["explanation"]

    def offered(self, path):
        actions = self.ha.get(f"{path}/explanation")["explanation"]["actions"]
        return {each["name"]: each["path"] for each in actions if each["available"]}

    def troubles(self):
        """What the dashboard lists, once `status`, `doctor`, metrics and alarms have agreed."""
        health = self.ha.get("/v1/health")["health"]
        problems = health["problems"]
        troubles = [each for each in problems if each["severity"] != "notice"]
        assert health["well"] == (not troubles)

        status = self.command("status --json")
        assert status.status == (3 if troubles else 0)
        assert _gist(status.json["attention"]) == _gist(troubles)

        findings = list(doctors_check(Examination(self._runtime, [], 1, database_works=True)))
        told = Counter((f.subject, f.result is Result.FAILED) for f in findings if f.subject)
        assert told == Counter((p["subject"], p["severity"] == "critical") for p in problems)

        samples = Scrape(self._api).samples
        totals = Counter()
        for sample in samples:
            totals[sample.name.removeprefix("baremetal_ha_")] += sample.value
        assert (totals["problems"], totals["well"]) == (len(problems), not troubles)
        assert totals["servers_down"] == health["servers_down"]

        raised = {alarm["uuid"] for alarm in self.ha.get("/v1/alarms")["alarms"]}
        assert raised == {each["alarm_uuid"] for each in problems} - {None}
        return troubles

    def kinds(self):
        return sorted((each["kind"], each["subject"]) for each in self.troubles())


def _gist(problems):
    return [(each["kind"], each["subject"], each["message"]) for each in problems]

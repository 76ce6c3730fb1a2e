"""One run: a cluster, its clients, a seeded plan of faults, and the verdict."""

import random
import threading
import time
import traceback
from collections import Counter
from dataclasses import dataclass
from itertools import count

from tests.faults import checker
from tests.faults.clients import Allocator, Caller, Client, GaveUp, Provisioner
from tests.faults.cluster import PROCESSES
from tests.faults.faults import Injector
from tests.faults.operators import EdgeOperator, MonitoredOperator, RackOperator
from tests.faults.timeline import Timeline

# Faults come in storms. Between two, work gets far enough for the next to meet it elsewhere.
STORM, GAP, LULL = 12, (0.0, 0.9), 5.0
# Once the faults have stopped, the clients give up after so many seconds in which nothing happens.
# On a busy machine they may take longer in all, but not for ever.
PATIENCE, LONGEST_WAIT = 180, 900


@dataclass(frozen=True)
class Verdict:
    seed: int
    timeline: Timeline
    violations: list

    @property
    def faults(self):
        return Counter(event["fault"] for event in self.timeline.of("ends") if event["bit"])

    @property
    def work(self):
        done = self.timeline.of("written", "erased", "flashed", "evacuated", "recovered")
        allocated = [event for event in self.timeline.of("allocated") if event["node"]]
        troubles = Counter(event["how"] for event in self.timeline.of("trouble"))
        return Counter(event.kind for event in done + allocated) + troubles

    @property
    def failures(self):
        """Operations that ended as failed, with a reason. That breaks no guarantee."""
        failed = [event for event in self.timeline.of("sees") if event["state"].endswith("failed")]
        return {(event.subject, event["error"]) for event in failed}

    def __str__(self):
        found = "\n".join(map(str, self.violations))
        return f"{self.timeline}\n\nSeed {self.seed}: {len(self.violations)} violations\n{found}"


def plan(seed, kinds, *, one_of_each=False):
    """Yield (seconds since the last fault, kind, its length, its choices), from shuffled decks."""
    chance, number = random.Random(seed), count(1)
    deck = [kind for kind in kinds for _ in range(1 if one_of_each else kind.share)]
    while True:
        for kind in chance.sample(deck, len(deck)):
            wait = chance.uniform(*GAP) + (0 if next(number) % STORM else LULL)
            choices = {name: chance.choice(values) for name, values in kind.choices.items()}
            yield wait, kind, round(chance.uniform(*kind.seconds), 1), choices
        if one_of_each:
            return


class Run:
    def __init__(
        self,
        cluster,
        seed,
        *,
        provisioners=4,
        allocators=2,
        operators=2,
        edges=0,
        monitored=0,
        callers=0,
        pause=0.0,
        operator=RackOperator,
    ):
        self.cluster, self.seed, self.timeline = cluster, seed, cluster.timeline
        self.injector, self._faults = Injector(cluster), []
        self.clients = [
            kind(cluster, f"{noun}-{number + 1}", seed, pause)
            for kind, noun, total in (
                (Provisioner, "node", provisioners),
                (Allocator, "tenant", allocators),
                (operator, "host", operators),
                (EdgeOperator, "edge", edges),
                (MonitoredOperator, "watched", monitored),
                (Caller, "caller", callers),
            )
            for number in range(total)
        ]
        self.observer = Client(cluster, "observer", seed)
        self._within_patience(self._prepare)

    def start(self):
        for client in self.clients:
            client.start()
        return self

    def inject(self, planned, total=None):
        """Follow the plan, until `total` faults have bitten or to its end."""
        for wait, kind, seconds, choices in planned:
            if total and sum(event["bit"] for event in self.timeline.of("ends")) >= total:
                break
            self._lull() if wait >= LULL else time.sleep(wait)
            self._revive()
            fault = threading.Thread(target=self._one, args=(kind, seconds, choices), daemon=True)
            self._faults.append(fault)
            fault.start()

    def finish(self):
        for fault in self._faults:
            while fault.is_alive():
                self._revive()
                fault.join(0.5)
        self.timeline.add("faults", "are over")
        self._within_patience(self._settle)
        (self.cluster.home / "timeline.txt").write_text(f"{self.timeline}\n")
        return Verdict(self.seed, self.timeline, checker.judge(self.timeline))

    def _lull(self):
        """Longer on a busy machine, so that the faults do not outrun the work."""
        ended, began = len(self.timeline.of("sees")), time.monotonic()
        while (lasted := time.monotonic() - began) < 3 * LULL:
            if lasted > LULL and len(self.timeline.of("sees")) >= ended + 2:
                return
            self._revive()
            time.sleep(0.5)

    def _prepare(self):
        for client in self.clients:
            client.prepare()

    def _one(self, kind, seconds, choices):
        self.timeline.add("fault", "begins", fault=kind.name, seconds=seconds, **choices)
        try:
            bit = kind.inject(self.injector, seconds, **choices) is not False
            self.timeline.add("fault", "ends", fault=kind.name, bit=bit, **choices)
        except Exception:
            self.timeline.add("fault", "stuck", on=traceback.format_exc())

    def _revive(self):
        for name in PROCESSES:
            self.injector.revive(name)

    def _settle(self):
        for client in self.clients:
            client.calm.set()
        for client in self.clients:
            while client.is_alive():
                self._revive()
                client.join(0.5)
        left = []

        def tidy():
            left[:] = checker.leftovers(self.observer)
            return not left

        try:
            self.observer.until("the leftovers to go", tidy)
        except GaveUp as stuck:
            for what in left or [str(stuck)]:
                self.timeline.add("observer", "left over", what=what)

    def _within_patience(self, work):
        done, began = threading.Event(), time.monotonic()

        def give_up():
            events, last_news = 0, began
            while (now := time.monotonic()) < min(last_news + PATIENCE, began + LONGEST_WAIT):
                if done.wait(1):
                    return
                if events < (events := len(self.timeline.events)):
                    last_news = now
            for client in (*self.clients, self.observer):
                client.give_up.set()

        threading.Thread(target=give_up, daemon=True).start()
        try:
            work()
        finally:
            done.set()

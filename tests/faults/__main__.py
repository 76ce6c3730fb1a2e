"""The fault suite. With no command: the mutations, then 1,200 faults over six seeds."""

import argparse
import shutil
import sys
import tempfile
from collections import Counter, defaultdict
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

from tests.faults import faults, handover, overload, soak
from tests.faults.cluster import SHORT_LEASES, Cluster
from tests.faults.drills import DRILLS
from tests.faults.runs import Run, plan


@contextmanager
def cluster(*options, keep, **how):
    home = Path(tempfile.mkdtemp(prefix="faults-"))
    print(f"Logs and timeline: {home}", flush=True)
    with ExitStack() as stack:
        running = Cluster(stack, home, *options, **how)
        # Also of a run that is interrupted.
        stack.callback(lambda: (home / "timeline.txt").write_text(f"{running.timeline}\n"))
        yield running
    if not keep:
        shutil.rmtree(home)


def require_clean(verdict):
    if verdict.violations:
        sys.exit(str(verdict))


def print_counts(counts):
    for name, times in sorted(counts.items()):
        print(f"{times:6} {name}")


def run_seeds(seeds, total, keep, galera=False, quorum=False, leases=SHORT_LEASES):
    injected, work = Counter(), Counter()
    kinds = faults.GALERA if galera else faults.SINGLE_SERVER
    kinds += faults.BEATS + faults.RELOADS + overload.KINDS + faults.BROKER_NODES * quorum
    for seed in seeds:
        with cluster(leases, keep=keep, galera=galera, quorum=quorum, webhook=True) as running:
            run = Run(running, seed, edges=1, monitored=1, callers=1)
            overload.prepare(run.observer)
            run.start().inject(plan(seed, kinds), total)
            require_clean(verdict := run.finish())
        print(f"Seed {seed}: {verdict.faults.total()} faults, no violation", flush=True)
        for node, reason in sorted(verdict.failures):
            print(f"  {node} reported: {reason}", flush=True)
        for event in verdict.timeline.of("failed over"):
            print(f"  Calls worked {event['seconds']} s after a broker node's {event['by']}")
        injected, work = injected + verdict.faults, work + verdict.work
    print_counts(injected)
    print(f"{injected.total():6} faults in all, during this work:")
    print_counts(work)


def run_mutations(names, keep):
    for name in names or DRILLS:
        drill, complaint = DRILLS[name]
        with cluster(SHORT_LEASES, keep=keep) as running:
            require_clean(drill(running))
        with cluster(SHORT_LEASES, keep=keep, mutation=name) as running:
            verdict = drill(running)
            if not (caught := [each for each in verdict.violations if complaint in each.text]):
                sys.exit(f"{verdict}\nThe checker did not notice the missing {name}.")
        print(f"With the {name}, no violation. Without it, {caught[0]}", flush=True)


def time_handover(rounds, keep):
    times = defaultdict(list)
    with cluster(handover.KEEN, keep=keep, clocks=False) as running:
        for kind, ending, seconds in handover.measure(running, rounds):
            times[kind, ending].append(seconds)
    for (kind, ending), seconds in times.items():
        print(f"{kind} {ending}: median {median(seconds):.2f} s, longest {max(seconds):.2f} s")


def run_soak(minutes, keep):
    with cluster(keep=keep, clocks=False) as running:
        verdict, quarters = soak.soak(running, minutes)
        for (process, measure), values in quarters.items():
            print(f"{process:12} {measure:12}", *(f"{value:7.1f}" for value in values))
        print_counts(verdict.work)
        require_clean(verdict)
        if grown := soak.growing(quarters):
            sys.exit(f"These grow: {grown}")


def main():
    parser = argparse.ArgumentParser(prog="tox -e faults --", description=__doc__)
    parser.add_argument("--keep", action="store_true", help="keep the logs of a run that passes")
    add = parser.add_subparsers(dest="command").add_parser
    run = add("run", help="inject seeded faults")
    run.add_argument("seeds", type=int, nargs="+")
    run.add_argument("--faults", type=int, default=200, help="for each seed")
    run.add_argument("--galera", action="store_true", help="on three database nodes")
    run.add_argument("--quorum", action="store_true", help="on three broker nodes")
    run.add_argument("--default-leases", action="store_true", help="for a busy machine")
    mutations = add("mutations", help="take safeguards out, and see the checker object")
    mutations.add_argument("--only", action="append", choices=DRILLS)
    timing = add("handover", help="time a takeover after SIGKILL and SIGTERM")
    timing.add_argument("--rounds", type=int, default=5)
    steady = add("soak", help="watch memory, threads, descriptors and connections")
    steady.add_argument("--minutes", type=int, default=30)
    args = parser.parse_args()
    match args.command:
        case "run":
            leases = {} if args.default_leases else SHORT_LEASES
            run_seeds(args.seeds, args.faults, args.keep, args.galera, args.quorum, leases)
        case "mutations":
            run_mutations(args.only, args.keep)
        case "handover":
            time_handover(args.rounds, args.keep)
        case "soak":
            run_soak(args.minutes, args.keep)
        case _:
            run_mutations(None, args.keep)
            run_seeds([1, 2, 3, 4], 200, args.keep)
            run_seeds([5], 200, args.keep, galera=True)
            run_seeds([6], 200, args.keep, quorum=True)


main()

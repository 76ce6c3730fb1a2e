"""Run benchmarks, keep their figures in JSON, and write the manual's table and chart from it."""

import argparse
import json
import os
import shutil
import signal
import statistics
import sys
import tempfile
import time
import traceback
from pathlib import Path

from benchmarks import chart, report
from benchmarks.row import OURS, PEER, all_rows
from benchmarks.stage import Stage

RESULTS = Path(__file__).parent / "results"
MANUAL = Path(__file__).parents[1] / "doc"


def parse_arguments(rows):
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=f"any of: {', '.join(rows)}")
    add("--only", choices=[OURS, PEER], help="keep the other side's earlier figures")
    add("--size", type=int, help="only the cases of this size")
    add("--runs", type=int, default=1, help="measure so many times, and keep the medians")
    add("--results", type=Path, default=RESULTS, help="another folder leaves the manual alone")
    add("--report", action="store_true", help="measure nothing, and only write table and chart")
    add("--first-port", type=int, default=25000, help="a run uses up to 300")
    add("--keep", action="store_true", help="keep the logs even if nothing fails")
    args = parser.parse_args()
    if unknown := set(args.rows) - rows.keys():
        parser.error(f"no row {', '.join(sorted(unknown))}; there are {', '.join(rows)}")
    return args


def medians(runs, figures):
    """Of each number, but the worst of one that must be zero. Other values are the last run's."""
    numbers = [key for key in runs[0] if all(type(run.get(key)) in (int, float) for run in runs)]
    pick = dict.fromkeys(numbers, statistics.median)
    pick |= {figure.key: max for figure in figures if figure.limit == 0}
    return runs[-1] | {key: pick[key](run[key] for run in runs) for key in numbers}


def measure(stage, row, case, times):
    """A failure is a result too, so that the other cases still run."""
    started, result = time.monotonic(), {"load_before": round(os.getloadavg()[0], 1)}
    try:
        runs = [row.measure(stage, case) for _ in range(times)]
        result["figures"] = medians(runs, row.figures)
        if times > 1:
            result["runs"] = {each.key: [run.get(each.key) for run in runs] for each in row.figures}
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        result["error"] = str(error)[-300:] or type(error).__name__
    result |= {"date": time.strftime("%Y-%m-%d"), "took_s": round(time.monotonic() - started)}
    print(row.name, case.name, json.dumps(result), flush=True)
    return result


def chosen_cases(rows, args):
    return [
        (row, case)
        for row in rows
        for case in row.cases()
        if args.only in (None, case.subject) and args.size in (None, case.size)
    ]


def keep(path, case, result):
    kept = json.loads(path.read_text()) if path.exists() else {}
    path.write_text(json.dumps(kept | {case.name: result}, indent=1, sort_keys=True) + "\n")


def run(rows, args):
    """Return the names of the rows that failed."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    home, failed = Path(tempfile.mkdtemp(prefix="bench-")), set()
    with Stage(home, args.first_port) as stage:
        for row, case in chosen_cases(rows, args):
            stage.keep_only({row.needs})
            result = measure(stage, row, case, args.runs)
            keep(args.results / f"{row.name}.json", case, result)
            if "error" in result:
                failed.add(row.name)
    if failed or args.keep:
        print(f"The logs are in {home}")
    else:
        shutil.rmtree(home)
    return failed


def main():
    rows = all_rows()
    args = parse_arguments(rows)
    args.results.mkdir(parents=True, exist_ok=True)
    chosen = [rows[name] for name in args.rows] or [row for row in rows.values() if row.usual]
    failed = [] if args.report else run(chosen, args)
    lines = report.read_lines(rows.values(), args.results)
    folder = MANUAL if args.results.resolve() == RESULTS.resolve() else args.results
    report.write_table(lines, folder / "performance.md")
    chart.draw(lines, folder / "performance.svg")
    print(report.table([line for line in lines if line.row in chosen]))
    return f"These rows failed: {', '.join(sorted(failed))}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/env python3
"""Set the gains that --measure predicts against what the fixes really save.

It runs the scoreboard's programs that have a twin, or with --fresh those in a directory that is
laid out for fresh.py and has a fix for each program. A program and its fix run in turns of 0.1 s,
since a host can change what contention costs from one second to the next. They do so twice:
plainly, and then both under `record --measure`. The second gives the prediction and the saving.
"""

import argparse
import contextlib
import csv
import json
import os
import signal
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator

from truth import ROOT

from catalog import CASES, build, command

TURN = 0.1
FIELDS = ("set", "program", "truth", "real", "plain", "estimate", "low", "high", "cost",
          "unexplained", "unknown")


@dataclass
class Program:
    name: str
    truth: str  # false, true or none
    bug: list[str]
    fix: list[str]
    timed: bool  # it runs for a fixed time and prints its work, where the others do fixed work


def take_turns(commands: list[list[Any]], wrappers: list[list[Any]],
               turns: list[float]) -> list[tuple[float, str]]:
    """The user time of each, with its wrapper's, and its output. Only the command is stopped."""
    started, groups = [], []
    for wrapper, words in zip(wrappers, commands):
        started.append(subprocess.Popen(
            [*wrapper, "setsid", "sh", "-c", 'echo $$; exec "$@"', "sh", *words],
            stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True))
        assert started[-1].stdout
        groups.append(int(started[-1].stdout.readline()))
        os.killpg(groups[-1], signal.SIGSTOP)
    user: dict[int, float] = {}
    while len(user) < len(started):
        for index in set(range(len(started))) - set(user):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(groups[index], signal.SIGCONT)
                time.sleep(turns[index])
                os.killpg(groups[index], signal.SIGSTOP)
            pid, status, usage = os.wait4(started[index].pid, os.WNOHANG)
            if pid and status:
                raise RuntimeError(f"{commands[index]} failed")
            if pid:
                started[index].returncode, user[index] = status, usage.ru_utime
    return [(user[index], process.communicate()[0]) for index, process in enumerate(started)]


def time_left(program: Program, users: list[float], outputs: list[str]) -> float:
    """The fix's CPU time for the same work, over the bug's."""
    if not program.timed:
        return users[1] / users[0]
    bug, fix = ([int(word) for word in output.split()[1:]] for output in outputs)
    return users[1] / users[0] * statistics.mean(slow / fast for slow, fast in zip(bug, fix))


def run_pair(program: Program, memprof: Path, directory: Path) -> tuple[float, float]:
    """What the fix saves in plain runs, and in recorded ones. The bug's file is NAME.data."""
    pair = [program.bug, program.fix]
    users, outputs = zip(*take_turns(pair, [[], []], [TURN, TURN if program.timed else 0.7 * TURN]))
    plain = time_left(program, list(users), list(outputs))
    files = [directory / f"{program.name}{suffix}.data" for suffix in ("", "-fixed")]
    _, outputs = zip(*take_turns(
        pair, [[memprof, "record", "--measure", "-o", file, "--"] for file in files],
        [TURN, TURN if program.timed else TURN * min(max(plain, 0.1), 1)]))
    reports = [report_on(memprof, file) for file in files]
    times = [report["recording"]["user_seconds"] for report in reports]
    # For two thirds of each experiment one thread ran alone, and so at the pace of the fix.
    alone = reports[0]["experiments"]["seconds"] * 2 / 3 / times[0]
    return 1 - plain, 1 - (time_left(program, times, list(outputs)) - alone) / (1 - alone)


def report_on(memprof: Path, file: Path) -> Any:
    return json.loads(subprocess.run([memprof, "c2c", "--format", "json", "-i", file], check=True,
                                     capture_output=True).stdout)


def predict(report: dict[str, Any], truth: str) -> dict[str, Any]:
    """Add up the findings that the fix removes. With no finding, the prediction is no gain."""
    kept = ("true-sharing",) if truth == "false" else ()
    lines = [line for line in report["lines"] if line["verdict"] not in kept]
    row = {"cost": sum(line["cost"] for line in lines),
           "unexplained": ((report["experiments"] or {}).get("unexplained") or {}).get("estimate")}
    # Padding removes only a part of a mixed finding, which the report gives like this.
    gains = [(line["gain"], line["false_fraction"]["estimate"]
              if kept and line["verdict"] == "mixed" else 1) for line in lines if line["gain"]]
    if lines and not max(lines, key=lambda line: line["cost"])["gain"]:
        return row | {"unknown": next(line["gain_unknown"] for line in lines if not line["gain"])}
    return row | {key: sum(gain[key] * part for gain, part in gains)
                  for key in ("estimate", "low", "high")}


def score(program: Program, args: argparse.Namespace) -> dict[str, Any]:
    plain, real = run_pair(program, args.memprof, args.out_dir)
    report = report_on(args.memprof, args.out_dir / f"{program.name}.data")
    return {"set": "fresh" if args.fresh else "scoreboard", "program": program.name,
            "truth": program.truth, "real": real, "plain": plain} | predict(report, program.truth)


def programs(args: argparse.Namespace) -> Iterator[Program]:
    prefixes = tuple(args.names) or ("",)
    for row in (args.fresh / "truth.tsv").read_text().splitlines() if args.fresh else []:
        name, truth = row.split("\t")[:2]
        if name.startswith(prefixes):
            binary = str(args.fresh / "bin" / name)
            yield Program(name, truth, [binary], [binary + "_fixed"], False)
    for case in [] if args.fresh else CASES:
        if case.has_twin and case.name.startswith(prefixes):
            bug, fix = (command(case, build(case, args.out_dir, padded), args.seconds)
                        for padded in (False, True))
            truth = "none" if case.expect == "nothing" else "false"
            yield Program(case.name, truth, bug, fix, True)


def summarise(rows: list[dict[str, Any]]) -> str:
    known = [row for row in rows if "estimate" in row]
    errors = [abs(row["estimate"] - max(row["real"], 0)) for row in known]
    ranged = [row for row in known if row["high"]]
    held = sum(row["low"] <= max(row["real"], 0) <= row["high"] for row in ranged)
    harmless = [row["estimate"] for row in known if row["truth"] == "none"]
    return (f"{len(known)} of {len(rows)} have a figure; {sum(e <= 0.05 for e in errors)} are "
            f"within 5 points, and the worst is off by {100 * max(errors, default=0):.0f}\n"
            f"{held} of {len(ranged)} intervals hold the real saving; harmless sharing measures "
            f"{max(harmless, default=0):.1%} at most\n"
            f"the saving exceeds `cost` by over 2 points in "
            f"{sum(row['real'] > row['cost'] + 0.02 for row in rows if row['truth'] != 'none')} of "
            f"{sum(row['truth'] != 'none' for row in rows)} bugs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="only programs whose name starts like this")
    parser.add_argument("--fresh", type=Path, help="the directory of a fresh set")
    parser.add_argument("--memprof", type=Path, default=ROOT / "build" / "memprof")
    parser.add_argument("--seconds", type=float, default=4,
                        help="of each scoreboard run, half of which it is stopped for")
    parser.add_argument("--out-dir", type=Path, default=ROOT / "build" / "workloads")
    parser.add_argument("--csv", type=Path, help="where to write the rows, for plot_gains.py")
    args = parser.parse_args()
    args.out_dir.mkdir(parents=True, exist_ok=True)
    rows = []
    print(f"{'program':<44}{'real':>5}{'plain':>6}{'cost':>6}  predicted")
    for program in programs(args):
        rows.append(row := score(program, args))
        figure = row.get("unknown") or "{estimate:4.0%} ({low:.0%} to {high:.0%})".format(**row)
        print("{program:<44}{real:5.0%}{plain:6.0%}{cost:6.0%}  ".format(**row)
              + figure, flush=True)
    print("\n" + summarise(rows))
    if args.csv:
        with args.csv.open("w", newline="") as file:
            writer = csv.DictWriter(file, FIELDS)
            writer.writeheader()
            writer.writerows(rows)


if __name__ == "__main__":
    main()

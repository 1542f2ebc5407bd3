#!/usr/bin/env python3
"""Set the gains that --measure predicts against what the fixes really save.

It runs the scoreboard's programs that have a twin, or with --fresh those in a directory that is
laid out for fresh.py and has a fix for each program. Each is recorded once, between two timings.
"""

import argparse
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
FIELDS = ("set", "program", "truth", "real", "first", "second", "estimate", "low", "high", "cost",
          "unexplained", "unknown")


@dataclass
class Program:
    name: str
    truth: str  # false, true or none
    bug: list[str]
    fix: list[str]
    timed: bool  # it runs for a fixed time and prints its work, where the others do fixed work


def take_turns(program: Program, fix_turn: float) -> float:
    """What the fix saves. The two run in turns, so that the host's speed is the same for both."""
    turns, started = (TURN, TURN if program.timed else TURN * fix_turn), []
    for words in (program.bug, program.fix):
        started.append(subprocess.Popen(words, stdout=subprocess.PIPE, start_new_session=True))
        os.killpg(started[-1].pid, signal.SIGSTOP)
    user: dict[int, float] = {}
    while len(user) < 2:
        for index, process in enumerate(started):
            if index in user:
                continue
            os.killpg(process.pid, signal.SIGCONT)
            time.sleep(turns[index])
            os.killpg(process.pid, signal.SIGSTOP)
            pid, status, usage = os.wait4(process.pid, os.WNOHANG)
            if pid:
                process.returncode, user[index] = status, usage.ru_utime
    outputs = [process.communicate()[0] for process in started]
    if any(process.returncode for process in started):
        raise RuntimeError(f"{program.name} or its fix failed")
    if not program.timed:
        return 1 - user[1] / user[0]
    bug, fix = ([int(word) for word in output.split()[1:]] for output in outputs)
    return 1 - user[1] / user[0] * statistics.mean(slow / fast for slow, fast in zip(bug, fix))


def predict(report: dict[str, Any], truth: str) -> dict[str, Any]:
    """Add up the findings that the fix removes. With no finding, the prediction is no gain."""
    kept = ("true-sharing",) if truth == "false" else ()
    lines = [line for line in report["lines"] if line["verdict"] not in kept]
    row = {"cost": sum(line["cost"] for line in lines),
           "unexplained": ((report["experiments"] or {}).get("unexplained") or {}).get("estimate")}
    gains = [line["gain"] for line in lines if line["gain"]]
    if lines and not max(lines, key=lambda line: line["cost"])["gain"]:
        return row | {"unknown": next(line["gain_unknown"] for line in lines if not line["gain"])}
    return row | {key: sum(gain[key] for gain in gains) for key in ("estimate", "low", "high")}


def score(program: Program, args: argparse.Namespace) -> dict[str, Any]:
    first = take_turns(program, 0.7)
    report = json.loads(subprocess.run(
        [args.memprof, "c2c", "--measure", "--format", "json", "-i",
         args.out_dir / f"{program.name}.data", "--", *program.bug],
        check=True, capture_output=True).stdout)
    second = take_turns(program, 1 - min(max(first, 0), 0.9))
    return {"set": "fresh" if args.fresh else "scoreboard", "program": program.name,
            "truth": program.truth, "real": (first + second) / 2, "first": first,
            "second": second} | predict(report, program.truth)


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
            yield Program(case.name, "none" if case.expect == "nothing" else "false", bug, fix, True)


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
    parser.add_argument("names", nargs="*", help="only programs whose name starts with one of these")
    parser.add_argument("--fresh", type=Path, help="the directory of a fresh set")
    parser.add_argument("--memprof", type=Path, default=ROOT / "build" / "memprof")
    parser.add_argument("--seconds", type=float, default=2, help="of each scoreboard run")
    parser.add_argument("--out-dir", type=Path, default=ROOT / "build" / "workloads")
    parser.add_argument("--csv", type=Path, help="where to write the rows, for plot_gains.py")
    args = parser.parse_args()
    args.out_dir.mkdir(parents=True, exist_ok=True)
    rows = []
    print(f"{'program':<44}{'real':>5}{'timings':>11}{'cost':>6}  predicted")
    for program in programs(args):
        rows.append(row := score(program, args))
        figure = row.get("unknown") or "{estimate:4.0%} ({low:.0%} to {high:.0%})".format(**row)
        print("{program:<44}{real:5.0%}{first:6.0%}{second:5.0%}{cost:6.0%}  ".format(**row)
              + figure, flush=True)
    print("\n" + summarise(rows))
    if args.csv:
        with args.csv.open("w", newline="") as file:
            writer = csv.DictWriter(file, FIELDS)
            writer.writeheader()
            writer.writerows(rows)


if __name__ == "__main__":
    main()

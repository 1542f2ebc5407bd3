#!/usr/bin/env python3
"""Score memprof on programs that were written without sight of its source.

DIRECTORY has truth.tsv, whose rows begin with a name and false, true or none, and the programs
bin/NAME and, unless the truth is none, bin/NAME_fixed. They take no arguments.

The labels are checked first, by timing alone. A fix that saves under 5% of the CPU time does not
bear out its label, and its program is left out. Every other binary is then recorded once.
"""

import argparse
import json
import resource
import statistics
import subprocess
from pathlib import Path

from truth import ROOT

LEAST_SAVING = 0.05
VERDICTS = {"false": "false-sharing", "true": "true-sharing"}


def cpu_seconds(binary: Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([binary], check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def saving(bug: Path, fix: Path, pairs: int) -> float:
    return statistics.median(1 - cpu_seconds(fix) / cpu_seconds(bug) for _ in range(pairs))


def findings(binary: Path, args: argparse.Namespace) -> list[tuple[str, float]]:
    report = json.loads(subprocess.run(
        [args.memprof, "c2c", "--format", "json", "-i", args.out_dir / f"{binary.name}.data", "--",
         binary], check=True, capture_output=True).stdout)
    return [(line["verdict"], line["cost"]) for line in report["lines"]]


def judge(truth: str, bug: list[tuple[str, float]], fix: list[tuple[str, float]]) -> str:
    """Right means that the first finding is the truth, and that no false alarm comes after a fix.

    A program may have true sharing left after its fix, such as a queue's lock, but no false.
    """
    if truth == "none":
        return "FALSE ALARM" if bug else "right"
    first = bug[0][0] if bug else "nothing"
    if first != VERDICTS[truth]:
        return "OPPOSITE" if first in VERDICTS.values() else "WRONG"
    blamed = any(verdict in ("false-sharing", "mixed") for verdict, _ in fix)
    return "FALSE ALARM" if blamed else "right"


def shown(lines: list[tuple[str, float]]) -> str:
    return ", ".join(f"{verdict.split('-')[0]} {cost:.0%}" for verdict, cost in lines[:3]) or "-"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--memprof", type=Path, default=ROOT / "build" / "memprof")
    parser.add_argument("--out-dir", type=Path, default=ROOT / "build" / "fresh")
    parser.add_argument("--pairs", type=int, default=3, help="timed pairs; 0 trusts the labels")
    args = parser.parse_args()
    args.out_dir.mkdir(parents=True, exist_ok=True)
    outcomes = []
    print(f"{'program':<20}{'truth':<7}{'saved':>5}  {'outcome':<13}{'findings':<34}after the fix")
    for row in (args.directory / "truth.tsv").read_text().splitlines():
        name, truth = row.split("\t")[:2]
        bug, fix = (args.directory / "bin" / (name + end) for end in ("", "_fixed"))
        saved = saving(bug, fix, args.pairs) if truth != "none" and args.pairs else None
        print(f"{name:<20}{truth:<7}{'' if saved is None else f'{saved:.0%}':>5}  ", end="")
        if saved is not None and saved < LEAST_SAVING:
            print("left out", flush=True)
            continue
        before, after = findings(bug, args), [] if truth == "none" else findings(fix, args)
        outcomes.append(judge(truth, before, after))
        print(f"{outcomes[-1]:<13}{shown(before):<34}{shown(after)}", flush=True)
    print(f"\n{outcomes.count('right')} of {len(outcomes)} right, "
          f"{outcomes.count('OPPOSITE')} opposite, {outcomes.count('FALSE ALARM')} false alarms")


if __name__ == "__main__":
    main()

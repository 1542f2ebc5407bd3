#!/usr/bin/env python3
"""Score diff and the gate on each workload: run twice, and against its padded twin."""

import argparse
import json
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

from truth import ROOT

from catalog import CASES, Case, build, command

OUTCOMES = {0: "passed", 1: "undecided", 3: "failed"}


def gate(case: Case, name: str, args: argparse.Namespace) -> str:
    binary = build(case, args.out_dir, padded=name == "padded")
    return OUTCOMES[subprocess.run(
        [args.memprof, "c2c", "--fail-on", "false-sharing", "-i",
         args.out_dir / f"{case.name}-{name}.data", "--", *command(case, binary, args.seconds)],
        capture_output=True).returncode]


def diff(case: Case, name: str, args: argparse.Namespace) -> str:
    paths = [args.out_dir / f"{case.name}-{side}.data" for side in ("first", name)]
    counts = json.loads(subprocess.check_output(
        [args.memprof, "diff", "--format", "json", *paths], stderr=subprocess.DEVNULL))["counts"]
    return ", ".join(kind for kind in counts if counts[kind] and kind != "unchanged") or "no change"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memprof", type=Path, default=ROOT / "build" / "memprof")
    parser.add_argument("--out-dir", type=Path, default=ROOT / "build" / "workloads")
    parser.add_argument("--seconds", type=float, default=1)
    args = parser.parse_args()
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for case in (case for case in CASES if case.quick):
        guilty = case.expect == "false-sharing"
        subject = f"gate {'with' if guilty else 'without'} false sharing"
        answers = [(subject, gate(case, name, args)) for name in ("first", "second")]
        answers.append(("diff of two runs", diff(case, "second", args)))
        if guilty:
            answers.append(("gate without false sharing", gate(case, "padded", args)))
            answers.append(("diff with the fix", diff(case, "padded", args)))
        print(f"{case.name:44}", " | ".join(answer for _, answer in answers), flush=True)
        for question, answer in answers:
            totals[question][answer] += 1
    print()
    for question, tally in totals.items():
        print(f"{question:28}", "; ".join(f"{n} {answer}" for answer, n in tally.most_common()))


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Patch each program that has false sharing, rebuild it, and see whether the finding is gone."""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from truth import ROOT

from catalog import CASES
from patching import EXAMPLES, try_patch


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only cases whose name starts with one of these")
    parser.add_argument("--memprof", type=Path, default=ROOT / "build" / "memprof")
    parser.add_argument("--seconds", type=float, default=0.5, help="wall time of each run")
    args = parser.parse_args()
    args.memprof = args.memprof.resolve()
    builds: Counter[str] = Counter()
    programs: Counter[str] = Counter()
    for case in (*CASES, *EXAMPLES):
        if case.expect != "false-sharing" or not case.name.startswith(tuple(args.names) or ("",)):
            continue
        with tempfile.TemporaryDirectory() as directory:
            outcome, remark = try_patch(case, Path(directory), args.memprof, args.seconds)
        builds[outcome] += 1
        programs[outcome] += case.quick
        print(f"{case.name:<46}{outcome:<10}{remark}", flush=True)
    for title, counts in (("programs, in their first style", programs), ("builds", builds)):
        print(f"{counts.total()} {title}: {counts['fixed']} fixed, {counts['declined']} declined, "
              f"{counts['failed']} failed")
    return 1 if builds["failed"] or 10 * programs["fixed"] < 9 * programs.total() else 0


if __name__ == "__main__":
    sys.exit(main())

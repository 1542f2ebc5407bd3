#!/usr/bin/env python3
"""Patch each program that has false sharing, rebuild it, and see whether the finding is gone."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from truth import ROOT

from catalog import CASES, SOURCE_DIR, Case, command, compile_case, helpers, ran_side_by_side

EXAMPLES = [Case(source, source, compiler, ("-g", "-O2"), 2, False, "false-sharing", False, True)
            for source, compiler in (("net_stats.c", "gcc"), ("worker_pool.cpp", "g++"))]


def try_patch(case: Case, directory: Path, args: argparse.Namespace) -> tuple[str, str]:
    """The outcome, and a remark on it."""
    source = ROOT / "examples" / case.source if case in EXAMPLES else SOURCE_DIR / case.source
    for path in (source, *helpers(case)):
        shutil.copy(path, directory)
    source, binary = directory / case.source, directory / "program"
    compile_case(case, source, binary)
    words = ["--", *command(case, binary, args.seconds)]
    patch = subprocess.run([args.memprof, "c2c", "--format", "patch", "-o", "fix.diff", *words],
                           cwd=directory, check=True, capture_output=True, text=True)
    if not (directory / "fix.diff").read_bytes():
        reasons = [line.partition(" is left out: ")[2] for line in patch.stderr.splitlines()]
        return ("declined", max(reasons)) if any(reasons) else ("failed", "no finding")
    if subprocess.run(["git", "apply", "fix.diff"], cwd=directory).returncode:
        return "failed", "the patch does not apply"
    try:
        compile_case(case, source, binary)
    except subprocess.CalledProcessError:
        return "failed", "it does not compile without a warning"
    report = json.loads(subprocess.run([args.memprof, "c2c", "--format", "json", *words],
                                       cwd=directory, check=True, capture_output=True).stdout)
    left = [line for line in report["lines"] if line["verdict"] in ("false-sharing", "mixed")]
    if left or not ran_side_by_side(report):
        return "failed", f"{left[0]['object']} is left" if left else "the threads ran in turn"
    return "fixed", ""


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
            outcome, remark = try_patch(case, Path(directory), args)
        builds[outcome] += 1
        programs[outcome] += case.quick
        print(f"{case.name:<46}{outcome:<10}{remark}", flush=True)
    for title, counts in (("programs, in their first style", programs), ("builds", builds)):
        print(f"{counts.total()} {title}: {counts['fixed']} fixed, {counts['declined']} declined, "
              f"{counts['failed']} failed")
    return 1 if builds["failed"] or 10 * programs["fixed"] < 9 * programs.total() else 0


if __name__ == "__main__":
    sys.exit(main())

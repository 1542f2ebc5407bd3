#!/usr/bin/env python3
"""Measure what padding really saves, by timing each workload against its padded twin."""

import argparse
import statistics
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests" / "workloads"))

from catalog import CASES, Case, build, command  # noqa: E402


def _ops(case: Case, binary: Path, seconds: float) -> list[int]:
    """Run the binary, and return each worker's completed iterations."""
    output = subprocess.check_output(command(case, binary, seconds), text=True,
                                     timeout=seconds + 30)
    ops = [int(word) for word in output.removeprefix("ops").split()]
    if len(ops) != case.threads:
        raise RuntimeError(f"{binary.name} printed {output!r}, not {case.threads} counts")
    return ops


def paired_savings(case: Case, out_dir: Path, seconds: float, runs: int) -> list[float]:
    """For each pair of runs, the mean over workers of 1 - ops_bug / ops_twin."""
    bug, twin = build(case, out_dir), build(case, out_dir, padded=True)
    savings = []
    for run in range(runs):
        # Alternate the order, so that a drift in the machine's speed favours neither.
        order = (bug, twin) if run % 2 == 0 else (twin, bug)
        ops = {binary: _ops(case, binary, seconds) for binary in order}
        if 0 in ops[twin]:
            raise RuntimeError(f"a worker of {twin.name} did nothing in {seconds} s: run longer")
        savings.append(statistics.mean(1 - slow / fast for slow, fast in zip(ops[bug], ops[twin])))
    return savings


def saving(case: Case, out_dir: Path, seconds: float, runs: int) -> float:
    """The part of CPU time that padding saves: the median of paired runs."""
    return statistics.median(paired_savings(case, out_dir, seconds, runs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only cases whose name starts with one of these")
    parser.add_argument("--seconds", type=float, default=0.5, help="wall time of each run")
    parser.add_argument("--runs", type=int, default=5, help="pairs of runs for each case")
    parser.add_argument("--out-dir", type=Path, default=ROOT / "build" / "workloads")
    args = parser.parse_args()
    if args.seconds <= 0 or args.runs < 1:
        parser.error("--seconds and --runs must be positive")
    prefixes = tuple(args.names) or ("",)
    cases = [case for case in CASES if case.has_twin and case.name.startswith(prefixes)]
    if not cases:
        parser.error("no case with a twin has such a name")

    print(f"{'case':<44} {'expect':<14} {'saving':>6} {'least':>6} {'most':>6}")
    for case in cases:
        savings = paired_savings(case, args.out_dir, args.seconds, args.runs)
        print(f"{case.name:<44} {case.expect:<14} {statistics.median(savings):6.0%} "
              f"{min(savings):6.0%} {max(savings):6.0%}", flush=True)


if __name__ == "__main__":
    main()

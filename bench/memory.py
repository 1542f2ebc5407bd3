#!/usr/bin/env python3
"""Checks that the recorder's memory does not grow with the threads, processes and maps that end."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

ALLOWED_KB = 2048
IDENTITY_KB = 1  # what each binary may leave behind
# The kind of churn, how many times, and the spins that get each one sampled.
CASES = [("thread", 80000, 0), ("thread", 20000, 200000), ("fork", 20000, 0),
         ("fork", 20000, 200000), ("exec", 20000, 0), ("exec", 20000, 200000),
         ("binary", 4000, 200000), ("map", 400000, 2000)]


def measure(build: Path, case: tuple[str, int, int]) -> list[int]:
    """The recorder's kilobytes and descriptors after the warm-up, and both again at the end."""
    with tempfile.TemporaryDirectory() as directory:
        result = subprocess.run(
            [build / "memprof", "record", "--", build / "bench" / "churn", *map(str, case)],
            cwd=directory, env={"HOME": directory}, capture_output=True, text=True, check=True)
    return [int(word) for word in result.stdout.split()]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    build = parser.parse_args().build.resolve()
    print(f"{'churn':8}{'times':>8}{'spins':>8}{'KB before':>11}{'KB after':>10}"
          f"{'descriptors':>13}")
    missed = False
    for case in CASES:
        kind, count, spins = case
        before, _, after, descriptors = measure(build, case)
        grew = after - before > ALLOWED_KB + (IDENTITY_KB * count if kind == "binary" else 0)
        missed |= grew
        print(f"{kind:8}{count:8}{spins:8}{before:11}{after:10}{descriptors:13}"
              f"{'  GREW' if grew else ''}", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/env python3
"""Measure how much `memprof record` slows a program that keeps two cores busy.

`control` records nothing, and so shows the noise. `malloc` and `python` load the heap hook.
"""

import argparse
import statistics
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
KINDS = ("control", "compute", "memset", "memcpy", "read", "malloc", "python")
# Every object that this makes comes from malloc.
PYTHON = """import json, sys
for _ in range(int(sys.argv[1]) // 20):
    json.loads(json.dumps([{"id": n, "tags": [str(n), (n, 1.5)]} for n in range(100)]))"""


def wall(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.perf_counter() - start


def slowdowns(plain: list[str], recorded: list[str], pairs: int) -> list[float]:
    """Whole commands are timed, so the recorder's start and finish count too."""
    ratios = []
    for pair in range(pairs):
        order = (plain, recorded) if pair % 2 else (recorded, plain)
        times = {id(command): wall(command) for command in order}
        ratios.append(times[id(recorded)] / times[id(plain)] - 1)
    return ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=KINDS)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--seconds", type=float, default=2, help="length of each run")
    parser.add_argument("--pairs", type=int, default=21)
    parser.add_argument("--options", default="", help="more options for memprof record")
    args = parser.parse_args()
    busy = str(args.build / "bench" / "busy")
    record = [str(args.build / "memprof"), "record", *args.options.split(),
              "-o", str(args.build / "bench" / "overhead.data"), "--"]
    print(f"{'work':<10}{'median':>8}{'quartiles':>18}")
    for kind in args.kinds:
        if kind == "python":
            program = ["env", "PYTHONMALLOC=malloc", sys.executable, "-c", PYTHON]
        else:
            program = [busy, kind.replace("control", "compute")]
        units = int(40000 * args.seconds / min(wall([*program, "40000"]) for _ in range(3)))
        plain = [*program, str(units)]
        recorded = [*([] if kind == "control" else record), *plain]
        low, median, high = statistics.quantiles(slowdowns(plain, recorded, args.pairs))
        print(f"{kind:<10}{median:8.1%}{low:10.1%}{high:8.1%}", flush=True)


if __name__ == "__main__":
    main()

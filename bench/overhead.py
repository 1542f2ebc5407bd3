#!/usr/bin/env python3
"""Measure how much `memprof record` slows a program that keeps two cores busy.

`control` records nothing, and so shows the noise. The last three load the heap hook.

`wall` compares whole commands. `steadied` first divides each by the time that the program says it
would have taken undisturbed. That removes most of a shared host's noise, but also any slowdown that
hits every unit of work alike, as the heap hook's does.
"""

import argparse
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
KINDS = ("control", "compute", "memset", "memcpy", "read", "malloc", "python", "clang")
# Every object that this makes comes from malloc.
PYTHON = """import json, sys
for _ in range(int(sys.argv[1]) // 20):
    json.loads(json.dumps([{"id": n, "tags": [str(n), (n, 1.5)]} for n in range(100)]))"""


class Run(NamedTuple):
    wall: float
    steadied: float


def run(command: list[str]) -> Run:
    """Whole commands are timed, so the recorder's start and finish count too."""
    start = time.perf_counter()
    output = subprocess.check_output(command, stderr=subprocess.DEVNULL)
    wall = time.perf_counter() - start
    return Run(wall, wall / float(output or 1))


def slowdowns(plain: list[str], recorded: list[str], pairs: int) -> list[Run]:
    ratios = []
    for pair in range(pairs):
        order = (plain, recorded) if pair % 2 else (recorded, plain)
        runs = {id(command): run(command) for command in order}
        new, old = runs[id(recorded)], runs[id(plain)]
        ratios.append(Run(new.wall / old.wall - 1, new.steadied / old.steadied - 1))
    return ratios


def command_for(kind: str, busy: str, seconds: float) -> list[str]:
    if kind == "clang":
        return ["clang++", "-c", str(ROOT / "bench" / "unit.cpp"), "-o", "/dev/null"]
    program = (["env", "PYTHONMALLOC=malloc", sys.executable, "-c", PYTHON] if kind == "python"
               else [busy, kind.replace("control", "compute")])
    units = int(40000 * seconds / min(run([*program, "40000"]).wall for _ in range(3)))
    return [*program, str(units)]


def spread(values: list[float]) -> str:
    low, median, high = statistics.quantiles(values)
    return f"{median:10.1%}{low:8.1%}{high:8.1%}"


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
    print(f"{'work':<10}{'wall':>10}{'quartiles':>16}{'steadied':>10}{'quartiles':>16}")
    for kind in args.kinds:
        plain = command_for(kind, busy, args.seconds)
        recorded = [*([] if kind == "control" else record), *plain]
        ratios = slowdowns(plain, recorded, args.pairs)
        steadied = "" if kind in KINDS[-3:] else spread([r.steadied for r in ratios])
        print(f"{kind:<10}{spread([r.wall for r in ratios])}{steadied}", flush=True)


if __name__ == "__main__":
    main()

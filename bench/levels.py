#!/usr/bin/env python3
"""Measure how well levels and working sets are inferred, on patterns whose answer is known."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

KIB, MIB = 1 << 10, 1 << 20
# The pattern and its sizes, then the function to look at and the bytes that it keeps using.
CASES: list[tuple[str, list[int], str, int]] = [
    *(("chase", [size], "chase", size) for size in (16 * KIB, 256 * KIB, 8 * MIB, 256 * MIB)),
    *((pattern, [256 * MIB, 16 * KIB], function, size)
      for pattern in ("mix", "mix-in-one", "phases")
      for function, size in (("chase_small", 16 * KIB), ("chase", 256 * MIB))),
    *(("blocks", [256 * MIB, size], "sweep", size) for size in (16 * KIB, 256 * KIB)),
    *(("stream", [size], "sweep", size) for size in (8 * MIB, 256 * MIB)),
]


def ask(*command: object) -> Any:
    return json.loads(subprocess.run([*map(str, command), "--format", "json"], check=True,
                                     capture_output=True).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    memprof, program = options.build / "memprof", options.build / "bench" / "footprints"
    caches = sorted((cache["bytes"], cache["level"])
                    for cache in ask(memprof, "topology")["caches"])
    print("pattern     function     true KiB  level  right  N/A  wrong  estimate / truth")
    for pattern, sizes, function, truth in CASES:
        level = next((f"~L{number}" for size, number in caches if truth <= size), "~RAM")
        levels, ratios = [], []
        for _ in range(options.runs):
            with tempfile.TemporaryDirectory() as directory:
                data = Path(directory) / "memprof.data"
                subprocess.run([memprof, "record", "-o", data, "--", program, pattern, "400",
                                *map(str, sizes)], check=True, capture_output=True)
                rows = ask(memprof, "report", "-i", data, "--sort", "symbol,mem")["rows"]
            row = next((row for row in rows if row["symbol"] == function and row["working_set"]),
                       None)
            levels.append(row["mem"] if row else "N/A")
            ratios += [row["working_set"] / truth] if row else []
        right, unknown = levels.count(level), levels.count("N/A")
        print(f"{pattern:11} {function:12} {truth // KIB:8}  {level:5}  {right:5}  {unknown:3}  "
              f"{len(levels) - right - unknown:5}  "
              f"{min(ratios, default=0):.2f} to {max(ratios, default=0):.2f}", flush=True)


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Time memprof and perf on a real recording grown to ten million samples over a million lines.

MEMPROF_RECORDINGS names the real recordings, and MEMPROF_NEWER_PERF a second perf to try.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from grow import grow

ROOT = Path(__file__).resolve().parent.parent
SOURCE = "mem/c2c_coffeelake_false_sharing_6.8.perf.data"
KEYS = ["--sort", "mem,snoop,dcacheline"]
# What perf is given, and the memprof commands that are set against it.
RACES = [(["c2c", "report", "--stdio"], [["c2c"], ["c2c", "--show-all"]]),
         (["mem", "report", "--stdio", *KEYS], [["report", *KEYS]])]


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    rows: int


def measure(command: list[str], output: Path) -> Cost | None:
    """None if the command fails. GNU time forks from a small process, so the peak is its own."""
    peak = output.with_suffix(".peak")
    with output.open("wb") as out:
        start = time.perf_counter()
        status = subprocess.run(["time", "-f", "%M", "-o", str(peak), *command], stdout=out,
                                stderr=subprocess.DEVNULL).returncode
        seconds = time.perf_counter() - start
    with output.open("rb") as text:
        rows = sum(chunk.count(b"\n") for chunk in iter(lambda: text.read(1 << 20), b""))
    output.unlink()
    return Cost(seconds, int(peak.read_text()) / 1000, rows) if rows and not status else None


def show(name: str, cost: Cost, rival: Cost | None = None) -> None:
    against = (f"{rival.seconds / cost.seconds:8.0f}x{cost.megabytes / rival.megabytes:9.1%}"
               if rival else "")
    print(f"{name:<56}{cost.seconds:8.2f}{cost.megabytes:8.0f}{cost.rows:10}{against}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--runs", type=int, default=5, help="of memprof; the median is shown")
    parser.add_argument("--without-perf", action="store_true")
    args = parser.parse_args()
    if not os.environ.get("MEMPROF_RECORDINGS"):
        sys.exit("Set MEMPROF_RECORDINGS to the directory that holds " + SOURCE)
    perfs = [] if args.without_perf else [
        path for path in (shutil.which("perf"), os.environ.get("MEMPROF_NEWER_PERF")) if path]
    data, output = args.build / "bench" / "grown.data", args.build / "bench" / "grown.txt"
    data.parent.mkdir(parents=True, exist_ok=True)
    for samples in (10_000_000, 100_000_000):
        grow(Path(os.environ["MEMPROF_RECORDINGS"]) / SOURCE, data, samples, 1_000_000)
        os.sync()
        print(f"\n{f'{samples:,} samples, {data.stat().st_size / 1e6:,.0f} MB':<56}"
              " seconds      MB     lines    speed   memory")
        for theirs, ours in RACES:
            rivals = []
            for perf in perfs:
                version = subprocess.check_output([perf, "--version"], text=True).split()[-1]
                cost = measure([perf, *theirs, "-i", str(data)], output)
                if cost:
                    show(f"perf {version} {' '.join(theirs)}", cost)
                    rivals.append(cost)
                else:
                    print(f"perf {version} cannot read the file")
            for words in ours:
                command = [str(args.build / "memprof"), *words, "-i", str(data)]
                costs = sorted(filter(None, (measure(command, output) for _ in range(args.runs))))
                show("memprof " + " ".join(words), costs[len(costs) // 2],
                     min(rivals, default=None))
        perfs, args.runs = [], 1  # perf would need some 70 GB for the larger file
    data.unlink()


if __name__ == "__main__":
    main()

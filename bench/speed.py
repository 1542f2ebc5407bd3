#!/usr/bin/env python3
"""Time memprof and perf on large inputs.

grown   a real recording, grown to ten million samples over a million lines, then ten times that
spe     four million Arm SPE records
dwarf   a live recording of a C++ program with hundreds of megabytes of debug information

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
KEYS = "--sort mem,snoop,dcacheline"

# What perf is given, if anything, and what memprof is.
Race = tuple[str, str]
GROWN: list[Race] = [("c2c report --stdio", "c2c"),
                     ("c2c report --stdio --show-all", "c2c --show-all"),
                     (f"mem report --stdio {KEYS}", f"report {KEYS}")]
SPE: list[Race] = [("c2c report --stdio", "c2c"),
                   ("mem report --stdio --sort mem", "report --sort mem"),
                   ("report --stdio --itrace=M --mem-mode --sort mem", "report --sort mem")]
DWARF: list[Race] = [("", "report --sort symbol"), ("", "report --sort srcline"),
                     ("", "report --sort type,data"), ("", "c2c --show-all")]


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
    print(f"{name:<60}{cost.seconds:8.2f}{cost.megabytes:8.0f}{cost.rows:10}{against}", flush=True)


def run_races(title: str, data: Path, races: list[Race], memprof: Path, perfs: list[str],
              runs: int) -> None:
    os.sync()
    print(f"\n{title:<60} seconds      MB     lines    speed   memory")
    output = data.with_suffix(".txt")
    for theirs, ours in races:
        rivals = []
        for perf in perfs if theirs else ():
            version = subprocess.check_output([perf, "--version"], text=True).split()[-1]
            cost = measure([perf, *theirs.split(), "-i", str(data)], output)
            if cost:
                show(f"perf {version} {theirs}", cost)
                rivals.append(cost)
            else:
                print(f"perf {version} failed: {theirs}")
        command = [str(memprof), *ours.split(), "-i", str(data)]
        costs = sorted(filter(None, (measure(command, output) for _ in range(runs))))
        if len(costs) < runs:
            sys.exit("This failed: " + " ".join(command))
        show(f"memprof {ours}", costs[runs // 2], min(rivals, default=None))
    data.unlink()


def megabytes(path: Path) -> str:
    return f"{path.stat().st_size / 1e6:,.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("inputs", nargs="*", default=("grown", "spe", "dwarf"))
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--runs", type=int, default=5, help="of memprof; the median is shown")
    parser.add_argument("--without-perf", action="store_true")
    args = parser.parse_args()
    perfs = [] if args.without_perf else [
        path for path in (shutil.which("perf"), os.environ.get("MEMPROF_NEWER_PERF")) if path]
    memprof, data = args.build / "memprof", args.build / "bench" / "speed.data"
    data.parent.mkdir(parents=True, exist_ok=True)
    if "spe" in args.inputs:
        subprocess.run([sys.executable, "-m", "support.recordings.long_trace", data.resolve(),
                        "4000000"], cwd=ROOT / "tests", check=True)
        run_races(f"4,000,000 SPE records, {megabytes(data)}", data, SPE, memprof, perfs, args.runs)
    if "dwarf" in args.inputs:
        program = args.build / "bench" / "large"
        subprocess.run([memprof, "record", "-N", "-o", data, "--", program], check=True)
        run_races(f"a program of {megabytes(program)}", data, DWARF, memprof, [], args.runs)
    if "grown" not in args.inputs:
        return
    if not os.environ.get("MEMPROF_RECORDINGS"):
        sys.exit("Set MEMPROF_RECORDINGS to the directory that holds " + SOURCE)
    # For the larger file perf would need over 100 GB, and --show-all would have more rows.
    for samples, races, rivals, runs in ((10_000_000, GROWN, perfs, args.runs),
                                         (100_000_000, GROWN[::2], list[str](), 1)):
        grow(Path(os.environ["MEMPROF_RECORDINGS"]) / SOURCE, data, samples, 1_000_000)
        run_races(f"{samples:,} samples, {megabytes(data)}", data, races, memprof, rivals, runs)


if __name__ == "__main__":
    main()

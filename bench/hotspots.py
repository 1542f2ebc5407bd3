#!/usr/bin/env python3
"""Score the latency hotspots on programs whose cause is known.

DIRECTORY has manifest.json, a list of programs. Each has a name, a source, a compiler with its
flags, and a cause: an action such as split-struct, or none. It may have libs. Unless the cause is
none, -DFIXED builds the twin in which that fix is made.

A run is right if the first fix of the first hotspot is the cause, or if there is no cause and no
hotspot has a fix. A twin is "clean" if no hotspot has a fix, and "same" if the function that was
blamed is still told to make the fix that it has made.
"""

import argparse
import json
import subprocess
from collections import Counter
from pathlib import Path
from typing import Any

from fresh import saving
from truth import ROOT

Hotspot = dict[str, Any]


def build(program: dict[str, str], args: argparse.Namespace, fixed: bool) -> Path:
    binary: Path = args.out_dir / (program["name"] + "_fixed" * fixed)
    subprocess.run([*program["compiler"].split(), *["-DFIXED"] * fixed,
                    args.directory / program["source"], "-o", binary,
                    *(program.get("libs") or "").split()], check=True)
    return binary


def advised(binary: Path, args: argparse.Namespace) -> list[Hotspot]:
    report = json.loads(subprocess.run(
        [args.memprof, "report", "--format", "json", "-i", f"{binary}.data", "--", binary],
        check=True, capture_output=True).stdout)
    return [hotspot for hotspot in report["hotspots"] if hotspot["fixes"]]


def first_action(hotspots: list[Hotspot]) -> str:
    return str(hotspots[0]["fixes"][0]["action"]) if hotspots else "none"


def judge_twin(cause: str, blamed: list[Hotspot], left: list[Hotspot]) -> str:
    function = blamed[0]["symbol"] if blamed else None
    if any(hotspot["symbol"] == function and first_action([hotspot]) == cause for hotspot in left):
        return "same"
    return "other" if left else "clean"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--memprof", type=Path, default=ROOT / "build" / "memprof")
    parser.add_argument("--out-dir", type=Path, default=ROOT / "build" / "hotspots")
    parser.add_argument("--runs", type=int, default=10, help="of each program; its twin gets one")
    parser.add_argument("--pairs", type=int, default=3, help="timed pairs; 0 trusts the labels")
    args = parser.parse_args()
    args.out_dir.mkdir(parents=True, exist_ok=True)
    right: Counter[bool] = Counter()
    twins: Counter[str] = Counter()
    print(f"{'program':<18}{'cause':<19}{'saved':>5}  {'first fix':<42}twin")
    for program in json.loads((args.directory / "manifest.json").read_text()):
        cause, binary = program["cause"], build(program, args, False)
        runs = [advised(binary, args) for _ in range(args.runs)]
        answers = Counter(map(first_action, runs))
        right.update(first_action(run) == cause for run in runs)
        saved = twin = ""
        if cause != "none":
            fixed = build(program, args, True)
            left = advised(fixed, args)
            twins[twin := judge_twin(cause, runs[-1], left)] += 1
            twin += "".join(f", {first_action([each])} {each['share']:.0%}" for each in left)
            saved = f"{saving(binary, fixed, args.pairs):.0%}" if args.pairs else ""
        shown = ", ".join(f"{action} x{count}" for action, count in answers.most_common())
        print(f"{program['name']:<18}{cause:<19}{saved:>5}  {shown:<42}{twin}", flush=True)
    print(f"\n{right[True]} of {right.total()} runs right. Twins: {twins['clean']} clean, "
          f"{twins['other']} with other advice, {twins['same']} with the same.")


if __name__ == "__main__":
    main()

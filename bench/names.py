#!/usr/bin/env python3
"""Score the names of data as right, absent or wrong, over many compilers and their options."""

import argparse
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

from truth import ROOT

from naming import score

NATIVE = [f"{compiler} {flags}" for compiler in ("gcc", "clang")
          for flags in ("-O0", "-O1", "-O2", "-O3", "-Os", "-O2 -gdwarf-4 -no-pie")] + [
    "gcc -O2 -flto", "gcc -O3 -flto",
    *(f"{compiler} -O2 -ffunction-sections -fuse-ld={linker} -Wl,--icf=all"
      for compiler, linker in (("gcc", "gold"), ("clang", "lld")) if shutil.which(f"ld.{linker}"))]
STYLES = {"shapes.c": NATIVE, "shapes.cpp": NATIVE, "folded.cpp": NATIVE,
          "regions.c": [f"{style} -fopenmp" for style in NATIVE],
          "shapes.rs": ["rustc -Copt-level=1", "rustc -Copt-level=2", "rustc -O -Ccodegen-units=1"],
          "shapes.go": ["go", "go -trimpath", "go -buildmode=pie"]}
RESULTS = ("right", "absent", "unsampled", "wrong")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only programs whose name starts with these")
    parser.add_argument("--memprof", type=Path, default=ROOT / "build" / "memprof")
    parser.add_argument("--verbose", action="store_true", help="also list the absent names")
    args = parser.parse_args()
    total: Counter[str] = Counter()
    print(f"{'program':<14}" + "".join(f"{result:>11}" for result in RESULTS))
    for source, styles in STYLES.items():
        counts: Counter[str] = Counter()
        for style in styles if source.startswith(tuple(args.names) or ("",)) else ():
            with tempfile.TemporaryDirectory() as directory:
                outcomes = score(args.memprof.resolve(), ROOT / "tests" / "programs" / source,
                                 style, Path(directory))
            counts.update(outcome.result for outcome in outcomes)
            for outcome in outcomes:
                if outcome.result == "wrong" or (args.verbose and not outcome.passes):
                    print(f"  {outcome.result}: {outcome.srcline}, {style}: {outcome.names}")
        print(f"{source:<14}" + "".join(f"{counts[result]:11}" for result in RESULTS), flush=True)
        total += counts
    print(f"{'all':<14}" + "".join(f"{total[result]:11}" for result in RESULTS))
    return 1 if total["wrong"] else 0


if __name__ == "__main__":
    sys.exit(main())

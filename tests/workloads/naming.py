"""Scores the names of data in a program whose lines say what is true of them.

    // is: NAME | NAME       the line's atomic access has one of these names
    // may be: NAME          the same, or it has none
    // never: WORD           no name anywhere has this word
    // somewhere: NAME       some access has this name, though its line may be another's
    // nothing else: in this file   each name with a hundredth of the samples is in some mark
"""

import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from catalog import GO_CACHE

NAMELESS = re.compile(r"0x[0-9a-f]+|N/A|~somewhere in .*|heap block from .* \+0x[0-9a-f]+")
MARK = re.compile(r"// (is|may be|never|somewhere|nothing else): (.*)")


@dataclass(frozen=True)
class Outcome:
    srcline: str
    kind: str
    result: str  # right, absent, unsampled or wrong
    names: tuple[str, ...]

    @property
    def passes(self) -> bool:
        return self.result == "right" or (self.result == "absent" and self.kind == "may be")


def compile_program(source: Path, style: str, binary: Path) -> None:
    compiler, *flags = style.split()
    if compiler == "go":
        words = ["go", "build", *flags, "-o", str(binary), str(source)]
    elif compiler == "rustc":
        words = ["rustc", "-g", "--edition=2021", *flags, str(source), "-o", str(binary)]
    else:
        if source.suffix == ".cpp":
            compiler, flags = {"gcc": "g++", "clang": "clang++"}[compiler], ["-std=c++17", *flags]
        words = [compiler, "-g", "-pthread", *flags, str(source), "-o", str(binary)]
    subprocess.run(words, check=True, env=os.environ | {"GOCACHE": str(GO_CACHE)})


def judge(srcline: str, kind: str, truth: str, rows: list[tuple[str, str]]) -> Outcome:
    names = {name for line, name in rows if line == srcline or kind in ("never", "somewhere")}
    given = {name for name in names if not NAMELESS.fullmatch(name)}
    if kind == "never":
        given = {name for name in given if truth in name}
        result = "wrong" if given else "right"
    elif kind == "somewhere":
        given &= set(truth.split(" | "))
        result = "right" if given else "absent"
    else:
        result = "wrong" if given - set(truth.split(" | ")) else "right" if given else "absent"
    return Outcome(srcline, kind, result if names else "unsampled", tuple(sorted(given)))


def score(memprof: Path, source: Path, style: str, directory: Path) -> list[Outcome]:
    """Builds and records the program, and judges each of its marks."""
    binary, home = directory / source.stem, os.environ | {"HOME": str(directory)}
    compile_program(source, style, binary)
    report = json.loads(subprocess.run(
        [memprof, "report", "--sort", "srcline,locked,data", "--format", "json", "--", binary],
        cwd=directory, env=home, check=True, capture_output=True).stdout)
    atomic = [row for row in report["rows"] if row["locked"] == "Yes"]
    rows = [(row["srcline"], row["data"]) for row in atomic]
    marks = [(f"{source.name}:{number}", mark[1], mark[2])
             for number, line in enumerate(source.read_text().splitlines(), 1)
             if (mark := MARK.search(line))]
    true = {name for _, kind, truth in marks if kind != "never" for name in truth.split(" | ")}
    others = tuple({row["data"] for row in atomic
                    if row["share"] >= 0.01 and not NAMELESS.fullmatch(row["data"])} - true)
    return [Outcome(srcline, kind, "wrong" if others else "right", others) if kind == "nothing else"
            else judge(srcline, kind, truth, rows) for srcline, kind, truth in marks]

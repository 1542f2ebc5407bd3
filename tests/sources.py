"""Building test programs with a chosen compiler, and finding the lines that they mark."""

import re
import subprocess

from runner import ROOT

PROGRAMS = ROOT / "tests" / "programs"


def build(source, directory, style="gcc -O2"):
    """`style` is a C compiler and its flags. C++ gets that compiler's sibling."""
    compiler, *flags = style.split()
    if source.suffix == ".cpp":
        compiler, flags = {"gcc": "g++", "clang": "clang++"}[compiler], ["-std=c++17", *flags]
    output = directory / source.stem
    subprocess.run([compiler, "-g", "-pthread", *flags, source, "-o", output], check=True)
    return output


def marks(name, pattern):
    """The matches of a pattern in a file of tests/programs, by "file:line"."""
    lines = enumerate((PROGRAMS / name).read_text().splitlines(), 1)
    return {f"{name}:{at}": found for at, line in lines if (found := re.search(pattern, line))}


def marked(name, marker):
    srcline, = marks(name, f"// line: {marker}$")
    return srcline

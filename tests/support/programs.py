"""Building test programs with a chosen compiler, and finding the lines that they mark."""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile

from support.runner import ROOT

PROGRAMS = ROOT / "tests" / "programs"


def compile_once(command, output):
    """Runs a compiler, unless an earlier run made the same program from the project's own files."""
    words = " ".join(map(str, command))
    if tempfile.gettempdir() in words.replace(str(ROOT), "") or "split-dwarf" in words:
        subprocess.run([*command, "-o", output], check=True)
        return output
    inputs = [*PROGRAMS.iterdir(), *(ROOT / "tests" / "workloads").glob("*.[ch]*"),
              *(ROOT / "examples").iterdir()]
    state = f"{words} {max(path.stat().st_mtime_ns for path in inputs)}"
    kept = ROOT / "build" / "programs" / hashlib.sha1(state.encode()).hexdigest()
    if not kept.exists():
        kept.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run([*command, "-o", f"{kept}.{os.getpid()}"], check=True)
        os.replace(f"{kept}.{os.getpid()}", kept)
    shutil.copy(kept, output)
    return output


def build(source, directory, style="gcc -O2"):
    """`style` is a C compiler and its flags. For C++, gcc stands for g++ and clang for clang++."""
    compiler, *flags = style.split()
    if source.suffix == ".cpp":
        compiler, flags = {"gcc": "g++", "clang": "clang++"}[compiler], ["-std=c++17", *flags]
    return compile_once([compiler, "-g", "-pthread", *flags, source], directory / source.stem)


def marks(name, pattern):
    """The matches of a pattern in a file of tests/programs, by "file:line"."""
    lines = enumerate((PROGRAMS / name).read_text().splitlines(), 1)
    return {f"{name}:{at}": found for at, line in lines if (found := re.search(pattern, line))}


def marked(name, marker):
    srcline, = marks(name, f"// line: {marker}$")
    return srcline

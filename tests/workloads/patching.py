"""Patches a copy of a program, rebuilds it, and sees whether its false sharing is gone."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from catalog import SOURCE_DIR, Case, command, compile_case, helpers, ran_side_by_side

EXAMPLES = [Case(source, source, compiler, ("-g", "-O2"), 2, False, "false-sharing", False, True)
            for source, compiler in (("net_stats.c", "gcc"), ("worker_pool.cpp", "g++"))]


def try_patch(case: Case, directory: Path, memprof: Path, seconds: float) -> tuple[str, str]:
    """The outcome, and a remark on it."""
    source = (SOURCE_DIR.parent.parent / "examples" if case in EXAMPLES
              else SOURCE_DIR) / case.source
    for path in (source, *helpers(case)):
        shutil.copy(path, directory)
    source, binary = directory / case.source, directory / "program"
    compile_case(case, source, binary)
    home = os.environ | {"HOME": str(directory)}
    words = ["--", *command(case, binary, seconds)]
    patch = subprocess.run([memprof, "c2c", "--format", "patch", "-o", "fix.diff", *words],
                           cwd=directory, env=home, check=True, capture_output=True, text=True)
    if not (directory / "fix.diff").read_bytes():
        reasons = [line.partition(" is left out: ")[2] for line in patch.stderr.splitlines()]
        return ("declined", max(reasons)) if any(reasons) else ("failed", "no finding")
    if subprocess.run(["patch", "-s", "-p1", "-i", "fix.diff"], cwd=directory).returncode:
        return "failed", "the patch does not apply"
    try:
        compile_case(case, source, binary)
    except subprocess.CalledProcessError:
        return "failed", "it does not compile without a warning"
    report = json.loads(subprocess.run([memprof, "c2c", "--format", "json", *words],
                                       cwd=directory, env=home, check=True,
                                       capture_output=True).stdout)
    left = [line for line in report["lines"] if line["verdict"] in ("false-sharing", "mixed")]
    if left or not ran_side_by_side(report):
        return "failed", f"{left[0]['object']} is left" if left else "the threads ran in turn"
    return "fixed", ""

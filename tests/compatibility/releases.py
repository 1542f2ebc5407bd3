"""The releases that today's build must stay compatible with, and how to build one.

Two promises are tested against each. A program written for a release keeps working: its commands,
flags, exit codes, JSON fields and library. And a recording that a release made opens whole.
Verdicts and costs are not compared, since a later release may correct them.
"""

import fcntl
import os
import shutil
import subprocess
from collections import namedtuple

import pytest

from support.runner import ROOT

Release = namedtuple("Release", "commit json_schema")

RELEASES = [
    Release("996e832", json_schema=1),
]

QUICK_FLAGS = "-O0"
TARGETS = ["all", "build/tests/memprof-simulated"]


def run(*argv, **options):
    """Run a tool, free of the variables that an enclosing make has set. It must succeed."""
    options.setdefault("env", {"PATH": os.environ["PATH"]})
    result = subprocess.run(list(map(str, argv)), capture_output=True, text=True, timeout=900,
                            **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def _unpack(commit, tree):
    git = ["git", "-c", f"safe.directory={ROOT}", f"--git-dir={ROOT / '.git'}"]
    if not shutil.which("git") or subprocess.run(
            [*git, "cat-file", "-e", f"{commit}^{{commit}}"], capture_output=True).returncode:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"the git history here lacks the release {commit}: use a full clone")
    shutil.rmtree(tree, ignore_errors=True)
    tree.mkdir()
    run(*git, "archive", "-o", tree / "source.tar", commit)
    run("tar", "-xf", "source.tar", cwd=tree)


def build(release):
    """The release's source tree, with its programs in build/. It is kept for later runs."""
    tree = ROOT / "build" / "releases" / release.commit
    tree.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{tree}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (tree / "built").exists():
            _unpack(release.commit, tree)
            run("make", f"-j{len(os.sched_getaffinity(0))}", f"CFLAGS={QUICK_FLAGS}", *TARGETS,
                cwd=tree)
            (tree / "built").touch()
    return tree

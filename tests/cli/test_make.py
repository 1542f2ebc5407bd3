"""What make prints, how many jobs it runs, and the order of several goals."""

import os
import re
import subprocess

import pytest

from support.runner import ROOT

SOURCE = "examples/net_stats.c"


@pytest.fixture
def make(plain_build, tmp_path):
    """Runs the project's Makefile, with tmp_path/build as its build directory."""
    def run(*args, status=0, **env):
        result = subprocess.run(["make", f"BUILD={tmp_path}/build", *map(str, args)], cwd=ROOT,
                                env={"PATH": os.environ["PATH"], **env}, text=True, timeout=120,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        assert result.returncode == status, result.stdout
        return result.stdout
    return run


@pytest.fixture
def example(tmp_path):
    return tmp_path / "build" / "examples" / "net_stats"


def test_one_short_line_a_file(make, example):
    assert make(example) == f"CC {SOURCE}\n"
    assert f"-pthread {SOURCE} -o {example}" in make("-B", "V=1", example)
    assert make("-B", "-s", example) == ""


@pytest.mark.parametrize("args, env, jobs", [
    ([], {}, len(os.sched_getaffinity(0))), (["-j1"], {}, 1), (["-j7"], {}, 7),
    ([], {"MAKEFLAGS": "-j1"}, 1), ([], {"MAKEFLAGS": "-j7"}, 7)])
@pytest.mark.parametrize("goals", [["flags"], ["absolute-places", "flags"]])
def test_it_uses_every_cpu_unless_told_otherwise(make, tmp_path, goals, args, env, jobs):
    (tmp_path / "flags.mk").write_text('ifeq ($(MAKECMDGOALS),flags)\n'
                                       'flags: ; @echo "$$MAKEFLAGS"\nendif\n')
    said = make(*args, *goals, MAKEFILES=tmp_path / "flags.mk", **env)
    assert (re.findall(r"-j(\d+)", said) or ["1"]) == [str(jobs)] and "warning" not in said


def test_goals_run_in_the_order_given(make, example):
    make(example)
    assert make("-j4", "clean", example).endswith(f"CC {SOURCE}\n") and example.exists()
    make("-j4", example, "clean")
    assert not example.exists()


@pytest.mark.parametrize("fails", [False, True])
def test_deps_come_first_and_show_only_errors(make, example, tmp_path, fails):
    apt = tmp_path / "apt-get"
    apt.write_text(f'#!/bin/sh\ntest "$1" = update && exit\necho Unpacking; exit {int(fails)}\n')
    apt.chmod(0o755)
    said = make("SUDO=", "deps-build", example, status=2 * fails,
                PATH=f"{tmp_path}:{os.environ['PATH']}").splitlines()
    assert said[0].startswith("INSTALL") and said[1] == ("Unpacking" if fails else f"CC {SOURCE}")
    assert example.exists() != fails

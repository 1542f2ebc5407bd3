"""A recording with few samples says why, in the same words wherever it is complained of."""

import os
import shutil
import signal
import subprocess

import pytest

from support.processes import children_of, stat_of, wait_for

SOFT = ("--engine", "soft")
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="it takes root")


def flat(text):
    return " ".join(text.lower().split())


def assert_all_say(memprof, recorded, cause):
    gate = memprof("c2c", "--fail-on", "any", status=1)
    for text in (recorded.stderr, gate.stdout, gate.stderr, memprof("report").stdout,
                 memprof("report", "--sort", "symbol").stdout):
        assert cause in flat(text)


@pytest.mark.parametrize("mode, cause", [("threads", "ended too soon"),
                                         ("processes", "ended too soon"),
                                         ("kernel", "mostly in the kernel")])
@pytest.mark.alone
def test_work_that_the_timer_misses(memprof, program, mode, cause):
    recorded = memprof("record", *SOFT, "-F", "200", program("seldom_sampled.c"), mode)
    assert_all_say(memprof, recorded, cause)


def test_a_program_that_sleeps(memprof):
    assert_all_say(memprof, memprof("record", *SOFT, "sleep", "1"), "mostly slept")


def test_the_cause_is_given_once_in_one_step(memprof):
    for options in ([], ["--format", "json"]):
        result = memprof("c2c", *SOFT, *options, "--", "sleep", "1")
        assert flat(result.stdout + result.stderr).count("mostly slept") == 1


def test_enough_samples_need_no_cause(memprof, program):
    recorded = memprof("record", *SOFT, "-F", "2000", program("scenes.c"))
    assert "too few" not in recorded.stderr and "Too few" not in memprof("report").stdout


@pytest.fixture
def privileged(user_memprof):
    """privileged(mode) gives the ordinary user a copy of `true` that belongs to root."""
    if os.statvfs(user_memprof.directory).f_flag & os.ST_NOSUID:
        pytest.skip("the file system ignores setuid")

    def install(mode):
        copy = user_memprof.install(shutil.which("true")).rename(user_memprof.directory / "raised")
        copy.chmod(mode)
        return copy
    return install


@as_root
@pytest.mark.parametrize("mode", [0o4755, 0o2755, 0o711], ids=oct)
@pytest.mark.parametrize("parent", [[], ["sh", "-c", '"$0"; exit']])
def test_a_program_that_gains_privileges(user_memprof, privileged, mode, parent):
    recorded = user_memprof("record", *SOFT, *parent, privileged(mode))
    assert_all_say(user_memprof, recorded, "setuid")
    assert "ran raised" in flat(recorded.stderr) and "ran raised" in user_memprof("c2c").stdout


@as_root
def test_a_privileged_child_is_named_beside_enough_samples(user_memprof, privileged, program):
    user_memprof("record", *SOFT, "-F", "2000", "sh", "-c", '"$0"; "$1"', privileged(0o4755),
                 user_memprof.install(program("scenes.c")))
    report = flat(user_memprof("report").stdout)
    assert "ran raised was not sampled" in report and "to rely on" not in report


@as_root
def test_setuid_is_not_blamed_where_it_changes_nothing(memprof, privileged):
    assert "setuid" not in memprof("record", *SOFT, privileged(0o4755)).stderr


def attach_until(memprof, pid, condition):
    with memprof.start("record", *SOFT, "-p", pid) as recorder:
        try:
            wait_for((memprof.directory / "memprof.data").exists)
            condition()
        finally:
            recorder.send_signal(signal.SIGINT)
        return memprof.finish(recorder)


@pytest.mark.parametrize("child_ends", [False, True])
def test_work_in_children_that_were_there_already(memprof, program, child_ends):
    with subprocess.Popen(["sh", "-c", '"$0" endless; read line', program("scenes.c")],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        child = int(parent.stdout.readline())

        def work():
            enough = int(stat_of(child)[11]) + 15
            wait_for(lambda: int(stat_of(child)[11]) >= enough)
            if child_ends:
                os.kill(child, signal.SIGKILL)
                wait_for(lambda: not children_of(parent.pid))

        try:
            recorded = attach_until(memprof, parent.pid, work)
        finally:
            for pid in children_of(parent.pid):
                os.kill(pid, signal.SIGKILL)
    assert_all_say(memprof, recorded, "the work is in children")


def test_idle_children_are_not_blamed(memprof):
    with subprocess.Popen(["sh", "-c", "cat; exit"], stdin=subprocess.PIPE) as parent:
        wait_for(lambda: children_of(parent.pid))
        recorded = memprof("record", *SOFT, "-p", parent.pid, "--duration", "0.5")
    assert_all_say(memprof, recorded, "mostly slept")

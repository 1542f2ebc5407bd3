"""The recorder forgets what has ended, and nothing else."""

import os
import subprocess

import pytest

from support.reports import tally

OWN_PIDS = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc"]


@pytest.mark.parametrize("kind, count", [("exec", 2400), ("map", 80000)])
def test_memory_does_not_grow(memprof, plain_build, program, kind, count):
    """Keeping all that had ended would take over 12 MB more."""
    printed = memprof("record", "--", program("churn.c"), kind, count, 2000).stdout
    before, after = (int(line.split()[0]) for line in printed.splitlines())
    assert before > 0 and after - before < 8000


def test_binaries_are_closed_and_kept_in_the_cache(memprof, program, tmp_path):
    script = ('./first spin 0 100000000 && rm first && '
              'for kind in binary fork fork fork; do "$0" $kind 400 >/dev/null; sleep 0.2; done && '
              'ls /proc/$PPID/fd')
    memprof.install(program("churn.c", "-O1", name="first"))
    assert len(memprof("record", "--", "sh", "-c", script, program("churn.c")).stdout.split()) < 300
    assert tally(memprof, tmp_path / "memprof.data", "dso,symbol")["first", "spin"] > 0


def test_a_closed_binary_is_opened_again(memprof, program, tmp_path):
    script = './again spin 0 && "$0" binary 600 && "$0" exec 600 && ./again spin 0 100000000'
    memprof.install(program("churn.c", "-O1", name="again"))
    memprof("record", "--", "sh", "-c", script, program("churn.c"))
    assert tally(memprof, tmp_path / "memprof.data", "dso,data")["again", "counter"] > 0


def test_a_process_outlives_its_main_thread(memprof, program, tmp_path):
    memprof("record", program("lifetimes.c"), "main-ends-first")
    assert tally(memprof, tmp_path / "memprof.data", "data")["survivor"] > 0


@pytest.mark.parametrize("descriptors", [None, 150], ids=["inherited", "an event a thread"])
def test_a_thread_that_calls_exec_is_still_sampled(memprof, program, tmp_path, descriptors):
    runner = memprof.under("prlimit", f"--nofile={descriptors}") if descriptors else memprof
    with subprocess.Popen([program("lifetimes.c"), "thread-execs"],
                          stdout=subprocess.PIPE) as target:
        try:
            assert target.stdout.readline() == b"ready\n"
            runner("record", "-p", target.pid, "--", "sh", "-c",
                   f"kill -USR1 {target.pid}; cat /proc/{os.getpid()}/fd/{target.stdout.fileno()}")
        finally:
            target.kill()
    assert tally(memprof, tmp_path / "memprof.data", "data")["survivor"] > 0


def test_a_reused_tid_gets_its_own_thread_pointer(memprof, program, tmp_path):
    if subprocess.run([*OWN_PIDS, "sh", "-c", "echo 9 >/proc/sys/kernel/ns_last_pid"]).returncode:
        pytest.skip("this needs a pid namespace of its own")
    result = memprof.under(*OWN_PIDS)("record", program("lifetimes.c"), "reuse-tid")
    assert result.stdout.split() == ["500", "500"]
    rows = tally(memprof, tmp_path / "memprof.data", "data,dcacheline")
    assert len({line for name, line in rows if name == "own"}) == 2

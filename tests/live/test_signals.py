"""Signals while recording: each reaches the command once, and the command decides what follows."""

import contextlib
import os
import pty
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.processes import children_of, stat_of, wait_for
from support.reports import tally

LAST = signal.SIGRTMAX - 1
# The kernel queues these, where it merges two of a standard signal that come at once.
QUEUED = signal.SIGRTMIN + 1
# Longer than the time within which the recorder takes two signals for one.
APART = 0.4
with_procps = pytest.mark.skipif(not shutil.which("pkill"), reason="procps is not installed")


class Job:
    """A recorder whose command is programs/signal_log.c."""

    def __init__(self, memprof, recorder):
        self.memprof, self.recorder, self.pid = memprof, recorder, recorder.pid
        self.command = int(self.line(recorder.stdout))
        self.witnesses = set(children_of(self.pid)) - {self.command}

    @staticmethod
    def line(stream):
        """Reads without a buffer, so that communicate() finds the rest."""
        text = b""
        while not text.endswith(b"\n"):
            byte = os.read(stream.fileno(), 1)
            assert byte, "the stream has ended"
            text += byte
        return text.decode()

    def wait_for_witnesses(self):
        wait_for(lambda: all(stat_of(pid)[0] == "S" for pid in self.witnesses))

    def next_signal(self):
        return int(self.line(self.recorder.stdout).split()[0])

    def finish(self, status=5):
        """End the command by a signal that is passed on after all others; give those unread."""
        os.kill(self.pid, LAST)
        self.result = self.memprof.finish(self.recorder, status=status)
        return [int(line.split()[0]) for line in self.result.stdout.splitlines()]


@pytest.fixture
def start(memprof, program):
    with contextlib.ExitStack() as stack:
        def kill(pidfd):
            with contextlib.suppress(ProcessLookupError):
                signal.pidfd_send_signal(pidfd, signal.SIGKILL)
            os.close(pidfd)

        def begin(mode="", words=("record",), runner=memprof.under("env", "--default-signal")):
            recorder = stack.enter_context(
                runner.start(*words, "--", program("signal_log.c"), mode))
            stack.callback(recorder.kill)
            job = Job(runner, recorder)
            stack.callback(kill, os.pidfd_open(job.command))
            return job
        yield begin


def to_memprof(job, number):
    os.kill(job.pid, number)


def to_the_group(job, number):
    os.killpg(job.pid, number)


def as_timeout_does(job, number):
    os.kill(job.pid, number)
    os.killpg(job.pid, number)


def as_systemd_does(job, number):
    for pid in (job.pid, job.command, *job.witnesses):
        os.kill(pid, number)


def pkill(job, number, *pattern):
    subprocess.run(["pkill", f"-{int(number)}", "--session", str(job.pid), *pattern], check=True)


@pytest.mark.parametrize("mode", ["", "group", "session"])
@pytest.mark.parametrize("send", [to_memprof, to_the_group, as_systemd_does])
def test_each_signal_arrives_once(start, send, mode):
    numbers = [signal.SIGHUP, signal.SIGINT, signal.SIGUSR1, signal.SIGUSR2, signal.SIGPIPE,
               signal.SIGALRM, signal.SIGTERM, signal.SIGABRT, signal.SIGWINCH, QUEUED]
    job = start(mode)
    for number in numbers:
        send(job, number)
    assert sorted(job.finish()) == sorted(numbers)


@pytest.mark.parametrize("mode", ["", "group", "session"])
@pytest.mark.parametrize("number", [signal.SIGTERM, QUEUED])
def test_a_signal_to_memprof_and_its_group_is_one(start, mode, number):
    job = start(mode)
    as_timeout_does(job, number)
    assert job.finish() == [number]


@with_procps
@pytest.mark.parametrize("pattern", [["memprof"], ["-f", "memprof record"], ["-f", "signal_log"]])
def test_a_signal_by_name_arrives_once(start, pattern):
    job = start()
    job.wait_for_witnesses()
    pkill(job, QUEUED, *pattern)
    assert job.finish() == [QUEUED]


@pytest.mark.parametrize("first", [to_memprof, to_the_group])
@pytest.mark.parametrize("second", [to_memprof, to_the_group])
def test_two_signals_apart_are_two(start, first, second):
    job = start()
    first(job, signal.SIGINT)
    assert job.next_signal() == signal.SIGINT
    time.sleep(APART)
    second(job, signal.SIGINT)
    assert job.finish() == [signal.SIGINT]


@with_procps
def test_a_queued_signal_keeps_its_value(start):
    job = start()
    subprocess.run(["kill", "-q", "42", "-s", str(int(QUEUED)), str(job.pid)], check=True)
    assert job.finish() == [QUEUED] and job.result.stdout.split()[2] == "42"


def test_a_signal_that_came_while_the_job_was_stopped(start):
    job = start()
    to_the_group(job, signal.SIGSTOP)
    wait_for(lambda: stat_of(job.pid)[0] == stat_of(job.command)[0] == "T")
    to_the_group(job, QUEUED)
    os.kill(job.command, signal.SIGCONT)
    time.sleep(APART)
    os.kill(job.pid, signal.SIGCONT)
    assert job.finish() == [QUEUED]


@pytest.mark.parametrize("mode", ["", "session"])
def test_the_terminals_keys_and_hangup(memprof, start, mode):
    """memprof leads the session, so a hangup is sent to it alone."""
    keyboard, terminal = pty.openpty()
    take_terminal = ("sh", "-c", 'exec "$@" <"$0"', os.ttyname(terminal))
    job = start(mode, runner=memprof.under("env", "--default-signal", *take_terminal))
    assert os.tcgetpgrp(keyboard) == job.pid
    for key, number in ((b"\x1c", signal.SIGQUIT), (b"\x03", signal.SIGINT)):
        os.write(keyboard, key)
        assert job.next_signal() == number
    os.close(terminal)
    os.close(keyboard)
    assert job.next_signal() == signal.SIGHUP
    assert job.finish() == []


@pytest.mark.parametrize("setting", [
    ["--default-signal"], ["--ignore-signal=HUP,INT,CHLD,PIPE", "--block-signal=USR1,TERM"]])
def test_the_command_inherits_dispositions_and_mask(memprof, setting):
    show = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    plain = subprocess.run(["env", *setting, *show], capture_output=True, text=True, check=True)
    assert memprof.under("env", *setting)("record", "--", *show).stdout == plain.stdout


@pytest.mark.parametrize("killed", [False, True])
def test_witnesses_end_with_the_recorder(memprof, start, killed):
    job = start()
    assert os.getpgid(job.command) == job.pid and job.witnesses
    if killed:
        job.wait_for_witnesses()
        for pid in job.witnesses:
            os.kill(pid, signal.SIGSTOP)
        job.recorder.kill()
    else:
        job.finish()
        assert not any(Path(f"/proc/{pid}").exists() for pid in job.witnesses)
        assert b"witness\0" not in (memprof.directory / "memprof.data").read_bytes()
    wait_for(lambda: all(stat_of(pid)[0] in "XZ" for pid in job.witnesses))


def test_a_slow_shutdown_is_awaited_and_recorded(memprof, start):
    job = start("work")
    to_the_group(job, signal.SIGINT)
    assert f"(pid {job.command}) to end" in job.line(job.recorder.stderr)
    to_the_group(job, signal.SIGINT)
    time.sleep(APART)
    assert job.finish() == 2 * [signal.SIGINT]
    assert tally(memprof, "memprof.data", "symbol")["shut_down"] > 0


def test_duration_awaits_a_slow_shutdown(start):
    job = start(words=("record", "--duration", "1.5"))
    assert job.next_signal() == signal.SIGTERM
    assert "is sent SIGTERM" in job.line(job.recorder.stderr)
    assert "waiting for" in job.line(job.recorder.stderr)
    assert job.finish(status=0) == [] and "still running" not in job.result.stderr


def test_duration_ends_a_stopped_command(memprof):
    result = memprof("record", "--duration", "0.3", "sh", "-c", "kill -STOP $$; exec sleep 100")
    assert "left to run" not in result.stderr and "killed" not in result.stderr


def test_duration_leaves_a_command_that_ignores_sigterm(memprof):
    deaf = memprof.under("env", "--ignore-signal=TERM")
    reader, writer = os.pipe()
    with subprocess.Popen([*deaf.prefix, deaf.binary, "record", "-N", "--duration", "0.1", "cat"],
                          cwd=deaf.directory, stdin=reader, stderr=subprocess.PIPE) as recorder:
        try:
            assert "left to run" in Job.line(recorder.stderr)
            assert recorder.wait(60) == 0
        finally:
            os.close(reader)
            os.close(writer)


def test_the_way_out_of_a_command_that_never_ends(memprof, start):
    job = start()
    for number in (signal.SIGINT, signal.SIGQUIT):
        to_the_group(job, number)
        assert job.next_signal() == number
    assert job.recorder.wait(60) == 0
    os.kill(job.command, LAST)
    assert "left to run" in memprof.finish(job.recorder).stderr
    assert memprof("report").stderr == ""


def test_sigint_ends_a_background_job_that_ignores_it(memprof):
    background = memprof.under("env", "--ignore-signal=INT")
    with background.start("record", "--", "sleep", "100") as recorder:
        wait_for((memprof.directory / "memprof.data").exists)
        recorder.send_signal(signal.SIGINT)
        assert "wrote" in memprof.finish(recorder).stderr


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGALRM])
def test_without_a_command_any_fatal_signal_ends_the_recording(memprof, number):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as idle:
        with memprof.start("record", "-p", idle.pid) as recorder:
            wait_for((memprof.directory / "memprof.data").exists)
            recorder.send_signal(number)
            memprof.finish(recorder)
    assert memprof("report").stderr == ""


@pytest.mark.parametrize("command, status", [("record", 128 + signal.SIGSEGV), ("c2c", 0)])
def test_a_fatal_signal_is_named(memprof, command, status):
    result = memprof(command, "--", "sh", "-c", "ulimit -c 0; kill -SEGV $$", status=status)
    assert "sh was killed by SIGSEGV" in result.stderr and "status" not in result.stderr


def test_a_core_dump_is_mentioned(memprof, tmp_path):
    crash = ["sh", "-c", "ulimit -c unlimited; kill -ABRT $$"]
    if Path("/proc/sys/kernel/core_pattern").read_text()[0] in "|/@":
        pytest.skip("core dumps would go outside the test's directory")
    subprocess.run(crash, cwd=tmp_path, stderr=subprocess.DEVNULL)
    if not list(tmp_path.iterdir()):
        pytest.skip("core dumps are not allowed")
    assert "killed by SIGABRT (core dumped)" in memprof("record", *crash, status=134).stderr


def test_an_exit_status_is_not_taken_for_a_signal(memprof):
    assert "killed" not in memprof("record", "sh", "-c", "exit 139", status=139).stderr

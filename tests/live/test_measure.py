"""--measure on running programs. `make bench-gains` sets its figures against real savings."""

import os
import signal
import struct
import subprocess
import time
from pathlib import Path

import pytest

from support.busy_machine import record_on_two_cpus
from support.processes import wait_for
from support.recordings.notes import ROUND_TRIPS, TRIAL
from support.reports import words
from support.runner import PINNING

pytestmark = [
    pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="contention takes 2 CPUs"),
    pytest.mark.alone]

SECONDS = 1.5
NAMED_PROGRESS = 1  # the key of the counter of calls


@pytest.fixture
def measured(program):
    return program("measured.c", PINNING)


def measure(memprof, *args):
    return record_on_two_cpus(memprof, "c2c", "--measure", *args)


def notes_of(memprof, kind):
    """The bytes from the time of each such note onwards."""
    header = struct.pack("=IHH", 0x4652504d, 1, kind)
    return (memprof.directory / "memprof.data").read_bytes().split(header)[1:]


def counters_of(trial):
    """They follow the head's 4 words and each sample's 6. Every list of words has a count first."""
    samples, counters = struct.unpack_from("=II", trial, 8)
    first = 16 + 8 * (5 + 7 * samples)
    return [struct.unpack_from("=8x9Q", trial, first + 80 * i) for i in range(counters)]


def assert_gains(memprof, report):
    line, experiments = report["lines"][0], report["experiments"]
    assert line["verdict"] == "false-sharing" and line["gain"], memprof("c2c").stdout
    assert line["gain"]["low"] <= line["gain"]["estimate"] <= line["gain"]["high"]
    assert 0 < line["gain"]["estimate"] < 1
    assert experiments["samples"] > 0 and experiments["failed"] == 0


@pytest.mark.parametrize("mode, threads", [("count", 4), ("in-place", 2)])
def test_a_gain_is_measured(user_memprof, measured, mode, threads):
    report = measure(user_memprof, "--", user_memprof.install(measured), mode, SECONDS, threads)
    assert_gains(user_memprof, report)


def test_an_attached_process_is_measured_and_runs_on(memprof, measured):
    with subprocess.Popen([measured, "count", "60"]) as target:
        try:
            report = memprof.json("c2c", "--measure", "-p", target.pid, "--duration", SECONDS)
            assert not tracers(target.pid) and target.poll() is None
        finally:
            target.kill()
    assert report["experiments"]["count"] > 0 and report["experiments"]["failed"] == 0


def test_threads_at_a_barrier_get_no_figure(memprof, measured):
    line = measure(memprof, "--", measured, "in-step", SECONDS)["lines"][0]
    assert (line["gain"], line["gain_unknown"]) == (None, "the threads wait for each other")


def test_a_named_function_counts_the_work_once_its_calls_have_slowed(memprof, measured):
    report = measure(memprof, "--progress", " Serve_Request() ", "--", measured, "requests", 2)
    assert report["experiments"]["progress"] == "counted"


def test_a_function_that_is_called_too_often_is_told(memprof, measured):
    report = measure(memprof, "--progress", "serve_request", "--", measured, "quick", 1)
    assert report["experiments"]["progress"] == "too-frequent"


def test_calls_that_flood_a_thread_with_traps_are_in_no_trial(memprof, measured):
    report = measure(memprof, "--progress", "serve_request", "--", measured, "roles", 2)
    assert report["experiments"]["progress"] == "too-frequent"
    counters = [counter for body in notes_of(memprof, TRIAL) for counter in counters_of(body)]
    assert counters and not any(key == NAMED_PROGRESS and work for key, _, work, *_ in counters)


@pytest.mark.parametrize("name, found", [
    ("push", True), ("Queue::push", True), ("app::Queue<int>::push(int)", True),
    ("worker::NAME", True), ("ush", False), ("Queue", False)])
def test_a_function_is_found_by_its_name_as_people_type_it(memprof, program, name, found):
    report = measure(memprof, "--progress", name, "--", program("progress_names.cpp", PINNING))
    assert report["experiments"]["progress"] and found == (
        report["experiments"]["progress"] != "missing")


def test_a_function_that_does_not_exist_is_told(memprof, measured):
    report = measure(memprof, "--progress", "absent", "--", measured, "count", 1)
    assert report["experiments"]["progress"] == "missing"
    assert "--progress was not found" in words(memprof("c2c").stdout)


@pytest.mark.parametrize("mode", ["calls", "handlers", "masks"])
def test_the_program_sees_no_signal_and_no_interrupted_call(memprof, measured, mode):
    assert memprof("record", "--measure", "--", measured, mode, 1).stdout.startswith("unharmed")
    assert memprof.json("c2c")["experiments"]["failed"] == 0


def test_a_program_may_exec_in_an_experiment(memprof, measured):
    assert memprof("record", "--measure", "--", measured, "exec", 60).stdout.startswith("unharmed")


def test_without_the_flag_nothing_is_paused(memprof, measured):
    assert memprof("record", "--", measured, "calls", 0.5).stdout == "unharmed, untraced\n"
    assert memprof.json("c2c")["experiments"] is None


def test_the_round_trip_between_cpus_is_timed(memprof):
    record_on_two_cpus(memprof, "c2c", "--", "sleep", 0.2)
    notes = notes_of(memprof, ROUND_TRIPS)
    assert len(notes) == 2 and any(any(struct.unpack_from("=5Q", note, 16)) for note in notes)


def tracers(pid):
    """The state of each of its threads that is traced."""
    statuses = [dict(line.split(":\t") for line in path.read_text().splitlines() if ":\t" in line)
                for path in Path(f"/proc/{pid}/task").glob("*/status")]
    return [status["State"][0] for status in statuses if status["TracerPid"] != "0"]


def test_a_recorder_that_is_killed_in_a_pause_leaves_the_program_running(memprof, measured):
    def stopped_in_a_pause():
        recorder.send_signal(signal.SIGSTOP)
        time.sleep(0.001)
        if "t" in tracers(target.pid):
            return True
        recorder.send_signal(signal.SIGCONT)
        time.sleep(0.002)
        return False

    with subprocess.Popen([measured, "count", "600"]) as target:
        try:
            recorder = memprof.start("record", "--measure", "-p", target.pid)
            while not stopped_in_a_pause():
                assert recorder.poll() is None
            recorder.kill()
            memprof.finish(recorder, -signal.SIGKILL)
            wait_for(lambda: not tracers(target.pid))
            states = {path.read_text().rpartition(")")[2].split()[0]
                      for path in Path(f"/proc/{target.pid}/task").glob("*/stat")}
            assert states == {"R", "S"} and target.poll() is None
        finally:
            target.kill()


@pytest.mark.parametrize("args, remedy", [(["-a"], "-p"), (["--engine", "pebs"], "soft"),
                                          (["--progress", " "], "name of a function")])
def test_what_cannot_be_measured_is_refused(memprof, args, remedy):
    assert remedy in memprof("record", "--measure", *args, "--", "true", status=2).stderr

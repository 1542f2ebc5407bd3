"""Recordings large enough that memprof starts threads give the right results, as one thread does.

`make test-threads` runs these under ThreadSanitizer.
"""

import json
import re

import pytest

from support.recordings.perffile import HEAP, LOAD_HITM, LOCKED, PID, TEXT, PerfFile

pytestmark = pytest.mark.threads

# More findings than one thread prints at a time, and enough samples to reuse each queued batch.
LINES, SAMPLES_PER_LINE = 5000, 32
ADDRESSES = [HEAP + 64 * line for line in range(LINES)]


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """Two threads share each line falsely. Each line has its own code, so none are folded."""
    file = PerfFile().process()
    for line, address in enumerate(ADDRESSES):
        for turn in range(SAMPLES_PER_LINE):
            side = turn % 2
            file.sample(tid=PID + 1 + side, cpu=side, ip=TEXT + 8 * line + 4 * side,
                        addr=address + 8 * side, data_src=LOAD_HITM | LOCKED, weight=100)
    return file.write(tmp_path_factory.mktemp("large") / "perf.data")


@pytest.fixture
def run(memprof, program, recording):
    """Gives a command's output and the number of threads that it started.

    It also runs the command where no thread can start, which must print the same.
    """
    env = {"LD_PRELOAD": str(program("log_threads.c", "-shared", "-fPIC")),
           "ASAN_OPTIONS": "verify_asan_link_order=0"}
    log = memprof.directory / "threads"

    def both_ways(*args):
        log.write_text("")
        threaded = memprof(*args, "-i", recording, env=env).stdout
        single = memprof(*args, "-i", recording, env=env | {"REFUSE_THREADS": "1"}).stdout
        assert threaded.splitlines() == single.splitlines()
        return threaded, len(log.read_text())
    return both_ways


def test_report_groups_samples_on_a_second_thread(run):
    output, threads = run("report", "--sort", "dcacheline", "--format", "json")
    assert threads >= 1
    assert [(row["samples"], row["weight"]) for row in json.loads(output)["rows"]] == LINES * [
        (SAMPLES_PER_LINE, 100 * SAMPLES_PER_LINE)]


def test_both_passes_of_c2c_use_a_second_thread(run):
    output, threads = run("c2c", "--show-all", "--format", "json")
    assert threads >= 2
    assert sorted((int(line["address"], 16), line["verdict"], line["samples"])
                  for line in json.loads(output)["lines"]) == [
        (address, "false-sharing", SAMPLES_PER_LINE) for address in ADDRESSES]


def test_findings_are_printed_by_two_threads_in_order(run):
    text, threads = run("c2c", "--show-all")
    _, threads_for_analysis = run("c2c", "--show-all", "--format", "csv")
    assert threads > threads_for_analysis
    assert re.findall(r"^#(\d+) +FALSE SHARING", text, re.M) == [
        str(rank + 1) for rank in range(LINES)]
    assert sorted(int(word, 16) for word in re.findall(r"^ +line (0x\w+)", text, re.M)) == ADDRESSES

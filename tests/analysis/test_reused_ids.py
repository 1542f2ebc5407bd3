"""A thread or process that gets the id of an earlier one inherits nothing from it."""

from support.recordings.perffile import PID, PerfFile
from support.reports import tally


def test_a_child_of_an_unnamed_parent_has_no_name(memprof, tmp_path):
    file = PerfFile().process(200, "earlier", threads=0)
    file.sample(pid=200, tid=200)
    file.fork(200, parent=300)
    file.sample(pid=200, tid=200)
    assert tally(memprof, file.write(tmp_path / "f"), "comm") == {"earlier": 1, ":200": 1}


def test_a_tid_in_another_process_has_no_name_though_its_start_was_lost(memprof, tmp_path):
    file = PerfFile().process(name="earlier")
    file.sample(pid=PID, tid=PID + 1)
    file.sample(pid=200, tid=PID + 1)
    assert tally(memprof, file.write(tmp_path / "f"), "comm") == {"earlier": 1, ":101": 1}


def test_threads_of_two_processes_keep_their_own_names(memprof, tmp_path):
    file = PerfFile().process(name="earlier").process(200, "later", threads=0)
    file.sample(pid=PID, tid=PID + 1)
    file.fork(200, PID + 1, parent=200)
    file.sample(pid=200, tid=PID + 1)
    file.sample(pid=200, tid=PID + 1)
    assert tally(memprof, file.write(tmp_path / "f"), "pid") == {"101:earlier": 1, "101:later": 2}


def test_a_reused_tid_counts_as_another_thread(memprof, tmp_path):
    file = PerfFile().process()
    for _ in range(3):
        file.fork(PID, PID + 1)
        file.sample(pid=PID, tid=PID + 1)
    report = memprof.json("report", "-i", file.write(tmp_path / "f"))
    assert report["recording"]["threads"] == 3

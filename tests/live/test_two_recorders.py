"""Only one recorder at a time writes to a file."""

import contextlib
import os
import signal

import pytest

from support.processes import wait_for


@contextlib.contextmanager
def recording(memprof, *options):
    """A recorder whose command has started, and runs until the block ends."""
    with memprof.start("record", *options, "sh", "-c", "echo; exec sleep 100") as recorder:
        try:
            recorder.stdout.readline()
            yield recorder
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(recorder.pid, signal.SIGKILL)


def names(memprof):
    return {path.name for path in memprof.directory.glob("[!.]*")}


def assert_refused(memprof, *words):
    message = memprof(*words, "--", "touch", "ran", status=1).stderr
    assert "another memprof is writing" in message and "-o FILE" in message
    assert "ran" not in names(memprof)


@pytest.mark.parametrize("first", [[], ["--delay", "100000"]])
def test_the_second_is_refused_and_nothing_is_lost(memprof, tmp_path, first):
    path = tmp_path / "memprof.data"
    path.write_text("earlier")
    (tmp_path / "link").symlink_to(path.name)
    with recording(memprof, *first) as recorder:
        for second in (["record"], ["c2c"], ["record", "-o", "link"], ["record", "-o", path]):
            assert_refused(memprof, *second)
        memprof("record", "-o", "other.data", "true")
        recorder.terminate()
        memprof.finish(recorder, status=128 + signal.SIGTERM)
    assert names(memprof) == {"memprof.data", "memprof.data.old", "link", "other.data"}
    assert (tmp_path / "memprof.data.old").read_text() == "earlier"
    assert memprof("report").stderr == ""


def test_a_live_recording_is_not_replaced_as_the_old_one(memprof):
    with recording(memprof, "-o", "memprof.data.old"):
        wait_for((memprof.directory / "memprof.data.old").exists)
        assert_refused(memprof, "record")


@pytest.mark.parametrize("first", [[], ["--delay", "100000"]])
def test_a_killed_recorder_blocks_nobody(memprof, first):
    with recording(memprof, *first) as recorder:
        recorder.kill()
        recorder.wait()
        memprof("record", "true")
    assert names(memprof) - {"memprof.data.old"} == {"memprof.data"}


def test_of_many_at_once_one_records(memprof):
    script = "echo; exec sleep 100"
    recorders = [memprof.start("record", "sh", "-c", script) for _ in range(6)]
    started = [bool(recorder.stdout.readline()) for recorder in recorders]
    for recorder, runs in zip(recorders, started):
        if runs:
            recorder.terminate()
        memprof.finish(recorder, status=128 + signal.SIGTERM if runs else 1)
    assert sum(started) == 1 and names(memprof) == {"memprof.data"}


def test_a_fifo_takes_one_recorder(memprof, tmp_path):
    os.mkfifo(tmp_path / "stream")
    with open(os.open(tmp_path / "stream", os.O_RDWR), "rb"), recording(memprof, "-o", "stream"):
        assert_refused(memprof, "record", "-o", "stream")


@pytest.mark.skipif(os.geteuid() != 0, reason="it takes two users")
@pytest.mark.parametrize("first", [[], ["--delay", "100000"]])
def test_another_users_recording(memprof, user_memprof, first):
    with recording(memprof, *first, "-o", user_memprof.directory / "memprof.data"):
        assert_refused(user_memprof, "record")

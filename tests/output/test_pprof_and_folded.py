"""--format pprof, as go tool pprof reads it, and --format folded."""

import gzip
import os
import re
import shutil
import subprocess

import pytest

from support.recordings.perffile import PID, Event, PerfFile


@pytest.fixture
def pprof(memprof, tmp_path):
    if not shutil.which("go"):
        pytest.skip("go is not installed")

    def run(view, *options):
        memprof("report", "--format", "pprof", "-o", "out.pb.gz", *options)
        result = subprocess.run(["go", "tool", "pprof", *view.split(), "out.pb.gz"], cwd=tmp_path,
                                env={"HOME": str(tmp_path), "PATH": os.environ["PATH"]},
                                capture_output=True, text=True, check=True, timeout=300)
        return " ".join(result.stdout.split())
    return run


@pytest.fixture
def recording(fake_run, tmp_path):
    return fake_run().contend("alpha", 40).rest(60).write(tmp_path / "memprof.data")


def test_pprof_has_stacks_lines_and_latencies(pprof, recording):
    top = pprof("-top")
    assert "File: fake_run" in top and "Type: latency" in top and "100 samples, 0 lost" in top
    assert re.search(r"5000cycles 50.00% \S+ 5000cycles 50.00% first", top)
    assert "10000cycles 100% main" in top
    assert "100 100% main" in pprof("-top -sample_index=samples")
    assert re.search(r"5000\w* 5000\w* \d+: \*word = 2;", pprof("-list=second"))
    assert "PeriodType: latency cycles" in pprof("-raw")


def test_pprof_has_level_and_data_labels(pprof, recording):
    tags = pprof("-tags")
    assert re.search(r"level: Total \S+ \S+ \(60.00%\): L1 hit \S+ \(40.00%\): L3 hit", tags)
    focused = pprof("-top -tagfocus=data=alpha.right")
    assert "2000cycles 20.00% second" in focused and "first" not in focused
    assert "(40.00%): HitM" in pprof("-tags", "--sort", "snoop")


def test_pprof_keeps_the_periods_of_events_apart(pprof, tmp_path):
    fields = ("identifier", "ip", "tid", "time", "period")
    file = PerfFile([Event("cycles", fields), Event("faults", fields)]).process()
    file.sample(0, period=700)
    file.sample(1, period=3)
    file.write(tmp_path / "memprof.data")
    assert "of 700 total" in pprof("-top") and "of 3 total" in pprof("-top -sample_index=faults")


def test_a_live_run_gets_its_callers_unasked(pprof, memprof, demo):
    assert re.search(r"Type: cpu.* count_rx.* (start_thread|libc\.so)",
                     pprof("-top", "--duration", "0.2", "--", demo[0]))
    lines = memprof("report", "--format", "folded", "--sort", "data").stdout.splitlines()
    assert any(re.fullmatch(r"net_stats;.+;count_tx;\[stats.tx_packets\] \d+", line)
               for line in lines)


def test_folded(memprof, recording):
    assert memprof("report", "--format", "folded").stdout == (
        "fake_run;main;first 5000\nfake_run;main;second 5000\n")
    assert memprof("report", "--format", "folded", "-s", "object", "-S", "first").stdout == (
        "fake_run;main;first;[alpha] 2000\nfake_run;main;first;[quiet] 3000\n")


def test_folded_time_is_in_microseconds(memprof, fake_run, tmp_path):
    fake_run(soft=True).rest(8).write(tmp_path / "memprof.data")
    result = memprof("report", "--format", "folded")
    assert result.stdout == "fake_run;first 1000\nfake_run;second 1000\n"
    assert "no call" in result.stderr


def test_hostile_names_add_no_frames_or_lines(memprof, fake_run, tmp_path):
    side = fake_run()
    side.file.comm(b"a;b 9\nc\xff", tid=PID + 1)
    side.rest(1).write(tmp_path / "memprof.data")
    assert memprof("report", "--format", "folded").stdout == "a:b 9\\x0ac\ufffd;main;first 100\n"
    memprof("report", "--format", "pprof", "-o", "out")
    assert "a;b 9\\x0ac\ufffd".encode() in gzip.decompress((tmp_path / "out").read_bytes())

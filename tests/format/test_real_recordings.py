"""Recordings made on real hardware give the answers that their index lists."""

import pytest

from support.recordings.real import entries
from support.reports import perf_tally, tally

BUGGY = "mem/c2c_coffeelake_false_sharing_6.8.perf.data"
FIXED = "mem/c2c_coffeelake_fixed_6.8.perf.data"


@pytest.mark.parametrize("entry", entries())
def test_every_sample_is_read(memprof, recordings, entry):
    report = memprof.json("report", "-i", recordings / entry["file"], "--sort", "pid")
    assert report["recording"]["samples"] == int(entry["samples"])
    assert sum(row["samples"] for row in report["rows"]) == int(entry["samples"])


@pytest.mark.parametrize("entry", entries("mem/"))
def test_memory_totals(memprof, recordings, entry):
    path = recordings / entry["file"]
    totals = memprof.json("c2c", "-i", path)["totals"]
    assert (totals["loads"], totals["stores"]) == (int(entry["loads"]), int(entry["stores"]))
    assert totals["local_hitm"] + totals["remote_hitm"] == int(entry["hitm"])
    assert sum(totals["load_levels"].values()) == totals["loads"]
    weights = tally(memprof, path, "mem,snoop,dcacheline", of="weight")
    assert sum(weights.values()) == int(entry["weight_sum"])


def test_known_verdicts(memprof, recordings):
    report = memprof.json("c2c", "-i", recordings / BUGGY)
    worst = report["lines"][0]
    assert (worst["address"], worst["verdict"], worst["hitm"]) == ("0x643765f2a280", "mixed", 295)
    for offset in (0x0, 0x8, 0x10, 0x18):
        assert len({use["tid"] for use in worst["accesses"] if use["offset"] == offset}) == 1
    mutex, = [line for line in report["lines"] if line["address"] == "0x643765f2a380"]
    assert mutex["hitm"] == 4 and mutex["verdict"] in ("true-sharing", "mixed")
    assert report["totals"]["locked"] == 870


def test_the_fixed_program_has_no_false_sharing(memprof, recordings):
    lines = memprof.json("c2c", "-i", recordings / FIXED, "--show-all")["lines"]
    assert not {line["verdict"] for line in lines} & {"false-sharing", "mixed"}


def test_text_names_the_line_and_the_missing_binary(memprof, recordings):
    result = memprof("c2c", "-i", recordings / BUGGY)
    assert "0x643765f2a280" in result.stdout and "mixed" in result.stdout.lower()
    assert "problem1.out" in result.stderr and "--symfs" in result.stderr


@pytest.mark.parametrize("key", ["snoop", "tlb", "locked", "blocked", "comm", "pid"])
def test_keys_agree_with_perf(memprof, recordings, newer_perf, tmp_path, key):
    path = recordings / BUGGY
    assert tally(memprof, path, key) == perf_tally(path, key, tmp_path, newer_perf)


def test_levels_of_the_old_encoding_agree_with_perf(memprof, recordings, newer_perf, tmp_path):
    path = recordings / "mem/mem_ivybridge_2node_c4986_rhel6.perf.data"
    expected = perf_tally(path, "mem", tmp_path, newer_perf)
    assert tally(memprof, path, "mem") == {
        name.replace("LFB hit", "LFB/MAB hit"): count for name, count in expected.items()}

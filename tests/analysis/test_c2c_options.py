"""The options that memprof c2c shares with perf c2c report."""

import csv
import re

import pytest

from support.recordings.perffile import (HEAP, LOAD_HITM, LOAD_RAM, LOAD_REMOTE_HITM, MEMORY_FIELDS,
                                         STORE_L1, TEXT, Event, PerfFile)
from support.reports import run_perf

LOAD_PEER = 0x200000042 | 3 << 33 | 2 << 38
SLOW, REMOTE, PEER = HEAP, HEAP + 0x1000, HEAP + 0x2000
USER_CONTEXT = 2**64 - 512


@pytest.fixture
def path(tmp_path):
    """Threads 101 and 102 run on node 0, and 103 on node 1. Each line has its kind of transfer."""
    file = PerfFile([Event(fields=(*MEMORY_FIELDS, "callchain"))], nodes=[[0, 1], [2, 3]]).process()

    def access(tid, cpu, addr, source, weight, ip=TEXT + 0x100, caller=TEXT + 0x800):
        file.sample(tid=tid, cpu=cpu, addr=addr, data_src=source, weight=weight, ip=ip,
                    callchain=[USER_CONTEXT, ip, caller])

    for turn in range(12):
        access(101, 0, SLOW, LOAD_HITM, 900, caller=TEXT + (0x800 if turn % 4 else 0x900))
        access(102, 1, SLOW + 8, STORE_L1, 0, ip=TEXT + 0x200 + turn % 2)
        access(103, 2 + turn % 2, SLOW, LOAD_REMOTE_HITM if turn < 3 else LOAD_HITM, 900)
        access(101, 0, REMOTE, STORE_L1, 0)
        access(103, 2, REMOTE + 8, LOAD_REMOTE_HITM, 300)
        access(101, 0, PEER, STORE_L1, 0)
        access(102, 1, PEER + 8, LOAD_PEER, 100)
        access(101, 0, HEAP + 0x8000 + 64 * turn, LOAD_RAM, 200)
    return file.write(tmp_path / "perf.data")


@pytest.mark.parametrize("kind, lines, transfers", [
    ("cost", [SLOW, REMOTE, PEER], [0, 0, 0]), ("tot", [SLOW, REMOTE], [24, 12]),
    ("lcl", [SLOW], [21]), ("rmt", [REMOTE, SLOW], [12, 3]), ("peer", [PEER], [12])])
def test_display_chooses_and_ranks_lines(memprof, path, kind, lines, transfers):
    found = memprof.json("c2c", "-i", path, "-d", kind)["lines"]
    assert [line["address"] for line in found] == [hex(line) for line in lines]
    assert [sum(use.get("displayed", 0) for use in line["accesses"]) for line in found] == transfers


def test_display_does_not_deny_the_contention_that_it_hides(memprof, tmp_path):
    file = PerfFile().process()
    for turn in range(200):
        file.sample(tid=101 + turn % 2, cpu=turn % 2, data_src=LOAD_HITM, weight=100)
    text = memprof("c2c", "-i", file.write(tmp_path / "perf.data"), "-d", "rmt").stdout
    assert "no remote HITM" in text and "No contention" not in text


@pytest.mark.parametrize("fields, rows", [
    ("pid", [(0, None, 2, "0x400100", 24), (8, 102, 1, None, 12)]),
    ("tid", [(0, 101, 1, "0x400100", 12), (0, 103, 1, "0x400100", 12), (8, 102, 1, None, 12)]),
    ("iaddr,dso", [(0, None, 2, "0x400100", 24), (8, 102, 1, "0x400200", 6),
                   (8, 102, 1, "0x400201", 6)])])
def test_coalescing_merges_rows_and_leaves_the_verdict(memprof, path, fields, rows):
    line = memprof.json("c2c", "-i", path, "-c", fields)["lines"][0]
    assert line["verdict"] == "false-sharing"
    assert [tuple(use[name] for name in ("offset", "tid", "threads", "ip", "samples"))
            for use in line["accesses"]] == rows
    text = memprof("c2c", "-i", path, "-c", fields).stdout.split("#2")[0]
    assert len(re.findall(r"^    \d+-\?", text, re.M)) == len(rows)


def test_nodes(memprof, path):
    line = memprof.json("c2c", "-i", path, "-N", "-c", "pid")["lines"][0]
    assert line["accesses"][0]["nodes"] == [
        dict(node=0, cpus="0", samples=12, hitm=12, peer=0),
        dict(node=1, cpus="2-3", samples=12, hitm=12, peer=0)]
    text = memprof("c2c", "report", "-i", path, "-NN", "-c", "pid", "--stdio").stdout
    assert "0:12 1:12" in text and re.search(r"^ +0 +24 +12 +0-1$", text, re.M)
    rows = csv.DictReader(memprof("c2c", "-i", path, "-N", "--format", "csv").stdout.splitlines())
    assert {(row["tid"], row["nodes"][:2]) for row in rows} == {
        ("101", "0:"), ("102", "0:"), ("103", "1:")}


@pytest.mark.parametrize("option", [["-g"], ["-g", "graph,0.5,caller"], ["--call-graph", "flat"]])
def test_call_chains(memprof, path, option):
    first = memprof.json("c2c", "-i", path, *option)["lines"][0]["accesses"][0]
    assert [(chain["samples"], [int(name, 16) for name in chain["functions"]])
            for chain in first["call_chains"]] == [(9, [0x100, 0x800]), (3, [0x100, 0x900])]
    assert re.search(r" 9  0x0+100 < 0x0+800", memprof("c2c", "-i", path, *option).stdout)
    assert " < " not in memprof("c2c", "-i", path, "-g", "none").stdout


def test_statistics(memprof, path):
    stats = memprof.json("c2c", "-i", path, "--stats")["stats"]
    expected = dict(lines=(15, 3), samples=(96, 84), loads=(60, 48), loads_ram=(12, 0),
                    stores_l1_hit=(36, 36), local_hitm=(21, 21), remote_hitm=(15, 15),
                    local_peer=(12, 12))
    assert {name: (stats["everywhere"][name], stats["contended"][name])
            for name in expected} == expected
    text = memprof("c2c", "-i", path, "--stats").stdout
    assert re.search(r"^loads +60 +48$", text, re.M) and "SHARING" not in text
    assert "\nloads,60,48\n" in memprof("c2c", "-i", path, "--stats", "--format", "csv").stdout


def test_statistics_agree_with_perf(memprof, recordings, newer_perf, tmp_path):
    path = recordings / "mem/c2c_coffeelake_false_sharing_6.8.perf.data"
    text = run_perf("c2c", "report", "-f", "-i", path, "--stats", directory=tmp_path,
                    perf=newer_perf).stdout
    theirs = {name: int(count) for name, count in re.findall(r"^  (.*?) +: +(\d+)$", text, re.M)}
    stats = memprof.json("c2c", "-i", path, "--stats")["stats"]
    labels = dict(
        everywhere=dict(samples="Total records", loads_l1="Load L1D hit", loads_l3="Load LLC hit",
                        loads_ram="Load Local DRAM", local_hitm="Load Local HITM",
                        stores_l1_hit="Store L1D Hit", locked="Locked Load/Store Operations"),
        contended=dict(lines="Total Shared Cache Lines", loads="Load HITs on shared lines",
                       loads_fill_buffer="Fill Buffer Hits on shared lines",
                       stores="Store HITs on shared lines"))
    for part, names in labels.items():
        assert {name: stats[part][name] for name in names} == {
            name: theirs[label] for name, label in names.items()}


@pytest.mark.parametrize("args, hint", [
    (["-d", "all"], "tot, lcl, rmt"), (["-c", "pid,cpu"], "iaddr"), (["-c", "1000"], "--count"),
    (["--call-graph", "sideways"], "graph")])
def test_wrong_values(memprof, path, args, hint):
    assert hint in memprof("c2c", "-i", path, *args, status=2).stderr


def test_options_that_the_recording_cannot_feed(memprof, tmp_path):
    file = PerfFile([Event(fields=tuple(set(MEMORY_FIELDS) - {"cpu"}))]).process()
    file.sample()
    warnings = memprof("c2c", "-i", file.write(tmp_path / "perf.data"), "-g", "-N").stderr
    assert "Record with -g" in warnings and "--sample-cpu" in warnings

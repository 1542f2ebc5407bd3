"""Advice names the change to make, and making it ends the false sharing."""

import os
import re
import shutil

import pytest

from catalog import ran_side_by_side
from support.busy_machine import record_on_two_cpus
from support.programs import build
from support.recordings.perffile import LOAD_HITM, LOAD_L1, PID, STORE_L1, PerfFile
from support.reports import findings, verdicts
from support.runner import PINNING, ROOT

WORKLOADS = ROOT / "tests" / "workloads"
PINNED = ["0.4", "2", "pin"]

live = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")


def edited(line, fix):
    """One source line with a fix made, in the way that docs/names.md describes."""
    aligned = "__attribute__((aligned(64)))"
    if fix["action"] == "align-allocation" and "malloc(" in line:
        return re.sub(r"malloc\(.*\)", f"aligned_alloc(64, {fix['size']})", line)
    if fix["action"] in ("align-member", "align-variable"):
        assert fix["name"] in line
        return f"{aligned} {line}"
    assert fix["action"] in ("align-type", "align-allocation") and "struct " in line
    return line.replace("struct ", f"struct {aligned} ", 1)


def apply_fixes(source, fixes):
    lines = source.read_text().splitlines()
    for fix in fixes:
        by_type = source.suffix == ".cpp" and fix["type_srcline"]
        name, number = (by_type or fix["srcline"]).split(":")
        assert name == source.name
        lines[int(number) - 1] = edited(lines[int(number) - 1], fix)
    source.write_text("\n".join(lines) + "\n")


def false_sharing(report):
    return [line for line in findings(report) if line["verdict"] in ("false-sharing", "mixed")]


def first_finding(memprof, *command):
    return record_on_two_cpus(memprof, "c2c", "--", *command)["lines"][0]


@live
@pytest.mark.alone
@pytest.mark.usefixtures("plain_build")
@pytest.mark.parametrize("path, style, action, data", [
    ("examples/net_stats.c", "gcc -O2", "align-member", "stats.tx_packets"),
    ("examples/worker_pool.cpp", "gcc -O2", "align-allocation", "stats->jobs"),
    ("tests/workloads/plain_counters.c", "clang -O2", "align-type", "shared[1].value"),
    ("tests/workloads/struct_array.c", "gcc -O0", "align-type", "shared.tasks[1].points"),
    ("tests/programs/neighbours.c", "clang -O0", "align-variable", "sent"),
    ("tests/programs/neighbours.c", "gcc -O2 -DHEAP", "align-allocation", "*counter"),
])
def test_the_fixes_end_the_false_sharing(memprof, tmp_path, path, style, action, data):
    source = tmp_path / os.path.basename(path)
    shutil.copy(ROOT / path, source)
    style += f" {PINNING}" if path.startswith("examples") else f" -I{WORKLOADS}"
    finding = first_finding(memprof, build(source, tmp_path, style), *PINNED)
    assert {fix["action"] for fix in finding["fixes"]} == {action}
    assert data in {access["data"] for access in finding["accesses"]}
    apply_fixes(source, finding["fixes"])
    report = record_on_two_cpus(memprof, "c2c", "--", build(source, tmp_path, style), *PINNED)
    assert ran_side_by_side(report) and false_sharing(report) == []


@live
@pytest.mark.alone
def test_padding_is_not_advised_for_true_sharing(memprof, program):
    finding = first_finding(memprof, program(WORKLOADS / "one_counter.c"), *PINNED)
    assert "padding will not help" in finding["advice"] and finding["fixes"] == []


def contend(memprof, declaration, pairs, *options, second_writes=True, load=LOAD_HITM):
    """The c2c report of a made-up run, in which two threads use pairs of offsets in `shared`."""
    base, source = 0x10000000, memprof.directory / "made_up.c"
    source.write_text(declaration + "\nvoid _start(void) {}\n")
    binary = build(source, memprof.directory,
                   f"gcc -nostdlib -static -Wl,-Ttext-segment={base:x},-Tbss={base + 0x4000:x}")
    file = PerfFile().process()
    file.mmap(base, 0x1000, str(binary), inode=3)
    file.mmap(base + 0x1000, 0x1000, str(binary), offset=0x1000, inode=3, code=True)
    file.mmap(base + 0x4000, 0x10000, "//anon")
    for pair in pairs:
        for _ in range(max(200 // len(pairs), 10)):
            for cpu, offset in enumerate(pair):
                where = dict(tid=PID + 1 + cpu, cpu=cpu, addr=base + 0x4000 + offset)
                file.sample(data_src=load, weight=100, **where)
                if second_writes or not cpu:
                    file.sample(data_src=STORE_L1, **where)
    return memprof.json("c2c", "-i", file.write(memprof.directory / "perf.data"), *options)


def test_layout_says_who_reads_and_writes_each_member(memprof):
    finding, = findings(contend(memprof, "struct config { long hits, idle,\nlimit; } shared;",
                                [(0, 16)], second_writes=False))
    assert [(member["name"], member["offset"], member["readers"], member["writers"])
            for member in finding["layout"]["members"]] == [
        ("hits", 0, [PID + 1], [PID + 1]), ("idle", 8, [], []), ("limit", 16, [PID + 2], [])]
    assert "shared.limit is only read" in finding["advice"]
    assert [(fix["name"], fix["srcline"]) for fix in finding["fixes"]] == [("limit", "made_up.c:2")]


def test_rows_of_a_matrix_are_padded_as_rows(memprof):
    finding, = findings(contend(memprof, "struct cell { long n; } shared[4][3];", [(16, 24)]))
    assert [(fix["action"], fix["name"], fix["size"]) for fix in finding["fixes"]] == [
        ("wrap-elements", "row", 64)]


def test_lines_of_one_bug_are_one_finding(memprof):
    finding, = findings(contend(memprof, "struct { long in, out, rest[6]; } shared[200];",
                                [(64 * line, 64 * line + 8) for line in range(200)]))
    assert finding["line_count"] > 100 or finding["span"] > 6400
    assert finding["cost"] > 0.5 and [fix["name"] for fix in finding["fixes"]] == ["out"]


@pytest.mark.parametrize("load", [LOAD_L1, LOAD_HITM], ids=["hit", "hitm"])
def test_neighbouring_lines_are_reported_on_request(memprof, load):
    arguments = "struct { long in, gap[7], out; } shared;", [(0, 64)]
    assert contend(memprof, *arguments, load=load)["adjacent_lines"] == []
    report = contend(memprof, *arguments, "--double-cl", load=load)
    pair, = report["adjacent_lines"]
    assert "false-sharing" not in verdicts(report)
    assert [(fix["name"], fix["size"]) for fix in pair["fixes"]] == [("out", 128)]

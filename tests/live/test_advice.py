"""Advice names the change to make, and making it ends the false sharing."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import catalog
import patching
from support.busy_machine import record_on_two_cpus
from support.programs import PROGRAMS, build
from support.recordings.contended import contended
from support.recordings.perffile import LOAD_HITM, LOAD_L1, PID
from support.reports import findings, verdicts
from support.runner import PINNING, ROOT

WORKLOADS = ROOT / "tests" / "workloads"
PINNED = ["0.4", "2", "pin"]

live = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")


def first_finding(memprof, *command):
    return record_on_two_cpus(memprof, "c2c", "--", *command)["lines"][0]


@live
@pytest.mark.alone
@pytest.mark.usefixtures("plain_build")
@pytest.mark.parametrize("name", [
    "heap_blocks-clang-O1-t2-pin", "struct_array-clang-O0-t2-pin", "locked_shards-rustc-O-t2",
    "mutex_shards-go-t2"])
def test_the_patch_ends_the_false_sharing(memprof, name):
    case, = [case for case in catalog.CASES if case.name == name]
    outcome = patching.try_patch(case, memprof.directory, memprof.binary, 0.4)
    if outcome[1] == "the threads ran in turn":
        pytest.skip("other work kept the threads from running side by side")
    assert outcome == ("fixed", "")


@live
@pytest.mark.alone
@pytest.mark.parametrize("source, fixes", [
    ("heap_layouts.c", {("align-type", "struct slot"), ("align-member", "misses"),
                        ("wrap-elements", "long int"), ("align-allocation", None)}),
    ("heap_layouts.cpp", {("align-type", "Slot"), ("wrap-elements", "long int"),
                          ("align-member", "misses")})])
def test_patched_heap_data_is_aligned_and_gives_the_same_result(memprof, tmp_path, source, fixes):
    """The program checks its own totals, and with an argument its alignments and nothing more."""
    copy, style = shutil.copy(PROGRAMS / source, tmp_path), f"gcc -O2 -I{PROGRAMS} {PINNING}"
    report = record_on_two_cpus(memprof, "c2c", "--", build(tmp_path / source, tmp_path, style))
    assert {(fix["action"], fix["name"])
            for line in report["lines"] for fix in line["fixes"]} == fixes
    subprocess.run(["patch", "-s", "-p1"], cwd=tmp_path, check=True, text=True,
                   input=memprof("c2c", "--format", "patch").stdout)
    binary = build(Path(copy), tmp_path, f"gcc -I{PROGRAMS} -Wall -Wextra -Werror")
    assert subprocess.run([binary, "aligned"]).returncode == 0


@live
@pytest.mark.alone
def test_true_sharing_is_advised_by_its_idiom(memprof, program):
    report = record_on_two_cpus(memprof, "c2c", "--show-all", "--", program("idioms.cpp", PINNING))
    found = {access["data"]: line for line in reversed(report["lines"])
             for access in line["accesses"] if line["verdict"] == "true-sharing"}
    for data, idiom, words in [
            ("reference count of Settings", "reference-count", "Stop copying the shared_ptr"),
            ("routes_lock", "read-lock", "snapshot"), ("dirty", "flag", "test it first"),
            ("ring.head", "ring-index", "copy of the other side's index"),
            ("requests", "counter", "a counter of its own")]:
        assert found[data]["idiom"] == idiom and words in found[data]["advice"]
        assert found[data]["fixes"] == [] and found[data]["patch"] is None


@live
@pytest.mark.alone
def test_padding_is_not_advised_for_true_sharing(memprof, program):
    finding = first_finding(memprof, program(WORKLOADS / "one_counter.c"), *PINNED)
    assert "padding will not help" in finding["advice"] and finding["fixes"] == []


def contend(memprof, declaration, pairs, *options, second_writes=True, load=LOAD_HITM):
    """The c2c report of a made-up run, in which two threads use pairs of offsets in `shared`."""
    contended(memprof.directory, "made_up.c", declaration + "\n", pairs,
              second_writes=second_writes, load=load)
    return memprof.json("c2c", *options)


def test_layout_says_who_reads_and_writes_each_member(memprof):
    finding, = findings(contend(memprof, "struct config { long hits, idle,\nlimit; } shared;",
                                [(0, 16)], second_writes=False))
    assert [(member["name"], member["offset"], member["readers"], member["writers"])
            for member in finding["layout"]["members"]] == [
        ("hits", 0, [PID + 1], [PID + 1]), ("idle", 8, [], []), ("limit", 16, [PID + 2], [])]
    assert "shared.limit was only seen being read" in finding["advice"]
    assert [(fix["name"], fix["srcline"]) for fix in finding["fixes"]] == [("limit", "made_up.c:2")]


def test_rows_of_a_matrix_are_padded_as_rows(memprof):
    finding, = findings(contend(memprof, "struct cell { long n; } shared[4][3];", [(16, 24)]))
    assert [(fix["action"], fix["name"], fix["size"]) for fix in finding["fixes"]] == [
        ("wrap-elements", "row", 64)]


@pytest.mark.parametrize("element, action", [("int", "partition"),
                                             ("pthread_spinlock_t", "wrap-elements")])
def test_a_threads_row_of_locks_is_padded_and_not_made_local(memprof, element, action):
    finding, = findings(contend(memprof, f"#include <pthread.h>\n{element} shared[8];",
                                [(0, 8), (4, 12)]))
    assert [fix["action"] for fix in finding["fixes"]] == [action]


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


def test_each_member_that_must_move_is_named_once(memprof):
    finding, = findings(contend(memprof, "struct { long a, b, c; } shared;", [(0, 8), (16, 8)]))
    assert finding["object"] == "shared, global"
    assert finding["advice"] == ("The threads write different members of one line. Start a new "
                                 "line with each of b (made_up.c:1) and c (made_up.c:1): put "
                                 "alignas(64) in front. Grouping the members by the thread "
                                 "that writes them would take fewer lines: see memprof layout.")


def test_what_is_aligned_already_is_not_asked_to_be(memprof):
    finding, = findings(contend(memprof, "_Alignas(64) long shared = 1; long after = 1;", [(0, 8)]))
    assert [fix["name"] for fix in finding["fixes"]] == ["after"]


def test_an_array_of_locks_is_one_row(memprof):
    report = contend(memprof, "#include <pthread.h>\npthread_spinlock_t shared[16];",
                     [(0, 4), (12, 8), (20, 28)])
    assert [fix["action"] for fix in findings(report)[0]["fixes"]] == ["wrap-elements"]
    row, = [line for line in memprof("c2c").stdout.splitlines() if "threads  " in line]
    assert "shared[*]  2 threads" in row


def test_a_suppression_may_have_an_arrow_for_a_dot(memprof, tmp_path):
    (tmp_path / "rules").write_text("data: shared->b\n")
    finding, = findings(contend(memprof, "struct { long a, b; } shared;", [(0, 8)],
                                "--suppressions", "rules", "--fail-on", "false-sharing"))
    assert finding["suppressed"]


def test_a_suppression_may_give_an_enumerator_as_its_number(memprof, tmp_path):
    (tmp_path / "rules").write_text("data: shared[1]\n")
    finding, = findings(contend(memprof, "enum { RX, TX, SIDES };\nlong shared[SIDES];", [(0, 8)],
                                "--suppressions", "rules", "--fail-on", "false-sharing"))
    assert {access["data"] for access in finding["accesses"]} == {"shared[RX]", "shared[TX]"}
    assert finding["suppressed"] and "suppression" in finding["patch"]["declined"]

"""Verdicts on running programs whose truth is known. `make bench` runs every style, 20 times."""

import os
import shutil

import pytest

import catalog
from support.busy_machine import record_on_two_cpus
from support.reports import verdicts

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="contention takes 2 CPUs")

QUICK = [case for case in catalog.CASES if case.quick]
SECONDS = 0.5


def case_of(program):
    return next(case for case in QUICK if case.source.startswith(program + "."))


def c2c(memprof, *command):
    return record_on_two_cpus(memprof, "c2c", "--", *command)


def told(memprof):
    """The last recording's report in full, to explain a failure."""
    return memprof("c2c", "--show-all").stdout


def run_case(memprof, case, binary):
    return c2c(memprof, *catalog.command(case, binary, SECONDS))


@pytest.mark.parametrize("case", QUICK, ids=lambda case: case.name)
def test_verdict(memprof, workloads, case):
    report = run_case(memprof, case, catalog.build(case, workloads))
    assert catalog.is_right(case, False, report), told(memprof)


@pytest.mark.parametrize("case", [case for case in QUICK if case.expect == "false-sharing"],
                         ids=lambda case: case.name)
@pytest.mark.usefixtures("plain_build")
def test_the_padded_twin_has_no_false_sharing(memprof, workloads, case):
    report = run_case(memprof, case, catalog.build(case, workloads, padded=True))
    assert catalog.is_right(case, True, report), told(memprof)


@pytest.mark.parametrize("program", [
    "atomic_counters", "plain_counters", "spinlocks", "heap_blocks", "store_then_atomic",
    "one_counter", "one_spinlock", "read_only"])
@pytest.mark.usefixtures("plain_build")
def test_an_ordinary_user_gets_the_same_verdict(user_memprof, workloads, program):
    case = case_of(program)
    report = run_case(user_memprof, case, user_memprof.install(catalog.build(case, workloads)))
    assert catalog.is_right(case, False, report), told(user_memprof)


def test_a_store_that_is_never_sampled_is_charged_with_the_stall_behind_it(memprof, workloads):
    case = case_of("store_then_atomic")
    line = run_case(memprof, case, catalog.build(case, workloads))["lines"][0]
    assert {(a["offset"], a["op"]) for a in line["accesses"]} == {(0, "store"), (8, "store")}
    assert line["cost"] > 0.3 and line["inferred_share"] > 0.8 * line["share"]


def test_spinning_at_a_barrier_is_waiting_and_no_cost(memprof, workloads):
    case = case_of("spin_barrier")
    report = run_case(memprof, case, catalog.build(case, workloads))
    assert report["lines"] == [] and report["waiting"][0]["symbol"] == "barrier_pass"
    assert report["waiting"][0]["share"] > 0.2 and "Waiting:" in memprof("c2c").stdout


def test_a_written_member_is_moved_out_of_an_array_that_is_scanned(memprof, workloads):
    case = case_of("scanned_array")
    line = run_case(memprof, case, catalog.build(case, workloads))["lines"][0]
    assert [(fix["action"], fix["name"]) for fix in line["fixes"]] == [("move-member", "heartbeat")]


def test_a_quiet_writer_is_named(memprof, workloads):
    case = case_of("quiet_writer")
    line = run_case(memprof, case, catalog.build(case, workloads))["lines"][0]
    writer, = [access for access in line["accesses"] if access["op"] == "store"]
    assert (writer["offset"], writer["size"], writer["symbol"]) == (8, 8, "writer")
    assert writer["probe_hits"] > 0


def test_without_watchpoints_recording_goes_on_and_says_so(memprof, workloads, program):
    case = case_of("atomic_counters")
    command = catalog.command(case, catalog.build(case, workloads), SECONDS)
    report = c2c(memprof, program("hog_watchpoints.c"), *command)
    assert report["recording"]["watchpoints"] == "taken"
    assert verdicts(report) == ["false-sharing"]
    assert "no probe could confirm" in memprof("c2c").stdout


@pytest.mark.skipif(not shutil.which("stress-ng"), reason="stress-ng is not installed")
@pytest.mark.alone
def test_stress_ng(memprof):
    report = c2c(memprof, "stress-ng", "--cacheline", 1, "--cacheline-method", "inc", "-t", 1)
    assert verdicts(report)[0] == "false-sharing"

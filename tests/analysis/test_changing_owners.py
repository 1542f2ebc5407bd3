"""Verdicts on simulated runs of two cores, in which data changes owner or is spread thinly."""

import random
import re

import pytest

from support.recordings.fake_run import PERIOD
from support.recordings.perffile import HEAP, LOAD_HITM, LOAD_L1, LOCKED, PID
from support.reports import verdicts, words

MS = 1_000_000
TABLE = HEAP + 0x10000

engines = pytest.mark.parametrize("soft", [True, False], ids=["timer", "hardware"])


@pytest.fixture
def simulate(memprof, fake_run):
    """simulate(plan) samples both cores, and gives the c2c report.

    plan(core, nanoseconds) is the thread that runs there, as a number, and the address that it
    updates. None means that it reads data of its own.
    """
    def run(plan, soft=True, milliseconds=400, transfers=True, size=8, seed=1):
        made = fake_run(soft=soft, functions=("first", "first"))
        chance, start, known = random.Random(seed), made.file.now + MS, {0, 1}
        moments = sorted((tick * PERIOD + core * PERIOD // 3 + chance.randrange(PERIOD // 8), core)
                         for core in (0, 1) for tick in range(milliseconds * MS // PERIOD))
        for time, core in moments:
            thread, address = plan(core, time)
            made.file.now = start + time - 2 * made.file.tick
            if thread not in known:
                known.add(thread)
                made.file.fork(PID, PID + 1 + thread)
            source = (LOAD_HITM if transfers else LOAD_L1) | LOCKED if address else LOAD_L1
            made.access(core, address or made.at["quiet"] + 64 * core, source, size=size,
                        tid=PID + 1 + thread, time=start + time)
        made.write(memprof.directory / "memprof.data")
        return memprof.json("c2c")
    return run


def restarted(gap, round_ms=4):
    """Each round has two new threads, and the slots go to whichever core."""
    def plan(core, time):
        round = time // (round_ms * MS)
        return 2 * round + core, HEAP + gap * ((core + round) % 2)
    return plan


def traded(gap):
    return lambda core, time: (core, HEAP + gap * ((core + time // (10 * MS)) % 2))


def tasks(gap):
    """The cores take tasks in order. Each lasts a millisecond, and has a slot of its own."""
    def plan(core, time):
        task = (time + core * MS // 2) // MS * 2 - core + 1
        return core, TABLE + gap * task
    return plan


@engines
@pytest.mark.parametrize("style", [restarted, traded, tasks])
def test_slots_that_change_owner_are_false_sharing(simulate, soft, style):
    report = simulate(style(8), soft)
    assert verdicts(report) == ["false-sharing"]
    assert report["lines"][0]["cost"] > 0.5
    assert "will not help" not in report["lines"][0]["advice"]


@engines
@pytest.mark.parametrize("style", [restarted, traded])
def test_padded_slots_that_change_owner_are_nothing(simulate, soft, style):
    assert simulate(style(64), soft, transfers=False)["lines"] == []


@engines
def test_one_counter_is_true_sharing_whoever_updates_it(simulate, soft):
    line, = simulate(restarted(0), soft)["lines"]
    assert line["verdict"] == "true-sharing" and line["false_fraction"]["high"] < 0.2
    assert line["pairs"] > 1000 and "padding will not help" in line["advice"]


def test_bytes_that_were_never_in_use_at_one_moment_are_not_called_true_sharing(simulate):
    """The hardware sees the line move, but the cores are sampled on it 10 ms apart."""
    def plan(core, time):
        return core, HEAP if time % (20 * MS) // PERIOD == core * 40 else None
    line, = simulate(plan, soft=False)["lines"]
    assert line["hitm"] == 40 and line["pairs"] == 0
    assert line["verdict"] == "unproven" and "will not help" not in line["advice"]


@engines
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("own_entries, expected", [(True, "false-sharing"),
                                                   (False, "true-sharing")])
def test_a_dense_table_is_judged_by_its_real_addresses(simulate, soft, seed, own_entries, expected):
    chance = random.Random(seed)

    def plan(core, _):
        entry = 2 * chance.randrange(64) + core if own_entries else chance.randrange(128)
        return core, TABLE + 32 * entry
    line = simulate(plan, soft, milliseconds=1000, seed=seed)["lines"][0]
    assert line["verdict"] == expected and line["cost"] > 0.8


@pytest.mark.parametrize("width, lines, milliseconds", [(8, 1, 3), (8, 16, 100), (32, 16, 300)])
def test_luck_does_not_make_shared_entries_false_sharing(simulate, width, lines, milliseconds):
    seen = set()
    for seed in range(100, 120):
        chance = random.Random(seed)
        seen.update(verdicts(simulate(
            lambda core, _: (core, TABLE + width * chance.randrange(lines * 64 // width)),
            milliseconds=milliseconds, seed=seed)))
    assert seen - {"unproven"} == {"true-sharing"}


@pytest.mark.parametrize("own_lines, expected", [(0, ["true-sharing"]),
                                                 (8, ["true-sharing", "false-sharing"])])
def test_among_many_shared_lines_only_real_exceptions_stand_apart(simulate, own_lines, expected):
    """The cores sweep a table together, and in its first lines each has an entry of its own."""
    chance = random.Random(1)

    def plan(core, time):
        line = time // (4 * MS) % 300
        return core, TABLE + 64 * line + 32 * (core if line < own_lines else chance.randrange(2))
    report = simulate(plan, soft=False, milliseconds=2400)
    assert verdicts(report) == expected
    assert sum(line["line_count"] for line in report["lines"][1:]) == own_lines


@engines
def test_bugs_in_short_phases_are_all_found_in_order(simulate, soft):
    def plan(core, time):
        phase, turn = time // (100 * MS), time // PERIOD
        busy = turn % 4 < (2, 4, 1)[phase]
        return core, (HEAP + 4096 * phase + 8 * core if busy else None)
    report = simulate(plan, soft, milliseconds=300)
    assert set(verdicts(report)) == {"false-sharing"}
    assert sum(line["line_count"] for line in report["lines"]) == 3
    assert int(report["lines"][0]["address"], 16) == HEAP + 4096


@pytest.mark.parametrize("visits, listed", [(3, False), (30, True)])
def test_a_neighbour_is_listed_only_if_its_cost_is_sure(simulate, visits, listed):
    def plan(core, time):
        tick = time // PERIOD
        visiting = tick % 10 == 5 and tick < 10 * visits
        return core, HEAP + 8 * core if not core or visiting else None
    report = simulate(plan, milliseconds=100)
    assert bool(report["lines"]) == listed
    assert listed or report["totals"]["unlisted_cost"] > 0.01


def test_rows_stand_for_roles_and_not_for_each_thread(simulate, memprof):
    report = simulate(restarted(8, round_ms=2))
    assert len({access["tid"] for access in report["lines"][0]["accesses"]}) == 400
    rows = re.findall(r"^ +(\d+-\d+) .* (\d+) threads", memprof("c2c").stdout, re.MULTILINE)
    assert rows == [("0-7", "200"), ("8-15", "200")]


def test_a_field_that_straddles_two_lines_is_charged_once(simulate):
    report = simulate(lambda core, _: (core, HEAP + 60))
    assert set(verdicts(report)) == {"true-sharing"}
    assert 0.9 < sum(line["cost"] for line in report["lines"]) <= 1 + 1e-9


@pytest.mark.parametrize("seed", range(5))
def test_estimates_lie_in_their_intervals_and_costs_within_the_whole(simulate, seed):
    chance = random.Random(seed)
    places = [[HEAP + 4 * chance.randrange(32) for _ in range(5)] for _ in (0, 1)]
    lines = simulate(lambda core, _: (core, chance.choice(places[core])), seed=seed)["lines"]
    assert lines and sum(line["cost"] for line in lines) <= 1 + 1e-9
    for line in lines:
        for part in line["transfer_fraction"], line["false_fraction"]:
            assert 0 <= part["low"] <= part["estimate"] <= part["high"] <= 1


def test_the_gate_does_not_pass_threads_that_never_ran_side_by_side(fake_run, memprof):
    made = fake_run(soft=True)
    for turn in range(20):
        made.file.now += 3 * MS
        for _ in range(50):
            made.access(turn % 2, made.at["quiet"] + 64 * (turn % 2), LOAD_L1)
    made.write(memprof.directory / "memprof.data")
    result = memprof("c2c", "--fail-on", "any", status=1)
    assert "hardly ever ran side by side" in words(result.stderr)
    assert "could have hidden some" in words(result.stdout)


def test_the_gate_does_not_pass_threads_that_ended_too_soon(simulate, memprof):
    simulate(lambda core, time: (2 * (time // PERIOD) + core, None), milliseconds=100)
    assert "ended too soon" in words(memprof("c2c", "--fail-on", "any", status=1).stderr)


def test_the_gate_does_not_pass_a_costly_instruction_without_addresses(fake_run, memprof):
    made = fake_run(soft=True, functions=("first", "first")).rest(800)
    for turn in range(200):
        made.access(turn % 2, 0, LOAD_L1, resolution=4)
    made.write(memprof.directory / "memprof.data")
    assert "were lost" in words(memprof("c2c", "--fail-on", "any", status=1).stderr)
    memprof("c2c", "--fail-on", "any", "--min-share", "25%")

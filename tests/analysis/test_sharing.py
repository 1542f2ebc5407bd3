"""Verdicts on built recordings, where every access is known."""

import random

import pytest

from support.recordings.notes import PROBE, note, probe
from support.recordings.perffile import (HEAP, LOAD_HITM, LOAD_L1, LOAD_REMOTE_HITM, LOCKED, PID,
                                         STORE_L1, TEXT, PerfFile)
from support.reports import findings, verdicts

LOAD_L3, LOAD_PEER = 0x600100842, 0x8600000842


def update(file, thread, offset, load=LOAD_HITM, cpu=None):
    """One thread loads and stores a word; `load=None` leaves only the store."""
    where = dict(tid=PID + 1 + thread, cpu=thread if cpu is None else cpu, addr=HEAP + offset)
    if load:
        file.sample(data_src=load, weight=120, ip=TEXT + 0x100, **where)
    file.sample(data_src=STORE_L1, ip=TEXT + 0x110, **where)


def updates(pairs, rounds=200, file=None, **how):
    """A file in which each (thread, offset) is updated in every round."""
    file = file or PerfFile().process()
    for _ in range(rounds):
        for thread, offset in pairs:
            update(file, thread, offset, **how)
    return file


def c2c(memprof, file):
    return memprof.json("c2c", "-i", file.write(memprof.directory / "perf.data"))


@pytest.mark.parametrize("cpu, load", [
    ("intel", LOAD_HITM), ("intel", LOAD_HITM | LOCKED), ("amd", LOAD_L3), ("arm", LOAD_PEER),
    ("power", 0x82400800442), ("intel", None),
], ids=["hitm", "atomic", "no-hitm", "peer", "power", "stores-only"])
@pytest.mark.parametrize("offset, expected", [
    (8, ["false-sharing"]), (0, ["true-sharing"]), (64, [])], ids=["beside", "same", "padded"])
def test_two_writers(memprof, cpu, load, offset, expected):
    file = updates([(0, 0), (1, offset)], file=PerfFile(cpu=cpu).process(), load=load)
    assert verdicts(c2c(memprof, file)) == expected


def test_both_kinds_on_one_line_are_mixed(memprof):
    assert verdicts(c2c(memprof, updates([(0, 0), (1, 8), (0, 32), (1, 32)]))) == ["mixed"]


def test_a_setting_beside_a_shared_counter_is_false_sharing(memprof):
    file = PerfFile().process()
    for thread in [0, 1] * 200:
        file.sample(tid=PID + 1 + thread, cpu=thread, addr=HEAP + 8, data_src=LOAD_HITM, weight=120)
        update(file, thread, 0, load=LOAD_L1 | LOCKED)
    assert verdicts(c2c(memprof, file)) == ["false-sharing"]


def test_readers_do_not_contend(memprof):
    file = PerfFile().process()
    for thread in [0, 1, 2] * 200:
        file.sample(tid=PID + 1 + thread, cpu=thread, addr=HEAP + 8 * thread, weight=40)
    assert verdicts(c2c(memprof, file)) == []


def test_threads_that_take_turns_do_not_contend(memprof):
    file = PerfFile().process()
    for thread in [0, 1] * 4:
        updates([(thread, 8 * thread)], 500, file, load=LOAD_L1)
    assert verdicts(c2c(memprof, file)) == []


def test_threads_on_one_cpu_do_not_contend(memprof):
    assert verdicts(c2c(memprof, updates([(0, 0), (1, 8)], load=LOAD_L1, cpu=0))) == []


@pytest.mark.parametrize("other, distance", [(1, "smt"), (2, "socket"), (4, "cross-socket")])
def test_the_distance_between_the_cpus_is_told(memprof, other, distance):
    """A guest's topology may be made up, so siblings are marked and not hidden."""
    file = PerfFile(nodes=[[0, 1, 2, 3], [4, 5]], cores=[[0, 1], [2, 3], [4, 5]]).process()
    line, = findings(c2c(memprof, updates([(0, 0), (other, 8)], file=file, load=LOAD_L1)))
    assert line["distance"] == distance


@pytest.mark.parametrize("apart, expected", [(50_000, ["false-sharing"]), (3_000_000, [])])
def test_a_probe_counts_only_hits_that_are_close_in_time(memprof, apart, expected):
    """A hypervisor may run the two CPUs in turns, and the watchpoints then fire in turns too."""
    file = PerfFile().process()
    for _ in range(8):
        updates([(0, 0)], 50, file, load=LOAD_L1)
        note(file, PROBE, probe(file, apart=apart))
    report = c2c(memprof, updates([(1, 8)], 20, file, load=LOAD_L1))
    assert verdicts(report) == expected


def test_one_meeting_proves_nothing(memprof):
    assert verdicts(c2c(memprof, updates([(0, 0), (1, 8)], rounds=1))) == []


def test_remote_transfers_are_counted_on_their_line(memprof):
    file = PerfFile(nodes=[[0, 1], [2, 3]]).process()
    report = c2c(memprof, updates([(0, 0), (2, 8)], file=file, load=LOAD_REMOTE_HITM))
    line, = report["lines"]
    assert (line["verdict"], line["hitm"], line["remote_hitm"]) == ("false-sharing", 400, 400)
    assert (report["totals"]["local_hitm"], report["totals"]["remote_hitm"]) == (0, 400)


def test_text_gives_the_verdict_and_admits_unknown_sizes(memprof, tmp_path):
    updates([(0, 0), (1, 8)]).write(tmp_path / "perf.data")
    text = " ".join(memprof("c2c").stdout.lower().split())
    assert "false sharing" in text and hex(HEAP) in text and "size" in text


@pytest.mark.parametrize("seed", range(10))
def test_random_programs_get_the_verdicts_they_were_built_with(memprof, seed):
    generator, truth, pairs = random.Random(seed), {}, []
    for line in generator.sample(range(0, 1 << 20, 64), 6):
        threads = generator.sample(range(4), generator.randint(2, 4))
        offsets = generator.sample(range(0, 64, 8), len(threads))
        kind = generator.choice(["false-sharing", "true-sharing", "private"])
        if kind == "private":
            threads = threads[:1] * len(threads)
        else:
            truth[hex(HEAP + line)] = kind
        if kind == "true-sharing":
            offsets = offsets[:1] * len(offsets)
        pairs += [(thread, line + offset) for thread, offset in zip(threads, offsets)]
    report = c2c(memprof, updates(generator.choices(pairs, k=2000), rounds=1))
    assert {line["address"]: line["verdict"] for line in findings(report)} == truth
    costs = [line["cost"] for line in report["lines"]]
    assert costs == sorted(costs, reverse=True) and sum(costs) <= 1 + 1e-6

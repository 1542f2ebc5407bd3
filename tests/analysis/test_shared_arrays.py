"""Verdicts on arrays that two threads walk, in built recordings with varied sample timing."""

import random

import pytest

from support.recordings.notes import ENGINE, RUN, note, words
from support.recordings.perffile import TEXT, Event, PerfFile
from support.reports import verdicts

PERIOD, START, KIB, MIB = 1_000_000, 4 << 30, 1 << 10, 1 << 20
LOAD, STORE = 2, 4


def record(memprof, place, seed=1, stores=0.1, cpus_busy=2, turns=1200, stored_at=0):
    """place(thread, periods, chance) gives an offset. A third of the samples fall on the array."""
    fields = ("identifier", "ip", "tid", "time", "addr", "cpu", "period", "data_src")
    file = PerfFile([Event("cpu-clock:u", fields, type=1, config=0, precise=0)], tick=0)
    note(file, ENGINE, b"soft\0\0\0\0")
    file.process()
    file.mmap(START, 1 << 30, "//anon")
    chance = random.Random(seed)
    for turn in range(turns):
        thread, store = turn % 2, chance.random() < stores
        file.now += PERIOD // 2
        address = (START + place(thread, turn / 2, chance) + stored_at * store
                   if chance.random() < 1 / 3 else START + (1 << 29) + 4096 * thread)
        code = TEXT + (16 * store if address < START + (1 << 29) else 0x1000)
        file.sample(tid=101 + thread, cpu=thread, ip=code, addr=address, period=PERIOD,
                    data_src=STORE if store else LOAD)
    wall = turns * PERIOD // 2
    note(file, RUN, words(file, wall, int(cpus_busy * wall), 1, 2 * wall, 0, 2))
    return file.write(memprof.directory / "memprof.data")


def judge(memprof, *how, **options):
    return verdicts(memprof.json("c2c", "-i", record(memprof, *how, **options)))


def sweep(size, laps, lead=0):
    """The threads take alternate words, go `laps` times round in a period, and are `lead` apart."""
    def place(thread, periods, chance):
        part = (periods * laps + lead * thread + chance.uniform(0, 0.02)) % 1
        return int(part * size) // 16 * 16 + 8 * thread
    return place


@pytest.mark.parametrize("size, laps", [
    *((size, laps) for size in (768 * KIB, 4 * MIB) for laps in (0.55, 1.5, 1.73, 2.02, 3.1)),
    (12 * MIB, 0.3), (12 * MIB, 0.45), (12 * MIB, 0.6), (128 * MIB, 0.03)])
def test_interleaved_words_are_false_sharing_at_any_pace(memprof, size, laps):
    pace = sweep(size, laps + 0.003)
    assert [judge(memprof, pace, seed) for seed in range(4)] == [["false-sharing"]] * 4


def test_a_store_that_is_seldom_sampled_still_counts(memprof):
    assert judge(memprof, sweep(MIB, 1.37), stores=0.025) == ["false-sharing"]


def test_readers_of_interleaved_words_do_not_contend(memprof):
    assert judge(memprof, sweep(MIB, 1.37), stores=0) == []


def test_threads_far_apart_in_a_huge_array_do_not_contend(memprof):
    assert judge(memprof, sweep(128 * MIB, 0.05, lead=0.5)) == []


def test_random_picks_in_a_huge_array_do_not_contend(memprof):
    def place(thread, _, chance):
        return chance.randrange(0, 128 * MIB, 16) + 8 * thread
    assert [judge(memprof, place, seed) for seed in range(8)] == [[]] * 8


@pytest.mark.parametrize("size, chunk, start, turns", [
    (64 * KIB, 512, 0, 1200), (2 * MIB, 16 * KIB, 0, 1200), (2 * MIB, 4 * KIB, 32, 40000)],
    ids=["dense", "sparse", "long, with shared ends"])
def test_threads_with_alternate_chunks_do_not_contend(memprof, size, chunk, start, turns):
    """Each thread uses its own word of an element, but in chunks that the other never uses."""
    def place(thread, _, chance):
        first = start + chance.randrange(0, size, 2 * chunk) + chunk * thread
        return first + chance.randrange(0, chunk, 16) + 8 * thread
    assert [judge(memprof, place, seed, turns=turns) for seed in range(4)] == [[]] * 4


@pytest.mark.parametrize("stores", [0.01, 0.03, 0.2])
def test_threads_that_do_the_same_to_any_element_are_not_false_sharing(memprof, stores):
    """Each reads one field and writes another, in whichever chunk it takes next."""
    def place(thread, _, chance):
        return chance.randrange(0, 256 * KIB, 16)
    found = [judge(memprof, place, seed, stores=stores, stored_at=8) for seed in range(8)]
    assert found == [[]] * 8


@pytest.mark.parametrize("cpus_busy, doubted", [(1, True), (2, False)])
def test_a_clean_report_admits_that_the_threads_hardly_overlapped(memprof, cpus_busy, doubted):
    record(memprof, sweep(MIB, 1.37), stores=0, cpus_busy=cpus_busy)
    text = " ".join(memprof("c2c").stdout.split())
    assert "No contention found" in text and ("little chance to contend" in text) == doubted

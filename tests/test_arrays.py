"""Arrays that two threads walk, in built recordings. No result may hang on the timer's luck."""

import random

import pytest

from containers import ENGINE, RUN, note, words
from perffile import TEXT, Event, PerfFile
from reports import verdicts

PERIOD, START, KIB, MIB = 1_000_000, 4 << 30, 1 << 10, 1 << 20
LOAD, STORE = 2, 4


def record(memprof, place, seed=1, stores=0.1, cpus_busy=2):
    """place(thread, periods, chance) gives an offset. A third of the samples fall on the array."""
    fields = ("identifier", "ip", "tid", "time", "addr", "cpu", "period", "data_src")
    file = PerfFile([Event("cpu-clock:u", fields, type=1, config=0, precise=0)], tick=0)
    note(file, ENGINE, b"soft\0\0\0\0")
    file.process()
    file.mmap(START, 1 << 30, "//anon")
    chance, turns = random.Random(seed), 1200
    for turn in range(turns):
        thread, store = turn % 2, chance.random() < stores
        file.now += PERIOD // 2
        address = (START + place(thread, turn / 2, chance) if chance.random() < 1 / 3
                   else START + (1 << 29) + 4096 * thread)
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


@pytest.mark.parametrize("size, stride, shift", [(64 * KIB, 16, 8), (4 * MIB, 8, 0)],
                         ids=["other words", "the same words"])
def test_threads_with_alternate_chunks_do_not_contend(memprof, size, stride, shift):
    def place(thread, _, chance):
        chunk = chance.randrange(0, size, 1024) + 512 * thread
        return chunk + chance.randrange(0, 512, stride) + shift * thread
    assert [judge(memprof, place, seed) for seed in range(4)] == [[]] * 4


@pytest.mark.parametrize("cpus_busy, doubted", [(1, True), (2, False)])
def test_a_clean_report_admits_that_the_threads_hardly_overlapped(memprof, cpus_busy, doubted):
    record(memprof, sweep(MIB, 1.37), stores=0, cpus_busy=cpus_busy)
    text = " ".join(memprof("c2c").stdout.split())
    assert "No contention found" in text and ("little chance to contend" in text) == doubted

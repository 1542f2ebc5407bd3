"""Levels and working sets inferred from timer samples: of live programs, and of made-up walks."""

import random

import pytest

from support.busy_machine import record_on_two_cpus
from support.recordings.perffile import TEXT, Event, PerfFile

KIB, MIB = 1 << 10, 1 << 20


@pytest.fixture
def caches(memprof):
    sizes = {}
    for cache in memprof.json("topology")["caches"]:
        sizes[cache["level"]] = min(cache["bytes"], sizes.get(cache["level"], cache["bytes"]))
    if sorted(sizes) != [1, 2, 3] or sizes[3] > 128 * MIB or sizes[3] < 8 * sizes[2]:
        pytest.skip("needs three levels of cache, well apart")
    return sizes


def size_for(caches, level):
    """A power of two that belongs to that cache level even if it is halved or doubled."""
    limit = {"~L1": caches[1] // 2, "~L2": caches[2] // 2, "~L3": caches[3] // 2,
             "~RAM": caches[3] * 8}[level]
    return 1 << limit.bit_length() - 1


def inferred(memprof, program, pattern, *sizes):
    """The heaviest level that each function was given, and its working set."""
    rows = memprof.json("report", "--sort", "symbol,mem", "--engine", "soft", "--",
                        program("footprints.c"), pattern, 400, *sizes)["rows"]
    return {row["symbol"]: (row["mem"], row["working_set"])
            for row in reversed(rows) if row["working_set"]}


def check(found, level, size):
    assert found[0] == level and size / 2 <= found[1] <= size * 2, (found, size)


@pytest.mark.parametrize("level", ["~L1", "~L2", "~L3", "~RAM"])
@pytest.mark.alone
def test_pointer_chase(memprof, program, caches, level):
    size = size_for(caches, level)
    check(inferred(memprof, program, "chase", size)["chase"], level, size)


@pytest.mark.parametrize("pattern", ["mix", "mix-in-one"])
@pytest.mark.alone
def test_hot_table_beside_a_cold_one(memprof, program, caches, pattern):
    cold, hot = size_for(caches, "~RAM"), size_for(caches, "~L1")
    found = inferred(memprof, program, pattern, cold, hot)
    check(found["chase"], "~RAM", cold)
    check(found["chase_small"], "~L1", hot)


@pytest.mark.alone
def test_array_walked_in_blocks_stays_cached(memprof, program, caches):
    found = inferred(memprof, program, "blocks", size_for(caches, "~RAM"), size_for(caches, "~L2"))
    assert found["sweep"][0] in ("~L2", "~L3")


def test_contended_line_is_hitm(memprof, demo):
    report = record_on_two_cpus(memprof, "report", "--sort", "mem,snoop,dcacheline", "--engine",
                                "soft", "--", demo[0])
    assert report["rows"][0]["snoop"] == "~HitM"


class Walks(PerfFile):
    """A soft recording of four CPUs, with 32 KiB and 1 MiB each and 16 MiB between them."""

    PERIOD = 500_000

    def __init__(self, caches=True):
        fields = ("identifier", "ip", "tid", "time", "addr", "cpu", "period", "data_src")
        super().__init__([Event("cpu-clock:u", fields, type=1, config=0, precise=0)])
        self.caches, self.random = caches, random.Random(1)
        self.record(82, b"MPRF" + self.pack("HHQ", 1, 1, 0) + b"soft\0\0\0\0")  # names the engine
        self.process()
        self.mmap(4 << 30, 1 << 31, "//anon")

    def _features(self, attrs):
        levels = [(1, "Data", "32K", [cpu]) for cpu in range(4)]
        levels += [(2, "Unified", "1024K", [cpu]) for cpu in range(4)]
        levels += [(3, "Unified", "16384K", range(4))]
        section = self.pack("I", 1) + self._counted(
            self.pack("4I", level, 64, 64, 8) + self._text(kind) + self._text(size)
            + self._cpu_list(cpus) for level, kind, size, cpus in levels)
        features = super()._features(attrs) | ({20: section} if self.caches else {})
        return dict(sorted(features.items()))

    def walk(self, count, *threads, ip=TEXT):
        """Each thread is a function from a sample's number to an offset in the memory."""
        for number in range(count):
            self.now += self.PERIOD
            for cpu, offset in enumerate(threads):
                self.sample(tid=101 + cpu, cpu=cpu, ip=ip, period=self.PERIOD, data_src=2,
                            addr=(4 << 30) + offset(number) // 64 * 64)
        return self

    def within(self, size, start=0):
        return lambda _: start + self.random.randrange(size)

    def rows(self, memprof):
        report = memprof.json("report", "-i", self.write(memprof.directory / "walks.data"),
                              "--sort", "mem")
        return {row["mem"]: row for row in report["rows"]}


def test_late_phase_of_a_long_run_is_judged_by_itself(memprof):
    walks = Walks()
    walks.walk(6144, walks.within(16 * KIB)).walk(3072, walks.within(512 * MIB))
    rows = walks.rows(memprof)
    assert {level: row["samples"] for level, row in rows.items()} == {"~L1": 6144, "~RAM": 3072}


def test_two_samples_of_one_stop_are_no_reuse(memprof):
    walks = Walks()
    for number in range(600):
        offset = walks.random.randrange(512 * MIB)
        walks.walk(1, lambda _: offset)
        if number % 5 == 0:
            walks.now -= walks.PERIOD - 10_000
            walks.walk(1, lambda _: offset)
    (level, row), = walks.rows(memprof).items()
    check((level, row["working_set"]), "~RAM", 512 * MIB)


def test_setup_is_told_from_use(memprof):
    walks = Walks()
    walks.walk(20, lambda number: number * 20 * MIB, ip=TEXT + 64).walk(500, walks.within(MIB // 2))
    rows = walks.rows(memprof)
    assert {level: row["samples"] for level, row in rows.items()} == {"~RAM": 20, "~L2": 500}


def test_hot_megabytes_within_a_cold_array(memprof):
    walks = Walks()
    hot, cold = walks.within(4 * MIB), walks.within(1024 * MIB)
    rows = walks.walk(1000, lambda number: (hot, cold)[number % 2](number)).rows(memprof)
    check(("~L3", rows["~L3"]["working_set"]), "~L3", 4 * MIB)
    check(("~RAM", rows["~RAM"]["working_set"]), "~RAM", 1024 * MIB)


@pytest.mark.parametrize("block, level", [(16 * KIB, "~L1"), (256 * KIB, "~L2")])
def test_blocks_have_the_size_of_a_block(memprof, block, level):
    walks = Walks()
    rows = walks.walk(1000, lambda number: number * 50_000 // block * block
                      + walks.random.randrange(block)).rows(memprof)
    assert list(rows) == [level] and block / 2 <= rows[level]["working_set"] <= block * 2


def test_single_pass_is_not_cached(memprof):
    assert list(Walks().walk(400, lambda number: number * 4 * MIB).rows(memprof)) == ["~RAM"]


def test_sweep_in_step_with_the_timer_is_not_taken_for_blocks(memprof):
    walks = Walks().walk(1000, lambda number: number * (8 * MIB + 100_000) % (8 * MIB))
    assert list(walks.rows(memprof)) == ["N/A"]


@pytest.mark.parametrize("spacing, level", [(0, "~L3"), (64 * MIB, "~RAM")])
def test_threads_share_the_last_cache(memprof, spacing, level):
    walks = Walks()
    walks.walk(1000, *(walks.within(10 * MIB, spacing * thread) for thread in range(4)))
    assert list(walks.rows(memprof)) == [level]


@pytest.mark.parametrize("count, caches", [(5, True), (500, False)])
def test_thin_evidence(memprof, count, caches):
    walks = Walks(caches)
    rows = walks.walk(count, walks.within(16 * KIB)).rows(memprof)
    assert list(rows) == ["N/A"] and rows["N/A"]["working_set"] is None

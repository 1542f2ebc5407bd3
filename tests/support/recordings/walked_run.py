"""Made-up recordings of loops, each given as a function from a step's number to its address."""

import random

from support.recordings.fake_run import SOFT_FIELDS
from support.recordings.notes import ENGINE, RUN, note, walk, words
from support.recordings.perffile import LOAD_L1, PID, TEXT, Event, PerfFile

DATA, PERIOD, NO_ACCESS = 0x7f00_0000_0000, 2_000_000, 1
KIB, MIB = 1 << 10, 1 << 20


def scattered(step, size, unit=8):
    """A seeded, random multiple of `unit` below `size`."""
    return random.Random(step).randrange(size // unit) * unit


class WalkedRun:
    """One thread on the soft engine. Its binary is missing, and its caches are the defaults."""

    def __init__(self, seed=0):
        self.random = random.Random(seed)
        event = Event("cpu-clock", (*SOFT_FIELDS, "data_page_size"), type=1, config=0, precise=0)
        self.file = file = PerfFile([event], tick=PERIOD)
        note(file, ENGINE, b"soft\0\0\0\0")
        file.process(threads=1).mmap(DATA, 1 << 32, "//anon")

    def _sample(self, ip, address, size, page_size, op=LOAD_L1):
        raw = self.file.pack("IHhBBHIIQi4BQ", 0x3158504d, size, 0, 0 if address else NO_ACCESS,
                             *[0] * 11)
        self.file.sample(tid=PID + 1, cpu=0, ip=ip, addr=address, period=PERIOD, raw=raw,
                         data_src=op, data_page_size=page_size)

    def loop(self, offset_at, samples=300, steps=200_000, ip=TEXT + 0x100, size=8, page_size=4096,
             beside=(), links=0, walks=6, op=LOAD_L1):
        """It makes about `steps` between samples. `beside` are the distances of other accesses."""
        step = self.random.randrange(steps)
        for number in range(samples):
            step += self.random.randrange(steps * 9 // 10, steps * 11 // 10)
            self._sample(ip, DATA + offset_at(step), size, page_size, op)
            if walks and number % (samples // walks) == samples // walks - 1:
                note(self.file, *walk(self.file, ip, size, links, beside,
                                      [DATA + offset_at(step + 999 + i) for i in range(16)]))
        return self

    def compute(self, samples):
        for _ in range(samples):
            self._sample(TEXT + 0x800, 0, 0, 0)
        return self

    def write(self, path):
        wall = self.file.now - 10**9
        note(self.file, RUN, words(self.file, wall, wall, 1, wall, 0, 1))
        return self.file.write(path)

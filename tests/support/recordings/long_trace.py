"""Writes a long Arm SPE recording of four busy threads, for benchmarks.

Usage, in tests/: python3 -m support.recordings.long_trace FILE RECORDS
"""

import random
import sys

from support.recordings.perffile import HEAP, PID, TEXT
from support.recordings.traces import LOAD, PEER_CORE, STORE, spe, spe_file

CPUS, CHUNK, LINES = 4, 10_000, 10_000


def write(path, count):
    file, chance = spe_file(nodes=[list(range(CPUS))]).process(), random.Random(1)
    for _ in range(count // CHUNK // CPUS):
        start = file.later()
        for cpu in range(CPUS):
            file.aux(b"".join(
                spe(start + 8 * index + 2 * cpu, TEXT + 4 * chance.randrange(500),
                    HEAP + 8 * chance.randrange(8 * LINES), chance.choice((LOAD, LOAD, STORE)),
                    source=chance.choice((0, 0, 0, 8, PEER_CORE, 11, 14)),
                    total=chance.randrange(30, 300), tid=PID + 1 + cpu)
                for index in range(CHUNK)), cpu)
        file.now += 8 * CHUNK
        file.finish_round()
    file.write(path)


if __name__ == "__main__":
    write(sys.argv[1], int(sys.argv[2]))

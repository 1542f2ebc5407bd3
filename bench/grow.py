#!/usr/bin/env python3
"""Grow a real memory recording: its samples are repeated, at later times and on random lines."""

import argparse
import random
import struct
from array import array
from pathlib import Path

SAMPLE, MMAP2, FINISHED_ROUND = 9, 10, 68
# The bits of sample_type that come before the address, each of one word.
IDENTIFIER, IP, TID, TIME = 1 << 16, 1, 2, 4
REGION, LINE, ROUND, TICK = 0x7e0000000000, 64, 50_000, 1000


def split(data: bytes) -> tuple[list[bytes], list[bytes]]:
    """The samples, and the records that describe the processes before they end."""
    samples: list[bytes] = []
    others: list[bytes] = []
    at = 0
    while at < len(data):
        kind, _, size = struct.unpack_from("<IHH", data, at)
        if kind not in (FINISHED_ROUND, 4):  # 4 is EXIT
            (samples if kind == SAMPLE else others).append(data[at:at + size])
        at += size
    return samples, others


def mapping(others: list[bytes], pid: int, size: int) -> bytes:
    """One of the process's anonymous mappings, moved to REGION."""
    record = bytearray(next(r for r in others if b"//anon" in r and
                            struct.unpack_from("<I4xI", r) == (MMAP2, pid)))
    struct.pack_into("<QQQ", record, 16, REGION, size, REGION)
    return bytes(record)


def grow(source: Path, target: Path, count: int, lines: int) -> None:
    file = source.read_bytes()
    attrs_at, _, data_at, data_size = struct.unpack_from("<4Q", file, 24)
    sample_type, = struct.unpack_from("<Q", file, attrs_at + 24)
    time_at = 1 + (sample_type & (IDENTIFIER | IP | TID)).bit_count()
    samples, others = split(file[data_at:data_at + data_size])
    words = len(samples[0]) // 8
    assert sample_type & TIME and {len(sample) for sample in samples} == {8 * words}
    real = array("Q", b"".join(samples))
    now = max(real[time_at::words])
    pid = real[len(real) // words // 2 * words + time_at - 1] & 0xffffffff
    block = (real * (ROUND // len(samples) + 1))[:ROUND * words]
    offsets = [REGION + address % LINE for address in block[time_at + 1::words]]
    chance = random.Random(1)
    with target.open("wb") as out:
        out.write(file[:data_at] + b"".join(others) + mapping(others, pid, lines * LINE))
        for _ in range(count // ROUND):
            block[time_at::words] = array("Q", range(now, now + ROUND * TICK, TICK))
            now += ROUND * TICK
            block[time_at + 1::words] = array("Q", map(
                int.__add__, offsets, chance.choices(range(0, lines * LINE, LINE), k=ROUND)))
            out.write(block.tobytes() + struct.pack("<IHH", FINISHED_ROUND, 0, 8))
        growth = out.tell() - data_at - data_size
        features = bytearray(file[data_at + data_size:])
        for index in range(int.from_bytes(file[72:104], "little").bit_count()):
            offset, = struct.unpack_from("<Q", features, 16 * index)
            struct.pack_into("<Q", features, 16 * index, offset + growth)
        out.write(features)
        out.seek(48)
        out.write(struct.pack("<Q", data_size + growth))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("--samples", type=int, default=10_000_000)
    parser.add_argument("--lines", type=int, default=1_000_000)
    args = parser.parse_args()
    grow(args.source, args.target, args.samples, args.lines)

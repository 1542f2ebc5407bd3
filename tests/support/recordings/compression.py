"""Compresses the records of a PerfFile, as `perf record -z` does."""

import ctypes

COMPRESSED, COMPRESSED2 = 81, 83


def zstd(data):
    library = ctypes.CDLL("libzstd.so.1")
    library.ZSTD_compress.restype = ctypes.c_size_t
    packed = ctypes.create_string_buffer(len(data) + len(data) // 100 + 1024)
    size = library.ZSTD_compress(packed, ctypes.c_size_t(len(packed)), data,
                                 ctypes.c_size_t(len(data)), 3)
    return packed.raw[:size]


def compress(file, kind, piece=997, keep=0):
    """Pack all but the first `keep` records into one stream, cut into records of `piece` bytes."""
    stream = zstd(b"".join(file.records[keep:]))
    del file.records[keep:]
    for at in range(0, len(stream), piece):
        part = stream[at:at + piece]
        if kind == COMPRESSED2:
            part = file.pack("Q", len(part)) + part + bytes(-len(part) % 8)
        file.record(kind, part)
    return file

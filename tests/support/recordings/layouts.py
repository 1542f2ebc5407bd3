"""What the tests of the format add to perffile: any sample layout, zstd, and memprof's notes."""

import ctypes
import random
import struct
from dataclasses import dataclass

from perffile import FIELD_BITS, HEAP, LOAD_HITM, PID, STORE_L1, TEXT, USER, Event, PerfFile

SAMPLE, ROUND, COMPRESSED, NOTE, COMPRESSED2 = 9, 68, 81, 82, 83
GROUP, HW_INDEX, COUNTERS = 1 << 3, 1 << 17, 1 << 19
ENGINE, RUN, PROBE, SUSPECT, BLOCK, THREAD, DISTANCE = 1, 3, 4, 5, 7, 8, 9


@dataclass
class Layout(Event):
    """An event with every setting that changes the shape of its samples."""
    read_format: int = 0
    branch_type: int = 0
    user_regs: int = 0
    intr_regs: int = 0


def random_layout(rng, name, required=()):
    fields = {field for field in FIELD_BITS if rng.random() < 0.6} | set(required)
    fields.discard(rng.choice(["weight", "weight_struct"]))
    return Layout(name, tuple(fields), read_format=rng.getrandbits(5),
                  branch_type=rng.choice([0, HW_INDEX, COUNTERS, HW_INDEX | COUNTERS]),
                  user_regs=rng.getrandbits(24), intr_regs=rng.getrandbits(24))


class LayoutFile(PerfFile):
    """A file whose events are Layouts."""

    def random_sample(self, rng, index):
        """Append a sample, and return the values of its plain fields."""
        event = self.events[index]
        self.now += self.tick
        values = {name: rng.getrandbits(47) + 1 for name in FIELD_BITS}
        values |= dict(identifier=index + 1, id=index + 1, time=self.now, pid=rng.randrange(1, 999),
                       tid=rng.randrange(1, 999), cpu=rng.randrange(4),
                       data_page_size=rng.choice([4096, 2 << 20]),
                       code_page_size=rng.choice([4096, 2 << 20]))
        self.record(SAMPLE, b"".join(self._random_field(rng, event, name, values)
                                     for name in FIELD_BITS if name in event.fields), USER)
        return values

    def _random_field(self, rng, event, name, values):
        count = rng.randrange(4)

        def words(number):
            return rng.randbytes(8 * number)

        def bits(mask):
            return bin(mask).count("1")

        if name == "tid":
            return self.pack("II", values["pid"], values["tid"])
        if name == "cpu":
            return self.pack("II", values["cpu"], 0)
        if name == "raw":
            return self.pack("I", 4 + 8 * count) + bytes(4) + words(count)
        head = self.pack("Q", count)
        if name == "read":
            times, each = bits(event.read_format & 0b11), 1 + bits(event.read_format & 0b10100)
            grouped = event.read_format & GROUP
            return head + words(times + count * each) if grouped else words(times + each)
        if name == "callchain":
            return head + words(count)
        if name == "branch_stack":
            each = 3 + bits(event.branch_type & COUNTERS)
            return head + words(bits(event.branch_type & HW_INDEX) + count * each)
        if name in ("regs_user", "regs_intr"):
            mask, abi = event.user_regs if name == "regs_user" else event.intr_regs, count % 3
            return self.pack("Q", abi) + words(bits(mask) if abi else 0)
        if name in ("stack_user", "aux"):
            used = self.pack("Q", rng.randrange(8 * count + 1))
            return (self.pack("Q", 8 * count) + words(count)
                    + (used if count and name == "stack_user" else b""))
        return self.pack("Q", values[name])

    def _attr(self, event):
        attr = bytearray(super()._attr(event))
        for at, value in ((32, event.read_format), (72, event.branch_type), (80, event.user_regs),
                          (96, event.intr_regs)):
            attr[at:at + 8] = self.pack("Q", value)
        return bytes(attr[:self.attr_size])


def random_file(seed, samples=40):
    """One to three events of random layouts. Returns the file, and (event, values) by sample."""
    rng = random.Random(seed)
    count = rng.randint(1, 3)
    events = [random_layout(rng, f"event{index}", ["identifier", "time"] if count > 1 else [])
              for index in range(count)]
    file = LayoutFile(events, attr_size=rng.choice([104, 112, 120, 128, 136, 144, 256]),
                      big_endian=rng.random() < 0.5, pipe=rng.random() < 0.5)
    indices = [rng.randrange(count) for _ in range(samples)]
    return file, [(events[index], file.random_sample(rng, index)) for index in indices]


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


def words(file, *values):
    return file.pack(f"{1 + len(values)}Q", len(values), *values)


def note(file, kind, body, version=1):
    file.record(NOTE, file.pack("IHHQ", 0x4652504d, version, kind, file.now) + body)


def probe(file, addr=HEAP, ip=TEXT + 0x100, apart=0):
    """The body of a probe that saw two threads write neighbouring words, `apart` ns in time."""
    watches = [words(file, PID, PID + 1 + side, addr + 8 * side, 0, 100, 0) for side in (0, 1)]
    hits = [words(file, side, file.now + turn + apart * side, side, ip, 1, 3, 1, addr + 8 * side,
                  8, 1)
            for turn in range(3) for side in (0, 1)]
    return file.pack("II", len(watches), len(hits)) + b"".join(watches + hits)


def soft_file(**options):
    """What the soft engine writes, with notes of most kinds."""
    fields = ("identifier", "ip", "tid", "time", "addr", "cpu", "period", "raw", "data_src")
    file = PerfFile([Event("cpu-clock", fields, type=1, config=0, precise=0)],
                    nodes=[[0, 1], [2, 3]], **options)
    note(file, ENGINE, b"soft\0\0\0\0")
    note(file, DISTANCE, words(file, 0, 1, 21))
    file.process()
    note(file, THREAD, words(file, PID, PID + 1, HEAP + 0x8000))
    note(file, BLOCK, words(file, 1, PID, PID, HEAP, 64, 0, TEXT + 0x200))
    note(file, SUSPECT, words(file, PID, PID + 1, 1, TEXT + 0x100, HEAP))
    for turn in range(24):
        side = turn % 2
        extra = file.pack("IHhBBHIIQi4BQ", 0x3158504d, 8, side, 0, turn % 3, 0, 1, 1, 0, 0,
                          0, 0, 0, 0, TEXT + 0x300)
        file.sample(tid=PID + 1 + side, cpu=2 * side, addr=HEAP + 8 * side, period=250_000,
                    raw=extra, data_src=STORE_L1)
        if turn % 8 == 7:
            note(file, PROBE, probe(file))
            file.finish_round()
    note(file, RUN, words(file, 10**7, 10**7, 10**5, 2 * 10**7, 3, 1))
    return file


def hardware_file(cpu="intel", **options):
    """Contended loads and stores on two nodes, with call chains and branches."""
    fields = (*Event().fields, "callchain", "branch_stack", "phys_addr", "data_page_size")
    file = PerfFile([Event(fields=fields), Event("cpu/mem-stores/P", fields)], cpu,
                    nodes=[[0, 1], [2, 3]], **options).process()
    for turn in range(32):
        side, store = turn % 2, turn // 2 % 2
        file.sample(store, tid=PID + 1 + side, cpu=2 * side, addr=HEAP + 8 * side, weight=90 + turn,
                    data_src=STORE_L1 if store else LOAD_HITM, phys_addr=0x1000 + 8 * side,
                    callchain=[2**64 - 512, TEXT + 0x100, TEXT + 0x200],
                    branch_stack=[(TEXT + 8, TEXT + 64, 0x51)], data_page_size=4096)
    file.lost(3)
    return file


def data_section(data):
    """Where the records of a little-endian file that is not in pipe mode start and end."""
    start, size = struct.unpack_from("<QQ", data, 40)
    return start, start + size

"""Recordings whose samples have any combination of fields, filled with random values."""

import random
from dataclasses import dataclass

from support.recordings.perffile import FIELD_BITS, USER, Event, PerfFile

SAMPLE, ROUND = 9, 68
GROUP, HW_INDEX, COUNTERS = 1 << 3, 1 << 17, 1 << 19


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

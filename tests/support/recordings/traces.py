"""Hardware traces for tests: the packets of Arm SPE and Intel PT, and files that hold them."""

import struct

from support.recordings.perffile import HEAP, PID, TEXT, Event, PerfFile

TRACE_FIELDS = ("identifier", "ip", "tid", "time", "cpu")
SPE_TYPE, PT_TYPE, NO_ONE = 12, 14, 2**32 - 1
TRUNCATED, PARTIAL, COLLISION = 1, 4, 8
NEOVERSE_N1, NEOVERSE_V1, NEOVERSE_V2 = 0x413fd0c1, 0x410fd401, 0x410fd4f0
AMPERE_ONE, HIP12, UNKNOWN_CORE = 0xc00fac40, 0x480fd060, 0x460f0010
LOAD, STORE, ATOMIC_LOAD = 0, 1, 6
RETIRED, L1_ACCESS, L1_REFILL, TLB_ACCESS, TLB_WALK = (1 << bit for bit in range(1, 6))
PEER_CORE = 9

# A tick lasts two nanoseconds, and the counter began at 1,000.
SHIFT, MULT, ZERO = 10, 2 << 10, 1000


def ticks(time):
    return (time - ZERO) // 2


def spe(time=None, ip=TEXT + 0x100, addr=HEAP, op=LOAD, events=RETIRED | L1_ACCESS | TLB_ACCESS,
        source=0, total=40, issue=3, translation=1, phys_addr=None, tid=None, level=0):
    """One record of an access. Without a time, it ends with an End packet."""
    packets = struct.pack("<BQ", 0xb0, ip & 2**56 - 1 | level << 61 | 1 << 63)
    if tid is not None:
        packets += struct.pack("<BI", 0x65, tid)
    packets += struct.pack("<BBBIBHBH", 0x49, op, 0x62, events, 0x99, issue, 0x98, total)
    packets += struct.pack("<BQBH", 0xb2, addr, 0x9a, translation)
    if phys_addr is not None:
        packets += struct.pack("<BQ", 0xb3, phys_addr | 1 << 63)
    if source is not None:
        packets += struct.pack("<BH", 0x53, source)
    return packets + (b"\1" if time is None else struct.pack("<BQ", 0x71, ticks(time)))


class TraceFile(PerfFile):
    """A recording with a trace for each CPU. Add packets with aux()."""

    def __init__(self, event, kind, info, **options):
        tracker = Event("dummy:u", TRACE_FIELDS, type=1, config=9, precise=0)
        super().__init__([event, tracker], **options)
        self.offsets = {}
        self.record(79, self.pack("5QB7x", SHIFT, MULT, ZERO, 0, 0, 1))
        self.record(70, self.pack(f"II{len(info)}Q", kind, 0, *info))

    def aux(self, packets, cpu=0, tid=NO_ONE, offset=None):
        """`cpu` is None for a thread's own buffer."""
        index = tid if cpu is None else cpu
        offset = self.offsets.get(index, 0) if offset is None else offset
        self.offsets[index] = offset + len(packets)
        packets += bytes(-len(packets) % 8)
        self.record(71, self.pack("3Q4I", len(packets), offset, ticks(self.now), index % 1024, tid,
                                  NO_ONE if cpu is None else cpu, 0))
        self.records[-1] += packets

    def report(self, flags, end=0, cpu=0):
        """Append a PERF_RECORD_AUX, which gives the flags of the packets up to offset `end`."""
        self._sideband(11, self.pack("3Q", 0, end, flags), 0, PID, PID, None, cpu)

    def switch(self, tid, cpu=0, pid=PID, time=None, out=False):
        self._sideband(14, b"", out << 13, pid, tid, time, cpu)

    def switch_cpu_wide(self, old, new, cpu=0, time=None):
        self._sideband(15, self.pack("II", PID, new), 1 << 13, PID, old, time, cpu)
        self._sideband(15, self.pack("II", PID, old), 0, PID, new, time, cpu)

    def start(self, tid, cpu=0, pid=PID, time=None):
        self._sideband(12, self.pack("II", pid, tid), 0, pid, tid, time, cpu)

    def later(self):
        self.now += self.tick
        return self.now

    def _attr(self, event):
        attr = bytearray(super()._attr(event))
        attr[43] |= 4 if self.order == "<" else 32  # context_switch
        return bytes(attr)


def spe_file(midr=NEOVERSE_V1, midrs=None, timed=True, **options):
    """`midrs` gives each CPU a core of its own, in the newer form of AUXTRACE_INFO."""
    event = Event("arm_spe_0//", TRACE_FIELDS, SPE_TYPE, 0x600000002 | timed, precise=0)
    info = [SPE_TYPE, 1]
    if midrs:
        info = [2, 4, SPE_TYPE, len(midrs)]
        for cpu, each in enumerate(midrs):
            info += [0x1010101010101010, cpu, 3, each, SPE_TYPE, 1024]
    return TraceFile(event, 4, info, cpu=("aarch64", f"{midr:#018x}"), **options)


PASS_THROUGH, TSC, NORETCOMP, BRANCH = 1, 1 << 10, 1 << 11, 1 << 13


def pt_file(config=PASS_THROUGH | TSC | BRANCH, snapshots=False, per_cpu=True, fields=TRACE_FIELDS,
            **options):
    event = Event("intel_pt//u", fields, PT_TYPE, config, precise=0)
    info = [PT_TYPE, SHIFT, MULT, ZERO, 1, TSC, NORETCOMP, 3 * per_cpu, snapshots, per_cpu, 1 << 9,
            15 << 14, 2, 1, 2, 30, 0]
    return TraceFile(event, 1, info, **options)


class Pt:
    """Encodes Intel PT. Each method appends packets, and `bytes()` gives them all."""

    def __init__(self):
        self.packets, self.bits, self.last_ip = bytearray(), [], None

    def __bytes__(self):
        self.raw(b"")
        return bytes(self.packets)

    def raw(self, packets):
        if self.bits:
            self.packets.append(int("1" + "".join(self.bits) + "0", 2))
            self.bits = []
        self.packets += packets
        return self

    def taken(self, taken):
        self.bits.append(str(int(taken)))
        return self.raw(b"") if len(self.bits) == 6 else self

    def _ip(self, opcode, ip):
        if ip is None:
            return self.raw(bytes([opcode]))
        near = self.last_ip is not None and ip >> 16 == self.last_ip >> 16
        self.last_ip = ip
        return self.raw(bytes([opcode | (1 if near else 3) << 5])
                        + ip.to_bytes(8, "little")[:2 if near else 6])

    def tip(self, ip):
        return self._ip(0x0d, ip)

    def enable(self, ip):
        return self.raw(b"\x99\x01")._ip(0x11, ip)

    def disable(self):
        return self._ip(0x01, None)

    def fup(self, ip):
        return self._ip(0x1d, ip)

    def time(self, time):
        return self.raw(b"\x19" + ticks(time).to_bytes(7, "little"))

    def sync(self, time=None, ip=None):
        """A PSB+. `ip` is where control is, if tracing is on."""
        self.last_ip = None
        self.raw(b"\x02\x82" * 8)
        if time:
            self.time(time)
        if ip:
            self.raw(b"\x99\x01").fup(ip)
        return self.raw(b"\x02\x23")

    def transaction(self, ip, inside=False, aborted=False):
        return self.raw(bytes([0x99, 0x20 | aborted << 1 | inside])).fup(ip)

    def ptwrite(self, payload, ip=None):
        self.raw(struct.pack("<BBQ", 2, 0x32 | (0x80 if ip else 0), payload))
        return self.fup(ip) if ip else self
